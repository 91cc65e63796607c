"""The notebook's rule: trust a record that a linear SVM is surer of than of any of its support vectors."""

from dataclasses import dataclass

import numpy as np

from reference.arrays import Bools, Floats, Ints
from reference.measures.margin import margin_towards


@dataclass(frozen=True)
class LinearSvm:
    """One-against-rest, solved exactly, so that its support vectors are known."""

    weights: Floats
    intercepts: Floats
    support: Ints  # the fitted rows that are support vectors
    threshold: float  # the largest margin among them

    @classmethod
    def fit(cls, points: Floats, labels: Ints, classes: int, c: float = 1.0) -> "LinearSvm":
        from sklearn.svm import SVC

        weights, intercepts, support = np.zeros((points.shape[1], classes)), np.full(classes, -1e30), []
        for code in np.unique(labels)[1 if classes == 2 else 0 :]:
            fitted = SVC(kernel="linear", C=c).fit(points, labels == code)
            weights[:, code], intercepts[code] = fitted.coef_[0], fitted.intercept_[0]
            support.append(fitted.support_)
        if classes == 2:
            weights[:, 0], intercepts[0] = -weights[:, 1], -intercepts[1]
        rows = np.unique(np.concatenate(support))
        return cls(weights, intercepts, rows, float(_margins(points[rows] @ weights + intercepts).max()))

    def decisions(self, points: Floats) -> Floats:
        decisions: Floats = points @ self.weights + self.intercepts
        return decisions

    def accepts(self, points: Floats) -> Bools:
        return _margins(self.decisions(points)) > self.threshold + 1e-9


def _margins(decisions: Floats) -> Floats:
    return margin_towards(decisions, decisions.argmax(axis=1))
