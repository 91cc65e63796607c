"""Reading partitions, and noticing when the broker no longer has what comes next."""

import contextlib
import itertools
import logging
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from kafka import TopicPartition, errors

from monitor.transport.base import Message, Partition, TransportError

log = logging.getLogger(__name__)

# A batch has a fixed cost, so a steady trickle is gathered for this long. A lone record never waits.
GATHER_SECONDS = 0.01
GATHER_BELOW_RECORDS = 200
LOOKUP_MS = 2_000
PAUSED_LOOKUP_SECONDS = 3
CLOSE_MS = 3_000


class KafkaSource:
    """What a group member and a lone reader share. One thread uses it; `lag` may be called from any."""

    def __init__(self, consumer: Any, topics: Sequence[str], known: Mapping[str, str]) -> None:
        self._consumer, self._topics, self._remade = consumer, topics, set[str]()
        self._identities = {topic: known[topic] for topic in topics if topic in known}
        self._expired = 0
        self._gather_until = self._lookup_due = 0.0
        self._paused_ends: dict[Any, int] = {}
        self._broken: TransportError | None = None
        if consumer.config["isolation_level"] == "read_committed":
            _end_at_open_transactions(consumer._fetcher)

    def poll(self, timeout: float) -> list[Message]:
        if self._broken:
            raise self._broken  # after an exception of its own, the client's next poll would spin for ever
        deadline = time.monotonic() + timeout
        if (pause := min(self._gather_until - time.monotonic(), timeout)) > 0:
            time.sleep(pause)
        try:
            batches = self._fetch(deadline)
        except Exception as error:  # codecs raise their own kinds
            self._broken = TransportError(f"Cannot read from Kafka: {describe(error)}")
            raise self._broken from error
        messages = list(itertools.chain.from_iterable(batches.values()))
        if 0 < len(messages) < GATHER_BELOW_RECORDS:
            self._gather_until = time.monotonic() + GATHER_SECONDS
        return messages

    def take_expired(self) -> int:
        expired, self._expired = self._expired, 0
        return expired

    def identities(self) -> dict[str, str]:
        return dict(self._identities)

    def take_remade(self) -> set[str]:
        remade, self._remade = self._remade, set()
        return remade

    def pause_only(self, partitions: Collection[Partition]) -> None:
        wanted = {TopicPartition(*partition) for partition in partitions} & self._consumer.assignment()
        self._consumer.resume(*self._consumer.paused() - wanted)
        self._consumer.pause(*wanted)
        # The client learns a partition's end only from fetches, and never fetches a paused one.
        if not wanted:
            self._paused_ends, self._lookup_due = {}, 0.0
        elif time.monotonic() >= self._lookup_due:
            with contextlib.suppress(errors.KafkaError):  # an outage shows elsewhere, and the last ends stay
                self._paused_ends = self._consumer.end_offsets(list(wanted), LOOKUP_MS)
            self._lookup_due = time.monotonic() + PAUSED_LOOKUP_SECONDS

    def lag(self) -> dict[Partition, int]:
        return {
            partition: max(max(state.highwater, self._paused_ends.get(partition, 0)) - position.offset, 0)
            for partition, state in self._states().items()
            if (position := state.position) is not None and state.highwater is not None
        }

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=CLOSE_MS)

    def _states(self) -> dict[Partition, Any]:
        # The client's public position() talks to the broker, and swallows errors meant for poll().
        return {Partition(*key): state for key, state in list(self._consumer._subscription.assignment.items())}

    def _starts(self, partitions: Collection[Any]) -> Mapping[Any, int]:
        """Where to begin in partitions that have no stored offset."""
        raise NotImplementedError

    def _strangers(self) -> set[Any]:
        """The partitions whose position was reached in another topic of the same name."""
        raise NotImplementedError

    def _rewound(self, partitions: Collection[Any]) -> None:
        raise NotImplementedError

    def _checked(self, batches: Any) -> Any:
        """The client fetches by a topic's name, so only the metadata tells that it is another topic now."""
        cluster = self._consumer._cluster
        for topic in (topic for topic in self._topics if cluster.partitions_for_topic(topic)):
            if now := str(cluster.topic_id(topic) or cluster.cluster_id or ""):
                self._identities[topic] = now
        try:
            strangers = self._strangers()
            first = self._consumer.beginning_offsets(list(strangers), LOOKUP_MS) if strangers else {}
        except errors.KafkaError:
            for partition, messages in batches.items():  # they are read again, once the broker has answered
                self._consumer.seek(partition, messages[0].offset)
            raise
        for partition, offset in first.items():
            self._consumer.seek(partition, offset)
        self._rewound(strangers)
        for topic in {partition.topic for partition in strangers}:
            self._remade.add(topic)
            log.error(
                "The topic %s was made again, or this is another cluster. It is read from its start. "
                "What the earlier topic held unread is lost.",
                topic,
            )
        return {partition: messages for partition, messages in batches.items() if partition not in strangers}

    def _fetch(self, deadline: float) -> Any:
        while True:
            try:
                return self._checked(self._poll_or_reposition(max(deadline - time.monotonic(), 0)))
            except _Repositioned:
                continue
            except errors.KafkaError as error:
                passing = isinstance(error, errors.RetriableError | errors.KafkaTimeoutError)
                if not passing or isinstance(error, errors.CorruptRecordError):
                    raise
                log.warning("Waiting for Kafka: %s", error)
                return {}

    def _poll_or_reposition(self, seconds: float) -> Any:
        try:
            return self._consumer.poll(timeout_ms=seconds * 1000)
        except errors.NoOffsetForPartitionError as error:
            offsets = self._starts(error.args[0])
        except errors.OffsetOutOfRangeError as error:
            offsets = self._after_expiry(error.args[0])
        except errors.LogTruncationError as error:
            log.error(
                "The broker lost records that were already read; reading on from where its log differs: %s", error
            )
            first = self._consumer.beginning_offsets(list(error.divergent_offsets), LOOKUP_MS)
            offsets = {key: at.offset if at else first[key] for key, at in error.divergent_offsets.items()}
        for partition in self._consumer.assignment() & offsets.keys():
            self._consumer.seek(partition, offsets[partition])
        raise _Repositioned

    def _after_expiry(self, wanted: Mapping[Any, int]) -> Mapping[Any, int]:
        """Go on from the oldest record, whatever `start_from` says: it loses the least."""
        first: dict[Any, int] = self._consumer.beginning_offsets(list(wanted), LOOKUP_MS)
        for partition, offset in wanted.items():
            if (lost := first[partition] - offset) > 0:
                self._expired += lost
                log.error(
                    "%s partition %d: %d records (offsets %d to %d) were deleted before they were read. "
                    "Raise the topic's retention, or add workers.",
                    *(*partition, lost, offset, first[partition] - 1),
                )
            else:
                log.error(
                    "%s partition %d ends before offset %d: it was recreated or truncated. Reading it from the start.",
                    *(*partition, offset),
                )
        return first


