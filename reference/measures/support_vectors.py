"""The notebook's rule: trust a record that a linear SVM is surer of than of any of its support vectors."""

from dataclasses import dataclass

import numpy as np

from reference.core.arrays import Bools, Floats, Ints
from reference.measures.margin import margin_towards

_MOST_ROWS = 3_000  # the exact solver's time grows faster than the square of the rows


@dataclass(frozen=True)
class LinearSvm:
    """One-against-rest, solved exactly, so that its support vectors are known."""

    weights: Floats
    intercepts: Floats
    support: Ints  # the fitted rows that are support vectors
    threshold: float  # the largest absolute margin among them

    @classmethod
    def fit(cls, points: Floats, labels: Ints, classes: int, *, c: float = 1.0, seed: int = 0) -> "LinearSvm":
        from sklearn.svm import SVC

        present, firsts = np.unique(labels, return_index=True)
        chosen = np.union1d(np.random.default_rng(seed).permutation(len(points))[:_MOST_ROWS], firsts)
        weights, intercepts, support = np.zeros((points.shape[1], classes)), np.full(classes, -1e30), []
        for code in present[1 if classes == 2 else 0 :]:
            fitted = SVC(kernel="linear", C=c).fit(points[chosen], labels[chosen] == code)
            weights[:, code], intercepts[code] = fitted.coef_[0], fitted.intercept_[0]
            support.append(chosen[fitted.support_])
        if classes == 2:
            weights[:, 0], intercepts[0] = -weights[:, 1], -intercepts[1]
        rows = np.unique(np.concatenate(support))
        decisions = points[rows] @ weights + intercepts
        return cls(weights, intercepts, rows, float(margin_towards(decisions, decisions.argmax(axis=1)).max()))

    def decisions(self, points: Floats) -> Floats:
        decisions: Floats = points @ self.weights + self.intercepts
        return decisions

    def accepts(self, points: Floats, predicted: Ints) -> Bools:
        """The margin is towards the predicted class: an SVM that is sure of another one vouches for nothing."""
        return (margin_towards(self.decisions(points), predicted) > self.threshold + 1e-9) & (predicted >= 0)
