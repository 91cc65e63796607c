"""The thresholds that meet `review_rate` on some records."""

from typing import NamedTuple

from reference.core.arrays import Bools, Floats
from reference.core.options import Policy
from reference.scoring.costs import MOST_COST
from reference.scoring.decision import Doubts
from reference.scoring.risk import HIGHEST_THRESHOLD
from reference.scoring.thresholds import threshold_for_rate, threshold_range


class Thresholds(NamedTuple):
    risk: float
    gate: float
    cost: float | None  # None without costs
    bounds: tuple[float, float] | None = None  # how far a stream may move that of cost if there is one, else of risk

    def accept(self, doubts: Doubts) -> Bools:
        return doubts.accepted(self.risk, self.gate, self.cost)


def planned(doubts: Doubts, gate: float, weights: Floats, policy: Policy) -> Thresholds:
    """With costs, the expected cost picks the reviews, and no risk is too high by itself."""
    if policy.costed:
        by_cost = doubts.by_cost(), gate, weights, policy.review_rate, MOST_COST
        return Thresholds(HIGHEST_THRESHOLD, gate, threshold_for_rate(*by_cost), threshold_range(*by_cost))
    by_risk = doubts, gate, weights, policy.review_rate
    return Thresholds(threshold_for_rate(*by_risk), gate, None, threshold_range(*by_risk))
