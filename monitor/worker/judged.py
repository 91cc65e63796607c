"""A batch of records with their decisions, and the totals by which the curator knows of those that it never sees."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from monitor.messages.record import Record, digest_text
from monitor.messages.review import Tally
from monitor.messages.verdict import Verdict, verdict_messages
from monitor.snapshots.erased import Erased
from reference.core import Bools, Floats, Ints
from reference.serving import Batch, Scores, Snapshot, Verdicts

_V = TypeVar("_V", bound=Verdict)


@dataclass(frozen=True)
class Judged:
    snapshot: Snapshot
    records: Sequence[Record]
    ids: list[str]
    digests: Ints  # in a file of traffic, which has no `records`, numbers that stand in for them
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
    erased: Erased = field(default_factory=Erased)
    secret: bytes = b""  # the key of its digests
    is_newer: bool = False  # its version of the model is not the established one

    @property
    def snapshot_risk(self) -> Floats:
        """Without any correction."""
        own = self.verdicts.snapshot_risk
        return self.verdicts.risk if own is None else own.astype(float)

    def messages(self, kind: type[_V], rows: Ints) -> list[_V]:
        own: dict[str, Any] = {"id": self.ids, "model_version": self.versions, "audit": self.audit}
        messages = verdict_messages(kind, self.snapshot.manifest, self.verdicts, rows, **own)
        for message, digest in zip(messages, self.digests[rows].tolist() if self.records else (), strict=False):
            message.digest = digest_text(digest)
        return messages


_DECISIONS = ("accept", "review", "unreviewed")


class Tallies:
    def __init__(self) -> None:
        self._open = np.zeros((len(_DECISIONS), 2))  # records and risk since the last audit

    def close_at(self, audit: Bools, verdicts: Verdicts) -> dict[int, dict[str, Tally]]:
        """For each audited row of the next batch, what it stands for."""
        audited = np.flatnonzero(audit).tolist()
        next_audit = np.searchsorted(audited, np.arange(len(audit)))
        totals = np.zeros((len(audited) + 1, len(_DECISIONS), 2))
        for at, decision in enumerate(_DECISIONS):
            rows = verdicts.decision == decision
            totals[:, at, 0] = np.bincount(next_audit[rows], minlength=len(totals))
            totals[:, at, 1] = np.bincount(next_audit[rows], verdicts.risk[rows], len(totals))
        totals[0] += self._open
        self._open = totals[-1]
        return {
            row: {
                name: Tally(int(count), round(risk, 6))
                for name, (count, risk) in zip(_DECISIONS, own, strict=True)
                if count
            }
            for row, own in zip(audited, totals.tolist(), strict=False)
        }
