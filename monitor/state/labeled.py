"""The stored records that a refresh reads."""

from typing import NamedTuple

from monitor.messages.label import Label
from monitor.messages.review import Review
from monitor.state.database import Database


class StoredRow(NamedTuple):
    id: str
    label: str
    random: bool
    at: float
    seq: int
    label_body: bytes | None
    review_body: bytes | None

    def message(self) -> Label | Review:
        return Label.read(self.label_body) if self.label_body else Review.read(self.review_body or b"")


class Stored(NamedTuple):
    """Oldest first."""

    labeled: list[StoredRow]
    audits: list[StoredRow]
    erased: set[bytes]


_COLUMNS = """id, label, coalesce(audit, 0) AS random, coalesce(scored_at, labeled_at) AS at, coalesce(seq, 0),
              labels.body, records.body"""
_USABLE = """FROM labels LEFT JOIN records USING (id)
             WHERE label NOT NULL AND (labels.body NOT NULL OR NOT reused)"""
_LABELED = f"SELECT {_COLUMNS} {_USABLE} AND random = ? ORDER BY at DESC, seq DESC LIMIT ?"
_NEWEST_OF_EACH_CLASS = f"""
    SELECT {_COLUMNS} {_USABLE} AND id IN (
        SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY label ORDER BY labeled_at DESC) AS place FROM labels)
        WHERE place <= ?)"""
_AUDITS = """SELECT id, '', 1, scored_at, seq, NULL, body FROM records INDEXED BY audits WHERE audit
             ORDER BY seq DESC LIMIT ?"""


def read_stored(database: Database, most: int, of_each_class: int, audits: int) -> Stored:
    with database.transaction():
        erased = {digest for (digest,) in database.query("SELECT digest FROM erased")}
        labeled = [row for audit in (True, False) for row in database.query(_LABELED, audit, most)]
        labeled += database.query(_NEWEST_OF_EACH_CLASS, of_each_class)
        newest = database.query(_AUDITS, audits)
    unique = {row[0]: StoredRow(*row) for row in labeled}.values()
    return Stored(sorted(unique, key=lambda row: (row.at, row.seq)), [StoredRow(*row) for row in newest[::-1]], erased)
