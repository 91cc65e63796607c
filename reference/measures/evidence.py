"""The eight measures. Each family turns a record into evidence about every class; the measures are read off that.

The adjusted form needs no label, and is what the stream reports. The labeled form takes a class: a row's label when
cleaning a reference, or the served prediction when judging it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reference.core.arrays import Floats, Ints, entropy, of_class, softmax
from reference.measures.encoding.encoder import Points
from reference.measures.likelihood import NaiveBayes, likelihood_difference
from reference.measures.mahalanobis import Mahalanobis
from reference.measures.margin import Svm, margin_towards
from reference.measures.neighbours import K, class_shares, nearest_enemy_ratio, own_distance_share
from reference.measures.search.base import Nearest, Search
from reference.measures.search.cells import CellSearch
from reference.measures.search.exact import ExactSearch
from reference.measures.trees import Leaves, Trees

MEASURES = ("kdn", "n2", "cld", "dcp", "td_pruned", "td_unpruned", "svm_margin", "rmd")
_TREE_ROWS = 30_000


@dataclass(frozen=True)
class Evidence:
    """Each part is worked out when it is first read, since a risk may weigh only a few."""

    measures: "Measures"
    points: Points
    nearest: Nearest

    @cached_property
    def neighbour_shares(self) -> Floats:
        return class_shares(self.measures.labels[self.nearest.rows], self.classes)

    @cached_property
    def log_likelihoods(self) -> Floats:
        return self.measures.bayes.log_likelihoods(self.points.standard)

    @cached_property
    def leaves(self) -> Leaves:
        return self.measures.trees.leaves(self.points.native)

    @cached_property
    def decisions(self) -> Floats:
        return self.measures.svm.decisions(self.points.standard)

    @cached_property
    def relative_distances(self) -> Floats:
        return self.measures.mahalanobis.relative_distances(self.points.standard)

    @property
    def classes(self) -> int:
        return int(self.nearest.class_rows.shape[1])

    def adjusted(self) -> dict[str, Floats]:
        return {
            "kdn": entropy(self.neighbour_shares),
            "n2": nearest_enemy_ratio(self.nearest.class_distances),
            "cld": likelihood_difference(softmax(self.log_likelihoods), self.log_likelihoods.argmax(axis=1)),
            **self.leaves.adjusted(),
            "svm_margin": margin_towards(self.decisions, self.decisions.argmax(axis=1)),
            "rmd": of_class(self.relative_distances, self.relative_distances.argmin(axis=1)),
        }

    def labeled(self, classes: Ints) -> dict[str, Floats]:
        """The paper's six measures. The margin is towards the class, and negative on the wrong side."""
        return {
            "kdn": 1 - of_class(self.neighbour_shares, classes),
            "n2": own_distance_share(self.nearest.class_distances, classes),
            "cld": likelihood_difference(softmax(self.log_likelihoods), classes),
            "dcp": 1 - of_class(self.leaves.shares, classes),
            "td_pruned": self.leaves.pruned_depth,
            "td_unpruned": self.leaves.unpruned_depth,
            "svm_margin": margin_towards(self.decisions, classes),
        }


@dataclass(frozen=True)
class Measures:
    labels: Ints
    index: Search
    bayes: NaiveBayes
    trees: Trees
    svm: Svm
    mahalanobis: Mahalanobis

    @classmethod
    def fit(
        cls,
        points: Points,
        labels: Ints,
        classes: int,
        *,
        gower_weights: Floats | None,
        pruning: float,
        seed: int,
        exact: bool = True,
        by_cells: bool = False,
    ) -> "Measures":
        """Unless `exact`, a large reference's tree is only nearly the best. Gower distance is never `by_cells`."""
        index: Search = (
            CellSearch.fit(points.native, labels, classes, seed)
            if by_cells and gower_weights is None
            else ExactSearch.fit(points.native, labels, classes, gower_weights)
        )
        grown = np.sort(np.random.default_rng(seed).permutation(len(labels))[: None if exact else _TREE_ROWS])
        return cls(
            labels,
            index,
            NaiveBayes.fit(points.standard, labels, classes),
            Trees.fit(points.native[grown], labels[grown], classes, pruning, exact=exact),
            Svm.fit(points.standard, labels, classes, seed),
            Mahalanobis.fit(points.standard, labels, classes),
        )

    def evidence(self, points: Points, own_rows: Ints | None = None) -> Evidence:
        """For the fitted rows themselves, pass `own_rows`, so that a row is not its own neighbour."""
        return Evidence(self, points, self.index.search(points.native, K, own_rows))
