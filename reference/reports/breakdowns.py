"""Figures for each period and for each value of a column, in memory that does not grow with the records."""

from datetime import UTC, datetime
from typing import Literal

import numpy as np

from reference.core.arrays import Cells, Floats
from reference.core.limits import MAX_NAME_LENGTH
from reference.core.schema import Frozen
from reference.reports.figures import Compared, Figures, Sums

MOST_PERIODS = 100
MOST_VALUES = 10_000
"""Values that `backtest --by` tells apart. Past it: later ones are pooled, with a warning."""
VALUES_LISTED = 50
"""Values that it lists. Past it: only the most frequent are listed."""
_LEAST_IN_A_PERIOD = 100  # records, on average; with fewer, a plot shows only noise
_FEWEST_PERIODS = 5  # periods are not widened for that reason to fewer than this

Axis = Literal["row", "time"]
Moment = int | datetime

_HOUR, _DAY = 3_600, 86_400
# Each width is a multiple of the one before, so that periods merge exactly.
_WIDTHS: dict[Axis, list[int]] = {
    "row": [step * 10**power for power in range(16) for step in (1, 5)],
    "time": [1, 5, 15, 60, 300, 900, _HOUR, 3 * _HOUR, 6 * _HOUR, *(n * _DAY for n in (1, 7, 28, 364, 3_640, 36_400))],
}
_ORIGINS: dict[Axis, int] = {"row": 1, "time": 4 * _DAY}  # a Monday


def moment(at: float, axis: Axis) -> Moment:
    return int(at) if axis == "row" else datetime.fromtimestamp(at, UTC)


class Period(Figures):
    start: Moment
    end: Moment  # the next one's start


class ComparedPeriod(Period, Compared):
    pass


class Periods:
    """Periods of one width, which grows whenever there are too many. Records may come in any order."""

    def __init__(self, axis: Axis) -> None:
        self._axis, self._origin, self._widths = axis, _ORIGINS[axis], iter(_WIDTHS[axis])
        self.width = next(self._widths)
        self._starts: Floats = np.empty(0)
        self._sums: Floats = np.empty((0, len(Sums._fields)))

    def add(self, times: Floats, terms: Floats) -> None:
        self._starts, self._sums = np.concatenate([self._starts, times]), np.concatenate([self._sums, terms])
        while len(np.unique(self._floor(self.width))) > MOST_PERIODS:
            self.width = next(self._widths)
        self._merge()

    def overall(self) -> Compared:
        return Compared.of(self._sums.sum(axis=0))

    def finish(self) -> list[Period]:
        """Those that hold a record, in order. Thin periods are widened first."""
        for wider in self._widths:
            is_thin = self._sums[:, 0].sum() < _LEAST_IN_A_PERIOD * len(self._starts)
            if not is_thin or len(np.unique(self._floor(wider))) < _FEWEST_PERIODS:
                break
            self.width = wider
            self._merge()
        return [
            Period.of(sums, start=moment(start, self._axis), end=moment(start + self.width, self._axis))
            for start, sums in zip(self._starts.tolist(), self._sums, strict=True)
        ]

    def _floor(self, width: int) -> Floats:
        return (self._starts - self._origin) // width * width + self._origin

    def _merge(self) -> None:
        self._starts, places = np.unique(self._floor(self.width), return_inverse=True)
        merged = np.zeros((len(self._starts), len(Sums._fields)))
        np.add.at(merged, places, self._sums)
        self._sums = merged


class Group(Figures):
    value: str | None  # None where it is missing


class Breakdown(Frozen):
    column: str
    groups: list[Group]  # the largest first
    others: Figures | None  # all the other values together
    complete: bool  # if not, values that first came after MOST_VALUES others are in `others`, however common


class Groups:
    def __init__(self, column: str) -> None:
        self.column = column
        self._places: dict[str | None, int] = {}
        self._sums = np.zeros((MOST_VALUES + 1, len(Sums._fields)))  # the last row is for the values that came too late

    def add(self, values: Cells, terms: Floats) -> None:
        np.add.at(self._sums, [self._place(value) for value in values.tolist()], terms)

    def finish(self) -> Breakdown:
        listed = sorted(self._places.items(), key=lambda item: -self._sums[item[1], 0])[:VALUES_LISTED]
        rest = np.delete(self._sums, [place for _, place in listed], axis=0).sum(axis=0)
        return Breakdown(
            column=self.column,
            groups=[Group.of(self._sums[place], value=value) for value, place in listed],
            others=Figures.of(rest) if rest.any() else None,
            complete=not self._sums[-1].any(),
        )

    def _place(self, value: str | None) -> int:
        value = value and value[:MAX_NAME_LENGTH]
        if len(self._places) < MOST_VALUES:
            return self._places.setdefault(value, len(self._places))
        return self._places.get(value, MOST_VALUES)
