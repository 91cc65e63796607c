"""Pairing one partition of requests with one of responses, and knowing how far both may be committed."""

import bisect
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from monitor.transport.base import Message

REQUEST, RESPONSE = SIDES = (0, 1)
OVERHEAD_BYTES = 800  # of the objects around a waiting message's value
# Under heavy overlap there may never be a point that splits no pair. Past this distance a commit splits some: a
# restart then reports as expired a few halves that were already judged, instead of repeating without end.
MAX_COMMIT_TRAIL = 20_000


class Unmatched(NamedTuple):
    side: int
    id: str
    message: Message


@dataclass
class _Side:
    waiting: OrderedDict[int, Unmatched] = field(default_factory=OrderedDict)  # by offset, oldest first
    offsets: dict[str, list[int]] = field(default_factory=dict)  # by id; a retried request repeats its id
    size: int = 0
    last: Message | None = None

    def add(self, entry: Unmatched) -> None:
        self.waiting[entry.message.offset] = entry
        self.offsets.setdefault(entry.id, []).append(entry.message.offset)
        self.size += _size(entry.message)

    def pop(self, identity: str) -> Unmatched:
        entry = self.waiting.pop(self.offsets[identity].pop(0))
        if not self.offsets[identity]:
            del self.offsets[identity]
        self.size -= _size(entry.message)
        return entry

    @property
    def oldest(self) -> Unmatched:
        return next(iter(self.waiting.values()))


class _Run(NamedTuple):
    """Joined pairs that overlap, so that a commit inside them would split one. Offsets are by side."""

    first: tuple[int, ...]
    last: tuple[int, ...]


class Join:
    def __init__(self) -> None:
        self._sides = (_Side(), _Side())
        self._runs: list[_Run] = []  # each wholly before the next, on both sides
        self._orphans: list[Unmatched] = []

    def saw(self, side: int, message: Message) -> None:
        """For every message, usable or not."""
        own = self._sides[side]
        if own.last is not None and message.offset <= own.last.offset:
            # The topic was recreated or truncated. What waits is gone from it, so its offsets mean nothing now.
            self._runs.clear()
            while own.waiting:
                self._orphans.append(own.pop(own.oldest.id))
        own.last = message

    def match(self, side: int, identity: str, message: Message) -> Message | None:
        """The message's partner; or None, and the message waits."""
        other = self._sides[1 - side]
        if identity not in other.offsets:
            self._sides[side].add(Unmatched(side, identity, message))
            return None
        partner = other.pop(identity).message
        self._add_pair((message.offset, partner.offset) if side == REQUEST else (partner.offset, message.offset))
        return partner

    def expire(self, milliseconds: float) -> Iterator[Unmatched]:
        """By the clock of the partner's partition, so that reading one of them late expires nothing."""
        while self._orphans:
            yield self._orphans.pop()
        for own, other in (self._sides, self._sides[::-1]):
            while own.waiting and other.last and own.oldest.message.timestamp + milliseconds < other.last.timestamp:
                yield own.pop(own.oldest.id)

    def overflow(self, side_bytes: float) -> Iterator[Unmatched]:
        """Pausing both sides would stop them for good, so when both are full the oldest messages give way."""
        while len(self.full_sides(side_bytes)) == 2:
            own = min(self._sides, key=lambda side: side.oldest.message.timestamp)
            yield own.pop(own.oldest.id)

    def full_sides(self, side_bytes: float) -> list[int]:
        return [side for side in SIDES if self._sides[side].size > side_bytes]

    def finished(self) -> dict[int, int]:
        """The furthest offsets, by side, that pass no waiting message and split no pair."""
        cut = {
            side: own.oldest.message.offset if own.waiting else own.last.offset + 1
            for side, own in enumerate(self._sides)
            if own.last is not None
        }
        del self._runs[: bisect.bisect(self._runs, False, key=lambda run: any(run.last[s] >= cut[s] for s in SIDES))]
        if not self._runs:
            return cut
        run = self._runs[0]
        if any(cut[side] - run.first[side] > MAX_COMMIT_TRAIL for side in SIDES):
            run = self._runs[0] = run._replace(first=tuple(max(cut[side], run.first[side]) for side in SIDES))
        return {side: min(cut[side], run.first[side]) for side in SIDES}

    def _add_pair(self, pair: tuple[int, int]) -> None:
        runs = self._runs
        start = bisect.bisect(runs, False, key=lambda run: run.last[0] > pair[0] or run.last[1] > pair[1])
        # One of the two messages has only just arrived, so no run lies wholly after the pair.
        crossed = [_Run(pair, pair), *runs[start:]]
        first = tuple(min(run.first[side] for run in crossed) for side in SIDES)
        last = tuple(max(run.last[side] for run in crossed) for side in SIDES)
        runs[start:] = [_Run(first, last)]


def _size(message: Message) -> int:
    return len(message.value or b"") + OVERHEAD_BYTES
