"""What counts as normal: how a snapshot's scores and features are distributed on the traffic that it is for."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from reference.core.arrays import Floats
from reference.scoring.decision import Doubts

_LEVELS = (np.arange(500) + 0.5) / 500


def watched(doubts: Doubts, measures: Mapping[str, Floats]) -> dict[str, Floats]:
    """The scores that a baseline describes."""
    return {"risk": doubts.risk, "distance": doubts.distance.round(6)} | {
        name: values.round(6) for name, values in measures.items()
    }


@dataclass(frozen=True)
class Baseline:
    quantiles: dict[str, Floats]
    column_means: Floats  # of the encoded features
    column_spreads: Floats

    @classmethod
    def fit(cls, scores: Mapping[str, Floats], weights: Floats, points: Floats) -> "Baseline":
        quantiles = {
            name: np.quantile(values, _LEVELS, weights=weights, method="inverted_cdf")
            for name, values in scores.items()
        }
        return cls(quantiles, np.average(points, axis=0, weights=weights), points.std(axis=0))

    def percentiles(self, name: str, values: Floats) -> Floats:
        """Where each value stands, from 0 to 1. Ties count half, so the mean is 0.5 while nothing changes."""
        quantiles = self.quantiles[name]
        places = np.searchsorted(quantiles, values, "left") + np.searchsorted(quantiles, values, "right")
        return places / (2 * len(quantiles))
