"""All that was said of each record: at the desk as it happens, and elsewhere as the labels topic brings it."""

import sqlite3
from typing import Literal, NamedTuple

from monitor.labels import second_opinions
from monitor.labels.audits import mark_asked
from monitor.labels.marks import note_change

Kind = Literal["label", "withdrawal", "cannot_tell", "second", "skip"]
Via = Literal["queue", "record", "label_studio", "topic"]
MOST_FOR_A_RECORD = 100


class Answer(NamedTuple):
    id: str
    kind: Kind
    label: str | None  # also None in a second opinion that could not tell
    reviewer: str
    note: str | None
    at: float
    via: Via
    key: str | None = None
    seconds: float | None = None
    novel: bool = False
    stands: bool = False
    undone: bool = False
    seq: int | None = None


COLUMNS = ", ".join(Answer._fields)
_INSERT = f"INSERT INTO answers ({COLUMNS}) VALUES ({', '.join('?' * len(Answer._fields))})"


def add(db: sqlite3.Connection, answer: Answer) -> None:
    """The latest label or withdrawal stands, as in `labels`. "Cannot tell" stands until there is another."""
    earlier = of_record(db, answer.id)
    if answer.via == "topic" and any(one[:6] == answer[:6] for one in earlier):
        return
    latest = max((one.at for one in earlier if one.kind in ("label", "withdrawal")), default=answer.at)
    stands = answer.kind == "cannot_tell" or (answer.kind in ("label", "withdrawal") and answer.at >= latest)
    if stands and earlier:
        db.execute("UPDATE answers SET stands = 0 WHERE id = ? AND stands", [answer.id])
        second_opinions.follow(db, answer.id, answer.label, answer.reviewer)
    db.execute(_INSERT, answer._replace(stands=stands))
    for one in earlier[MOST_FOR_A_RECORD - 1 :]:
        db.execute("DELETE FROM answers WHERE seq = ? AND NOT stands", [one.seq])
    # An audit that someone saw and did not label counts against the certificate.
    if answer.kind in ("cannot_tell", "skip") and mark_asked(db, answer.id):
        note_change(db)
    if answer.kind == "cannot_tell":
        db.execute("UPDATE records SET waiting = 0 WHERE id = ?", [answer.id])


def mark_undone(db: sqlite3.Connection, answer: Answer) -> None:
    db.execute("UPDATE answers SET undone = 1, stands = 0 WHERE seq = ?", [answer.seq])
    if answer.kind == "cannot_tell" and answer.stands:
        db.execute("UPDATE records SET waiting = NOT reused WHERE id = ?", [answer.id])


def of_record(db: sqlite3.Connection, record_id: str) -> list[Answer]:
    """Newest first."""
    return select(db, "WHERE id = ? ORDER BY at DESC, seq DESC", record_id)


def standing(db: sqlite3.Connection, record_id: str) -> Answer | None:
    return next(iter(select(db, "WHERE id = ? AND stands", record_id)), None)


def by_key(db: sqlite3.Connection, key: str) -> Answer | None:
    return next(iter(select(db, "WHERE key = ?", key)), None)


def last_step(db: sqlite3.Connection, reviewer: str, since: float) -> Answer | None:
    """The latest answer that this reviewer gave in the queue, and that nothing has overtaken."""
    where = """INDEXED BY answers_by_reviewer WHERE reviewer = ? AND at > ? AND via = 'queue' AND NOT undone
               AND kind != 'withdrawal' AND (stands OR kind IN ('skip', 'second')) ORDER BY at DESC, seq DESC LIMIT 1"""
    return next(iter(select(db, where, reviewer, since)), None)


_SKIPS = "INDEXED BY skips {} WHERE kind = 'skip' AND NOT undone AND reviewer = ?"


def skipped(db: sqlite3.Connection, reviewer: str, since: float) -> set[str]:
    return {name for (name,) in db.execute(f"SELECT id FROM answers {_SKIPS.format('')} AND at > ?", [reviewer, since])}


def forget_skips(db: sqlite3.Connection, reviewer: str) -> None:
    db.execute(f"UPDATE answers {_SKIPS.format('SET undone = 1')}", [reviewer])


def added_classes(db: sqlite3.Connection) -> list[str]:
    """One stays on offer for as long as a record has it."""
    query = "SELECT DISTINCT label FROM answers INDEXED BY added_classes WHERE novel AND stands ORDER BY label"
    return [label for (label,) in db.execute(query)]


def notes(db: sqlite3.Connection) -> dict[tuple[str, str], str]:
    """Of the labels that stand, by id and label."""
    return {(one.id, str(one.label)): str(one.note) for one in select(db, "WHERE note NOT NULL AND stands")}


def select(db: sqlite3.Connection, clauses: str, *parameters: object) -> list[Answer]:
    return [Answer(*row) for row in db.execute(f"SELECT {COLUMNS} FROM answers {clauses}", parameters)]
