"""Sending dead letters back to where they came from, once their cause is fixed."""

import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import datetime

import msgspec

from monitor.messages.dead_letter import DeadLetter
from monitor.messages.parsing import parse_json
from monitor.messages.record import REPLAYED_ID_HEADER, Position, default_id
from monitor.settings import Settings
from monitor.transport.base import Message, Outgoing, Partition, Reader, Transport, TransportError
from reference.core import InputError, quoted

STALL_SECONDS = 30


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
    """One pass over the letters that exist at the start, so a message that fails again is not sent in a circle."""

    def __init__(
        self, settings: Settings, transport: Transport, selection: Selection, complain: Callable[[str], None]
    ) -> None:
        self._topics = settings.topics
        self._transport = transport
        self._selection = selection
        self._complain = complain
        self._tally = Tally()
        self._done: set[tuple[str, str]] = set()
        self._originals: dict[str, _Topic] = {}

    def run(self, *, dry_run: bool = False) -> Tally:
        letters = _Topic(self._transport, self._topics.dead_letter)
        sink = self._transport.sink()
        for partition, offsets in letters.ranges.items():
            for batch in letters.batches(partition, offsets.start):
                chosen = [(letter, outgoing) for letter in batch if (outgoing := self._prepare(letter))]
                failures = [] if dry_run else sink.deliver([outgoing for _, outgoing in chosen])
                self._tally.replayed += len(chosen) - len(failures)
                for failure in failures:
                    self._fail(chosen[failure.position][0], failure.cause)
        return self._tally

    def _prepare(self, message: Message) -> Outgoing | None:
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

        identity = default_id(original)
        if (original.topic, identity) in self._done:
            self._tally.repeated += 1
            return None
        self._done.add((original.topic, identity))
        # The client cannot send a null header.
        headers = [(name, value or b"") for name, value in original.headers if name != REPLAYED_ID_HEADER]
        headers.append((REPLAYED_ID_HEADER, identity.encode()))
        return Outgoing(original.topic, original.key, original.value, tuple(headers), original.partition)

    def _original(self, letter: DeadLetter) -> Message:
        source = letter.source
        if source.topic not in (*self._topics.consumed, self._topics.labels):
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
