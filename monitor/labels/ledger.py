"""Writing reviews and labels down. Offsets go in the same transaction, so each message counts exactly once."""

import hashlib
import logging
import sqlite3
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from monitor.labels.audits import count_arrival, mark_asked, ticket
from monitor.labels.database import Database
from monitor.labels.log import write_label
from monitor.labels.marks import is_erased, note_change
from monitor.labels.versions import note_versions, stored_name
from monitor.messages.label import Label
from monitor.messages.record import Position
from monitor.messages.review import Review
from monitor.transport.base import Message, Partition
from reference.core import InputError, as_name, quoted

log = logging.getLogger(__name__)


@dataclass
class Written:
    labels: Counter[str] = field(default_factory=Counter)  # by outcome
    reused_ids: int = 0
    audits: list[Review] = field(default_factory=list)  # the new ones
    reviews: list[Review] = field(default_factory=list)  # all, also those that were replayed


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
                        written.labels[write_label(db, Label.read(message.value), message, self._has_history)] += 1
                    else:
                        _write_review(db, Review.read(message.value), message.value, written)
                except InputError as error:
                    written.labels["invalid"] += is_label
                    log.warning("Skipping %s: %s", Position.of(message), quoted(error.problem.cause, 200))
            note_versions(db, written.reviews)
            ends = {(message.topic, message.partition): message.offset + 1 for message in messages}
            db.executemany("REPLACE INTO offsets VALUES (?, ?, ?)", [(*key, at) for key, at in ends.items()])
        return written


def _write_review(db: sqlite3.Connection, review: Review, body: bytes, written: Written) -> None:
    if is_erased(db, review.id):
        return
    written.reviews.append(review)
    features = msgspec.json.encode(review.record().features, order="sorted")
    digest = hashlib.blake2b(features, digest_size=8).digest() if review.complete else None
    labeled = db.execute("SELECT 1 FROM labels WHERE id = ? AND label NOT NULL", [review.id]).fetchone() is not None
    if known := db.execute("SELECT reused FROM records WHERE id = ?", [review.id]).fetchone():
        if _is_another_record(db, review, digest):  # no label can say which of the two it is for
            written.reused_ids += 1
            db.execute("UPDATE records SET reused = 1, waiting = 0 WHERE id = ?", [review.id])
            changed = not known[0]
        else:
            changed = _add_prediction(db, review, digest, body)
            written.audits += [review] * (changed and review.audit)
        if labeled and changed:
            note_change(db)
        return
    db.execute(
        """INSERT INTO records (id, scored_at, audit, accepted, urgency, prediction, digest, waiting, body, decision,
                                risk, stretch, ticket, model_version)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        (
            *(review.id, review.seconds, review.audit, review.decision == "accept"),
            *(review.urgency, as_name(review.prediction)),
            *(digest, not labeled, body),
            *(review.decision, review.risk, count_arrival(db, review), ticket(review.id) if review.audit else None),
            stored_name(review),
        ),
    )
    if labeled:
        mark_asked(db, review.id)
        note_change(db)
    if review.audit:
        written.audits.append(review)


def _is_another_record(db: sqlite3.Connection, review: Review, digest: bytes | None) -> bool:
    """Another version of the model may take more features or fewer, but those that both take must agree."""
    own = db.execute(
        """SELECT digest FROM records WHERE id = ?1 AND model_version = ?2
           UNION ALL SELECT digest FROM predictions WHERE id = ?1 AND model_version = ?2""",
        (review.id, stored_name(review)),
    ).fetchone()
    if digest is None or own:
        return digest is not None and own[0] not in (None, digest)
    first, body = db.execute("SELECT digest, body FROM records WHERE id = ?", [review.id]).fetchone()
    if first in (None, digest):
        return False
    ours, theirs = review.record().features, Review.read(body).record().features
    if not (isinstance(ours, dict) and isinstance(theirs, dict) and (both := ours.keys() & theirs.keys())):
        return True
    return any(ours[name] != theirs[name] for name in both)


def _add_prediction(db: sqlite3.Connection, review: Review, digest: bytes | None, body: bytes) -> bool:
    """False for a replay. The record waits in the place that the most worried version gives it."""
    added = db.execute(
        """INSERT OR IGNORE INTO predictions SELECT id, ?2, ?3, ?4, ?5, ?6, ?7 FROM records
           WHERE id = ?1 AND model_version <> ?2""",
        (review.id, stored_name(review), as_name(review.prediction), review.decision, review.risk, digest, body),
    ).rowcount
    if added:
        db.execute("UPDATE records SET urgency = ?2 WHERE id = ?1 AND urgency < ?2", (review.id, review.urgency))
    return added > 0
