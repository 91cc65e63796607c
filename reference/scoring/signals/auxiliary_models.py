"""Signals from the snapshot's own classifiers: how little each believes the predicted class."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from reference.core.arrays import Floats, Ints, lead, of_class
from reference.measures.ensembles import Boosted, RandomTrees
from reference.measures.network import Network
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


@dataclass(frozen=True)
class RandomTreesVote(Signal):
    name = "random_trees"
    stored: ClassVar[Mapping[str, str]] = {"trees": "trees"}

    trees: RandomTrees

    @classmethod
    def fit(cls, known: Known) -> Self:
        return cls(RandomTrees.fit(*known.sample(), known.seed))

    def doubt(self, cases: Cases) -> Floats:
        shares = self.trees.shares(cases.points, cases.evidence.classes)
        return -lead(np.log(shares + 0.025), cases.predicted)

    def opinion(self, points: Floats, classes: int) -> Floats:
        return self.trees.shares(points, classes)


_VECTOR_LENGTH = 6.0  # that an embedding is stretched to, since a network learns slowly from small inputs


@dataclass(frozen=True)
class NeuralNetworkVote(Signal):
    name = "neural_network"
    stored: ClassVar[Mapping[str, str]] = {"network": "network"}

    network: Network

    @classmethod
    def fit(cls, known: Known) -> Self | None:
        """Only on training rows: a reference is too small for it, and would fit it again for each fold."""
        if not known.training:
            return None
        encoder = known.encoder
        gains, plain = np.ones(known.points.shape[1]), np.ones(len(encoder.centre), bool)
        for start, stop in encoder.unit_spans:
            gains[start:stop], plain[start:stop] = _VECTOR_LENGTH * encoder.scale[start], False
        network = Network.fit(*known.sample(), known.classes, np.flatnonzero(plain), gains, known.seed)
        return cls(network) if network else None

    def doubt(self, cases: Cases) -> Floats:
        return log_odds_against(of_class(self.network.probabilities(cases.points), cases.predicted), 1e-3)

    def opinion(self, points: Floats, classes: int) -> Floats:
        return self.network.probabilities(points)


_MOST_WEIGHTS = 8_000_000  # terms × classes
_MOST_WORK = 1_000_000_000  # the terms of all rows × classes, since each class has an SVM of its own
_ABSENT = -3.0  # the decision value of a class that has no rows


@dataclass(frozen=True)
class WordsVote(Signal):
    name = "words"
    stored: ClassVar[Mapping[str, str]] = {"terms": "terms", "weights": "weights", "intercepts": "intercepts"}

    terms: Ints  # those that it reads: the most frequent
    weights: Floats  # (terms, classes)
    intercepts: Floats

    @classmethod
    def fit(cls, known: Known) -> Self | None:
        from sklearn.svm import LinearSVC

        if known.terms is None or not known.terms.shape[1]:
            return None
        uses = np.bincount(known.terms.indices, minlength=known.terms.shape[1])
        terms = np.sort(np.argsort(-uses, kind="stable")[: _MOST_WEIGHTS // known.classes])
        most = len(known.labels) * _MOST_WORK // max(1, known.terms.nnz * known.classes)
        rows = np.sort(np.random.default_rng(known.seed).permutation(len(known.labels))[:most])
        present = np.unique(known.labels[rows])
        weights, intercepts = np.zeros((len(terms), known.classes), np.float32), np.full(known.classes, _ABSENT)
        intercepts[present] = 0
        if len(present) > 1:
            matrix = known.terms[rows][:, terms]
            matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about many classes among few rows, and slow convergence
                fitted = LinearSVC(C=0.5, tol=1e-2, random_state=known.seed).fit(matrix, known.labels[rows])
            outputs = present[1:] if len(present) == 2 else present
            weights[:, outputs], intercepts[outputs] = fitted.coef_.T, fitted.intercept_
        return cls(terms, weights, intercepts)

    def doubt(self, cases: Cases) -> Floats:
        return -lead(cases.terms[:, self.terms] @ self.weights + self.intercepts, cases.predicted)
