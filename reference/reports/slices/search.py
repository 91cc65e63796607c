"""Proposes slices. It tries so many that some look bad by chance, so nothing here is evidence.

A slice's score is the log-likelihood that is gained by giving it an error rate of its own. Each bound, value and
column that its description needs is charged for, so that the simpler of two equals wins.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reference.core.arrays import Bools, Cells, Floats, Ints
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


MOST_SLICES = 5
_STARTS = 12  # the best single columns, to each of which every other column is joined
_TURNS = 4
_MOST_VALUES = 4
_BOUND_CHARGE, _VALUE_CHARGE, _COLUMN_CHARGE = 1.5, 3.0, 6.0
_LEAST_SCORE = 4.0
_LARGEST = 0.75  # share of the rows
_BLOCK = 500_000  # cells that are counted at a time
_FIRST, _END = np.triu_indices(RANGE_BINS + 1, 1)  # every run of bins


class _Choice(NamedTuple):
    score: float  # less this choice's own charge
    charge: float
    column: int
    bins: tuple[int, ...]


def propose(columns: Sequence[Bins], wrong: Bools, weights: Floats | None) -> list[list[Condition]]:
    """Each is the best among the rows that those before it leave, so none repeats another."""
    search, proposed = _Search(columns, wrong, weights), list[list[Condition]]()
    while len(proposed) < MOST_SLICES and (choices := search.take_best()):
        ordered = sorted(choices, key=lambda own: own.column)
        proposed.append([columns[own.column].condition(own.bins) for own in ordered])
    return proposed


class _Search:
    def __init__(self, columns: Sequence[Bins], wrong: Bools, weights: Floats | None) -> None:
        self._codes = np.ascontiguousarray(np.array([own.codes for own in columns]).T)
        self._is_range = np.array([own.edges is not None for own in columns])
        self._wrong, self._weights = wrong, weights
        self._left: Ints = np.arange(len(wrong))
        self._totals = np.zeros(2)  # the rows and the errors that are left

    def take_best(self) -> list[_Choice]:
        counts = self._count(self._left)
        self._totals = counts[:, 0].sum(axis=1)
        singles = self._choices(counts, _STARTS)
        options = [(own.score, [own]) for own in singles[:1]]
        tried: set[tuple[int, tuple[int, ...]]] = set()
        for start in singles:
            held = start
            # The best range of one column depends on that of the other, so the two take turns.
            for _ in range(_TURNS):
                if (held.column, held.bins) in tried or not (joined := self._joined_to(held)):
                    break
                tried.add((held.column, held.bins))
                options.append((joined.score - held.charge - _COLUMN_CHARGE, [held, joined]))
                held = joined
        score, best = max(options, key=lambda option: option[0], default=(0.0, []))
        if score < _LEAST_SCORE:
            return []
        self._left = self._left[~np.logical_and.reduce([self._holds(own) for own in best])]
        return best

    def _holds(self, choice: _Choice) -> Bools:
        chosen = np.zeros(WIDTH, bool)
        chosen[list(choice.bins)] = True
        holds: Bools = chosen[self._codes[self._left, choice.column]]
        return holds

    def _joined_to(self, choice: _Choice) -> _Choice | None:
        counts = self._count(self._left[self._holds(choice)])
        counts[:, choice.column] = 0
        return next(iter(self._choices(counts, 1)), None)

    def _count(self, rows: Ints) -> Floats:
        """Rows and errors, by column and bin."""
        width = self._codes.shape[1]
        counts, offsets, step = np.zeros((2, width * WIDTH)), np.arange(width) * WIDTH, max(1, _BLOCK // width)
        for total, among in zip(counts, (rows, rows[self._wrong[rows]]), strict=True):
            for at in range(0, len(among), step):
                block = among[at : at + step]
                weights = None if self._weights is None else self._weights[block].repeat(width)
                total += np.bincount((self._codes[block] + offsets).ravel(), weights, len(total))
        return counts.reshape(2, width, WIDTH)

    def _choices(self, counts: Floats, most: int) -> list[_Choice]:
        """The best condition on each of the best columns."""
        sums = np.pad(counts[:, :, :RANGE_BINS].cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
        ranges = (sums[:, :, _END] - sums[:, :, _FIRST]) * self._is_range[:, None]
        # Values are ranked by what each would score alone, and the first few are tried together.
        values = counts[:, :, :RARE] * ~self._is_range[:, None]
        ranked = np.argsort(-self._gain(values), axis=1, kind="stable")[:, :_MOST_VALUES]
        sets = np.take_along_axis(values, ranked[None], axis=2).cumsum(axis=2)
        bounds = np.maximum(1, 1 * (_FIRST > 0) + (_END < RANGE_BINS))
        charges = np.r_[_BOUND_CHARGE * bounds, _VALUE_CHARGE * np.arange(1, _MOST_VALUES + 1), _BOUND_CHARGE]
        scores = self._gain(np.concatenate([ranges, sets, counts[:, :, MISSING:]], axis=2)) - charges

        def choice(column: int) -> _Choice:
            at = int(scores[column].argmax())
            if at < len(_FIRST):
                bins = tuple(range(_FIRST[at], _END[at]))
            else:
                bins = (MISSING,) if at == len(charges) - 1 else tuple(ranked[column, : at - len(_FIRST) + 1].tolist())
            return _Choice(scores[column, at], charges[at], column, bins)

        best = scores.max(axis=1)
        return [choice(column) for column in np.argsort(-best, kind="stable")[:most] if best[column] > -np.inf]

    def _gain(self, counts: Floats) -> Floats:
        (rows, errors), (all_rows, all_errors) = counts, self._totals
        is_fit = (rows >= FEWEST_ROWS) & (rows <= _LARGEST * all_rows) & (errors * all_rows > all_errors * rows)
        gains, rows, errors = np.full(rows.shape, -np.inf), rows[is_fit], errors[is_fit]
        if len(rows):
            apart = _likelihood(rows, errors) + _likelihood(all_rows - rows, all_errors - errors)
            gains[is_fit] = apart - _likelihood(np.asarray(all_rows), np.asarray(all_errors))
        return gains


def _likelihood(rows: Floats, errors: Floats) -> Floats:
    error = np.clip(errors / rows, 1e-12, 1 - 1e-12)
    likelihood: Floats = rows * (error * np.log(error) + (1 - error) * np.log(1 - error))
    return likelihood
