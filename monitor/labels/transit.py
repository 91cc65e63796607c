"""Labels given at the desk, from the moment that they are stored until the curator reads them back from the topic."""

import sqlite3
from typing import NamedTuple

from monitor.labels.database import Database

KEY_HEADER = "hardness-answer"  # on the topic, it tells the desk's own labels from those of other tools
_LOST_SECONDS = 3_600  # one that is acknowledged and does not come back, as when the topic was made anew


class Parcel(NamedTuple):
    key: str
    id: str
    message: bytes


def add(db: sqlite3.Connection, parcel: Parcel) -> None:
    db.execute("INSERT INTO in_transit (key, id, message) VALUES (?, ?, ?)", parcel)


def ids(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT id FROM in_transit")}


def due(database: Database, now: float, most: int) -> list[Parcel]:
    query = "SELECT key, id, message FROM in_transit WHERE coalesce(sent_at < ?, 1) ORDER BY seq LIMIT ?"
    return [Parcel(*row) for row in database.query(query, now - _LOST_SECONDS, most)]


def mark_sent(database: Database, parcels: list[Parcel], now: float) -> None:
    with database.transaction() as db:
        db.executemany("UPDATE in_transit SET sent_at = ? WHERE key = ?", [(now, one.key) for one in parcels])


def unsent(database: Database) -> int:
    return int(database.query("SELECT count(*) FROM in_transit WHERE sent_at IS NULL")[0][0])


def arrived(db: sqlite3.Connection, key: str) -> None:
    db.execute("DELETE FROM in_transit WHERE key = ?", [key])
