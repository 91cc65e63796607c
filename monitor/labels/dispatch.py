"""Hands each record to one seat at a time, the most urgent first, within the day's capacity.

Nothing is picked before someone is free to look at it. So a burst waits, and competes with what comes later.
"""

import random
import sqlite3
from collections.abc import Callable, Collection

from monitor.labels import browsing, days, holds, second_opinions, transit
from monitor.labels.holds import Hold
from monitor.labels.queue import Queue
from monitor.settings import Settings

LEASE_SECONDS = 600
_RENEW_SECONDS = 60
_GRACE_SECONDS = 120  # after a start, for open pages to say that they are still there
_WAIT_DAYS, _EXPIRED_AT_ONCE = 7, 5_000


class Conflict(Exception):
    """The record is no longer this reviewer's to decide."""


class Dispatch:
    def __init__(self, settings: Settings, queue: Queue, clock: Callable[[], float]) -> None:
        self.capacity = settings.policy.reviews_per_day
        self.wait_days = settings.review.max_wait_days or (self.capacity and _WAIT_DAYS)
        self._second_chance = 3 * settings.review.second_opinion_rate  # enough to keep up with a faster colleague
        self._queue, self._clock, self._started = queue, clock, clock()

    def room(self, db: sqlite3.Connection, seat: str = "") -> int | None:
        """What is left of today's capacity. An open record takes up a place, which a skip gives back."""
        if self.capacity is None:
            return None
        return max(0, self.capacity - days.day(db, self._clock()).answered - len(self._held(db, seat)))

    def hand_out(self, db: sqlite3.Connection, seat: str, reviewer: str, besides: set[str]) -> str | None:
        """With a `reviewer`, it may be for a second opinion."""
        holds.release(db, seat)
        if self.room(db, seat) == 0:
            return None
        besides, now = besides | self._held(db, seat), self._clock()
        record = self.first_in_line(db, besides)
        # Mixed in by chance, since a run of them would give them away, and hold up what is urgent.
        asks_again = reviewer and (record is None or random.random() < self._second_chance)
        second = second_opinions.next_for(db, reviewer, besides, now) if asks_again else None
        if record := second or record:
            holds.put(db, Hold(seat, record, now, now + LEASE_SECONDS, second is not None))
        return record

    def first_in_line(self, db: sqlite3.Connection, besides: Collection[str]) -> str | None:
        """A record whose label is on its way to the topic still looks as if it waited."""
        return None if self.room(db) == 0 else self._queue.next({*besides, *self._held(db), *transit.ids(db)})

    def claim(self, db: sqlite3.Connection, seat: str, record: str, reviewer: str, *, second: bool = False) -> Hold:
        """Keep a record for the seat, or take it up again after its lease ran out. Raises `Conflict`."""
        now, found, hold = self._clock(), browsing.look_up(db, record), holds.of_seat(db, seat)
        if hold is None or hold.id != record:
            hold = Hold(seat, record, now, 0, second)
        if not found.stored:
            raise Conflict(f"{record} is no longer in the queue: it was erased or forgotten, or its id was reused.")
        if found.word and found.word.kind == "cannot_tell":
            raise Conflict(f"{found.word.reviewer} could not tell the class of {record}, so it waits for a lead.")
        if found.word is None or found.word.label is None:
            hold = hold._replace(second=False)
        elif not (hold.second and second_opinions.is_wanted(db, record, reviewer)):
            raise Conflict(f"{record} was labeled {found.word.label} by {found.word.reviewer or 'another tool'}.")
        if record in self._held(db, seat):
            raise Conflict(f"Someone else has {record} open now.")
        if hold.until < now + LEASE_SECONDS - _RENEW_SECONDS:
            holds.put(db, hold._replace(until=now + LEASE_SECONDS))
        return hold

    def tidy(self, db: sqlite3.Connection) -> int:
        """Returns how many reviews have expired."""
        holds.release_lapsed(db, self._lapsed())
        now = self._clock()
        return days.expire(db, now - self.wait_days * 86_400, now, _EXPIRED_AT_ONCE) if self.wait_days else 0

    def _held(self, db: sqlite3.Connection, besides_seat: str = "") -> set[str]:
        return holds.by_others(db, besides_seat, self._lapsed())

    def _lapsed(self) -> float:
        """No page could renew its lease while the curator was down."""
        return now if (now := self._clock()) > self._started + _GRACE_SECONDS else 0
