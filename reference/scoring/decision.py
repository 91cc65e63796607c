"""The one rule for accepting a record: there is no reason to doubt it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from reference.core.arrays import Bools, Floats, Ints

Bound = float | Floats  # one for all records, or one for each


class Doubts(NamedTuple):
    """All that a decision rests on."""

    risk: Floats
    distance: Floats  # to the nearest reference row
    disagrees: Bools  # the record was served a class other than the surrogate's
    within_margin: Bools  # the support-vector rule, if it applies, is against it

    @property
    def ranked(self) -> Floats:
        """What the threshold is set on."""
        return self.risk

    def take(self, rows: Ints | Bools | slice) -> "Doubts":
        return Doubts._make(column[rows] for column in self)

    def reasons(self, threshold: Bound, gate: Bound) -> dict[str, Bools]:
        return {name: holds(self, threshold, gate) for name, holds in REASONS.items()}

    def accepted(self, threshold: Bound, gate: Bound) -> Bools:
        accepted: Bools = ~np.logical_or.reduce(list(self.reasons(threshold, gate).values()))
        return accepted


# Each comparison is written so that a NaN is a reason.
REASONS: dict[str, Callable[[Doubts, Bound, Bound], Bools]] = {
    "low_confidence": lambda doubts, threshold, _: ~(doubts.ranked <= threshold) | doubts.within_margin,
    "out_of_distribution": lambda doubts, _, gate: ~(doubts.distance <= gate),
    "disagreement": lambda doubts, *_: doubts.disagrees,
}