def _end_at_open_transactions(fetcher: Any) -> None:
    """Nothing past an open transaction can be read, so it is no lag. The client keeps only the end of the whole log."""
    parse = fetcher._parse_fetched_data

    def parse_to_stable(fetched: Any) -> Any:
        if (stable := fetched.partition_data.last_stable_offset) >= 0:
            fetched.partition_data.high_watermark = stable
        return parse(fetched)

    fetcher._parse_fetched_data = parse_to_stable


class _Repositioned(Exception):
    """The poll stopped to move a position, and can go on."""


class KafkaReader(KafkaSource):
    def __init__(
        self, consumer: Any, topics: Sequence[str], offsets: Mapping[Partition, int], known: Mapping[str, str]
    ) -> None:
        super().__init__(consumer, topics, known)
        self._offsets, self._read_in = dict(offsets), dict(known)
        consumer.subscribe(list(topics))  # with no group this takes every partition, also those added later

    def commit(self, offsets: Mapping[Partition, int]) -> bool:
        return True

    def take_revoked(self) -> set[Partition]:
        return set()

    def keep_together(self) -> None:
        pass

    def seek(self, partition: Partition, offset: int) -> None:
        self._offsets[partition] = offset
        if partition in self._consumer.assignment():
            self._consumer.seek(TopicPartition(*partition), offset)

    def ends(self, topic: str) -> dict[Partition, int]:
        if own := [partition for partition in self._consumer.assignment() if partition.topic == topic]:
            with contextlib.suppress(errors.KafkaError):
                return {Partition(*key): end for key, end in self._consumer.end_offsets(own, LOOKUP_MS).items()}
        return {}

    def positions(self) -> dict[Partition, int]:
        return {partition: state.position.offset for partition, state in self._states().items() if state.position}

    def identities(self) -> dict[str, str]:
        return dict(self._read_in)

    def _strangers(self) -> set[Any]:
        others = {topic for topic, now in self._identities.items() if self._read_in.setdefault(topic, now) != now}
        return (
            {partition for partition in self._consumer.assignment() if partition.topic in others} if others else set()
        )

    def _rewound(self, partitions: Collection[Any]) -> None:
        for topic in {partition.topic for partition in partitions}:
            self._read_in[topic] = self._identities[topic]
            self._offsets = {key: offset for key, offset in self._offsets.items() if key.topic != topic}

    def _starts(self, partitions: Collection[Any]) -> Mapping[Any, int]:
        first = self._consumer.beginning_offsets(list(partitions), LOOKUP_MS)
        return {partition: self._offsets.get(partition, first[partition]) for partition in partitions}


def describe(error: BaseException) -> str:
    text = str(error) if isinstance(error, errors.KafkaError) else f"{type(error).__name__}: {error}"
    if isinstance(error, errors.AuthorizationError):
        return f"{text}. docs/guides/access.md lists the ACLs."
    if isinstance(error, errors.FencedInstanceIdError):
        return f"{text}. Another worker has the same kafka.group_instance_id."
    return text
