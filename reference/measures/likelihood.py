"""cld: how little the likeliest class leads the next, under naive Bayes with equal priors."""

from dataclasses import dataclass

import numpy as np

from reference.core.arrays import Floats, Ints, lead

_VARIANCE_FLOOR = 1e-3  # of the column's overall variance; a column constant within a class would otherwise veto


@dataclass(frozen=True)
class NaiveBayes:
    """A Gaussian log-likelihood is a quadratic: x² · quadratic + x · linear + constant."""

    quadratic: Floats
    linear: Floats
    constant: Floats

    @classmethod
    def fit(cls, points: Floats, labels: Ints, classes: int) -> "NaiveBayes":
        overall = points.var(axis=0)
        overall = np.where(overall > 1e-20, overall, 1)
        means, variances = np.zeros((classes, len(overall))), np.tile(overall, (classes, 1))
        counts = np.bincount(labels, minlength=classes)
        for code in np.flatnonzero(counts):
            members = points[labels == code]
            means[code] = members.mean(axis=0)
            if len(members) > 1:
                variances[code] = members.var(axis=0) + _VARIANCE_FLOOR * overall
        constant = -0.5 * (means**2 / variances + np.log(variances)).sum(axis=1)
        return cls(-0.5 / variances.T, (means / variances).T, np.where(counts > 0, constant, -1e30))

    def log_likelihoods(self, points: Floats) -> Floats:
        likelihoods: Floats = points**2 @ self.quadratic + points @ self.linear + self.constant
        return likelihoods


def likelihood_difference(posteriors: Floats, classes: Ints) -> Floats:
    """(1 − (the class's posterior − the best other's)) / 2. The adjusted form takes the likeliest class.

    >>> likelihood_difference(np.array([[0.7, 0.2, 0.1], [0.7, 0.2, 0.1]]), np.array([0, 1]))
    array([0.25, 0.75])
    """
    return (1 - lead(posteriors, classes)) / 2
