"""Looking answers and records up. Every query follows an index, so its time does not grow with the database."""

import math
import sqlite3
from typing import Literal, NamedTuple

from monitor.labels.answers import Answer, select, standing

_MOST_NAMES = 1_000


class Wanted(NamedTuple):
    reviewer: str | None = None
    label: str | None = None
    since: float = 0
    until: float = math.inf
    before: tuple[float, int] = (math.inf, 0)  # the time and the number of the last answer on the page before


def history(db: sqlite3.Connection, wanted: Wanted, most: int) -> list[Answer]:
    """Newest first, without skips."""
    equal = {name: value for name, value in (("reviewer", wanted.reviewer), ("label", wanted.label)) if value}
    index = "both" if len(equal) == 2 else next(iter(equal), "time")
    at, seq = min(wanted.before, (wanted.until, 0))
    clauses = f"""INDEXED BY answers_by_{index} WHERE {"".join(f"{name} = ? AND " for name in equal)}
                  at BETWEEN ? AND ? AND (at < ? OR seq < ?) AND kind != 'skip' ORDER BY at DESC, seq DESC LIMIT ?"""
    return select(db, clauses, *equal.values(), wanted.since, at, at, seq, most)


def names(db: sqlite3.Connection, column: Literal["reviewer", "label"]) -> list[str]:
    """Jumps from each name to the next in its index, where DISTINCT would read all of it."""
    query = f"""WITH RECURSIVE found(name) AS (
                    SELECT '' UNION ALL SELECT (SELECT min({column}) FROM answers WHERE {column} > name)
                    FROM found WHERE name NOT NULL LIMIT {_MOST_NAMES + 1})
                SELECT name FROM found WHERE name != ''"""
    return [name for (name,) in db.execute(query)]


class Found(NamedTuple):
    id: str
    word: Answer | None
    stored: bool
    waiting: bool


def search(db: sqlite3.Connection, start: str, most: int) -> list[Found]:
    """The ids that begin so, in order."""
    between = "WHERE id >= ?1 AND id < ?1 || char(0x10FFFF) ORDER BY id LIMIT ?2"
    query = f"""SELECT id FROM (SELECT id FROM records {between})
                UNION SELECT id FROM (SELECT id FROM labels {between}) ORDER BY id LIMIT ?2"""
    return [look_up(db, name) for (name,) in db.execute(query, (start, most)).fetchall()]


def look_up(db: sqlite3.Connection, record_id: str) -> Found:
    row = db.execute("SELECT waiting FROM records WHERE id = ? AND NOT reused", [record_id]).fetchone()
    return Found(record_id, standing(db, record_id), row is not None, bool(row and row[0]))
