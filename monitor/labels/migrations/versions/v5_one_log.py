"""A record is its id and its digest, and `answers`, `labels` and their kin become one log."""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import cast

from alembic import op

from monitor.labels.migrations import statements
from monitor.messages.review import Review
from reference.core import InputError

revision, down_revision = "5", None


def upgrade() -> None:
    db = op.get_bind()
    file = cast(sqlite3.Connection, db.connection.driver_connection)
    file.create_function("digest_of", 1, _from_review(lambda review: review.key.digest))
    file.create_function("time_of", 1, _from_review(lambda review: review.times[0]))
    earlier = "SELECT type, name FROM sqlite_master WHERE type IN ('index', 'trigger') AND sql NOT NULL"
    for kind, name in db.exec_driver_sql(earlier).all():
        db.exec_driver_sql(f"DROP {kind} {name}")
    for statement in statements(Path(__file__).with_suffix(".sql")):
        db.exec_driver_sql(statement)


def _from_review(read: Callable[[Review], float]) -> Callable[[bytes], float | None]:
    def unless_unreadable(body: bytes) -> float | None:
        try:
            return read(Review.read(body))
        except InputError:
            return None

    return unless_unreadable
