"""Decision trees as plain arrays, and growing one."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from reference.core.arrays import Bools, Floats, Ints, compiled

_ABREAST = 512  # records walk a tree together, so that the processor overlaps their memory reads
_IN_STEP = 5  # levels that all of them take, which is quicker than noting who has arrived


@dataclass(frozen=True)
class Forest:
    roots: Ints
    features: Ints
    cuts: Floats  # a value above the cut goes to the second child
    children: Ints  # (nodes, 2). A leaf is its own child.

    @classmethod
    def of(cls, trees: Iterable[tuple[Ints, Floats, Ints, Ints, Bools]]) -> "Forest":
        """From each tree's features, cuts, first children, second children and leaves. Nodes are numbered on."""
        roots, features, cuts, children = [0], [], [], []
        for feature, cut, left, right, leaf in trees:
            itself = np.arange(len(leaf))[:, None]
            children.append(np.where(leaf[:, None], itself, np.column_stack([left, right])) + roots[-1])
            features.append(np.where(leaf, 0, feature))
            cuts.append(cut)
            roots.append(roots[-1] + len(leaf))
        exact = np.concatenate(cuts)
        rounded = exact.astype(np.float32)
        rounded = np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded)
        return cls(
            np.array(roots[:-1], np.uint32),
            np.concatenate(features).astype(np.uint32),
            rounded,
            np.concatenate(children).astype(np.uint32),
        )

    @classmethod
    def from_sklearn(cls, trees: Iterable[Any]) -> "Forest":
        """From the `tree_` of each fitted estimator."""
        return cls.of((t.feature, t.threshold, t.children_left, t.children_right, t.children_left < 0) for t in trees)

    def leaves(self, points: Floats) -> Ints:
        """The leaf that each point reaches in each tree: (trees, points)."""
        reached = np.empty((len(self.roots), len(points)), np.uint32)
        trees = self.roots, self.features, self.cuts, self.children.ravel()
        _walk(as_float32(points), *trees, self._is_deep, reached)
        return reached

    def total(self, points: Floats, values: Floats) -> Floats:
        """The sum over the trees of `values`, which has a row for each node."""
        sums = np.zeros((len(points), values.shape[1]))
        _add(self.leaves(points), values, sums)
        return sums

    @cached_property
    def _is_deep(self) -> bool:
        nodes = self.roots
        for _ in range(_IN_STEP):
            nodes = np.unique(self.children[nodes])
        return bool((self.children[nodes, 0] != nodes).any())


def as_float32(points: Floats) -> Floats:
    """What scikit-learn's trees compare."""
    return np.ascontiguousarray(points if points.dtype == np.float32 else points.clip(-1e38, 1e38), np.float32)


@compiled
def _walk(points: Floats, roots: Ints, features: Ints, cuts: Floats, children: Ints, deep: bool, reached: Ints) -> None:
    """Indices are unsigned, which spares a check for negative ones."""
    cells, width, walking = points.ravel(), np.uint64(points.shape[1]), np.empty(_ABREAST, np.uint64)
    for start in range(0, len(points), _ABREAST):
        first, stop = np.uint64(start), np.uint64(min(start + _ABREAST, len(points)))
        for tree, root in enumerate(roots):
            nodes, column, cut = reached[tree], np.uint64(features[root]), cuts[root]
            low, high = children[2 * root], children[2 * root + 1]
            for row in range(first, stop):
                nodes[row] = high if cells[row * width + column] > cut else low
            for _ in range(_IN_STEP - 1):
                for row in range(first, stop):
                    node = np.uint64(nodes[row])
                    nodes[row] = children[node + node + np.uint64(cells[row * width + features[node]] > cuts[node])]
            count = int(stop - first) * deep
            for at in range(count):
                walking[at] = start + at
            while count:
                left = np.uint64(0)
                for at in range(count):
                    row = walking[at]
                    node = np.uint64(nodes[row])
                    nodes[row] = children[node + node + np.uint64(cells[row * width + features[node]] > cuts[node])]
                    walking[left] = row
                    left += np.uint64(nodes[row] != node)
                count = np.int64(left)  # type: ignore[assignment]


@compiled
def _add(reached: Ints, values: Floats, sums: Floats) -> None:
    for tree in range(len(reached)):
        for row in range(len(sums)):
            node = reached[tree, row]
            for column in range(sums.shape[1]):
                sums[row, column] += values[node, column]


# Growing one decision tree, in a time that does not depend on the number of classes.
#
# Gini impurity is the variance of the one-hot labels, and costs a step for each class at each possible split. With many
# classes, a few random numbers stand for each class instead. Their variance is the same on average, so the splits are
# nearly the same (Joly, Geurts and Wehenkel, 2014).

MOST_PLAIN_CLASSES = 100
_NUMBERS_A_CLASS = 24


class Grown(NamedTuple):
    tree: Any  # scikit-learn's arrays
    votes: Ints  # the most frequent class in each node


def grow(points: Floats, labels: Ints, *, exact: bool, **options: Any) -> Grown:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    points = as_float32(points)
    if exact or len(np.unique(labels)) <= MOST_PLAIN_CLASSES:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # about many classes among few rows
            fitted = DecisionTreeClassifier(**options).fit(points, labels)
        return Grown(fitted.tree_, fitted.classes_[fitted.tree_.value[:, 0].argmax(axis=1)])
    # Whole numbers, so that the impurity of a pure node comes out as exactly 0.
    codes = np.random.default_rng(0).choice([-1.0, 1.0], (labels.max() + 1, _NUMBERS_A_CLASS))
    fitted = DecisionTreeRegressor(**options).fit(points, codes[labels])
    return Grown(fitted.tree_, _majorities(fitted.decision_path(points), labels))


def _majorities(paths: Any, labels: Ints) -> Ints:
    rows, nodes = paths.nonzero()
    pairs, counts = np.unique(nodes.astype(np.int64) * (labels.max() + 1) + labels[rows], return_counts=True)
    nodes, classes = np.divmod(pairs, labels.max() + 1)
    order = np.lexsort((-counts, nodes))
    return classes[order[np.unique(nodes, return_index=True)[1]]]
