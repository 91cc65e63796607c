"""The paper's second approach: a random forest for each measure, from the features to its labeled form."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from reference.core.arrays import Floats
from reference.measures.forest import Forest, as_float32

PAPER_MEASURES = ("kdn", "n2", "cld", "dcp", "td_pruned", "td_unpruned")


@dataclass(frozen=True)
class Regressor:
    forest: Forest
    values: Floats  # each node's share of the estimate


@dataclass(frozen=True)
class MetaModels:
    regressors: dict[str, Regressor]

    @classmethod
    def fit(cls, points: Floats, labeled: Mapping[str, Floats], seed: int, **forest_options: object) -> "MetaModels":
        """With no options, these are scikit-learn's default forests, as in the paper."""
        from sklearn.ensemble import RandomForestRegressor

        regressors = {}
        for name in PAPER_MEASURES:
            fitted = RandomForestRegressor(random_state=seed, **forest_options).fit(as_float32(points), labeled[name])
            trees = [estimator.tree_ for estimator in fitted.estimators_]
            values = np.concatenate([tree.value[:, 0] for tree in trees]) / len(trees)
            regressors[name] = Regressor(Forest.from_sklearn(trees), values)
        return cls(regressors)

    def estimates(self, points: Floats) -> dict[str, Floats]:
        return {name: model.forest.total(points, model.values)[:, 0] for name, model in self.regressors.items()}
