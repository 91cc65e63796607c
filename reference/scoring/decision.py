"""The one rule for accepting a record: there is no reason to doubt it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from reference.core.arrays import Bools, Floats, Ints

Bound = float | Floats  # one for all records, or one for each


class Doubts(NamedTuple):
    """All that a decision rests on."""

    risk: Floats
    distance: Floats  # to the nearest labeled row
    disagrees: Bools  # the record was served a class other than the surrogate's
    held_back: Bools  # a rule that the risk cannot overturn, such as the support-vector rule, is against it
    expected_cost: Floats  # of accepting it; 0 without costs, and NaN if an amount is missing

    @property
    def ranked(self) -> Floats:
        """What the threshold is set on."""
        return self.risk

    def by_cost(self) -> "Doubts":
        """With the expected cost in place of the risk, for setting its threshold. An unknown class stays doubtful."""
        return self._replace(risk=self.expected_cost, held_back=self.held_back | ~(self.risk < 1))

    def take(self, rows: Ints | Bools | slice) -> "Doubts":
        return Doubts._make(column[rows] for column in self)

    def reasons(self, threshold: Bound, gate: Bound, cost_threshold: Bound | None = None) -> dict[str, Bools]:
        """`high_stakes` is among them only if there is a `cost_threshold`."""
        reasons = {name: holds(self, threshold, gate) for name, holds in REASONS.items()}
        if cost_threshold is not None:
            reasons[HIGH_STAKES] = ~(self.expected_cost <= cost_threshold)
        return reasons

    def accepted(self, threshold: Bound, gate: Bound, cost_threshold: Bound | None = None) -> Bools:
        accepted: Bools = ~np.logical_or.reduce(list(self.reasons(threshold, gate, cost_threshold).values()))
        return accepted


# Each comparison is written so that a NaN is a reason.
REASONS: dict[str, Callable[[Doubts, Bound, Bound], Bools]] = {
    "low_confidence": lambda doubts, threshold, _: ~(doubts.ranked <= threshold) | doubts.held_back,
    "out_of_distribution": lambda doubts, _, gate: ~(doubts.distance <= gate),
    "disagreement": lambda doubts, *_: doubts.disagrees,
}
HIGH_STAKES = "high_stakes"  # the reason that only a snapshot with costs gives
