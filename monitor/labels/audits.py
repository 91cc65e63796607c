"""The audit as a sample that reviewers can finish.

Each audit has a random *ticket*, and the page hands out the lowest first. However far reviewers get, they have then
answered a random part of each stretch. An audit is *asked* once they answer or skip it, or answer one of its stretch
that is both newer and later in line: whether they go by ticket or by age, they have then passed it over.
"""

import hashlib
import sqlite3
from typing import NamedTuple

import numpy as np

from monitor.labels.database import Database
from monitor.messages.review import Review
from reference.core import Cells, Floats, Ints, objects
from reference.stats import Audits

STRETCH = 100
LEAST_WAITING = 1_000  # audits that are never thinned for want of room
GRACE_SECONDS, PATIENCE_SECONDS = 3_600, 2 * 86_400


def ticket(record_id: str) -> float:
    return int.from_bytes(hashlib.blake2b(record_id.encode(), digest_size=6, person=b"ticket").digest()) / 2**48


def count_arrival(db: sqlite3.Connection, review: Review) -> int:
    """Returns its stretch."""
    number, audits = db.execute("SELECT number, audits FROM stretches ORDER BY number DESC").fetchone() or (0, 0)
    number += audits >= STRETCH
    db.execute(
        """INSERT INTO stretches (number, audits, reviews, last_audit_at) VALUES (?1, ?2, ?3, ?4) ON CONFLICT
           DO UPDATE SET audits = audits + ?2, reviews = reviews + ?3, last_audit_at = max(last_audit_at, ?4)""",
        (number, review.audit, review.decision == "review", review.audit * review.seconds),
    )
    db.executemany(
        """INSERT INTO traffic VALUES (?1, ?2, ?3, ?4)
           ON CONFLICT DO UPDATE SET records = records + ?3, risk = risk + ?4""",
        [(number, decision, tally.records, tally.risk) for decision, tally in (review.stands_for or {}).items()],
    )
    return int(number)


def mark_asked(db: sqlite3.Connection, record_id: str) -> bool:
    """For a record that was answered or skipped. False unless it is an audit that was not asked before."""
    reached = "SELECT stretch, ticket, seq, thinned FROM records WHERE id = ? AND audit AND NOT asked"
    if (audit := db.execute(reached, [record_id]).fetchone()) is None:
        return False
    # The page cannot pass over a thinned audit. A tool that answers one of them can.
    db.execute(
        """UPDATE records INDEXED BY audits_not_asked SET asked = 1
           WHERE audit AND NOT asked AND stretch = ? AND ticket <= ? AND seq <= ? AND thinned <= ?""",
        audit,
    )
    return True


def thin(database: Database, now: float, most: int = -1) -> int:
    """Take out of the queue up to `most` audits that reviewers will not reach at their pace. Returns how many.

    With nobody at work there is no pace, and the queue is left to show that.
    """
    with database.transaction() as db:
        answered = "SELECT count(*) FROM labels JOIN records USING (id) WHERE labeled_at > ? AND audit"
        (pace,) = db.execute(answered, [now - PATIENCE_SECONDS]).fetchone()
        if not pace:
            return 0
        return db.execute(
            """UPDATE records SET waiting = 0, thinned = 1 WHERE seq IN (
                   SELECT seq FROM records INDEXED BY waiting_audits
                   WHERE waiting AND audit AND scored_at < ?1 AND (scored_at < ?2 OR ticket >= (
                       SELECT ticket FROM records INDEXED BY audits_in_line WHERE waiting AND audit
                       ORDER BY ticket LIMIT 1 OFFSET ?3))
                   LIMIT ?4)""",
            (now - GRACE_SECONDS, now - PATIENCE_SECONDS, max(LEAST_WAITING, pace), most),
        ).rowcount


class Asked(NamedTuple):
    """Asked audits of whole stretches, oldest first."""

    ids: Cells
    labels: Cells
    predictions: Cells
    decisions: Cells
    times: Floats
    risk: Floats
    stretch: Ints
    drawn: Floats
    forgotten: Floats

    def audits(self, labels: Cells | None = None) -> Audits:
        """`labels` may have None in place of those that cannot be used."""
        labels = self.labels if labels is None else labels
        _, place, count = np.unique(self.stretch, return_inverse=True, return_counts=True)
        labeled = labels.astype(bool)
        wrong = labeled & (labels != self.predictions)
        return Audits(labeled, wrong, self.risk, self.stretch, count[place] + self.forgotten, self.drawn)


def asked_audits(database: Database, most: int) -> Asked:
    """About the newest `most`."""
    rows = database.query(
        """SELECT id, label, prediction, decision, scored_at, risk, stretch, audits, forgotten
           FROM records INDEXED BY audits_asked LEFT JOIN labels USING (id) JOIN stretches ON number = stretch
           WHERE asked AND NOT reused AND stretch >= coalesce((
               SELECT stretch FROM records INDEXED BY audits_asked WHERE asked ORDER BY stretch DESC LIMIT 1 OFFSET ?
           ), 0) ORDER BY stretch, seq""",
        most,
    )
    columns = [objects(list(column)) for column in (zip(*rows, strict=True) if rows else [()] * len(Asked._fields))]
    kinds = (object, object, object, object, float, float, np.intp, float, float)
    return Asked._make(column.astype(kind) for column, kind in zip(columns, kinds, strict=True))


class Stretch(NamedTuple):
    number: int
    audits: int
    reviews: int
    last_audit_at: float


def stretches(database: Database, first: int) -> list[Stretch]:
    found = database.query("SELECT number, audits, reviews, last_audit_at FROM stretches WHERE number >= ?", first)
    return [Stretch(*row) for row in found]


def traffic(database: Database, first: int, last: int) -> list[tuple[int, str, int, float]]:
    """The stretch, the decision, how many records, and the sum of their risks."""
    return database.query("SELECT * FROM traffic WHERE stretch BETWEEN ? AND ?", first, last)


def labeled_reviews(database: Database, stretch: int) -> list[tuple[str, str, float]]:
    """The label, the prediction and the risk."""
    return database.query(
        """SELECT label, prediction, risk FROM records INDEXED BY reviews_by_stretch JOIN labels USING (id)
           WHERE decision = 'review' AND stretch = ? AND label NOT NULL AND NOT reused""",
        stretch,
    )


def waiting_accepted(database: Database) -> int:
    """Audits of accepted records that reviewers have not reached."""
    query = "SELECT count(*) FROM records INDEXED BY audits_in_line WHERE waiting AND audit AND accepted AND NOT asked"
    return int(database.query(query)[0][0])
