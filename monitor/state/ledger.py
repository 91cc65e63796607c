"""Writing reviews and labels down. Offsets go in the same transaction, so each message counts exactly once."""

import hashlib
import logging
import sqlite3
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from monitor.messages.label import Label
from monitor.messages.position import Position
from monitor.messages.review import Review
from monitor.state.audits import count_arrival, mark_asked, ticket
from monitor.state.database import Database
from monitor.transport.base import Message, Partition
from reference.core import InputError, as_name, quoted

log = logging.getLogger(__name__)


def id_digest(record_id: str) -> bytes:
    """What stays of an erased id, so that a replay does not bring the record back."""
    return hashlib.sha256(record_id.encode()).digest()[:16]


def note_change(connection: sqlite3.Connection) -> None:
    """The rows that a fit would see are no longer the same."""
    connection.execute("INSERT INTO facts VALUES ('revision', 1) ON CONFLICT DO UPDATE SET value = value + 1")


@dataclass
class Written:
    labels: Counter[str] = field(default_factory=Counter)  # by outcome
    reused_ids: int = 0
    audits: list[Review] = field(default_factory=list)  # the new ones


class Ledger:
    def __init__(self, database: Database, labels_topic: str, *, has_history: bool = False) -> None:
        self._database, self._labels_topic, self._has_history = database, labels_topic, has_history

    def offsets(self) -> dict[Partition, int]:
        return {Partition(topic, number): at for topic, number, at in self._database.query("SELECT * FROM offsets")}

    def write(self, messages: Sequence[Message]) -> Written:
        written = Written()
        with self._database.transaction() as db:
            for message in messages:
                is_label = message.topic == self._labels_topic
                try:
                    if message.value is None:
                        written.labels["ignored"] += is_label
                    elif is_label:
                        written.labels[_write_label(db, Label.read(message.value), message, self._has_history)] += 1
                    else:
                        _write_review(db, Review.read(message.value), message.value, written)
                except InputError as error:
                    written.labels["invalid"] += is_label
                    log.warning("Skipping %s: %s", Position.of(message), quoted(error.problem.cause, 200))
            ends = {(message.topic, message.partition): message.offset + 1 for message in messages}
            db.executemany("REPLACE INTO offsets VALUES (?, ?, ?)", [(*key, at) for key, at in ends.items()])
        return written


def _is_erased(db: sqlite3.Connection, record_id: str) -> bool:
    return db.execute("SELECT 1 FROM erased WHERE digest = ?", [id_digest(record_id)]).fetchone() is not None


def _write_review(db: sqlite3.Connection, review: Review, body: bytes, written: Written) -> None:
    if _is_erased(db, review.id):
        return
    features = msgspec.json.encode(review.record().features, order="sorted")
    digest = hashlib.blake2b(features, digest_size=8).digest() if review.complete else None
    labeled = db.execute("SELECT 1 FROM labels WHERE id = ? AND label NOT NULL", [review.id]).fetchone() is not None
    if known := db.execute("SELECT digest, reused FROM records WHERE id = ?", [review.id]).fetchone():
        if digest and known[0] not in (None, digest):  # no label can say which of the two it is for
            written.reused_ids += 1
            db.execute("UPDATE records SET reused = 1, waiting = 0 WHERE id = ?", [review.id])
            if labeled and not known[1]:
                note_change(db)
        return
    db.execute(
        """INSERT INTO records (id, scored_at, audit, accepted, urgency, prediction, digest, waiting, body,
                                decision, risk, stretch, ticket) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        (
            *(review.id, review.seconds, review.audit, review.decision == "accept"),
            *(review.urgency, as_name(review.prediction)),
            *(digest, not labeled, body),
            *(review.decision, review.risk, count_arrival(db, review), ticket(review.id) if review.audit else None),
        ),
    )
    if labeled:
        mark_asked(db, review.id)
        note_change(db)
    if review.audit:
        written.audits.append(review)


def _write_label(db: sqlite3.Connection, label: Label, message: Message, has_history: bool) -> str:
    if _is_erased(db, label.id):
        return "ignored"
    if label.erase:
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
    if known and known[2:] == (name, body):
        return "ignored"
    db.execute("UPDATE records SET waiting = ? AND NOT reused WHERE id = ?", [name is None, label.id])
    if name is not None:
        mark_asked(db, label.id)
    note_change(db)
    return "withdrawn" if name is None else "labeled"
