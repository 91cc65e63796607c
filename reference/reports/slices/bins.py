"""Each column cut into a few bins, so that a search only has to count."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reference.core.arrays import Cells, Floats
from reference.reports.slices.conditions import Column, Condition

Codes = NDArray[np.uint8]

_QUANTILES = np.array([0.01, *np.arange(1, 40) / 40, 0.99, 1])
_LEEWAY = 0.004  # the share of rows by which an edge may move to become a round number
RANGE_BINS = len(_QUANTILES) + 1
WIDTH = 128
MISSING, RARE = WIDTH - 1, WIDTH - 2  # the bins before these hold ranges, or the most frequent values
FEWEST_ROWS = 20  # in a slice, among the rows searched


class Bins(NamedTuple):
    column: str
    codes: Codes  # each row's bin
    edges: list[float] | None = None  # bin i ends below edges[i]
    values: list[str] | None = None

    def condition(self, chosen: tuple[int, ...]) -> Condition:
        if chosen == (MISSING,):
            return Condition(column=self.column, missing=True)
        if self.values is not None:
            return Condition(column=self.column, values=sorted(self.values[at] for at in chosen))
        bounds = [None, *(self.edges or ()), *[None] * RANGE_BINS]
        return Condition(column=self.column, at_least=bounds[chosen[0]], below=bounds[chosen[-1] + 1])


def binned(column: str, cells: Column) -> Bins:
    """
    >>> bins = binned("children", np.array([0, 0, 1, 2, np.nan]))
    >>> bins.edges, str(bins.condition((1, 2)))
    ([1.0, 2.0], 'children ≥ 1')
    """
    return _by_value(column, cells) if cells.dtype == object else _by_range(column, cells.astype(float))


def _by_value(column: str, cells: Cells) -> Bins:
    names = cells.tolist()
    frequent = Counter(name for name in names if name is not None).most_common(RARE)
    values = [name for name, count in frequent if count >= FEWEST_ROWS]
    places: dict[str | None, int] = {None: MISSING, **{name: at for at, name in enumerate(values)}}
    return Bins(column, np.array([places.get(name, RARE) for name in names], np.uint8), values=values)


def _by_range(column: str, numbers: Floats) -> Bins:
    ordered, edges = np.sort(numbers[np.isfinite(numbers)]), []
    if len(ordered):
        shares = np.clip(_QUANTILES[:, None] + [-_LEEWAY, 0, _LEEWAY], 0, 1)
        around = ordered[(shares * (len(ordered) - 1)).astype(int)].tolist()
        edges = sorted(edge for edge in {_roundest(*own) for own in around} if edge > ordered[0])
    codes = np.zeros(len(numbers), np.uint8)
    for edge in edges:  # for so few edges, this is quicker than a binary search
        codes += numbers >= edge
    codes[np.isnan(numbers)] = MISSING
    return Bins(column, codes, edges=edges)


def _roundest(least: float, value: float, most: float) -> float:
    """
    >>> _roundest(1180.2, 1234.5, 1290.0)
    1200.0
    """
    if least < 0 < most:
        return 0.0
    return next(near for digits in range(1, 18) if least <= (near := float(f"{value:.{digits}g}")) <= most)
