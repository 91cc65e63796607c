"""The one rule for accepting a record, that there is no reason to doubt it, and the thresholds that it takes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from reference.core.arrays import Bools, Floats, Ints
from reference.scoring.risk import HIGHEST_THRESHOLD

Bound = float | Floats  # one for all records, or one for each


class Doubts(NamedTuple):
    """All that a decision rests on."""

    risk: Floats
    distance: Floats  # to the nearest labeled row
    disagrees: Bools  # the record was served a class other than the surrogate's
    held_back: Bools  # a rule that the risk cannot overturn, such as the support-vector rule, is against it
    expected_cost: Floats  # of accepting it; 0 without costs, and NaN if an amount is missing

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


FAR = "out_of_distribution"
# Each comparison is written so that a NaN is a reason.
REASONS: dict[str, Callable[[Doubts, Bound, Bound], Bools]] = {
    "low_confidence": lambda doubts, threshold, _: ~(doubts.risk <= threshold) | doubts.held_back,
    FAR: lambda doubts, _, gate: ~(doubts.distance <= gate),
    "disagreement": lambda doubts, *_: doubts.disagrees,
}
HIGH_STAKES = "high_stakes"  # the reason that only a snapshot with costs gives


REVIEW_ALL = -1.0  # no risk is at or under it
_GATE_SHARE = 0.005


def upper_quantile(values: Floats, share_above: float, weights: Floats) -> float:
    """The least of the values that has at most this share above it."""
    return float(np.quantile(values, 1 - share_above, weights=weights, method="inverted_cdf"))


def distance_gate(distances: Floats, weights: Floats, review_rate: float) -> float:
    return upper_quantile(distances, min(_GATE_SHARE, review_rate / 2), weights) * (1 + 1e-6)


def threshold_for_rate(
    doubts: Doubts, gate: float, weights: Floats, review_rate: float, loosest: float = HIGHEST_THRESHOLD
) -> float:
    """Records reviewed for other reasons count towards the rate, but take at most half of it.

    Otherwise a flood of unfamiliar records would have the riskiest familiar ones accepted. `loosest` is the threshold
    that accepts all.
    """
    if review_rate == 1:
        return REVIEW_ALL
    rest = doubts.accepted(loosest, gate)
    if review_rate == 0 or not rest.any():
        return loosest if review_rate == 0 else REVIEW_ALL
    rest_share = float(np.average(rest, weights=weights))
    left = max(review_rate - (1 - rest_share), review_rate / 2)
    return upper_quantile(doubts.risk[rest], min(1, left / rest_share), weights[rest])
