"""dcp, td_pruned and td_unpruned: how mixed a record's leaf is, and how deep."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from reference.core.arrays import Bools, Floats, Ints, entropy
from reference.measures.forest import Forest, Grown, as_float32, grow

PRUNING_GRID = np.linspace(0.001, 0.1, 100)
_WIDE, _TRIED_WHEN_WIDE = 128, 24  # past this many columns, each split chooses among a few, which bounds the time


class Leaves(NamedTuple):
    shares: Floats  # of each class, in the pruned tree's leaf
    pruned_depth: Floats  # over the tree's depth
    unpruned_depth: Floats

    def adjusted(self) -> dict[str, Floats]:
        return {"dcp": entropy(self.shares), "td_pruned": self.pruned_depth, "td_unpruned": self.unpruned_depth}


@dataclass(frozen=True)
class Trees:
    """One Gini tree. Pruning only merges leaves, so each full leaf knows the pruned leaf that it lies in."""

    tree: Forest
    depths: Floats
    pruned_leaf: Ints  # for each node, a row of the two arrays below
    pruned_shares: Floats
    pruned_depths: Floats

    @classmethod
    def fit(cls, points: Floats, labels: Ints, classes: int, alpha: float, *, exact: bool = True) -> "Trees":
        tree = _grow(points, labels, exact).tree
        depths = tree.compute_node_depths() - 1
        ends, pruned_leaf = np.unique(_pruned_leaves(tree, np.array([alpha]))[:, 0], return_inverse=True)
        shares = np.zeros((len(ends), classes))
        np.add.at(shares, (pruned_leaf[tree.apply(as_float32(points))], labels), 1)
        shares /= shares.sum(axis=1, keepdims=True)
        return cls(Forest.from_sklearn([tree]), _relative(depths), pruned_leaf, shares, _relative(depths[ends]))

    def leaves(self, points: Floats) -> Leaves:
        reached = self.tree.leaves(points)[0]
        pruned = self.pruned_leaf[reached]
        return Leaves(self.pruned_shares[pruned], self.pruned_depths[pruned], self.depths[reached])


def best_pruning(points: Floats, labels: Ints, *, exact: bool = True) -> float:
    """The smallest cost-complexity alpha with the best accuracy over five unshuffled, stratified folds."""
    from sklearn.model_selection import StratifiedKFold

    folds = min(5, int(np.bincount(labels).max()))
    if folds < 2:
        return float(PRUNING_GRID[0])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # a class with fewer rows than folds is reported elsewhere
        splits = list(StratifiedKFold(folds).split(points, labels))
    accuracy = np.zeros(len(PRUNING_GRID))
    for train, test in splits:
        tree, votes = _grow(points[train], labels[train], exact)
        reached = _pruned_leaves(tree, PRUNING_GRID)[tree.apply(as_float32(points[test]))]
        accuracy += (votes[reached] == labels[test, None]).mean(axis=0)
    return float(PRUNING_GRID[np.argmax(accuracy >= accuracy.max() - 1e-12)])


def _grow(points: Floats, labels: Ints, exact: bool) -> Grown:
    tried = _TRIED_WHEN_WIDE if points.shape[1] > _WIDE else None
    return grow(points, labels, exact=exact, max_features=tried, random_state=0)


def _pruned_leaves(tree: Any, alphas: Floats) -> Ints:
    """For each node and alpha, the highest node on its path that pruning makes a leaf: (nodes, alphas).

    The pruned tree minimises impurity + alpha · leaves, which is settled level by level from the bottom.
    """
    left, right, depths = tree.children_left, tree.children_right, tree.compute_node_depths()
    levels = [np.flatnonzero((depths == depth) & (left >= 0)) for depth in range(1, depths.max())]
    cost = (tree.impurity * tree.weighted_n_node_samples / tree.weighted_n_node_samples[0])[:, None] + alphas
    is_leaf: Bools = np.ones(cost.shape, bool)
    for nodes in reversed(levels):
        below = cost[left[nodes]] + cost[right[nodes]]
        is_leaf[nodes] = cost[nodes] <= below
        cost[nodes] = np.minimum(cost[nodes], below)
    ends = np.where(is_leaf, np.arange(len(cost))[:, None], -1)
    for nodes in levels:
        for children in (left[nodes], right[nodes]):
            ends[children] = np.where(ends[nodes] >= 0, ends[nodes], ends[children])
    return np.where(ends >= 0, ends, ends[-1])  # nodes above the pruned leaves are never asked


def _relative(depths: Ints) -> Floats:
    """A tree with only a root has depth measure 0."""
    relative: Floats = depths / max(1, depths.max())
    return relative
