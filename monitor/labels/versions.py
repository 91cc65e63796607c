"""The versions of the model that review messages have named, and what each predicted.

A record is stored once, with the first prediction that arrived. Those of other versions are in `predictions`.
In both tables, an empty version stands for none.
"""

import sqlite3
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec

from monitor.labels.database import Database
from monitor.messages.review import Review
from reference.core import as_name

_REMEMBERED = 200
_VOTING_AUDITS = 400
_MESSAGES_TO_MISS = 100  # of other versions, before one counts as gone. So a quiet weekend retires nothing.


class Seen(NamedTuple):
    name: str | None
    first_seen: float
    last_seen: float
    missed: int  # the records that have been stored since
    messages: int


class AuditPrediction(NamedTuple):
    place: int  # of its record, among those asked for
    version: str | None
    prediction: str | None
    decision: str
    risk: float
    labeled_at: float
    body: bytes | None


def stored_name(review: Review) -> str:
    return as_name(review.model_version) or ""


def note_versions(db: sqlite3.Connection, reviews: Sequence[Review]) -> None:
    times: dict[str, list[float]] = {}
    for review in reviews:
        times.setdefault(stored_name(review), []).append(review.seconds)
    db.executemany(
        """INSERT INTO versions VALUES (?1, ?2, ?3, (SELECT coalesce(max(seq), 0) FROM records), ?4) ON CONFLICT
           DO UPDATE SET last_seen = max(last_seen, ?3), last_seq = excluded.last_seq, messages = messages + ?4""",
        [(name, min(own), max(own), len(own)) for name, own in times.items()],
    )
    if times:
        newest = f"SELECT model_version FROM versions ORDER BY last_seq DESC, messages DESC LIMIT {_REMEMBERED}"
        db.execute(f"DELETE FROM versions WHERE model_version NOT IN ({newest})")


def expect_version(database: Database, name: str | None, now: float) -> None:
    """For a version that has a snapshot before any record: if none comes, it is retired like any other."""
    database.query(
        "INSERT OR IGNORE INTO versions VALUES (?1, ?2, ?2, (SELECT coalesce(max(seq), 0) FROM records), 0)",
        *(name or "", now),
    )


def seen_versions(database: Database) -> list[Seen]:
    """The most recently seen first."""
    found = database.query(
        """SELECT nullif(model_version, ''), first_seen, last_seen, max(last_seq) OVER () - last_seq, messages
           FROM versions ORDER BY last_seq DESC, messages DESC"""
    )
    return [Seen(*row) for row in found]


def gone_versions(database: Database, after_seconds: float) -> set[str | None]:
    """Those that sent nothing for that long, while others did."""
    seen = seen_versions(database)
    latest = max((one.last_seen for one in seen), default=0)
    return {one.name for one in seen if one.missed >= _MESSAGES_TO_MISS and latest - one.last_seen > after_seconds}


def live_versions(database: Database, after_seconds: float) -> list[Seen]:
    gone = gone_versions(database, after_seconds)
    return sorted(
        (one for one in seen_versions(database) if one.messages and one.name not in gone), key=lambda one: -one.messages
    )


def audit_predictions(database: Database, ids: Collection[str], *, with_bodies: bool) -> list[AuditPrediction]:
    """Every version's, in the order of `ids`."""
    each = [
        f"""SELECT key, nullif(model_version, ''), prediction, decision, risk, coalesce(labeled_at, 0),
                   {"own.body" if with_bodies else "NULL"}
            FROM json_each(?1) JOIN {table} AS own ON own.id = value LEFT JOIN labels ON labels.id = value"""
        for table in ("records", "predictions")
    ]
    found = database.query(" UNION ALL ".join(each) + " ORDER BY 1", msgspec.json.encode(list(ids)).decode())
    return [AuditPrediction(*row) for row in found]


def traffic_by_version(database: Database) -> Counter[str | None]:
    """Among the newest audits."""
    found = database.query(
        f"""WITH newest AS (SELECT id, model_version FROM records INDEXED BY audits WHERE audit
                            ORDER BY seq DESC LIMIT {_VOTING_AUDITS})
            SELECT model_version FROM newest
            UNION ALL SELECT other.model_version FROM newest JOIN predictions AS other USING (id)"""
    )
    return Counter(name or None for (name,) in found)


def other_predictions(database: Database, ids: Collection[str]) -> dict[str, list[bytes]]:
    """The review messages that came after each record's first."""
    query = "SELECT id, body FROM predictions WHERE id IN (SELECT value FROM json_each(?)) ORDER BY rowid"
    found: dict[str, list[bytes]] = {}
    for record_id, body in database.query(query, msgspec.json.encode(list(ids)).decode()):
        found.setdefault(record_id, []).append(body)
    return found


def has_shared_records(database: Database, since_stretch: int = -1) -> bool:
    """Whether several versions have predicted for one record, as a shadow model does."""
    newest = "SELECT stretch FROM predictions CROSS JOIN records USING (id) ORDER BY predictions.rowid DESC LIMIT 1"
    return any(stretch >= since_stretch for (stretch,) in database.query(newest))
