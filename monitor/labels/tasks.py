"""Which records went to Label Studio. A record is noted before it is sent, and its task's number after."""

import math
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, insert, select, true, update

from monitor.labels import queue
from monitor.labels.records import StoredRecord
from monitor.labels.schema import records, set_facts, tasks

_SEAT = "label-studio:"
_t, _r = tasks.c, records.c


class Task(NamedTuple):
    record: int | None  # None if the task is to be deleted
    task: int | None
    open: bool


def pick(db: Connection, line: queue.Queue) -> StoredRecord | None:
    """A record that was skipped, withdrawn or deleted there is left to the page, since a task goes out once."""
    if record := line.hand_out(db, queue.Seat(_SEAT, ""), to_studio=True):
        add(db, record, None)
    return record


def add(db: Connection, record: StoredRecord, task: int | None) -> None:
    if not db.execute(update(tasks).where(_t.record == record.seq).values(task=task)).rowcount:
        db.execute(insert(tasks).values(record=record.seq, task=task, open=True))
    hold = {"seat": f"{_SEAT}{record.seq}", "held_until": math.inf, "held_for_second": False}
    db.execute(update(records).where(_r.seq == record.seq).values(hold))


def of_record(db: Connection, record: StoredRecord) -> Task | None:
    return next(iter(_read(db, _t.record == record.seq)), None)


def numbered(db: Connection, task: int) -> Task | None:
    return next(iter(_read(db, _t.task == task)), None)


def still_open(db: Connection) -> list[Task]:
    return _read(db, _t.open == true())


def close(db: Connection, record: int) -> None:
    db.execute(update(tasks).where(_t.record == record).values(open=False))
    queue.release(db, f"{_SEAT}{record}")


def recall(db: Connection, record: int) -> None:
    """Have its task deleted."""
    db.execute(update(tasks).where(_t.record == record).values(record=None, open=True))
    queue.release(db, f"{_SEAT}{record}")


def forget_recalled(db: Connection, task: int | None) -> None:
    db.execute(delete(tasks).where(_t.record.is_(None), _t.task == task))


def start_over(db: Connection, project: str | None) -> None:
    """The project is then read from its beginning, and this monitor's tasks in it are taken up again."""
    for task in still_open(db):
        queue.release(db, f"{_SEAT}{task.record}")
    db.execute(delete(tasks))
    set_facts(db, label_studio_project=project, label_studio_read_until=0)


def _read(db: Connection, which: ColumnElement[bool]) -> list[Task]:
    return [Task(*row) for row in db.execute(select(tasks).where(which))]
