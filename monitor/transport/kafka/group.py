"""Membership of the consumer group: rebalances and commits."""

import logging
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kafka import ConsumerRebalanceListener, OffsetAndMetadata, TopicPartition, errors
from kafka.coordinator.assignors.abstract import ConsumerProtocolAssignment, ConsumerProtocolSubscription
from kafka.coordinator.assignors.range import RangePartitionAssignor

from monitor.transport.base import Message, Partition, TransportError
from monitor.transport.kafka.source import CLOSE_MS, LOOKUP_MS, KafkaSource, describe

_TOGETHER = b"together"


class Assignor(RangePartitionAssignor):  # type: ignore[misc]
    """Equal partition numbers of the topics go to one member; all of them do, if any member asks for that.

    It keeps the name "range", so that it can share a group with an earlier release during an upgrade.
    """

    together = False

    def metadata(self, topics: Sequence[str]) -> Any:
        return ConsumerProtocolSubscription(self.version, list(topics), _TOGETHER if self.together else b"")

    def assign(self, cluster: Any, members: Sequence[Any]) -> Any:
        asking = [member for member in members if member.metadata.user_data == _TOGETHER]
        if not asking:
            return super().assign(cluster, members)
        nothing = {member.member_id: ConsumerProtocolAssignment(self.version, [], b"") for member in members}
        return nothing | super().assign(cluster, [min(asking, key=lambda member: member.member_id)])


log = logging.getLogger(__name__)

# A crash repeats about this much finished work. Event Hubs allows a partition four commits a second.
COMMIT_SECONDS = 0.3
REFUSED_COMMIT_SECONDS = 0.5
UNANSWERED_COMMIT_SECONDS = 10
JOIN_SECONDS = 2


@dataclass
class _Progress:
    """Offsets in one partition, since it was assigned."""

    identity: str | None = None  # of the topic that they count in. It is committed with them.
    read: int | None = None  # after the last message that a poll returned
    given: int | None = None  # to commit()
    stored: int | None = None  # at the broker, or on its way there


