"""What the site's pages look up. Each query follows an index, so its time does not grow with the database."""

import math
import statistics
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, func, select

from monitor.labels import log, records
from monitor.labels.log import Entry
from monitor.labels.records import StoredRecord
from monitor.labels.schema import AnySelect, label_log
from monitor.labels.schema import records as table

_MOST_NAMES, _TIMED = 1_000, 200  # the latter of a reviewer's latest answers
_l, _r, _first = label_log.c, table.c, label_log.alias("first")
_is_answer = _l.kind.not_in(["skip", "undo"])


class Wanted(NamedTuple):
    reviewer: str | None = None
    label: str | None = None
    since: float = 0
    until: float = math.inf
    before: tuple[float, int] = (math.inf, 0)  # the time and the number of the last answer on the page before


def answers(db: Connection, wanted: Wanted, most: int) -> list[Entry]:
    """Newest first."""
    equal = [_l[name] == value for name, value in (("reviewer", wanted.reviewer), ("label", wanted.label)) if value]
    at, seq = min(wanted.before, (wanted.until, 0))
    query = log.ENTRIES.where(*equal, _l.at.between(wanted.since, at), (_l.at < at) | (_l.seq < seq), _is_answer)
    return log.read(db, query.order_by(_l.at.desc(), _l.seq.desc()).limit(most))


def names(db: Connection, column: Literal["reviewer", "label"]) -> list[str]:
    """Jumps from each name to the next in its index, where DISTINCT would read all of it."""
    query, found = select(func.min(_l[column])).where(_l[column] > bindparam("last")), [""]
    while len(found) <= _MOST_NAMES and (name := db.scalar(query, {"last": found[-1]})):
        found.append(name)
    return found[1:]


def search(db: Connection, start: str, most: int) -> list[tuple[StoredRecord, Entry | None]]:
    """The records whose id begins so, in order, each with its last word."""
    query = records.ROWS.where(_r.id >= start, _r.id < start + "\U0010ffff").order_by(_r.id, _r.time).limit(most)
    return [(record, log.word_on(db, record)) for record in records.read(db, query)]


_ADDED = select(_l.label).where(_l.novel, log.stands).distinct().order_by(_l.label)


def added_classes(db: Connection) -> list[str]:
    """One stays on offer for as long as a record has it."""
    return list(db.scalars(_ADDED))


class Pace(NamedTuple):
    reviewer: str
    today: int
    labels: int
    cannot_tell: int
    skips: int
    last_at: float
    median_seconds: float | None


def pace(db: Connection, reviewer: str, since: float, midnight: float) -> Pace | None:
    """None if they did nothing since then."""
    own, counted = (_l.reviewer == reviewer) & (_l.at >= since), _is_answer & (_l.kind != "withdrawal") & ~log.is_undone
    kinds = [counted & (_l.at >= midnight), counted & _l.label.is_not(None), counted & _l.label.is_(None)]
    counts = [func.count().filter(kind) for kind in (*kinds, _l.kind == "skip")]
    query: AnySelect = select(*counts, func.max(_l.at)).where(own)
    today, labels, cannot_tell, skips, last_at = tuple[Any, ...](db.execute(query).one())
    if last_at is None:
        return None
    timed = db.scalars(select(_l.seconds).where(own, counted).order_by(_l.at.desc()).limit(_TIMED))
    seconds = [one for one in timed if one is not None]
    return Pace(reviewer, today, labels, cannot_tell, skips, last_at, statistics.median(seconds) if seconds else None)


class Pair(NamedTuple):
    id: str
    digest: int
    first_reviewer: str
    first_label: str
    second_reviewer: str
    second_label: str
    at: float


_PAIRS = select(_l.id, _l.digest, _first.c.reviewer, _first.c.label, _l.reviewer, _l.label, _l.at).join_from(
    label_log, _first, _first.c.seq == _l.about
)


def pairs(db: Connection, since: float) -> list[Pair]:
    """As the two first answered, whatever was settled later."""
    seconds = _l.seq.in_(select(_l.seq).where(_l.about > 0).correlate(None))  # few, and in an index of their own
    query = _PAIRS.where(seconds, _l.kind == "second", _l.label.is_not(None), _l.at + 0 >= since, ~log.is_undone)
    return [Pair(*row) for row in db.execute(query)]


def disputed(db: Connection) -> int:
    return _count(db, _r.dispute.is_not(None))


def disputes(db: Connection, most: int) -> list[Pair]:
    query = _PAIRS.where(_l.seq.in_(_newest(_r.dispute, _r.dispute.is_not(None), most)))
    return [Pair(*row) for row in db.execute(query.order_by(_l.seq.desc()))]


def undecided(db: Connection, most: int) -> tuple[int, list[Entry]]:
    """How many records stand at "cannot tell", and the newest of those answers."""
    query = log.ENTRIES.where(_l.seq.in_(_newest(_r.word, _r.undecided, most)))
    return _count(db, _r.undecided), log.read(db, query.order_by(_l.seq.desc()))


def _newest(entry: ColumnElement[int], which: ColumnElement[bool], most: int) -> AnySelect:
    return select(entry).where(which).order_by(entry.desc()).limit(most)


def _count(db: Connection, which: ColumnElement[bool]) -> int:
    return db.execute(select(func.count()).where(which)).scalar_one()
