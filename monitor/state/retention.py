"""Keeps the database within its age and size."""

import sqlite3

from monitor.settings import StateSettings
from monitor.state.database import Database
from monitor.state.ledger import note_change

# What matters least goes first, the oldest of each: unlabeled reviews, then labels on their own, then the rest.
_IN_TURN = (
    "SELECT id FROM records WHERE NOT audit AND (waiting OR reused) ORDER BY seq",
    "SELECT id FROM labels WHERE body IS NULL AND id NOT IN (SELECT id FROM records) ORDER BY labeled_at",
    """SELECT id FROM (SELECT id, scored_at AS at FROM records
       UNION ALL SELECT id, labeled_at FROM labels WHERE id NOT IN (SELECT id FROM records)) ORDER BY at""",
)


def prune(database: Database, settings: StateSettings, now: float) -> None:
    with database.transaction() as db:
        oldest = now - settings.retention_days * 86_400
        _forget(db, db.execute("SELECT id FROM records WHERE scored_at < ?", [oldest]).fetchall())
        alone = "SELECT id FROM labels WHERE labeled_at < ? AND id NOT IN (SELECT id FROM records)"
        _forget(db, db.execute(alone, [oldest]).fetchall())
        for query in _IN_TURN:
            while (excess := _excess(db, settings)) > 0 and (ids := db.execute(f"{query} LIMIT {excess}").fetchall()):
                _forget(db, ids)
    database.query("PRAGMA wal_checkpoint(TRUNCATE)")  # the log may still hold what was erased


def _excess(db: sqlite3.Connection, settings: StateSettings) -> int:
    """About how many records are too many. Freed pages are used again, so the file stops growing."""
    count, size = db.execute(
        """SELECT (SELECT count(*) FROM records)
                  + (SELECT count(*) FROM labels WHERE id NOT IN (SELECT id FROM records)),
                  (page_count - freelist_count) * page_size
           FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
    ).fetchone()
    return int(max(count - settings.max_records, count * (1 - settings.max_megabytes * 1e6 / size) + 0.999))


def _forget(db: sqlite3.Connection, ids: list[tuple[str]]) -> None:
    db.executemany("DELETE FROM records WHERE id = ?", ids)
    if db.executemany("DELETE FROM labels WHERE id = ?", ids).rowcount > 0:
        note_change(db)
