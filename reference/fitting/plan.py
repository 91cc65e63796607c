"""The thresholds that meet `review_rate`, or by estimate a target, on some records."""

from typing import NamedTuple

import numpy as np

from reference.core.arrays import Bools, Cells, Floats
from reference.core.options import Policy
from reference.scoring.costs import MOST_COST
from reference.scoring.decision import REVIEW_ALL, Doubts, distance_gate, threshold_for_rate
from reference.scoring.risk import HIGHEST_THRESHOLD


class Thresholds(NamedTuple):
    risk: float
    gate: float
    cost: float | None  # None without costs
    bounds: tuple[float, float] | None = None  # how far a stream may move that of cost if there is one, else of risk

    def accept(self, doubts: Doubts) -> Bools:
        return doubts.accepted(self.risk, self.gate, self.cost)

    def capped(self, risk: float) -> "Thresholds":
        """With no higher risk than this accepted."""
        bounds = (0, max(0, min(self.risk, risk))) if self.bounds and self.cost is None else self.bounds
        return self._replace(risk=min(self.risk, risk), bounds=bounds)


def gate_for(distances: Floats, weights: Floats, policy: Policy) -> float:
    """With costs, reviews are few and each is worth much, so less of them goes to records that are merely unusual.

    It stays within twice the usual gate, so that one wild row of the reference cannot open it.
    """
    usual = distance_gate(distances, weights, policy.review_rate)
    return min(2 * usual, distance_gate(distances, weights, policy.review_rate / 25)) if policy.costed else usual


def estimated(
    doubts: Doubts, fixed: Thresholds, wrong: Floats, labels: Cells, weights: Floats, policy: Policy
) -> float:
    """The highest risk at which the targets hold on these records, both by their labels and by their risk.

    By the labels alone, a short run without an error would pass for proof. Without labels, `wrong` is the risk.
    """
    rows = np.flatnonzero(fixed._replace(risk=HIGHEST_THRESHOLD).accept(doubts))
    rows = rows[np.argsort(doubts.risk[rows], kind="stable")]
    risk, own = doubts.risk[rows], weights[rows]
    holds = np.diff(risk, append=np.inf) > 0  # tied risks are accepted together
    if policy.max_error:
        holds &= np.maximum(np.cumsum(own * wrong[rows]), np.cumsum(own * risk)) <= policy.max_error * np.cumsum(own)
    for name, target in policy.max_miss.items():
        members = weights * (labels == name)
        holds &= np.cumsum((members * wrong)[rows]) <= target * members.sum()
    return float(risk[holds].max(initial=REVIEW_ALL))


def planned(doubts: Doubts, gate: float, weights: Floats, policy: Policy) -> Thresholds:
    """With costs, the expected cost picks the reviews, and no risk is too high by itself."""
    rate = policy.review_rate
    if policy.costed:
        risk, cost = HIGHEST_THRESHOLD, threshold_for_rate(doubts.by_cost(), gate, weights, rate, MOST_COST)
    else:
        risk, cost = threshold_for_rate(doubts, gate, weights, rate), None
    return Thresholds(risk, gate, cost, (0, max(0, risk if cost is None else cost)) if 0 < rate < 1 else None)
