"""Judging the messages of dead letters again, once their cause is fixed.

It happens in this process. On the source topic a model server, or any other consumer, would act on them a second time.
"""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, compress

import msgspec

from monitor.formats import make_format
from monitor.messages.dead_letter import DeadLetter
from monitor.messages.parsing import parse_json
from monitor.messages.record import Position
from monitor.metrics import HistoryMetrics, Registry
from monitor.settings import Settings
from monitor.snapshots.follower import Follower, SnapshotMetrics
from monitor.snapshots.store import Store
from monitor.transport.base import Message, Outgoing, Partition, Reader, Transport, TransportError
from monitor.worker.delivery import Delivery
from monitor.worker.judge import Judge
from monitor.worker.metrics import WorkerMetrics
from monitor.worker.routes import Routes
from monitor.worker.watch import StreamWatch
from reference.core import InputError, Problem, quoted

STALL_SECONDS = 30
_Place = tuple[str, int, int, int]  # with the time, as a topic may have been made again


@dataclass(frozen=True)
class Selection:
    """Times are those at which the letters were written."""

    reasons: Collection[str] = ()
    since: datetime | None = None
    until: datetime | None = None

    def covers(self, milliseconds: int) -> bool:
        seconds = milliseconds / 1000
        return (not self.since or self.since.timestamp() <= seconds) and (
            not self.until or seconds < self.until.timestamp()
        )


@dataclass
class Tally:
    """Every letter is counted once."""

    replayed: int = 0
    repeated: int = 0  # another letter for a message that was replayed already
    not_selected: int = 0
    failed: int = 0


class Replay:
    """One pass over the letters that exist at the start. A message that fails again gets no further letter."""

    def __init__(
        self, settings: Settings, transport: Transport, selection: Selection, complain: Callable[[str], None]
    ) -> None:
        self._settings, self._topics, self._transport = settings, settings.topics, transport
        self._selection, self._complain, self._tally = selection, complain, Tally()
        self._seen: set[_Place] = set()
        self._originals: dict[str, _Topic] = {}

    def run(self, *, dry_run: bool = False) -> Tally:
        letters = _Topic(self._transport, self._topics.dead_letter)
        each = (batch for key, offsets in letters.ranges.items() for batch in letters.batches(key, offsets.start))
        with closing(_Judging(self._settings, self._transport, dry_run=dry_run)) as judging:
            # The letters of a request and of its response may lie anywhere.
            for batch in [chain.from_iterable(each)] if self._settings.input.is_paired else each:
                chosen = {_place(found): (letter, found) for letter in batch if (found := self._prepare(letter))}
                causes = judging.judge([chosen[place][1] for place in sorted(chosen)])
                self._tally.replayed += len(chosen) - len(causes)
                for place, cause in causes.items():
                    self._fail(chosen[place][0], cause)
        return self._tally

    def _prepare(self, message: Message) -> Message | None:
        if not self._selection.covers(message.timestamp):
            self._tally.not_selected += 1
            return None
        try:
            letter = msgspec.convert(parse_json(message.value or b""), DeadLetter)
            if self._selection.reasons and letter.reason not in self._selection.reasons:
                self._tally.not_selected += 1
                return None
            original = self._original(letter)
        except msgspec.ValidationError as error:
            self._fail(message, f"it is not a dead letter ({error})")
            return None
        except InputError as error:
            self._fail(message, str(error))
            return None
        if _place(original) in self._seen:
            self._tally.repeated += 1
            return None
        self._seen.add(_place(original))
        return original

    def _original(self, letter: DeadLetter) -> Message:
        source = letter.source
        if source.topic not in self._topics.consumed:
            raise InputError(f"its source, {quoted(source.topic)}, is not a topic that this monitor reads")
        if enclosed := letter.enclosed():
            return enclosed
        if source.topic not in self._originals:
            self._originals[source.topic] = _Topic(self._transport, source.topic)
        found = self._originals[source.topic].at(Partition(source.topic, source.partition), source.offset)
        # A recreated topic holds other messages at the same offsets.
        if found is None or found.timestamp != source.timestamp:
            raise InputError(f"the original, {source}, is no longer there")
        return found

    def _fail(self, letter: Message, cause: str) -> None:
        self._tally.failed += 1
        self._complain(f"{Position.of(letter)} was not replayed: {cause}")


