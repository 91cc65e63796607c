"""What a lead looks at: each reviewer's pace, how often two agree, and what waits for a decision."""

import sqlite3
import statistics
from typing import NamedTuple

from monitor.labels.answers import Answer, select
from monitor.labels.browsing import names

_TIMED = 200  # of a reviewer's latest answers


class Pace(NamedTuple):
    reviewer: str
    today: int
    labels: int
    cannot_tell: int
    skips: int
    median_seconds: float | None
    last_at: float


def reviewers(db: sqlite3.Connection) -> list[str]:
    return names(db, "reviewer")


def pace(db: sqlite3.Connection, reviewer: str, since: float, midnight: float) -> Pace | None:
    """None if they did nothing since then."""
    own = "FROM answers INDEXED BY answers_by_reviewer WHERE reviewer = ?1 AND at >= ?2"
    counted = "kind NOT IN ('withdrawal', 'skip') AND NOT undone"
    *counts, last_at = db.execute(
        f"""SELECT total({counted} AND at >= ?3), total({counted} AND label NOT NULL),
                   total({counted} AND label IS NULL), total(kind = 'skip'), max(at) {own}""",
        (reviewer, since, midnight),
    ).fetchone()
    if last_at is None:
        return None
    timed = db.execute(f"SELECT seconds {own} AND {counted} ORDER BY at DESC LIMIT {_TIMED}", (reviewer, since))
    seconds = [one for (one,) in timed if one is not None]
    today, labels, cannot_tell, skips = map(int, counts)
    return Pace(reviewer, today, labels, cannot_tell, skips, statistics.median(seconds) if seconds else None, last_at)


class Pair(NamedTuple):
    id: str
    first_reviewer: str
    first_label: str
    second_reviewer: str
    second_label: str
    at: float


_PAIRS = f"SELECT {', '.join(Pair._fields)} FROM second_opinions"


def pairs(db: sqlite3.Connection, since: float) -> list[Pair]:
    """As the two first answered, whatever was settled later."""
    query = f"{_PAIRS} WHERE state IN ('agreed', 'disputed', 'settled') AND at >= ?"
    return [Pair(*row) for row in db.execute(query, [since])]


def disputes(db: sqlite3.Connection, most: int) -> list[Pair]:
    return [Pair(*row) for row in db.execute(f"{_PAIRS} WHERE state = 'disputed' ORDER BY at DESC LIMIT ?", [most])]


def undecided(db: sqlite3.Connection, most: int) -> tuple[int, list[Answer]]:
    """How many records stand at "cannot tell", and the newest of them."""
    clauses = "INDEXED BY undecided WHERE kind = 'cannot_tell' AND stands"
    (count,) = db.execute(f"SELECT count(*) FROM answers {clauses}").fetchone()
    return count, select(db, f"{clauses} ORDER BY at DESC LIMIT ?", most)
