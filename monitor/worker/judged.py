"""A batch of records with their decisions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from monitor.messages.record import Record
from monitor.messages.review import Tally
from monitor.messages.verdict import Verdict, verdict_messages
from reference.core import Bools, Floats, Ints
from reference.serving import Batch, Scores, Snapshot, Verdicts

_V = TypeVar("_V", bound=Verdict)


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
    tallies: dict[int, dict[str, Tally]]  # by the row of each audit
    times: Floats
    drifting: bool  # whether an alarm was raised when the batch came
    lane: str | None  # the version of the model whose stream it belongs to
    places: Ints  # among the records that came with it

    @property
    def snapshot_risk(self) -> Floats:
        """Without any correction."""
        own = self.verdicts.snapshot_risk
        return self.verdicts.risk if own is None else own.astype(float)

    def messages(self, kind: type[_V], rows: Ints) -> list[_V]:
        own: dict[str, Any] = {"id": self.ids, "model_version": self.versions, "audit": self.audit}
        return verdict_messages(kind, self.snapshot.manifest, self.verdicts, rows, **own)
