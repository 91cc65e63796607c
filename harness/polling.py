"""Waiting for messages in tests. The deadlines only keep a failure from hanging."""

import time

from monitor.transport.base import Outgoing, Partition


def until(condition, seconds=60):
    """The condition's first true result."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.001)
    return result


def drain(source, count, seconds=60):
    messages = []
    until(lambda: messages.extend(source.poll(0.1)) or len(messages) >= count, seconds)
    return messages


def numbered(topic, count, partition=None):
    return [Outgoing(topic, b"%d" % number, b"%d" % number, partition=partition) for number in range(count)]


def after(messages):
    return {Partition(message.topic, message.partition): message.offset + 1 for message in messages}
