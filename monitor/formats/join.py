"""Pairing requests with responses across the partitions that a worker reads, in bounded time and memory."""

import math
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

from monitor.transport.base import Message, Partition

# Under heavy overlap there may never be a point that splits no pair. Past this distance a commit splits some: a
# restart then reports as expired a few halves that were already judged, instead of repeating without end.
MAX_COMMIT_TRAIL = 20_000


@dataclass(eq=False)
class Track:
    """One partition's messages, numbered as they are read."""

    read: int = 0
    done: int = 0  # those before it may be committed
    next_offset: int = 0
    offsets: dict[int, int] = field(default_factory=dict)  # of those that are not done
    waiting: set[int] = field(default_factory=set)
    partners: dict[int, tuple["Track", int]] = field(default_factory=dict)
    # What must be committed together with message `done`: in each track, the part of it not yet looked at.
    _needed: dict["Track", range] = field(default_factory=dict)

    def add(self, offset: int) -> int:
        self.offsets[self.read], self.next_offset = offset, offset + 1
        self.read += 1
        return self.read - 1

    def finish(self, stop: int) -> None:
        if stop > self.done:
            for number in range(self.done, stop):
                del self.offsets[number]
                self.partners.pop(number, None)
            self.done, self._needed = stop, {}

    def advance(self) -> None:
        """The search resumes where a waiting message stopped it, so a long wait costs nothing a call."""
        while self.done < self.read:
            needed = self._needed = self._needed or {self: range(self.done, self.done + 1)}
            if not _look_through(needed):
                break
            for track, numbers in needed.items():
                track.finish(numbers.stop)
        if self.read - self.done > MAX_COMMIT_TRAIL:
            free = min(self.waiting, default=self.read)
            if free - self.done > MAX_COMMIT_TRAIL:
                self.finish(free)


def _look_through(needed: dict[Track, range]) -> bool:
    """Add the partners of what is needed, and all that lies before them. False if one of these still waits."""
    while track := next((track for track, numbers in needed.items() if numbers), None):
        for number in range(max(needed[track].start, track.done), stop := needed[track].stop):
            if number in track.waiting:
                needed[track] = range(number, needed[track].stop)
                return False
            if number in track.partners:
                other, at = track.partners[number]
                known = needed.get(other, range(other.done, other.done))
                if at >= known.stop:
                    needed[other] = range(known.start, at + 1)
        needed[track] = range(stop, needed[track].stop)
    return True


def finished(tracks: Iterable[tuple[Partition, Track]]) -> dict[Partition, int]:
    by_partition = dict(tracks)
    idle = not any(track.waiting for track in by_partition.values())
    for track in by_partition.values():
        if idle:
            track.finish(track.read)
        else:
            track.advance()
    return {partition: track.offsets.get(track.done, track.next_offset) for partition, track in by_partition.items()}


REQUEST, RESPONSE = (0, 1)
OVERHEAD_BYTES = 1_200  # of the objects around a waiting message's value

Name = tuple[str, str]
_partition_of: Callable[[Message], Any] = attrgetter("topic", "partition")  # equal to a `Partition`, and quicker


class Names(NamedTuple):
    """A message waits under each of `own`, and takes as its partner one that waits under one of `wanted`."""

    own: Sequence[Name]
    wanted: Sequence[Name]


@dataclass(eq=False, slots=True)
class Waiting:
    side: int
    id: str
    message: Message
    names: Names
    expects_partner: bool = True
    number: int = 0  # in its track


@dataclass
class _Lane:
    """One partition."""

    last: Message
    track: Track = field(default_factory=Track)
    waiting: OrderedDict[int, Waiting] = field(default_factory=OrderedDict)  # by number, oldest first
    size: int = 0

    @property
    def oldest(self) -> Waiting:
        return next(iter(self.waiting.values()))


