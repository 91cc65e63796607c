"""Array types, and the few operations that several measures share."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Cells: TypeAlias = NDArray[Any]  # as a user gave them: text, numbers or None

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compile a loop to machine code on first use, and keep the result on disk."""
    return cast(_Function, numba.njit(cache=True, nogil=True, fastmath={"nnan", "nsz", "reassoc"})(function))


def chunks(count: int, size: int) -> Iterator[slice]:
    for start in range(0, count, size):
        yield slice(start, min(start + size, count))


def steps(count: int, size: int, before: int) -> Iterator[tuple[int, int]]:
    """The start and stop of each part of a batch, cut where a stream's count is a multiple of `size`.

    >>> list(steps(7, 5, before=13))
    [(0, 2), (2, 7)]
    """
    return pairwise([0, *range(size - before % size, count, size), count])


def of_class(scores: Floats, classes: Ints) -> Floats:
    """Each row's score for its own class."""
    return scores[np.arange(len(scores)), classes]


def best_other(scores: Floats, classes: Ints) -> Floats:
    """Each row's highest score among the classes other than its own.

    >>> best_other(np.array([[5.0, 1.0, 2.0], [5.0, 1.0, 2.0]]), np.array([0, 1]))
    array([2., 5.])
    """
    others = scores.T.copy()  # numpy reduces a short last axis slowly
    others[classes, np.arange(len(scores))] = -np.inf
    best: Floats = others.max(axis=0)
    return best


def lead(scores: Floats, classes: Ints) -> Floats:
    """By how much each row's own class beats the best other one."""
    return of_class(scores, classes) - best_other(scores, classes)


def softmax(scores: Floats) -> Floats:
    """Of each row. scipy.special's takes twice as long when there are few classes."""
    weights = np.exp(np.maximum(scores - of_class(scores, scores.argmax(axis=1))[:, None], -600.0))
    shares: Floats = weights / np.einsum("ij->i", weights)[:, None]
    return shares


def entropy(shares: Floats) -> Floats:
    """Entropy of each row, in nats. scipy.special.entr is slower when there are many classes.

    >>> entropy(np.array([[0.5, 0.5], [1.0, 0.0]])).round(3)
    array([0.693, 0.   ])
    """
    nats: Floats = np.abs(np.einsum("ij,ij->i", shares, np.log(np.maximum(shares, 1e-300))))
    return nats


def squash(values: Floats) -> Floats:
    """sign(x) · log(1 + |x|): keeps the order and tames heavy tails."""
    squashed: Floats = np.copysign(np.log1p(np.abs(values)), values)
    return squashed


def unit_length(vectors: Floats) -> Floats:
    """Each row scaled to length 1. A row of zeros stays so."""
    scaled: Floats = vectors / np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-100)[:, None]
    return scaled
