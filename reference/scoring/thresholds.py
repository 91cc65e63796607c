"""The distance gate, and the risk threshold that meets a review rate."""

import numpy as np

from reference.core.arrays import Floats
from reference.scoring.decision import Doubts
from reference.scoring.risk import HIGHEST_THRESHOLD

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
    return upper_quantile(doubts.ranked[rest], min(1, left / rest_share), weights[rest])