class GroupSource(KafkaSource):
    def __init__(
        self, consumer: Any, assignor: Assignor, topics: Sequence[str], start_from: str, known: Mapping[str, str]
    ) -> None:
        super().__init__(consumer, topics, known)
        self._known = dict(known)
        self._assignor, self._start_from = assignor, start_from
        self._unstored: dict[Any, int] = {}
        self._next_commit = 0.0
        self._refused = False
        self._membership = _Membership(self._unstored, before_rebalance=self._send_commit)
        consumer.subscribe(list(topics), listener=self._membership)

    def poll(self, timeout: float) -> list[Message]:
        self._commit_if_due()
        messages = [] if self._membership.joining else super().poll(timeout)
        if self._membership.joining and not messages:
            # The client discards a join that finishes between two polls, so stay inside one.
            messages = super().poll(max(timeout, JOIN_SECONDS))
        for key, offset in {(message.topic, message.partition): message.offset for message in messages}.items():
            if progress := self._membership.owned.get(Partition(*key)):
                progress.read = offset + 1
        self._pass_markers()
        return messages

    def commit(self, offsets: Mapping[Partition, int]) -> bool:
        owned = self._membership.owned
        for partition, offset in offsets.items():
            if partition in owned and owned[partition].given != offset:
                owned[partition].given = owned[partition].stored = self._unstored[TopicPartition(*partition)] = offset
        self._pass_markers()
        self._commit_if_due()
        refused, self._refused = self._refused, False
        return not refused

    def take_revoked(self) -> set[Partition]:
        revoked, self._membership.revoked = self._membership.revoked, set()
        return revoked

    def keep_together(self) -> None:
        if not self._assignor.together:
            log.warning(
                "Requests and responses are not keyed alike, so one worker reads all partitions and any others stand "
                "by. To share the work, key both by the request's id, with one partitioner."
            )
            self._assignor.together = self._membership.joining = True
            self._consumer._coordinator.request_rejoin()

    def close(self) -> None:
        try:
            if offsets := self._commit_request():
                self._consumer.commit(offsets, timeout_ms=CLOSE_MS)
        except errors.KafkaError as error:
            log.warning("The last offsets were not committed, so some records will be read again: %s", error)
        self._unstored.clear()
        super().close()

    def _starts(self, partitions: Collection[Any]) -> Mapping[Any, int]:
        latest = self._start_from == "latest"
        look_up = self._consumer.end_offsets if latest else self._consumer.beginning_offsets
        offsets: dict[Any, int] = look_up(list(partitions), LOOKUP_MS)
        if latest:
            # Unless it is stored, "latest" moves: a restart would skip what arrived meanwhile.
            self._unstored.update(offsets)
        return offsets

    def _strangers(self) -> set[Any]:
        """Kafka deletes a topic's commits with it. So where there is none, what the caller knew counts."""
        owned = {
            TopicPartition(*key): own for key, own in self._membership.owned.items() if key.topic in self._identities
        }
        if new := [partition for partition, own in owned.items() if own.identity is None]:
            commits = self._consumer._coordinator.fetch_committed_offsets(new, timeout_ms=LOOKUP_MS)
            for partition in new:
                stored = commits[partition].metadata if partition in commits else None
                owned[partition].identity = stored or self._known.setdefault(
                    partition.topic, self._identities[partition.topic]
                )
        return {partition for partition, own in owned.items() if own.identity != self._identities[partition.topic]}

    def _rewound(self, partitions: Collection[Any]) -> None:
        for partition in partitions:
            self._unstored.pop(partition, None)
            self._membership.owned[Partition(*partition)] = _Progress(self._identities[partition.topic])
            self._membership.revoked.add(Partition(*partition))

    def _pass_markers(self) -> None:
        """Transaction markers and aborted records take offsets. A commit that stopped before them would show as lag."""
        states = self._states()
        for partition, progress in self._membership.owned.items():
            position = states[partition].position if partition in states else None
            if position and progress.given == progress.read and position.offset != progress.stored:
                progress.stored = self._unstored[TopicPartition(*partition)] = position.offset

    def _commit_if_due(self) -> None:
        if time.monotonic() >= self._next_commit:
            try:
                self._send_commit()
            except errors.KafkaError as error:
                raise TransportError(f"Cannot commit offsets: {describe(error)}") from error

    def _commit_request(self) -> dict[Any, Any]:
        """One whose identity is not yet checked waits, or it would vouch for itself."""
        named = {
            key: own.identity for key, own in self._membership.owned.items() if own.identity or not self._identities
        }
        return {key: OffsetAndMetadata(at, named[key] or "", -1) for key, at in self._unstored.items() if key in named}

    def _send_commit(self) -> None:
        if not (request := self._commit_request()):
            return
        sent = time.monotonic()
        self._next_commit = sent + UNANSWERED_COMMIT_SECONDS

        def answered(offsets: Mapping[Any, Any], result: object) -> None:
            self._next_commit = sent + COMMIT_SECONDS
            if isinstance(result, errors.AuthorizationError):
                self._broken = TransportError(f"Cannot commit offsets: {describe(result)}")
            elif isinstance(result, Exception):
                self._refused = True
                self._next_commit = time.monotonic() + REFUSED_COMMIT_SECONDS
            else:
                for partition, stored in offsets.items():
                    if self._unstored.get(partition) == stored.offset:
                        del self._unstored[partition]

        self._consumer.commit_async(request, answered)


class _Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    """Called on the client's IO thread, while the owner's thread waits inside poll() or close().

    The client keeps its position in a partition that stays with this member, so only the others count as revoked.
    """

    def __init__(self, unstored: dict[Any, int], before_rebalance: Callable[[], None]) -> None:
        self.joining = True
        self.owned: dict[Partition, _Progress] = {}
        self.revoked: set[Partition] = set()
        self._unstored = unstored
        self._before_rebalance = before_rebalance

    def on_partitions_revoked(self, revoked: Collection[Any]) -> None:
        self.joining = True
        self._before_rebalance()  # queued ahead of the join, so the next owner repeats nothing

    def on_partitions_lost(self, lost: Collection[Any]) -> None:
        self.joining = True
        self._keep_only(set())

    def on_partitions_assigned(self, assigned: Collection[Any]) -> None:
        self.joining = False
        self._keep_only({Partition(*partition) for partition in assigned})
        log.info("Reading %s", ", ".join(f"{topic}:{number}" for topic, number in sorted(assigned)) or "no partition")

    def _keep_only(self, partitions: set[Partition]) -> None:
        for partition in self.owned.keys() - partitions:
            self.revoked.add(partition)
            self._unstored.pop(partition, None)
        self.owned = {partition: self.owned.get(partition, _Progress()) for partition in partitions}
