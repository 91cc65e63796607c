"""A second opinion: extremely randomised trees vote for another class."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from reference.core.arrays import Floats, lead
from reference.measures.ensembles import RandomTrees
from reference.scoring.signals.base import Cases, Known, Signal


@dataclass(frozen=True)
class RandomTreesVote(Signal):
    name = "random_trees"
    stored: ClassVar[Mapping[str, str]] = {"trees": "trees"}

    trees: RandomTrees

    @classmethod
    def fit(cls, known: Known) -> Self:
        return cls(RandomTrees.fit(*known.sample(), known.seed))

    def doubt(self, cases: Cases) -> Floats:
        shares = self.trees.shares(cases.points, cases.evidence.decisions.shape[1])
        return -lead(np.log(shares + 0.025), cases.predicted)

    def opinion(self, points: Floats, classes: int) -> Floats:
        return self.trees.shares(points, classes)
