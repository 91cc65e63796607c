"""The user's own scores as signals.

Nobody says which way such a score points, and that may depend on the served class: a second model's probability of
fraud speaks for "fraud" and against "ok". So a score's rank gets a slope that all classes share, and one for each.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reference.core.arrays import Bools, Floats, Ints
from reference.data.splits import Folds

OWN_PREFIX = "own:"
_KNOTS = 100
_CLASS_FREEDOM = 0.5  # a class's own slope is penalised more than the shared one


@dataclass(frozen=True)
class OwnSignal:
    name: str
    knots: Floats  # values of the score
    ranks: Floats  # and their ranks, as log-odds
    centres: Floats  # for each served class: its usual rank,
    slopes: Floats  # and what a higher one adds to the log-odds of an error

    @classmethod
    def fit(cls, name: str, scores: Floats, served: Ints, wrong: Bools, classes: int) -> "OwnSignal":
        from scipy.sparse import csr_array, hstack
        from sklearn.linear_model import LogisticRegression

        usable = ~np.isnan(scores)
        scores, served, wrong = scores[usable], served[usable], wrong[usable]
        if wrong.all() or not wrong.any():
            return cls(name, np.zeros(1), np.zeros(1), np.zeros(classes), np.zeros(classes))
        ordered = np.sort(scores)
        knots = np.unique(np.quantile(ordered, np.linspace(0, 1, _KNOTS), method="nearest"))
        below = (np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")) / 2
        ranks = np.log(below / (len(ordered) - below))
        ranked = np.interp(scores, knots, ranks)
        centres = np.bincount(served, ranked, classes) / np.bincount(served, minlength=classes).clip(1)
        ranked -= centres[served]
        members = csr_array((np.ones(len(served)), (np.arange(len(served)), served)), (len(served), classes))
        design = hstack([ranked[:, None], members * (_CLASS_FREEDOM * ranked[:, None]), members], "csr")
        weights = LogisticRegression(max_iter=1_000).fit(design, wrong).coef_[0]
        return cls(name, knots, ranks, centres, weights[0] + _CLASS_FREEDOM * weights[1 : classes + 1])

    def doubt(self, scores: Floats, served: Ints) -> Floats:
        """A missing score counts as a usual one."""
        doubt: Floats = (np.interp(scores, self.knots, self.ranks) - self.centres[served]) * self.slopes[served]
        return np.where(np.isnan(scores), 0.0, doubt)


def fit_own_signals(
    columns: Sequence[str], scores: Floats, served: Ints, wrong: Bools, known: Bools, classes: int, folds: Folds
) -> tuple[list[OwnSignal], dict[str, Floats]]:
    """From the `known` rows; and each row's doubt by the other folds."""

    def fitted(at: int, rows: Bools) -> OwnSignal:
        return OwnSignal.fit(OWN_PREFIX + columns[at], scores[rows, at], served[rows], wrong[rows], classes)

    signals = [fitted(at, known) for at in range(len(columns))]
    doubts: dict[str, Floats] = {signal.name: np.zeros(len(served)) for signal in signals}
    for at, signal in enumerate(signals):
        for rest, held in folds:
            doubts[signal.name][held] = fitted(at, rest & known).doubt(scores[held, at], served[held])
    return signals, doubts