class Join:
    """`topics` are those of the requests and of the responses, which may be one.

    Partners are expected in partitions of the same number, until messages show that they are `scattered`.
    """

    def __init__(self, topics: tuple[str, str], partitions: int, buffer_bytes: int) -> None:
        self.scattered = False
        self._topics, self._partitions, self._buffer_bytes = topics, partitions, buffer_bytes
        self._lanes: dict[Partition, _Lane] = {}
        self._by_name: tuple[dict[Name, dict[Waiting, None]], ...] = ({}, {})  # a retried request repeats its id
        self._orphans: list[Waiting] = []

    def saw(self, message: Message) -> None:
        """For every message, usable or not."""
        partition = _partition_of(message)
        if (lane := self._lanes.get(partition)) and message.offset <= lane.last.offset:
            # The topic was recreated or truncated. What waits is gone from it, so its offsets mean nothing now.
            self._orphans += lane.waiting.values()
            self.forget([partition])
            lane = None
        if lane is None:
            lane = self._lanes[Partition(*partition)] = _Lane(message)
        lane.last = message
        lane.track.add(message.offset)

    def match(self, half: Waiting) -> Waiting | None:
        """The partner of the message that was seen last; or None, and it waits."""
        lane, others = self._lane(half), self._by_name[1 - half.side]
        half.number = lane.track.read - 1
        self.scattered |= self._partitions > 1 and half.message.key is None
        for name in half.names.wanted:
            if name in others:
                partner = self._remove(next(iter(others[name])))
                track = self._lane(partner).track
                lane.track.partners[half.number] = (track, partner.number)
                track.partners[partner.number] = (lane.track, half.number)
                self.scattered |= partner.message.partition != half.message.partition
                return partner
        lane.waiting[half.number] = half
        lane.track.waiting.add(half.number)
        lane.size += _size(half.message)
        for name in half.names.own:
            self._by_name[half.side].setdefault(name, {})[half] = None
        return None

    def expire(self, milliseconds: float, lags: Mapping[Partition, int]) -> Iterator[Waiting]:
        """By the clocks of the partitions that may hold the partner, so that reading one late expires nothing."""
        while self._orphans:
            yield self._orphans.pop()
        for partition, lane in self._lanes.items():
            if lane.waiting:
                now = self._clock(Partition(self._topics[1 - lane.oldest.side], partition.partition), lags)
                while lane.waiting and lane.oldest.message.timestamp + milliseconds < now:
                    yield self._remove(lane.oldest)

    def overflow(self, lags: Mapping[Partition, int]) -> Iterator[Waiting]:
        """When requests and responses both wait in full partitions, and no other has more, the oldest give way."""
        while {partition.topic for partition in self.full()} == set(self._topics):
            full = self.full()
            if self._unread(lags) - full:
                return
            yield self._remove(min((self._lanes[key].oldest for key in full), key=lambda half: half.message.timestamp))

    def full(self) -> set[Partition]:
        shares = len(set(self._topics)) * len({partition.partition for partition in self._lanes})
        return {partition for partition, lane in self._lanes.items() if lane.size * shares > self._buffer_bytes}

    def finished(self) -> dict[Partition, int]:
        return finished((partition, lane.track) for partition, lane in self._lanes.items())

    def forget(self, partitions: Collection[Partition]) -> None:
        for partition in self._lanes.keys() & partitions:
            lane = self._lanes[partition]
            while lane.waiting:
                self._remove(lane.oldest)
            lane.track.finish(lane.track.read)  # so that it holds back no partner
            del self._lanes[partition]

    def _clock(self, usual: Partition, lags: Mapping[Partition, int]) -> float:
        """The time up to which all of a topic is read. A partition with nothing unread holds the others' time."""
        times = {key: lane.last.timestamp for key, lane in self._lanes.items() if key.topic == usual.topic}
        clock = max(times.values(), default=-math.inf) if self.scattered else times.get(usual, -math.inf)
        return min([clock, *(times.get(key, -math.inf) for key in self._unread(lags) if key.topic == usual.topic)])

    def _unread(self, lags: Mapping[Partition, int]) -> set[Partition]:
        """Where more may be lying: once partners are scattered, also in what this worker has yet to be given."""
        numbers = range(self._partitions if self.scattered else 0)
        every = {Partition(topic, number) for topic in self._topics for number in numbers}
        return {partition for partition in every | lags.keys() if lags.get(partition) != 0}

    def _lane(self, half: Waiting) -> _Lane:
        return self._lanes[_partition_of(half.message)]

    def _remove(self, half: Waiting) -> Waiting:
        lane, by_name = self._lane(half), self._by_name[half.side]
        del lane.waiting[half.number]
        lane.track.waiting.remove(half.number)
        lane.size -= _size(half.message)
        for name in half.names.own:
            del by_name[name][half]
            if not by_name[name]:
                del by_name[name]
        return half


def _size(message: Message) -> int:
    return len(message.value or b"") + OVERHEAD_BYTES
