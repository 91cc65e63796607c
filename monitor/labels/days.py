"""How much of each day's capacity is used, and what waited in vain."""

import sqlite3
from datetime import date
from typing import NamedTuple


class Day(NamedTuple):
    day: str
    answered: int = 0
    expired: int = 0


def day(db: sqlite3.Connection, at: float) -> Day:
    name = date.fromtimestamp(at).isoformat()
    return Day(*db.execute("SELECT * FROM days WHERE day = ?", [name]).fetchone() or [name])


def tally(db: sqlite3.Connection, at: float, *, answered: int = 0, expired: int = 0) -> None:
    db.execute(
        """INSERT INTO days VALUES (?1, ?2, ?3)
           ON CONFLICT DO UPDATE SET answered = answered + ?2, expired = expired + ?3""",
        (date.fromtimestamp(at).isoformat(), answered, expired),
    )


def expire(db: sqlite3.Connection, before: float, now: float, most: int) -> int:
    """Take old reviews out of the queue. Audits have a rule of their own, which keeps them a random sample."""
    count = db.execute(
        """UPDATE records SET waiting = 0, thinned = 1 WHERE seq IN (
               SELECT seq FROM records INDEXED BY waiting_reviews WHERE waiting AND NOT audit AND scored_at < ?
               AND id NOT IN (SELECT id FROM holds UNION SELECT id FROM in_transit) LIMIT ?)""",
        (before, most),
    ).rowcount
    if count:
        tally(db, now, expired=count)
    return count
