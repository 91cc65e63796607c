"""Bringing a database up to date. A released step never changes.

Formats 1 to 4 were only ever SQLite files, and are the scripts here. From 5 on, each is an Alembic revision.
"""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection

from monitor.labels.log import settle_all

_FOLDER = Path(__file__).parent
SCRIPTS = sorted(_FOLDER.glob("[1-4]_*.sql"))


def upgrade(db: Connection, found: int) -> None:
    """In the caller's transaction, so that it happens whole or not at all."""
    for script in SCRIPTS[found:]:
        for statement in statements(script):
            db.exec_driver_sql(statement)
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    command.upgrade(config, "head")
    settle_all(db)


def statements(script: Path) -> Iterator[str]:
    statement = ""
    for line in script.read_text(encoding="utf-8").splitlines(keepends=True):
        if sqlite3.complete_statement(statement := statement + line):
            yield statement
            statement = ""
