"""Writing a label down, in the ledger's transaction."""

import sqlite3

from monitor.labels import answers, tasks, transit
from monitor.labels.audits import mark_asked
from monitor.labels.marks import id_digest, is_erased, note_change
from monitor.messages.label import Label
from monitor.transport.base import Message
from reference.core import MAX_NAME_LENGTH, as_name


def write_label(db: sqlite3.Connection, label: Label, message: Message, has_history: bool) -> str:
    key = _desk_key(message)
    if key:
        transit.arrived(db, key)
    if is_erased(db, label.id):
        return "ignored"
    if label.erase:
        tasks.recall(db, label.id)
        db.execute("DELETE FROM in_transit WHERE id = ?", [label.id])
        db.execute("DELETE FROM records WHERE id = ?", [label.id])
        db.execute("DELETE FROM labels WHERE id = ?", [label.id])
        db.execute("DELETE FROM label_outbox WHERE id = ?", [label.id])
        db.execute("INSERT INTO erased VALUES (?)", [id_digest(label.id)])
        note_change(db)
        return "erased"
    # A time in the future would block every correction.
    when = min(message.timestamp / 1000, label.labeled_at.timestamp() if label.labeled_at else float("inf"))
    position = f"{message.timestamp:015}:{message.partition:06}:{message.offset:020}"
    name, body = as_name(label.label), message.value if label.complete else None
    own = answers.by_key(db, key) if key else None
    if own and own.id == label.id:
        when = own.at  # after the label that it corrects, even one from a clock that runs ahead
    else:
        kind: answers.Kind = "withdrawal" if name is None else "label"
        reviewer = as_name(label.reviewer) or ""
        answers.add(db, answers.Answer(label.id, kind, name, reviewer, label.note, when, "topic", None if own else key))
    if has_history:
        db.execute(
            "INSERT INTO label_outbox VALUES (NULL, ?, ?, ?, ?)", (label.id, name, as_name(label.reviewer), when)
        )
    known = db.execute("SELECT labeled_at, position, label, body FROM labels WHERE id = ?", [label.id]).fetchone()
    if known and known[:2] >= (when, position):
        return "ignored"
    body = body or (known and known[3])  # a correction need not repeat the features
    db.execute(
        "REPLACE INTO labels VALUES (?, ?, ?, ?, ?, ?)", (label.id, name, as_name(label.reviewer), when, position, body)
    )
    # A withdrawal from the desk may come round after its reviewer has gone on to say "cannot tell".
    waits = name is None and not ((word := answers.standing(db, label.id)) and word.kind == "cannot_tell")
    db.execute("UPDATE records SET waiting = ? AND NOT reused WHERE id = ?", [waits, label.id])
    if known and known[2:] == (name, body):
        return "ignored"
    if name is not None:
        mark_asked(db, label.id)
    note_change(db)
    return "withdrawn" if name is None else "labeled"


def _desk_key(message: Message) -> str | None:
    keys = (value for name, value in message.headers if name == transit.KEY_HEADER and value)
    return next((key[: 2 * MAX_NAME_LENGTH].decode(errors="replace") for key in keys), None)
