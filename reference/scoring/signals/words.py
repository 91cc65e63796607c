"""A second opinion: a linear SVM on the terms of the free text prefers another class."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from reference.core.arrays import Floats, Ints, lead
from reference.scoring.signals.base import Cases, Known, Signal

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
