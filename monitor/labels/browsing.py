"""What the site's pages look up. Each query follows an index, so its time does not grow with the database."""

import math
import statistics
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, exists, func, select

from monitor.labels import log, records
from monitor.labels.log import Entry
from monitor.labels.records import StoredRecord
from monitor.labels.schema import AnySelect, label_log
from monitor.labels.schema import records as table
from monitor.labels.votes import Votes

_MOST_NAMES, _TIMED = 1_000, 200  # the latter of a reviewer's latest answers
_MOST_PAIRS = 10_000
_l, _r = label_log.c, table.c
_VOTES = select(_r.id, _r.digest, _r.votes, _r.labeled_at)
_is_answer = _l.kind.not_in(["skip", "undo", "dismissal"])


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
    others: int  # corrections, and labels from other tools, for which nobody was handed a record
    last_at: float
    median_seconds: float | None


def pace(db: Connection, reviewer: str, since: float, midnight: float) -> Pace | None:
    """None if they did nothing since then."""
    own, counted = (_l.reviewer == reviewer) & (_l.at >= since), _is_answer & (_l.kind != "withdrawal") & ~log.is_undone
    asked = counted & _l.via.in_(["queue", "label_studio"])
    kinds = [asked & (_l.at >= midnight), asked & _l.label.is_not(None), asked & _l.label.is_(None)]
    counts = [func.count().filter(kind) for kind in (*kinds, _l.kind == "skip", counted & ~asked)]
    query: AnySelect = select(*counts, func.max(_l.at)).where(own)
    today, labels, cannot_tell, skips, others, last_at = tuple[Any, ...](db.execute(query).one())
    if last_at is None:
        return None
    timed = db.scalars(select(_l.seconds).where(own, counted).order_by(_l.at.desc()).limit(_TIMED))
    seconds = [one for one in timed if one is not None]
    median = statistics.median(seconds) if seconds else None
    return Pace(reviewer, today, labels, cannot_tell, skips, others, last_at, median)


class Pair(NamedTuple):
    id: str
    digest: int
    first_reviewer: str
    first_label: str
    second_reviewer: str
    second_label: str
    at: float


def pairs(db: Connection, since: float) -> list[Pair]:
    """The first two readings of the newest records that have two, whatever was settled later."""
    query = _VOTES.where(_r.votes.is_not(None), _r.labeled_at >= since).order_by(_r.labeled_at.desc())
    return _pairs(db, query.limit(_MOST_PAIRS))


def _pairs(db: Connection, query: AnySelect) -> list[Pair]:
    each = ((name, digest, Votes.read(votes).cast, at) for name, digest, votes, at in db.execute(query))
    return [Pair(name, digest, *cast[0][:2], *cast[1][:2], at) for name, digest, cast, at in each if len(cast) > 1]


def disputed(db: Connection) -> int:
    return _count(db, _r.dispute.is_not(None))


def disputes(db: Connection, most: int) -> list[Pair]:
    return _pairs(db, _VOTES.where(_r.dispute.is_not(None)).order_by(_r.dispute.desc()).limit(most))


_dismissal = label_log.alias("dismissal")
_is_undecided = _r.undecided & ~exists().where(_dismissal.c.about == _r.word, _dismissal.c.kind == "dismissal")


def undecided(db: Connection, most: int, before: int | None = None) -> tuple[int, list[Entry]]:
    """How many records stand at "cannot tell" and wait for a lead, and the newest of those answers `before` one."""
    newest = select(_r.word).where(_is_undecided, _r.word < (before or 2**62)).order_by(_r.word.desc()).limit(most)
    query = log.ENTRIES.where(_l.seq.in_(newest.correlate(None)))
    return _count(db, _is_undecided), log.read(db, query.order_by(_l.seq.desc()))


def _count(db: Connection, which: ColumnElement[bool]) -> int:
    return db.execute(select(func.count()).select_from(table).where(which)).scalar_one()
