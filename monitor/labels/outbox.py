"""What the history is yet to be told: labels, which wait in the transaction that took them in, and erasures."""

from typing import NamedTuple

from monitor.labels.database import Database


class Sent(NamedTuple):
    seq: int
    id: str
    label: str | None
    reviewer: str | None
    labeled_at: float


def waiting_labels(database: Database, most: int) -> list[Sent]:
    return [Sent(*row) for row in database.query("SELECT * FROM label_outbox ORDER BY seq LIMIT ?", most)]


def forget_labels(database: Database, until: Sent) -> None:
    database.query("DELETE FROM label_outbox WHERE seq <= ?", until.seq)


def erased_digests(database: Database) -> set[bytes]:
    return {digest for (digest,) in database.query("SELECT digest FROM erased")}
