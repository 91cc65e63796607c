"""Tells the curator of the records that it never sees. Each audit carries the totals since the one before."""

import numpy as np

from monitor.messages.review import Tally
from reference.core import Bools
from reference.serving import Verdicts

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