def _place(message: Message) -> _Place:
    return message.topic, message.partition, message.offset, message.timestamp


class _Judging:
    """A worker's parts, without its source."""

    def __init__(self, settings: Settings, transport: Transport, *, dry_run: bool) -> None:
        self._settings, self._transport, registry = settings, transport, Registry(settings.name)
        self._follower = Follower(
            store := Store(settings.snapshots), SnapshotMetrics(registry), keyed=settings.privacy.hides_anything
        )
        self._follower.check()
        if (in_use := self._follower.in_use) is None:
            raise InputError(f"There is no snapshot to judge by in {store}. Run this where the monitor runs.")
        self._in_use, self._routes, metrics = in_use, Routes(settings), WorkerMetrics(registry)
        self._judge = Judge(settings.policy, watch := StreamWatch(settings.name, None, metrics), metrics)
        self._delivery = None if dry_run else Delivery(transport.sink(), self._routes, metrics)
        self._recorder = None
        if settings.history.keep_days and not dry_run:
            from monitor.worker.recorder import Recorder

            self._recorder = Recorder(settings, watch, HistoryMetrics(registry))

    def judge(self, messages: list[Message]) -> dict[_Place, str]:
        """Returns why each that failed did."""
        decoded = make_format(self._settings, self._transport).decode(messages)
        causes = dict.fromkeys(map(_place, messages), "no record came of it, as when its other half has no letter yet")
        for message in (message for record in decoded.records for message in record.origin):
            causes.pop(_place(message), None)
        causes |= {_place(one.message): self._worded(one.error) for one in decoded.unreadable}
        records = list(compress(decoded.records, ~self._in_use.erased.among([one.id for one in decoded.records])))
        batches = self._judge.decide_all(self._in_use, records)
        for judged in batches:
            for record, error in zip(judged.records, judged.batch.errors.tolist(), strict=True):
                causes |= {_place(message): self._worded(error) for message in record.origin} if error else {}
        outgoing = [one for judged in batches for one in self._routes.for_judged(judged)]
        if self._delivery:
            self._deliver(self._delivery, [one for one in outgoing if one.topic != self._settings.topics.dead_letter])
        if self._recorder:
            ticket = self._recorder.add(batches)
            self._recorder.write()
            if self._recorder.stored < ticket:
                raise InputError("The history cannot be written. Replay again once it can.")
        return causes

    def close(self) -> None:
        if self._recorder:
            self._recorder.close()

    def _worded(self, problem: Problem) -> str:
        return problem.cause if self._settings.privacy.hides_values else str(problem)

    @staticmethod
    def _deliver(delivery: Delivery, outgoing: list[Outgoing]) -> None:
        undelivered, cause = delivery.attempt(outgoing)
        if undelivered:
            raise TransportError(f"{len(undelivered):,} messages were not delivered, so replay again: {cause}")


class _Topic:
    """A topic as it was when opened, read by position."""

    def __init__(self, transport: Transport, name: str) -> None:
        self.ranges = transport.offset_ranges(name)
        self._reader: Reader = transport.reader([name], {})
        self._nearby: dict[Partition, dict[int, Message]] = {}

    def at(self, partition: Partition, offset: int) -> Message | None:
        if offset not in self.ranges.get(partition, ()):
            return None
        if offset not in self._nearby.get(partition, ()):
            self._nearby[partition] = {message.offset: message for message in next(self.batches(partition, offset), [])}
        return self._nearby[partition].get(offset)

    def batches(self, partition: Partition, start: int) -> Iterator[list[Message]]:
        end, position = self.ranges[partition].stop, start
        self._reader.seek(partition, start)
        deadline = time.monotonic() + STALL_SECONDS
        while position < end:
            self._reader.pause_only(self.ranges.keys() - {partition})
            polled = self._reader.poll(0.2)
            if batch := [m for m in polled if m.partition == partition.partition and m.offset < end]:
                yield batch
            if (now_at := self._reader.positions().get(partition, position)) != position:
                position, deadline = now_at, time.monotonic() + STALL_SECONDS
            elif time.monotonic() > deadline:
                raise TransportError(f"{partition.topic} gave nothing for {STALL_SECONDS} s. Is the broker up?")
