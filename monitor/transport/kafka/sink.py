"""Writing messages, and knowing of each whether the broker has it."""

import contextlib
import threading
import time
from collections.abc import Sequence
from typing import Any

from kafka import KafkaProducer, errors
from kafka.net import KafkaNetClient

from monitor.transport.base import Failure, Outgoing
from monitor.transport.kafka.source import describe


class _PatientClient(KafkaNetClient):  # type: ignore[misc]
    def connection_delay(self, node_id: int) -> float:
        """How many milliseconds the sender may sleep on a connection that is not ready; any traffic wakes it.

        The client answers in seconds, and 0 while a reply is awaited, so a frozen broker would cost a whole core.
        """
        return max(float(super().connection_delay(node_id)) * 1000, 20)


class KafkaSink:
    def __init__(self, options: dict[str, Any]) -> None:
        # The producer drops a message at its delivery timeout. Waiting past that keeps retries from piling up in
        # its buffer, which has no limit.
        self._wait_seconds = options["delivery_timeout_ms"] / 1000 + 2
        self._producer = KafkaProducer(
            **options,
            acks="all",
            # With sequence numbers, one refused or expired batch makes the broker refuse those behind it.
            enable_idempotence=False,
            max_in_flight_requests_per_connection=1,  # so that a retry cannot overtake a later message
            allow_auto_create_topics=False,
            metrics_enabled=False,
            kafka_client=_PatientClient,
        )

    def deliver(self, messages: Sequence[Outgoing]) -> list[Failure]:
        if not messages:
            return []
        failures = []
        futures = {}
        unknown: dict[str, Exception] = {}
        for position, (topic, key, value, headers, partition, at) in enumerate(messages):
            if topic in unknown:
                failures.append(_failure(position, topic, unknown[topic]))
                continue
            try:
                futures[position] = future = self._producer.send(topic, value, key, list(headers), partition, at)
            except (errors.KafkaError, ValueError) as error:
                failures.append(_failure(position, topic, error))
                # Each further send would wait as long again for the topic's metadata.
                if isinstance(error, errors.KafkaTimeoutError):
                    unknown[topic] = error
            else:
                if isinstance(future.exception, errors.AuthorizationError):
                    unknown[topic] = future.exception

        deadline = time.monotonic() + self._wait_seconds
        # flush() returns normally when a delivery fails and raises when a batch is split: only futures tell.
        with contextlib.suppress(errors.KafkaError):
            self._producer.flush(self._wait_seconds)
        for position, future in futures.items():
            if not future.succeeded() and (error_ := _await_error(future, deadline)):
                failures.append(_failure(position, messages[position].topic, error_))
        return sorted(failures)

    def close(self) -> None:
        with contextlib.suppress(errors.KafkaError):  # whatever is still buffered was reported as failed
            self._producer.close(timeout=1)


def _await_error(future: Any, deadline: float) -> BaseException | None:
    if not future.is_done:
        done = threading.Event()
        future.add_both(lambda _: done.set())
        if not done.wait(max(deadline - time.monotonic(), 0)):
            return TimeoutError("the broker did not answer")
    error: BaseException | None = future.exception
    return error


def _failure(position: int, topic: str, error: BaseException) -> Failure:
    too_large = isinstance(error, errors.MessageSizeTooLargeError | errors.RecordListTooLargeError)
    if isinstance(error, errors.KafkaTimeoutError) and "metadata" in str(error):
        return Failure(position, f"{topic}: the topic does not exist, or the broker does not answer", too_large)
    return Failure(position, f"{topic}: {describe(error)}", too_large)
