"""The records that wait for a label. Each is handed to one *seat* at a time: an open page, or a task in Label Studio.

They stand in two lines: doubtful records by their risk, and audits by their ticket. A doubtful audit is in both.
The tasks of open cases go ahead of both.
Nothing is picked before someone is free to look at it. So a burst waits, and competes with what comes later.
"""

import random
import statistics
from collections import deque
from collections.abc import Callable
from datetime import date
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Update, bindparam, exists, func, select, update

from monitor.labels import log, records
from monitor.labels.audits import PATIENCE_SECONDS, in_line
from monitor.labels.records import StoredRecord
from monitor.labels.schema import days, is_waiting, label_log, tasks, upsert
from monitor.labels.schema import records as table
from monitor.settings import Settings

AUDIT_SHARE = 1 / 3  # of the records handed out while both kinds wait. By chance, since a rhythm would give them away.
LEASE_SECONDS, SKIP_SECONDS = 600, 12 * 3600
_RENEW_SECONDS = 60
_GRACE_SECONDS = 120  # after a start, for open pages to say that they are still there
_WAIT_DAYS, _EXPIRED_AT_ONCE = 7, 5_000
_LONG = 10_000  # records, which take milliseconds to count
_r, _l = table.c, label_log.c


class Conflict(Exception):
    """The record is no longer this reviewer's to decide."""


class Seat(NamedTuple):
    name: str  # made up by each open page
    reviewer: str


class Day(NamedTuple):
    """By the curator's calendar."""

    day: str
    answered: int = 0
    expired: int = 0


_is_held, _is_free = _r.seat.is_not(None), _r.seat.is_(None) | (_r.held_until <= bindparam("lapsed"))
_theirs = (_l.record == _r.seq) & (func.coalesce(_l.reviewer, "") == bindparam("reviewer"))  # by the record's index


