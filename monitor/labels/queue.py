"""The records that wait for a label, as the curator's database knows them."""

import random
import time
from collections.abc import Collection

import msgspec

from monitor.labels.database import Database
from monitor.labels.marks import id_digest

AUDIT_SHARE = 1 / 3  # of the records handed out while both kinds wait. By chance, since a rhythm would give them away.
_AMONG = "id NOT IN (SELECT value FROM json_each(?))"
_NEXT_AUDIT = f"""SELECT id FROM records INDEXED BY audits_in_line WHERE waiting AND audit AND {_AMONG}
                  ORDER BY ticket LIMIT 1"""
_RISKIEST = f"""SELECT id FROM records INDEXED BY queue WHERE waiting AND audit = 0 AND {_AMONG}
                ORDER BY urgency DESC LIMIT 1"""


class Queue:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._size: tuple[int, float | None] = (0, None)
        self._size_due = 0.0

    def next(self, besides: Collection[str]) -> str | None:
        excluded = msgspec.json.encode(list(besides)).decode()
        for query in (_NEXT_AUDIT, _RISKIEST) if random.random() < AUDIT_SHARE else (_RISKIEST, _NEXT_AUDIT):
            for (record_id,) in self._database.query(query, excluded):
                return str(record_id)
        return None

    def size(self) -> tuple[int, float | None]:
        """How many wait, and when the oldest was scored. A long queue is counted less often, as it takes longer."""
        if (started := time.monotonic()) >= self._size_due:
            (self._size,) = self._database.query("SELECT count(*), min(scored_at) FROM records WHERE waiting")
            self._size_due = started + 20 * (time.monotonic() - started)
        return self._size

    def sizes(self) -> list[tuple[bool, int, float]]:
        """For audits and for other records that wait: which of the two, how many, and when the oldest was scored."""
        return self._database.query("SELECT audit, count(*), min(scored_at) FROM records WHERE waiting GROUP BY audit")

    def body(self, record_id: str) -> bytes | None:
        return next(
            (body for (body,) in self._database.query("SELECT body FROM records WHERE id = ?", record_id)), None
        )

    def is_erased(self, record_id: str) -> bool:
        return bool(self._database.query("SELECT 1 FROM erased WHERE digest = ?", id_digest(record_id)))
