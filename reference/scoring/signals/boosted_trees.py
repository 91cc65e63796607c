"""A second opinion: gradient boosting gives the predicted class little probability."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from reference.core.arrays import Floats, of_class
from reference.measures.ensembles import Boosted
from reference.scoring.signals.base import Cases, Known, Signal, log_odds_against

_SMOOTHING = 1e-4


@dataclass(frozen=True)
class BoostedTreesVote(Signal):
    name = "boosted_trees"
    stored: ClassVar[Mapping[str, str]] = {"trees": "trees"}

    trees: Boosted | None  # None with too many classes, and the signal is then constant

    @classmethod
    def fit(cls, known: Known) -> Self:
        return cls(Boosted.fit(*known.sample(), known.classes, known.seed, effort=2 if known.training else 1))

    def doubt(self, cases: Cases) -> Floats:
        if self.trees is None:
            return log_odds_against(np.ones(len(cases.points)), _SMOOTHING)
        return log_odds_against(of_class(self.trees.probabilities(cases.points), cases.predicted), _SMOOTHING)

    def opinion(self, points: Floats, classes: int) -> Floats | None:
        return self.trees.probabilities(points) if self.trees else None
