"""What labels can teach about an embedding: which of its directions matter, and how much it should count."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reference.core.arrays import Floats, Ints, unit_length
from reference.measures.neighbours import K

_WIDEST_WHITENED = 1_536  # the cost of whitening a record grows with the square of the width
_RIDGE = 0.05  # of the mean variance
_WEIGHING_ROWS = 1_500
_VARIANCE_RATIOS = (1.0, 4.0, 1 / 4, 16.0, 1 / 16, 64.0)  # a tie goes to the earlier one


@dataclass(frozen=True)
class Whitening:
    """Shrinks the directions in which the rows of one class vary, so that distance follows what tells classes apart.

    It is within-class covariance normalisation (Hatch, Kajarekar and Stolcke, 2006). It learns much from the labels,
    so it is fitted only on training rows, which never calibrate.
    """

    mean: Floats
    matrix: Floats

    @classmethod
    def fit(cls, vectors: Floats, labels: Ints) -> "Whitening | None":
        """None where there are too few vectors for their width."""
        present = ~np.isnan(vectors[:, 0])
        vectors, labels, width = vectors[present], labels[present], vectors.shape[1]
        if width > _WIDEST_WHITENED or len(vectors) < 2 * width:
            return None
        sums = np.zeros((labels.max() + 1, width))
        np.add.at(sums, labels, vectors)
        within = vectors - sums[labels] / np.bincount(labels)[labels, None]
        variances, axes = np.linalg.eigh(within.T @ within / len(vectors))
        if variances.mean() < 1e-12:
            return None
        matrix = axes / np.sqrt(variances + (_RIDGE + width / len(vectors)) * variances.mean())
        # Turning the result changes no distance. It puts the class differences in few columns, where trees find them.
        white = (vectors - vectors.mean(axis=0)) @ matrix
        turn = np.linalg.eigh(white.T @ white)[1][:, ::-1]
        return cls(vectors.mean(axis=0), (matrix @ turn).astype(np.float32))

    def apply(self, vectors: Floats) -> Floats:
        return unit_length((vectors - self.mean) @ self._exact)

    @cached_property
    def _exact(self) -> Floats:
        """A float32 product would differ between batch sizes."""
        return self.matrix.astype(np.float64)


def span_weights(points: Floats, spans: Ints, labels: Ints, seed: int) -> Floats:
    """For each span of columns, the weight with which a row's nearest rows most often share its class.

    One span at a time is weighed against all other columns. A span that stands alone keeps the weight 1.

    >>> random = np.random.default_rng(0)
    >>> labels, points = np.arange(200) % 2, random.normal(size=(200, 12))
    >>> points[:, 10:] = 0.1 * (points[:, 10:] + 2 * labels[:, None])  # small, and all that tells the classes apart
    >>> bool(span_weights(points, np.array([[10, 12]]), labels, seed=0) > 10)
    True
    """
    rows = np.random.default_rng(seed).permutation(len(points))[:_WEIGHING_ROWS]
    points, labels, weights = points[rows], labels[rows], np.ones(len(spans))
    for at, (start, stop) in reversed(list(enumerate(spans.tolist()))):
        own, others = _squared_distances(points[:, start:stop]), np.delete(points, np.s_[start:stop], axis=1)
        rest = _squared_distances(others)
        if min(own.mean(), rest.mean()) < 1e-9 or (at == 0 and points.shape[1] == np.diff(spans).sum()):
            continue
        factors = [ratio * rest.mean() / own.mean() for ratio in _VARIANCE_RATIOS]
        weights[at] = np.sqrt(factors[np.argmax([_agreement(rest + factor * own, labels) for factor in factors])])
        points[:, start:stop] *= weights[at]
    return weights


def _squared_distances(points: Floats) -> Floats:
    norms = np.einsum("ij,ij->i", points, points)
    squares: Floats = norms[:, None] + norms - 2 * points @ points.T
    return squares


def _agreement(distances: Floats, labels: Ints) -> float:
    """The share of the rows' nearest rows that have their class. It overwrites `distances`."""
    np.fill_diagonal(distances, np.inf)
    k = min(K, len(labels) - 1)
    return float(np.mean(labels[np.argpartition(distances, k - 1, axis=1)[:, :k]] == labels[:, None]))
