"""Which records went to Label Studio. A record is noted before it is sent, and its task's number after."""

import sqlite3
from typing import NamedTuple


class Task(NamedTuple):
    id: str | None  # None if the task is to be deleted
    task: int | None
    open: bool


def seat(record_id: str) -> str:
    return f"label-studio:{record_id}"


def add(db: sqlite3.Connection, record_id: str, task: int | None = None) -> None:
    db.execute(
        "INSERT INTO tasks (id, task) VALUES (?1, ?2) ON CONFLICT (id) DO UPDATE SET task = ?2", (record_id, task)
    )


def of_record(db: sqlite3.Connection, record_id: str) -> Task | None:
    return next(map(Task._make, db.execute("SELECT * FROM tasks WHERE id = ?", [record_id])), None)


def still_open(db: sqlite3.Connection) -> list[Task]:
    return [Task(*row) for row in db.execute("SELECT * FROM tasks INDEXED BY open_tasks WHERE open")]


def is_recalled(db: sqlite3.Connection, task: int) -> bool:
    return db.execute("SELECT 1 FROM tasks WHERE task = ? AND id IS NULL", [task]).fetchone() is not None


def close(db: sqlite3.Connection, record_id: str) -> None:
    db.execute("UPDATE tasks SET open = 0 WHERE id = ?", [record_id])
    db.execute("DELETE FROM holds WHERE seat = ?", [seat(record_id)])


def recall(db: sqlite3.Connection, record_id: str) -> None:
    """Have its task deleted."""
    db.execute("UPDATE tasks SET id = NULL, open = 1 WHERE id = ?", [record_id])
    db.execute("DELETE FROM holds WHERE seat = ?", [seat(record_id)])


def forget_recalled(db: sqlite3.Connection, task: int | None) -> None:
    db.execute("DELETE FROM tasks WHERE id IS NULL AND task IS ?", [task])


def forget_all(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM holds WHERE seat IN (SELECT ? || id FROM tasks WHERE open)", [seat("")])
    db.execute("DELETE FROM tasks")
