"""Who has which record open. A *seat* is one open page, or one task in Label Studio."""

import sqlite3
from typing import NamedTuple


class Hold(NamedTuple):
    seat: str
    id: str
    since: float
    until: float
    second: bool = False  # it was handed out for a second opinion


def of_seat(db: sqlite3.Connection, seat: str) -> Hold | None:
    return next(map(Hold._make, db.execute("SELECT * FROM holds WHERE seat = ?", [seat])), None)


def by_others(db: sqlite3.Connection, seat: str, lapsed: float) -> set[str]:
    return {name for (name,) in db.execute("SELECT id FROM holds WHERE seat != ? AND until > ?", (seat, lapsed))}


def put(db: sqlite3.Connection, hold: Hold) -> None:
    """In place of what the seat held, and of whoever held the record."""
    db.execute("REPLACE INTO holds VALUES (?, ?, ?, ?, ?)", hold)


def release(db: sqlite3.Connection, seat: str) -> None:
    db.execute("DELETE FROM holds WHERE seat = ?", [seat])


def release_record(db: sqlite3.Connection, record_id: str) -> None:
    db.execute("DELETE FROM holds WHERE id = ?", [record_id])


def release_lapsed(db: sqlite3.Connection, lapsed: float) -> None:
    db.execute("DELETE FROM holds WHERE until <= ?", [lapsed])
