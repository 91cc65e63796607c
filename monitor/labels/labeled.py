"""The stored records that a refresh reads."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from monitor.labels.audits import Asked, asked_audits
from monitor.labels.database import Database
from monitor.labels.marks import note_change
from monitor.labels.outbox import erased_digests
from monitor.labels.versions import has_shared_records, other_predictions
from monitor.messages.label import Label
from monitor.messages.record import Record
from monitor.messages.review import Review


class StoredRow(NamedTuple):
    id: str
    label: str | None
    audit: bool
    at: float
    seq: int
    label_body: bytes | None
    review_body: bytes | None
    others: tuple[tuple[bytes | None, bytes | None], ...] = ()  # the two bodies for each further version of the model

    def each_version(self) -> list["StoredRow"]:
        return [
            self,
            *(self._replace(label_body=label, review_body=review, others=()) for label, review in self.others),
        ]

    def suspect_features(self) -> list[str]:
        """Those that were broken when it was judged, unless a label has brought the right values."""
        if self.label_body or self.review_body is None or b'"suspect_features":[]' in self.review_body:
            return []
        return Review.read(self.review_body).suspect_features

    def own_time(self) -> float:
        return Review.read(self.review_body).own_time if self.review_body else self.at

    def record(self) -> Record | None:
        """None if it cannot be fitted. A label may bring features, but the outputs that were served stay."""
        label = Label.read(self.label_body) if self.label_body else None
        if self.review_body is None:
            return label.record() if label else None
        review = Review.read(self.review_body)
        if label is None:
            return review.record() if review.complete else None
        own, served = label.record(), review.record()
        if "probabilities" in (review.withheld or ()) or (review.judges == "surrogate" and own.prediction is not None):
            return own
        return replace(served, features=own.features, context=own.context or served.context)


class Stored(NamedTuple):
    """Rows come oldest first."""

    labeled: list[StoredRow]
    skipped: list[StoredRow]
    normal: list[StoredRow]  # the audits of the latest rebaseline
    asked: Asked
    classes: Counter[str]  # of all labels that have a record
    erased: set[bytes]
    complete: frozenset[str] = frozenset()  # the ids from periods that the history's outcomes cover


_COLUMNS = """id, label, coalesce(audit AND NOT reused, 0) AS random, coalesce(scored_at, labeled_at) AS at,
              coalesce(seq, 0), labels.body, iif(reused, NULL, records.body)"""
_USABLE = """FROM labels LEFT JOIN records USING (id)
             WHERE label NOT NULL AND (labels.body NOT NULL OR NOT reused)"""
_LABELED = f"SELECT {_COLUMNS} {_USABLE} AND random = ? ORDER BY at DESC, seq DESC LIMIT ?"
_NEWEST_OF_EACH_CLASS = f"""
    SELECT {_COLUMNS} {_USABLE} AND id IN (
        SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY label ORDER BY labeled_at DESC) AS place FROM labels)
        WHERE place <= ?)"""


def read_stored(database: Database, most: int, of_each_class: int) -> Stored:
    with database.transaction():
        labeled = [row for audit in (True, False) for row in database.query(_LABELED, audit, most)]
        labeled += database.query(_NEWEST_OF_EACH_CLASS, of_each_class)
        unique = {row[0]: StoredRow(*row) for row in labeled}.values()
        return Stored(
            _with_others(database, sorted(unique, key=lambda row: (row.at, row.seq))),
            _audits(database, "asked AND label IS NULL", most),
            _audits(database, "normal", most),
            asked_audits(database, 2 * most),
            Counter(dict(database.query(f"SELECT label, count(*) {_USABLE} GROUP BY label"))),
            erased_digests(database),
        )


def all_labeled(database: Database, since: float) -> Iterator[tuple[StoredRow, str | None, float]]:
    """Each label that has a record, with its reviewer and its time."""
    query, last = f"SELECT {_COLUMNS}, reviewer, labeled_at {_USABLE} AND id > ? ORDER BY id LIMIT 2000", ""
    while page := database.query(query, last):
        yield from ((StoredRow(*row), reviewer, at) for *row, reviewer, at in page if at >= since)
        last = page[-1][0]


def newest_labeled(database: Database, most: int) -> list[StoredRow]:
    """The reviewed and audited records of the latest labels, in the order that the records came."""
    query = f"""SELECT {_COLUMNS} FROM labels INDEXED BY labels_by_age CROSS JOIN records USING (id)
                WHERE label NOT NULL AND NOT reused ORDER BY labeled_at DESC LIMIT ?"""
    rows = [StoredRow(*row) for row in database.query(query, most)]
    return _with_others(database, sorted(rows, key=lambda row: (row.at, row.seq)))


def newest_audits(database: Database, most: int) -> list[StoredRow]:
    return _audits(database, "1", most)


def labeled_audits(database: Database) -> int:
    query = "SELECT count(*) FROM records INDEXED BY audits_asked JOIN labels USING (id) WHERE asked AND label NOT NULL"
    return int(database.query(query)[0][0])


def oldest_audit(database: Database) -> Review | None:
    found = database.query("SELECT body FROM records INDEXED BY audits WHERE audit ORDER BY seq LIMIT 1")
    return Review.read(found[0][0]) if found else None


def unmatched_labels(database: Database) -> int:
    """Those that bring no features, and whose record is not stored or shares its id with another."""
    query = """SELECT count(*) FROM labels LEFT JOIN records USING (id)
               WHERE label NOT NULL AND labels.body IS NULL AND coalesce(reused, 1)"""
    return int(database.query(query)[0][0])


def mark_normal(database: Database, ids: Collection[str]) -> None:
    with database.transaction() as db:
        db.execute("UPDATE records SET normal = 0 WHERE normal")
        chosen = msgspec.json.encode(list(ids)).decode()
        db.execute("UPDATE records SET normal = 1 WHERE id IN (SELECT value FROM json_each(?))", [chosen])
        note_change(db)


def _audits(database: Database, condition: str, most: int) -> list[StoredRow]:
    query = f"""SELECT {_COLUMNS} FROM records LEFT JOIN labels USING (id)
                WHERE audit AND NOT reused AND {condition} ORDER BY seq DESC LIMIT ?"""
    return _with_others(database, [StoredRow(*row) for row in database.query(query, most)[::-1]])


def _with_others(database: Database, rows: list[StoredRow]) -> list[StoredRow]:
    if not has_shared_records(database):
        return rows
    found = other_predictions(database, [row.id for row in rows if row.review_body])
    return [row._replace(others=tuple((row.label_body, body) for body in found.get(row.id, ()))) for row in rows]