def _said(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    """Not as EXISTS, which PostgreSQL would make a join that reads all of the log."""
    return select(_l.seq).where(_theirs, *conditions).limit(1).scalar_subquery().is_not(None)


_skipped = _said(_l.kind == "skip", _l.at + SKIP_SECONDS > bindparam("now"), ~log.is_undone)
_has_read = _l.kind.in_([*log.DECIDING, "cannot_tell"]) | ((_l.kind == "second") & ~log.is_undone)
_unread = _r.second_since.is_not(None) & ~_said(_has_read)
_HOLD = update(table).values(seat=bindparam("name"), held_since=bindparam("since"), held_until=bindparam("until"))


def _first(line: ColumnElement[bool], order: Any, **marks: bool) -> Update:
    """One statement picks and takes it, so the database decides between two who ask at once."""
    picked = select(_r.seq).where(line, _is_free).order_by(order).limit(1).with_for_update(skip_locked=True)
    taken = _HOLD.where(_r.seq == picked.correlate(None).scalar_subquery(), _is_free)
    return taken.values({"held_for_second": False} | marks).returning(_r.seq)


_LINES_AHEAD = [
    select(_r.seq).where(line, ~_is_held).order_by(order).limit(2)
    for line, order in (
        (_r.priority.is_not(None) & _r.waiting, _r.priority.desc()),
        (_r.waiting & _r.by_risk, _r.urgency.desc()),
        (in_line, _r.ticket),
        (_r.second_since.is_not(None), _r.second_since),
    )
]


def _lines(wanted: ColumnElement[bool]) -> list[Update]:
    by_risk = _first(_r.waiting & _r.by_risk & wanted, _r.urgency.desc(), early=True)
    in_time = _r.priority.is_not(None) & (_r.due > bindparam("answered_by"))
    cases = _first(in_time & _r.waiting & wanted, _r.priority.desc(), early=True)
    return [cases, by_risk, _first(in_line & wanted, _r.ticket, early=False)]


_LINES, _STUDIO_LINES = _lines(~_skipped), _lines(~exists().where(tasks.c.record == _r.seq))
# A request for a second reading lapses if nobody takes it in time.
_is_recent = _r.second_since > bindparam("now", type_=_r.time.type) - PATIENCE_SECONDS
_SECOND = _first(_unread & _is_recent & ~_skipped, _r.second_since, held_for_second=True)
_CLAIM = _HOLD.where(_r.seq == bindparam("number"), _is_free | (_r.seat == bindparam("name")))
_RELEASE = update(table).values(seat=None, held_for_second=False)
_RELEASE_SEAT = _RELEASE.where(_r.seat == bindparam("name"))
_OF_SEAT = records.ROWS.where(_r.seat == bindparam("name"))
_HELD = select(func.count()).where(_is_held, _r.seat != bindparam("name"), _r.held_until > bindparam("lapsed"))
_DAY = select(days).where(days.c.day == bindparam("day"))


def held_by(db: Connection, seat: str) -> StoredRecord | None:
    return next(iter(records.read(db, _OF_SEAT, name=seat)), None)


def likely_next(db: Connection) -> list[StoredRecord]:
    """The heads of all lines, in an order that does not say which is whose."""
    numbers = {seq for line in _LINES_AHEAD for seq in db.scalars(line)}
    return sorted(filter(None, (records.numbered(db, seq) for seq in numbers)), key=lambda one: one.digest)


def release(db: Connection, seat: str) -> None:
    db.execute(_RELEASE_SEAT, {"name": seat})


def day(db: Connection, at: float) -> Day:
    name = date.fromtimestamp(at).isoformat()
    return Day(*db.execute(_DAY, {"day": name}).first() or [name])


def count(db: Connection, at: float, *, answered: int = 0, expired: int = 0) -> None:
    row = Day(date.fromtimestamp(at).isoformat(), answered, expired)
    upsert(db, days, [row._asdict()], adding=["answered", "expired"])


def sizes(db: Connection) -> list[tuple[bool, int, float]]:
    """For audits and for other records that wait: which of the two, how many, and when the oldest was scored."""
    query = select(_r.by_ticket, func.count(), func.min(_r.scored_at)).where(is_waiting).group_by(_r.by_ticket)
    return list(db.execute(query))


def total(found: list[tuple[bool, int, float]]) -> tuple[int, float | None]:
    """Of both kinds in `sizes` together."""
    return sum(count for _, count, _ in found), min((since for *_, since in found), default=None)


class Queue:
    def __init__(self, settings: Settings, clock: Callable[[], float]) -> None:
        self.capacity = settings.policy.reviews_per_day
        self.wait_days = settings.review.max_wait_days or (self.capacity and _WAIT_DAYS)
        rate = settings.review.second_opinion_rate
        self._second_chance = rate and 0.2 + 3 * rate  # enough to keep up with a faster colleague
        self._deadline = settings.cases.deadline_seconds or 0
        self.answer_seconds = deque[float](maxlen=50)  # a case with less time left is not worth opening
        self._clock, self._started = clock, clock()
        self._size: tuple[int, float | None] = (0, None)

    def size(self, db: Connection) -> tuple[int, float | None]:
        """How many wait, and when the oldest was scored. Nobody waits for a long queue to be counted: see `recount`."""
        return self._size if self._size[0] > _LONG else self.recount(db)

    def recount(self, db: Connection) -> tuple[int, float | None]:
        self._size = size = total(sizes(db))
        return size

    def room(self, db: Connection, seat: str = "") -> int | None:
        """What is left of today's capacity. An open record takes up a place, which a skip gives back."""
        if self.capacity is None:
            return None
        held = db.execute(_HELD, self._parameters(Seat(seat, ""))).scalar_one()
        return max(0, self.capacity - day(db, self._clock()).answered - held)

    def hand_out(self, db: Connection, seat: Seat, *, to_studio: bool = False) -> StoredRecord | None:
        """A named reviewer may get it for a second reading. Label Studio gets each record once, and keeps it."""
        release(db, seat.name)
        if self.room(db, seat.name) == 0:
            return None
        cases, *lines = _STUDIO_LINES if to_studio else _LINES
        lines = lines[:: -1 if random.random() < AUDIT_SHARE else 1]
        if seat.reviewer and self._second_chance:  # by chance, since a run of them would give them away
            lines.insert(0 if random.random() < self._second_chance else len(lines), _SECOND)
        lines = [cases] * bool(self._deadline) + lines
        parameters = self._parameters(seat) | ({"until": float("inf")} if to_studio else {})
        parameters["answered_by"] = self._clock() + min(
            statistics.median(self.answer_seconds or [0]), self._deadline / 4
        )
        return next((records.numbered(db, seq) for line in lines if (seq := db.scalar(line, parameters))), None)

    def claim(self, db: Connection, seat: Seat, record: StoredRecord, *, second: bool = False) -> StoredRecord:
        """Keep a record for the seat, or take it up again after its lease ran out. Raises `Conflict`."""
        now, is_own = self._clock(), record.seat == seat.name
        second = record.label is not None and (record.held_for_second if is_own else second)
        if (record.undecided or record.label) and not (second and self._holds(db, _unread, seat, record)):
            word = log.word_on(db, record)
            who = word.reviewer if word else ""
            if record.undecided:
                raise Conflict(f"{who} could not tell the class of {record.id}, so it waits for a lead.")
            raise Conflict(f"{record.id} was labeled {record.label} by {who or 'another tool'}.")
        held = record._replace(held_since=record.held_since if is_own else now, held_for_second=second)
        if not is_own or record.held_until < now + LEASE_SECONDS - _RENEW_SECONDS:
            release(db, seat.name)
            own = {"number": record.seq, "since": held.held_since, "held_for_second": second}
            if not db.execute(_CLAIM, self._parameters(seat) | own).rowcount:
                raise Conflict(f"Someone else has {record.id} open now.")
        return held

    def was_skipped(self, db: Connection, seat: Seat, record: StoredRecord) -> bool:
        return self._holds(db, _skipped, seat, record)

    def tidy(self, db: Connection) -> int:
        """Frees what is held no longer, and lets old reviews expire. Returns how many did.

        Audits have a rule of their own, which keeps them a random sample.
        """
        db.execute(_RELEASE.where(_is_held, _r.held_until <= self._lapsed()))
        if not self.wait_days:
            return 0
        is_old = _r.scored_at < self._clock() - self.wait_days * 86_400
        chosen = select(_r.seq).where(is_waiting, ~_r.by_ticket, is_old, ~_is_held).limit(_EXPIRED_AT_ONCE)
        if expired := db.execute(update(table).where(_r.seq.in_(chosen)).values(by_risk=False, waiting=False)).rowcount:
            count(db, self._clock(), expired=expired)
        return expired

    def _holds(self, db: Connection, condition: ColumnElement[bool], seat: Seat, record: StoredRecord) -> bool:
        return bool(db.scalar(select(_r.seq).where(_r.seq == record.seq, condition), self._parameters(seat)))

    def _parameters(self, seat: Seat) -> dict[str, Any]:
        now = self._clock()
        return seat._asdict() | {"now": now, "since": now, "until": now + LEASE_SECONDS, "lapsed": self._lapsed()}

    def _lapsed(self) -> float:
        """No page could renew its lease while the curator was down."""
        return now if (now := self._clock()) > self._started + _GRACE_SECONDS else 0
