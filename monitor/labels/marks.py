"""Two marks that every writer keeps: that an id is erased, and that a fit would see other rows."""

import hashlib
import sqlite3


def id_digest(record_id: str) -> bytes:
    """What stays of an erased id, so that a replay does not bring the record back."""
    return hashlib.sha256(record_id.encode()).digest()[:16]


def note_change(connection: sqlite3.Connection) -> None:
    """The rows that a fit would see are no longer the same."""
    connection.execute("INSERT INTO facts VALUES ('revision', 1) ON CONFLICT DO UPDATE SET value = value + 1")


def is_erased(db: sqlite3.Connection, record_id: str) -> bool:
    return db.execute("SELECT 1 FROM erased WHERE digest = ?", [id_digest(record_id)]).fetchone() is not None
