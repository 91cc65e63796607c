"""Records that a second person answers, unaware of the first. The first label counts until another settles it."""

import sqlite3
from collections.abc import Collection

import msgspec

from monitor.labels.audits import PATIENCE_SECONDS, ticket


def want(db: sqlite3.Connection, record_id: str, label: str, reviewer: str, at: float, rate: float) -> None:
    """By the id alone, so that neither the label nor an audit's place in line bears on the choice."""
    if ticket(f"second opinion of {record_id}") < rate:
        row = record_id, at, reviewer, label
        db.execute("INSERT OR IGNORE INTO second_opinions VALUES (?, 'wanted', ?, ?, ?, NULL, NULL)", row)


def next_for(db: sqlite3.Connection, reviewer: str, besides: Collection[str], now: float) -> str | None:
    query = """SELECT id FROM second_opinions WHERE state = 'wanted' AND at > ?2 AND first_reviewer != ?1
               AND id NOT IN (SELECT value FROM json_each(?3)) AND NOT EXISTS (
                   SELECT 1 FROM answers INDEXED BY answers_by_id
                   WHERE id = second_opinions.id AND reviewer = ?1 AND kind NOT IN ('skip', 'second'))
               ORDER BY at LIMIT 1"""
    found = db.execute(query, (reviewer, now - PATIENCE_SECONDS, msgspec.json.encode(list(besides)).decode()))
    return next((name for (name,) in found), None)


def is_wanted(db: sqlite3.Connection, record_id: str, reviewer: str) -> bool:
    query = "SELECT 1 FROM second_opinions WHERE id = ? AND state = 'wanted' AND first_reviewer != ?"
    return db.execute(query, (record_id, reviewer)).fetchone() is not None


def give(db: sqlite3.Connection, record_id: str, label: str | None, reviewer: str, at: float) -> None:
    db.execute(
        """UPDATE second_opinions SET second_label = ?2, second_reviewer = ?3, at = ?4,
           state = CASE WHEN ?2 IS NULL THEN 'unsure' WHEN ?2 = first_label THEN 'agreed' ELSE 'disputed' END
           WHERE id = ?1""",
        (record_id, label, reviewer, at),
    )


def take_back(db: sqlite3.Connection, record_id: str) -> None:
    db.execute(
        """UPDATE second_opinions SET state = 'wanted', second_label = NULL, second_reviewer = NULL
           WHERE id = ? AND state != 'settled'""",
        [record_id],
    )


def follow(db: sqlite3.Connection, record_id: str, label: str | None, reviewer: str) -> None:
    """The record's label has changed."""
    if label is None:
        db.execute("DELETE FROM second_opinions WHERE id = ? AND state = 'wanted'", [record_id])
    else:
        wanted = "UPDATE second_opinions SET first_label = ?, first_reviewer = ? WHERE id = ? AND state = 'wanted'"
        db.execute(wanted, (label, reviewer, record_id))
    db.execute("UPDATE second_opinions SET state = 'settled' WHERE id = ? AND state = 'disputed'", [record_id])


def is_disputed(db: sqlite3.Connection, record_id: str) -> bool:
    return bool(db.execute("SELECT 1 FROM second_opinions WHERE id = ? AND state = 'disputed'", [record_id]).fetchone())


def disputed(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT count(*) FROM second_opinions WHERE state = 'disputed'").fetchone()[0])
