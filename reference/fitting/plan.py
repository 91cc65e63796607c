"""The thresholds that meet `review_rate` on some records."""

from typing import NamedTuple

from reference.core.arrays import Bools, Floats
from reference.core.options import Policy
from reference.scoring.costs import MOST_COST
from reference.scoring.decision import Doubts, distance_gate, threshold_for_rate
from reference.scoring.risk import HIGHEST_THRESHOLD


class Thresholds(NamedTuple):
    risk: float
    gate: float
    cost: float | None  # None without costs
    bounds: tuple[float, float] | None = None  # how far a stream may move that of cost if there is one, else of risk

    def accept(self, doubts: Doubts) -> Bools:
        return doubts.accepted(self.risk, self.gate, self.cost)


def gate_for(distances: Floats, weights: Floats, policy: Policy) -> float:
    """With costs, reviews are few and each is worth much, so less of them goes to records that are merely unusual.

    It stays within twice the usual gate, so that one wild row of the reference cannot open it.
    """
    usual = distance_gate(distances, weights, policy.review_rate)
    return min(2 * usual, distance_gate(distances, weights, policy.review_rate / 25)) if policy.costed else usual


def planned(doubts: Doubts, gate: float, weights: Floats, policy: Policy) -> Thresholds:
    """With costs, the expected cost picks the reviews, and no risk is too high by itself."""
    rate = policy.review_rate
    if policy.costed:
        risk, cost = HIGHEST_THRESHOLD, threshold_for_rate(doubts.by_cost(), gate, weights, rate, MOST_COST)
    else:
        risk, cost = threshold_for_rate(doubts, gate, weights, rate), None
    return Thresholds(risk, gate, cost, (0, max(0, risk if cost is None else cost)) if 0 < rate < 1 else None)
