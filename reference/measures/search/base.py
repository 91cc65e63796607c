"""What every way of finding neighbours offers."""

from typing import NamedTuple, Protocol

from reference.core.arrays import Floats, Ints


class Nearest(NamedTuple):
    rows: Ints  # (records, k), nearest first
    distances: Floats
    class_rows: Ints  # (records, classes): the nearest row of each class, or -1
    class_distances: Floats


class Search(Protocol):
    def search(self, queries: Floats, k: int, own_rows: Ints | None = None) -> Nearest:
        """`own_rows` names, for each query, a reference row that may not be its neighbour."""

    def point(self, row: int) -> Floats:
        """A reference row, as the search holds it."""
