"""Nearly the nearest rows of a large reference, for a part of the work: an inverted file (Sivic and Zisserman, 2003).

k-means splits the rows into cells, and a record is compared only with the rows of the cells nearest to it. The first
cell holds a few rows of every class and is always searched, so that no class looks endlessly far. Among the rows that
are searched the result is exact, and so it never depends on what else was in the batch.
"""

import math
import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reference.core.arrays import Bools, Floats, Ints, chunks, compiled
from reference.measures.search.base import Nearest, nothing_near, squared_norms
from reference.measures.search.loops import offer

LEAST_ROWS, LEAST_NUMBERS = 5_000, 500_000  # under either, searching every row costs little more
_SEARCHED = 18  # times the square root of the rows
_TRAINED_A_CELL, _ROUNDS = 40, 6
_ALWAYS_SEARCHED = 256
_TILE = 2_000  # rows of a cell at a time


def is_large(points: Floats) -> bool:
    return len(points) >= LEAST_ROWS and points.size >= LEAST_NUMBERS


@dataclass(frozen=True)
class CellSearch:
    """The reference rows, sorted by cell."""

    points: Floats
    rows: Ints  # where each point stood before sorting
    classes: Ints  # of each point
    class_count: int
    starts: Ints  # cell c is points[starts[c]:starts[c + 1]]
    centres: Floats  # of each cell but the first
    searched: int  # cells are added, nearest first, until they hold this many rows

    @classmethod
    def fit(cls, points: Floats, labels: Ints, classes: int, seed: int) -> "CellSearch":
        from sklearn.cluster import KMeans

        points, count = points.astype(np.float32), round(math.sqrt(len(points)))
        shuffled = np.random.default_rng(seed).permutation(len(points))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about rows that repeat
            fitted = KMeans(count, init="random", n_init=1, max_iter=_ROUNDS, random_state=seed)
            cells = 1 + fitted.fit(points[shuffled[: _TRAINED_A_CELL * count]]).predict(points)
        by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
        place_in_class = np.arange(len(points)) - np.searchsorted(labels[by_class], labels[by_class])
        cells[by_class[place_in_class < max(2, _ALWAYS_SEARCHED // classes)]] = 0
        order = np.argsort(cells, kind="stable")
        starts = np.searchsorted(cells[order], np.arange(count + 2))
        centres = fitted.cluster_centers_.astype(np.float64)
        return cls(points[order], order, labels[order].astype(np.uint16), classes, starts, centres, _SEARCHED * count)

    def search(self, queries: Floats, k: int, own_rows: Ints | None = None) -> Nearest:
        found = nothing_near(len(queries), k, self.class_count)
        own = np.full(len(queries), -1) if own_rows is None else self._places[own_rows]
        queries = np.ascontiguousarray(queries, dtype=np.float32)
        norms, (askers, edges) = squared_norms(queries), self._askers(queries)
        for cell in np.flatnonzero(np.diff(edges)).tolist():
            asking, first = askers[edges[cell] : edges[cell + 1]], self.starts[cell]
            for tile in chunks(self.starts[cell + 1] - first, _TILE):
                products = queries[asking] @ self.points[first + tile.start : first + tile.stop].T
                held = self.points, self._norms, self.rows, self.classes
                _take_in(products, asking, first + tile.start, queries, norms, own, *held, *found)
        np.sqrt(found.distances, out=found.distances)
        np.sqrt(found.class_distances, out=found.class_distances)
        return found

    def point(self, row: int) -> Floats:
        point: Floats = self.points[self._places[row]]
        return point

    def _askers(self, queries: Floats) -> tuple[Ints, Ints]:
        """The queries that search each cell, one cell after another, and where each cell's begin."""
        # In 64 bits and then rounded, so that the size of a batch cannot change the order.
        scores = (self._centre_norms - 2 * queries.astype(np.float64) @ self.centres.T).astype(np.float32)
        searches = np.zeros((len(self.starts) - 1, len(queries)), bool)
        _choose_cells(scores, np.diff(self.starts), self.searched, searches)
        return np.nonzero(searches)[1], np.append(0, np.cumsum(searches.sum(axis=1)))

    @cached_property
    def _places(self) -> Ints:
        return np.argsort(self.rows)

    @cached_property
    def _norms(self) -> Floats:
        return squared_norms(self.points)

    @cached_property
    def _centre_norms(self) -> Floats:
        norms: Floats = np.einsum("ij,ij->i", self.centres, self.centres)
        return norms


@compiled
def _choose_cells(scores: Floats, sizes: Ints, wanted: int, searches: Bools) -> None:
    """It spoils `scores`."""
    for q in range(len(scores)):
        searches[0, q], rows = True, 0
        for _ in range(scores.shape[1]):
            least = np.float32(3e38)
            for cell in range(scores.shape[1]):
                least = min(least, scores[q, cell])
            nearest = 0
            while nearest < scores.shape[1] - 1 and scores[q, nearest] != least:
                nearest += 1
            scores[q, nearest], searches[nearest + 1, q], rows = np.float32(3e38), True, rows + sizes[nearest + 1]
            if rows >= wanted:
                break


@compiled
def _take_in(
    products: Floats,
    asking: Ints,
    first: int,
    queries: Floats,
    norms: Floats,
    own: Ints,
    points: Floats,
    point_norms: Floats,
    origin: Ints,
    point_classes: Ints,
    rows: Ints,
    distances: Floats,
    class_rows: Ints,
    class_distances: Floats,
) -> None:
    """A product of 32 bits only rules rows out. Any row within its rounding error of mattering is measured in 64."""
    width = points.shape[1]
    shrunk = 1 - 2 * (width + 3) * 2.0**-24
    for at in range(len(asking)):
        q = np.uint64(asking[at])
        kth, norm = distances[q, -1], np.float64(norms[q])
        for place in range(products.shape[1]):
            point = np.uint64(first + place)
            c = point_classes[point]
            nearest = class_distances[q, c]
            if shrunk * (norm + point_norms[point]) - 2 * products[at, place] > max(kth, nearest):
                continue
            if first + place == own[q]:
                continue
            distance = 0.0
            for j in range(width):
                distance += (np.float64(queries[q, j]) - np.float64(points[point, j])) ** 2
            if distance <= kth:
                offer(origin[point], distance, asking[at], rows, distances)
                kth = distances[q, -1]
            if distance < nearest or (distance == nearest and origin[point] < class_rows[q, c]):
                class_rows[q, c], class_distances[q, c] = origin[point], distance
