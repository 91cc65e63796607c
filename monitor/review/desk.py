"""Hands each record to one reviewer at a time, and sends their labels.

A label takes the same way as any other tool's: to the topic, and from there into the database. So for a moment the
database still shows the record as waiting, and the desk holds it back until the label has come round.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from monitor.messages.label import Label
from monitor.messages.verdict import rfc3339
from monitor.state.queue import Queue
from monitor.transport.base import Outgoing, Sink, TransportError

LEASE_SECONDS = 600
UNDO_STEPS = 50
_SEAT_SECONDS = 12 * 3600  # how long an idle page's skips and steps are remembered
_MAX_SEATS = 1_000


class Conflict(Exception):
    """The record is no longer this reviewer's to decide."""


class _Step(NamedTuple):
    record: str
    label: str | None = None  # None for a skip
    at: float = 0


@dataclass
class _Seat:
    """One open page."""

    record: str | None = None
    active: float = 0
    skipped: set[str] = field(default_factory=set)
    steps: deque[_Step] = field(default_factory=lambda: deque(maxlen=UNDO_STEPS))


class Desk:
    def __init__(self, queue: Queue, sink: Sink, topic: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._queue, self._sink, self._topic, self._clock = queue, sink, topic, clock
        self._lock = threading.Lock()  # never held while waiting for Kafka
        self._seats: dict[str, _Seat] = {}  # the least recently active first
        self._in_transit: dict[str, float] = {}  # records whose label is not read back yet, with its time

    def take(self, name: str) -> str | None:
        """The record that this seat holds, or else the next one that is free."""
        with self._lock:
            seat = self._seat(name)
            if seat.record is None or not self._queue.is_waiting(seat.record):
                self._lease(seat, self._queue.next(self._taken(seat) | seat.skipped))
            return seat.record

    def leave(self, name: str) -> None:
        with self._lock:
            self._seat(name).record = None

    def skip(self, name: str, record: str) -> None:
        """Others may have the record. This seat is not offered it again."""
        self._queue.note_skip(record)
        with self._lock:
            seat = self._seat(name)
            seat.record = None
            seat.skipped.add(record)
            seat.steps.append(_Step(record))

    def label(self, name: str, record: str, label: str, reviewer: str) -> None:
        with self._lock:
            seat = self._seat(name)
            if seat.record != record:  # the lease ran out, or the curator restarted
                self._claim(seat, record)
        at = self._send(record, label, reviewer)
        with self._lock:
            self._in_transit[record], seat.record = at, None
            seat.steps.append(_Step(record, label, at))

    def undo(self, name: str, reviewer: str) -> str:
        """Take back the seat's latest label or skip. It then holds that record again."""
        with self._lock:
            seat = self._seat(name)
            if not seat.steps:
                raise Conflict("There is nothing to undo.")
            step = seat.steps.pop()
            if step.label is None:
                seat.skipped.discard(step.record)
                self._claim(seat, step.record)
                return step.record
            if self._queue.body(step.record) is None or self._queue.labeled_at(step.record) > step.at:
                raise Conflict("That record has been relabeled or removed since, so your label no longer counts.")
            self._lease(seat, step.record)
        try:
            self._send(step.record, None, reviewer)
        except TransportError:
            seat.steps.append(step)
            raise
        with self._lock:
            self._in_transit.pop(step.record, None)
        return step.record

    def recent_labels(self) -> set[str]:
        """So that a new class is on offer before a snapshot has it."""
        with self._lock:
            return {step.label for seat in self._seats.values() for step in seat.steps if step.label}

    def _seat(self, name: str) -> _Seat:
        seat, now = self._seats.pop(name, None) or _Seat(), self._clock()
        recent = list(self._seats.items())[1 - _MAX_SEATS :]
        self._seats = {key: other for key, other in recent if now - other.active < _SEAT_SECONDS} | {name: seat}
        seat.active = now
        return seat

    def _taken(self, asking: _Seat) -> set[str]:
        """Ask this before the queue: a label that is read back in between is then still held back."""
        self._in_transit = {
            record: at
            for record, at in self._in_transit.items()
            if self._queue.labeled_at(record) < at and time.time() - at < _SEAT_SECONDS
        }
        others = [seat for seat in self._seats.values() if seat is not asking]
        held = {seat.record for seat in others if seat.record and self._clock() - seat.active < LEASE_SECONDS}
        return held | self._in_transit.keys()

    def _claim(self, seat: _Seat, record: str) -> None:
        if record in self._taken(seat) or not self._queue.is_waiting(record):
            raise Conflict("Someone else has that record now, or it has left the queue.")
        self._lease(seat, record)

    def _lease(self, seat: _Seat, record: str | None) -> None:
        for other in self._seats.values():
            if other.record == record:
                other.record = None
        seat.record = record

    def _send(self, record: str, label: str | None, reviewer: str) -> float:
        """Returns the label's time, exactly as the database will hold it."""
        now = datetime.fromisoformat(rfc3339(datetime.now(UTC)))  # to the millisecond, as Kafka's timestamps are
        value = msgspec.json.encode(Label(id=record, label=label, reviewer=reviewer, labeled_at=now))
        if failures := self._sink.deliver([Outgoing(self._topic, record.encode(), value)]):
            raise TransportError(failures[0].cause)
        return now.timestamp()
