"""An auxiliary model from a small neural network, whose smooth borders err in other places than trees do."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reference.core.arrays import Floats, Ints, softmax

_HIDDEN = (128, 64)
_KNOTS = 64
_ROWS_SHOWN, _MOST_EPOCHS = 450_000, 80  # bound the time, whatever the number of rows
_SCHEDULE = ((4e-3, 0.6), (1e-3, 0.25), (2e-4, 0.15))  # each learning rate, with its share of the epochs


@dataclass(frozen=True)
class Network:
    """It sees each plain number twice, compressed and as a rank, so that neither a tail nor a crowd hides it."""

    ranked: Ints  # the columns that are plain numbers
    knots: Floats  # (ranked columns, knots): their quantiles
    ranks: Floats  # the rank at each knot, scaled to variance 1
    gains: Floats  # of each column
    weights: list[Floats]
    biases: list[Floats]

    @classmethod
    def fit(
        cls, points: Floats, labels: Ints, classes: int, ranked: Ints, gains: Floats, seed: int
    ) -> "Network | None":
        from sklearn.neural_network import MLPClassifier

        present = np.unique(labels)
        if len(present) < 2:
            return None
        knots = np.quantile(points[:, ranked], np.linspace(0, 1, _KNOTS), axis=0).T.astype(np.float32)
        middles = [np.searchsorted(own, own, "left") + np.searchsorted(own, own, "right") for own in knots]
        ranks = (np.reshape(middles, knots.shape) / (2 * _KNOTS) - 0.5) * 12**0.5
        inputs = cls(ranked, knots, ranks, gains, [], [])._inputs(points.astype(np.float32)).astype(np.float32)
        epochs = min(_MOST_EPOCHS, _ROWS_SHOWN // len(points))
        fitted = MLPClassifier(
            _HIDDEN,
            alpha=0.03,
            batch_size=min(128, len(points)),
            warm_start=True,
            n_iter_no_change=_MOST_EPOCHS,
            random_state=seed,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that the epochs ran out, as they are meant to
            for rate, share in _SCHEDULE:
                fitted.set_params(learning_rate_init=rate, max_iter=max(1, round(epochs * share))).fit(inputs, labels)
        # With two classes scikit-learn keeps only the second one's output. A class with no rows gets no probability.
        outputs = present[1:] if len(present) == 2 else present
        last, bias = np.zeros((_HIDDEN[-1], classes), np.float32), np.full(classes, -1e30, np.float32)
        bias[present] = 0
        last[:, outputs], bias[outputs] = fitted.coefs_[-1], fitted.intercepts_[-1]
        return cls(ranked, knots, ranks, gains, [*fitted.coefs_[:-1], last], [*fitted.intercepts_[:-1], bias])

    def probabilities(self, points: Floats) -> Floats:
        values = self._inputs(points)
        for weights, bias in zip(self._exact[:-1], self.biases[:-1], strict=True):
            values = np.maximum(values @ weights + bias, 0)
        return softmax(values @ self._exact[-1] + self.biases[-1])

    def _inputs(self, points: Floats) -> Floats:
        scaled = points * self.gains
        numbers = scaled[:, self.ranked].T
        scaled[:, self.ranked] = np.arcsinh(numbers).T
        return np.column_stack([scaled, *map(np.interp, numbers, self.knots, self.ranks)])

    @cached_property
    def _exact(self) -> list[Floats]:
        """A float32 product would differ between batch sizes."""
        return [weights.astype(np.float64) for weights in self.weights]
