"""A cluster's topics, and the clients that read and write them."""

import contextlib
import logging
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition, errors

from monitor.settings import KafkaSettings
from monitor.transport.base import (
    NONE_KNOWN,
    SHARED_PARTITIONS,
    Message,
    Partition,
    Reader,
    Sink,
    Source,
    TransportError,
)
from monitor.transport.kafka.connection import Probe, check_connection, connection_options
from monitor.transport.kafka.group import Assignor, GroupSource
from monitor.transport.kafka.sink import KafkaSink
from monitor.transport.kafka.source import KafkaReader
from monitor.transport.latest import read_latest

log = logging.getLogger(__name__)

_BROKERS_DEFAULT = -1


class KafkaTransport:
    """Raises `TransportError` at once unless a broker accepts the connection. Later outages are waited out."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._options = connection_options(settings)
        self._opened: weakref.WeakSet[Source | Sink] = weakref.WeakSet()
        self._probe = Probe(self._options)
        check_connection(self._options, seconds=8)

    def source(self, topics: Sequence[str], known: Mapping[str, str] = NONE_KNOWN) -> Source:
        self.ensure_topics(topics, create=False)
        assignor = Assignor()
        with self._reporting("join the consumer group"):
            consumer = self._consumer(
                group_id=self._settings.group_id,
                group_instance_id=self._settings.group_instance_id,
                partition_assignment_strategy=[assignor],
            )
        source = GroupSource(consumer, assignor, topics, self._settings.start_from, known)
        self._opened.add(source)
        return source

    def reader(
        self, topics: Sequence[str], offsets: Mapping[Partition, int], known: Mapping[str, str] = NONE_KNOWN
    ) -> Reader:
        self.ensure_topics(topics, create=False)
        with self._reporting(f"read {', '.join(topics)}"):
            reader = KafkaReader(self._consumer(), topics, offsets, known)
        self._opened.add(reader)
        return reader

    def sink(self) -> Sink:
        with self._reporting("start a producer"):
            sink = KafkaSink(self._options | self._settings.producer.model_dump())
        self._opened.add(sink)
        return sink

    def ensure_topics(
        self, topics: Sequence[str], *, create: bool, lasting: bool = False, shared: bool = False
    ) -> None:
        if not topics:
            return
        with self._reporting(f"look up {', '.join(topics)}"), self._admin() as admin:
            counts = _partition_counts(admin, topics)
            missing = [topic for topic, count in counts.items() if count is None]
            if missing and not create:
                raise _missing(missing)
            if missing:
                partitions = next(filter(None, counts.values()), SHARED_PARTITIONS) if shared else _BROKERS_DEFAULT
                _create(admin, missing, partitions, {"retention.ms": "-1", "retention.bytes": "-1"} if lasting else {})

    def partition_count(self, topic: str) -> int:
        with self._reporting(f"look up {topic}"), self._admin() as admin:
            count = _partition_counts(admin, [topic])[topic]
        if count is None:
            raise _missing([topic])
        return count

    def offset_ranges(self, topic: str) -> dict[Partition, range]:
        partitions = [TopicPartition(topic, number) for number in range(self.partition_count(topic))]
        with self._reporting(f"look up the offsets of {topic}"), self._consumer() as consumer:
            first, end = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
        return {Partition(*partition): range(first[partition], end[partition]) for partition in partitions}

    def latest(self, topics: Sequence[str], most: int) -> list[Message]:
        return read_latest(self, topics, most)

    def reachable(self) -> bool:
        try:
            self._probe.check(seconds=2)
        except TransportError as error:
            log.warning("%s", error)
            return False
        return True

    def close(self) -> None:
        self._probe.close()
        for client in list(self._opened):
            client.close()

    def _admin(self) -> Any:
        tuning = self._settings.consumer.model_dump(include={"client_id", "request_timeout_ms"})
        return KafkaAdminClient(**self._options, **tuning)

    def _consumer(self, **group: object) -> Any:
        return KafkaConsumer(
            **self._options,
            **self._settings.consumer.model_dump(),
            **group,
            enable_auto_commit=False,
            auto_offset_reset="none",  # a reset by the client would skip expired records in silence
            allow_auto_create_topics=False,
            metrics_enabled=False,
        )

    @contextlib.contextmanager
    def _reporting(self, action: str) -> Iterator[None]:
        try:
            yield
        except errors.KafkaConnectionError as error:
            raise TransportError(
                f"Cannot {action}: {error}. {self._settings.bootstrap_servers} answered, "
                "so check that the addresses in the brokers' advertised.listeners can be reached from here."
            ) from error
        except errors.KafkaError as error:
            raise TransportError(f"Cannot {action}: {error}") from error


def _missing(topics: Sequence[str]) -> TransportError:
    return TransportError(f"No such topic: {', '.join(topics)}. Create it, or correct its name under [topics].")


def _partition_counts(admin: Any, topics: Sequence[str]) -> dict[str, int | None]:
    """None for a topic that does not exist."""
    counts = {}
    for topic in admin.describe_topics(list(topics)):
        error = errors.for_code(topic["error_code"])
        if error is errors.TopicAuthorizationFailedError:
            raise TransportError(f"Kafka denies access to the topic {topic['name']}. See docs/guides/access.md.")
        if error is errors.InvalidTopicError:
            raise TransportError(f"Kafka does not allow the topic name {topic['name']}.")
        counts[topic["name"]] = None if error is errors.UnknownTopicOrPartitionError else len(topic["partitions"])
    return counts


def _create(admin: Any, topics: list[str], partitions: int, configs: dict[str, str]) -> None:
    """With the broker's defaults for all else."""
    wanted = {name: {"num_partitions": partitions, "configs": configs} for name in topics}
    for topic in admin.create_topics(wanted, raise_errors=False)["topics"]:
        error = errors.for_code(topic["error_code"])
        if error is errors.NoError:
            log.info("Created the topic %s", topic["name"])
        elif error is not errors.TopicAlreadyExistsError:  # another replica got there first
            raise TransportError(
                f"The topic {topic['name']} does not exist and cannot be created: "
                f"{error.__name__} ({topic.get('error_message')}). Create it, or allow this user to."
            )
    admin.wait_for_topics(topics)
