"""A batch of records with their decisions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from monitor.formats.base import Record
from monitor.messages.verdict import verdict_messages
from reference.core.arrays import Bools, Ints
from reference.data.batch import Batch
from reference.scoring.scorer import Scores
from reference.scoring.verdicts import Verdicts
from reference.snapshot.snapshot import Snapshot


@dataclass(frozen=True)
class Judged:
    snapshot: Snapshot
    records: Sequence[Record]
    ids: list[str]
    versions: list[str | None]
    batch: Batch
    valid: Bools
    current: Bools  # from the snapshot's version of the model
    audit: Bools
    verdicts: Verdicts
    scores: Scores

    def messages(self, rows: Ints) -> list[dict[str, Any]]:
        return verdict_messages(self.snapshot.manifest, self.verdicts, self.ids, self.versions, self.audit, rows)
