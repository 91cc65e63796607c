"""Kafka's in-memory twin, for the demo and for tests. It has one consumer group, and nothing outlives the process."""

import logging
import threading
import time
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from monitor.transport.base import (
    NONE_KNOWN,
    SHARED_PARTITIONS,
    Failure,
    Message,
    Outgoing,
    Partition,
    Reader,
    Sink,
    Source,
    TransportError,
)
from monitor.transport.latest import read_latest

log = logging.getLogger(__name__)

MAX_POLL_RECORDS = 4_000


class MemoryMessage(NamedTuple):
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]] = ()


@dataclass
class _Log:
    first: int = 0
    messages: list[Message] = field(default_factory=list)

    @property
    def end(self) -> int:
        return self.first + len(self.messages)

    def keep_last(self, count: int) -> None:
        if (excess := len(self.messages) - count) > 0:
            del self.messages[:excess]
            self.first += excess


class MemoryTransport:
    """`retention` is the number of messages that each partition keeps; by default, all."""

    def __init__(self, *, retention: int | None = None, max_message_bytes: int = 2**20) -> None:
        self._retention = retention
        self._max_message_bytes = max_message_bytes
        self._changed = threading.Condition()
        self._topics: dict[str, list[_Log]] = {}
        self._committed: dict[Partition, int] = {}
        self._members: list[_MemorySource] = []

    def create_topic(self, topic: str, partitions: int = 1) -> None:
        with self._changed:
            self._topics.setdefault(topic, [_Log() for _ in range(partitions)])

    def messages(self, topic: str) -> list[Message]:
        """All that the topic holds, partition by partition."""
        with self._changed:
            return [message for held in self._logs(topic).values() for message in held.messages]

    def source(self, topics: Sequence[str], known: Mapping[str, str] = NONE_KNOWN) -> Source:
        with self._changed:
            self.ensure_topics(topics, create=False)
            source = _MemorySource(self, topics)
            self._members.append(source)
            self._rebalance()
            return source

    def reader(
        self, topics: Sequence[str], offsets: Mapping[Partition, int], known: Mapping[str, str] = NONE_KNOWN
    ) -> Reader:
        with self._changed:
            reader = _MemorySource(self, topics)
            reader.assign([partition for topic in topics for partition in self._logs(topic)], offsets)
            return reader

    def sink(self) -> Sink:
        return _MemorySink(self)

    def ensure_topics(
        self, topics: Sequence[str], *, create: bool, lasting: bool = False, shared: bool = False
    ) -> None:
        existing = (len(self._topics[topic]) for topic in topics if topic in self._topics)
        partitions = next(existing, SHARED_PARTITIONS) if shared else 1
        for topic in topics:
            if create:
                self.create_topic(topic, partitions)
            elif topic not in self._topics:
                raise TransportError(f"No such topic: {topic}.")

    def partition_count(self, topic: str) -> int:
        return len(self._logs(topic))

    def offset_ranges(self, topic: str) -> dict[Partition, range]:
        with self._changed:
            return {partition: range(held.first, held.end) for partition, held in self._logs(topic).items()}

    def latest(self, topics: Sequence[str], most: int) -> list[Message]:
        return read_latest(self, topics, most)

    def reachable(self) -> bool:
        return True

    def close(self) -> None:
        """The messages and the committed offsets stay, as they would on a broker."""
        for member in list(self._members):
            member.close()

    def _logs(self, topic: str) -> dict[Partition, _Log]:
        self.ensure_topics([topic], create=False)
        return {Partition(topic, number): held for number, held in enumerate(self._topics[topic])}

    def _log(self, partition: Partition) -> _Log:
        return self._topics[partition.topic][partition.partition]

    def _rebalance(self) -> None:
        shares: dict[_MemorySource, list[Partition]] = {member: [] for member in self._members}
        together = any(member.together for member in self._members)
        for topic in self._topics:
            if members := [member for member in self._members if topic in member.topics]:
                for partition in self._logs(topic):
                    shares[members[0 if together else partition.partition % len(members)]].append(partition)
        for member, share in shares.items():
            member.assign(share, self._committed)
        self._changed.notify_all()


