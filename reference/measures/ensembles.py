"""Auxiliary models from tree ensembles, which see interactions and ignore irrelevant features as distances cannot."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np

from reference.core.arrays import Floats, Ints, softmax
from reference.core.errors import InputError
from reference.measures.forest import Forest, as_float32, grow
from reference.measures.neighbours import class_shares

# Every tree is walked for every record, so these are budgets, whatever the number of classes.
_BOOSTED_TREES, _BOOSTED_DEPTH = 120, 5
_RANDOM_TREES = 20
_CHECKED_ROWS = 50
MOST_BOOSTED_CLASSES = 8  # boosting grows a tree for each class; with more, the budget buys too few rounds


@dataclass(frozen=True)
class Boosted:
    forest: Forest
    values: Floats  # what each node adds to the log-odds of its tree's class
    tree_classes: Floats  # (trees, classes), one-hot
    baseline: Floats

    @classmethod
    def fit(cls, points: Floats, labels: Ints, classes: int, seed: int, effort: int = 1) -> "Boosted | None":
        """`effort` multiplies the number of trees."""
        from sklearn.ensemble import HistGradientBoostingClassifier

        present = np.unique(labels)
        if not 2 <= len(present) <= MOST_BOOSTED_CLASSES:
            return None
        boosted = len(present) - (len(present) == 2)  # the classes that get trees of their own
        fitted = HistGradientBoostingClassifier(
            max_iter=effort * _BOOSTED_TREES // boosted,
            learning_rate=0.08 if boosted == 1 else 0.15,
            max_depth=_BOOSTED_DEPTH,
            min_samples_leaf=10,
            l2_regularization=1.0,
            max_features=0.4,
            early_stopping=False,
            random_state=seed,
        ).fit(as_float32(points), labels)
        return cls.copied(fitted, classes, as_float32(points[:_CHECKED_ROWS]))

    @classmethod
    def copied(cls, fitted: Any, classes: int, points: Floats) -> "Boosted":
        """scikit-learn has no public view of these trees, so the copy is checked against it on `points`."""
        try:
            copy = cls._read(fitted, classes)
            np.testing.assert_allclose(
                copy.probabilities(points)[:, fitted.classes_], fitted.predict_proba(points), atol=1e-6
            )
        except (AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"The boosted trees of scikit-learn {version('scikit-learn')} cannot be read. "
                "Install the version that constraints.txt names, or a later release of hardness-monitor."
            ) from error
        return copy

    @classmethod
    def _read(cls, fitted: Any, classes: int) -> "Boosted":
        present = fitted.classes_
        boosted = present[1:] if len(present) == 2 else present
        trees = [tree.nodes for trees in fitted._predictors for tree in trees]
        forest = Forest.of(
            (nodes["feature_idx"], nodes["num_threshold"], nodes["left"], nodes["right"], nodes["is_leaf"] > 0)
            for nodes in trees
        )
        baseline = np.full(classes, -1e30)
        baseline[present] = 0
        baseline[boosted] = fitted._baseline_prediction[0]
        values = np.concatenate([nodes["value"] for nodes in trees])
        return cls(forest, values, np.eye(classes)[np.resize(boosted, len(trees))], baseline)

    def probabilities(self, points: Floats) -> Floats:
        return softmax(self.values.take(self.forest.leaves(points)).T @ self.tree_classes + self.baseline)


@dataclass(frozen=True)
class RandomTrees:
    """Extremely randomised trees, grown until their leaves are pure."""

    forest: Forest
    votes: Ints  # each node's class

    @classmethod
    def fit(cls, points: Floats, labels: Ints, seed: int) -> "RandomTrees":
        options = {"splitter": "random", "max_features": int(np.clip(0.4 * points.shape[1], 1, 32))}
        seeds = np.random.RandomState(seed).randint(2**31 - 1, size=_RANDOM_TREES)  # as ExtraTreesClassifier draws them
        trees, votes = zip(*(grow(points, labels, exact=False, random_state=s, **options) for s in seeds), strict=True)
        return cls(Forest.from_sklearn(trees), np.concatenate(votes).astype(np.int16))

    def shares(self, points: Floats, classes: int) -> Floats:
        return class_shares(self.votes.take(self.forest.leaves(points)).T, classes)