class _MemorySink:
    def __init__(self, broker: MemoryTransport) -> None:
        self._broker = broker

    def deliver(self, messages: Sequence[Outgoing]) -> list[Failure]:
        broker, failures = self._broker, []
        now = time.time_ns() // 1_000_000
        with broker._changed:
            for position, (topic, key, value, headers, number, time_) in enumerate(messages):
                logs = broker._topics.get(topic, [])
                size = len(key or b"") + len(value or b"") + sum(len(name) + len(data) for name, data in headers)
                if size > broker._max_message_bytes:
                    failures.append(Failure(position, f"{topic}: the message is too large", True))
                elif (number or 0) >= len(logs):
                    failures.append(Failure(position, f"{topic}: the topic or partition does not exist", False))
                else:
                    if number is None:
                        number = (position if key is None else zlib.crc32(key)) % len(logs)
                    held = logs[number]
                    held.messages.append(
                        MemoryMessage(topic, number, held.end, time_ or now, key, value, list(headers))
                    )
            if broker._retention is not None:
                for topic in {message.topic for message in messages}:
                    for held in broker._topics.get(topic, []):
                        held.keep_last(broker._retention)
            broker._changed.notify_all()
        return failures

    def close(self) -> None:
        pass


class _MemorySource:
    def __init__(self, broker: MemoryTransport, topics: Sequence[str]) -> None:
        self.topics, self.together = topics, False
        self._broker = broker
        self._positions: dict[Partition, int] = {}
        self._paused: set[Partition] = set()
        self._lost: set[Partition] = set()
        self._revoked: set[Partition] = set()
        self._expired = 0

    def assign(self, partitions: Collection[Partition], offsets: Mapping[Partition, int]) -> None:
        self._lost |= self._positions.keys() - partitions
        known = {**offsets, **self._positions}
        self._positions = {key: known.get(key, self._broker._log(key).first) for key in partitions}

    def poll(self, timeout: float) -> list[Message]:
        with self._broker._changed:
            messages = self._broker._changed.wait_for(self._take, timeout)
            # As on Kafka, a member learns of a rebalance only inside a poll.
            self._revoked |= self._lost
            self._lost = set()
            return messages

    def _take(self) -> list[Message]:
        messages: list[Message] = []
        for partition in [key for key in self._positions if key not in self._paused]:
            if len(messages) == MAX_POLL_RECORDS:
                break
            held = self._broker._log(partition)
            position = self._positions.pop(partition)  # put back last, so that partitions take turns
            if not held.first <= position <= held.end:
                log.error("%s partition %d does not hold offset %d; reading from %d", *partition, position, held.first)
                self._expired += max(held.first - position, 0)
                position = held.first
            start = position - held.first
            taken = held.messages[start : start + MAX_POLL_RECORDS - len(messages)]
            self._positions[partition] = position + len(taken)
            messages += taken
        return messages

    def commit(self, offsets: Mapping[Partition, int]) -> bool:
        with self._broker._changed:
            if self in self._broker._members:
                self._broker._committed.update({key: offsets[key] for key in offsets.keys() & self._positions.keys()})
        return True

    def take_revoked(self) -> set[Partition]:
        revoked, self._revoked = self._revoked, set()
        return revoked

    def take_expired(self) -> int:
        expired, self._expired = self._expired, 0
        return expired

    def identities(self) -> dict[str, str]:
        return {}  # no topic is ever deleted here

    def take_remade(self) -> set[str]:
        return set()

    def pause_only(self, partitions: Collection[Partition]) -> None:
        self._paused = set(partitions)

    def keep_together(self) -> None:
        with self._broker._changed:
            if not self.together:
                self.together = True
                self._broker._rebalance()

    def seek(self, partition: Partition, offset: int) -> None:
        with self._broker._changed:
            self._positions[partition] = offset

    def ends(self, topic: str) -> dict[Partition, int]:
        return {partition: held.stop for partition, held in self._broker.offset_ranges(topic).items()}

    def positions(self) -> dict[Partition, int]:
        with self._broker._changed:
            return dict(self._positions)

    def lag(self) -> dict[Partition, int]:
        return {key: max(self._broker._log(key).end - position, 0) for key, position in self.positions().items()}

    def close(self) -> None:
        with self._broker._changed:
            self._positions = {}
            if self in self._broker._members:
                self._broker._members.remove(self)
                self._broker._rebalance()
