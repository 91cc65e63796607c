"""Made-up tables with a planted slice, and whether the search finds it."""

from collections.abc import Callable

import numpy as np

from reference.core.arrays import Bools
from reference.reports.slices.conditions import Column, Slice
from reference.reports.slices.confirmation import find_slices

Columns = dict[str, Column]

SHARE, TIMES = 0.05, 3
_SIDE = SHARE**0.5


def made_up(random: np.random.Generator, rows: int, width: int = 32) -> Columns:
    """Three quarters are correlated numbers. The rest are categories, with 4, 20 or 100 values."""
    shared = random.normal(size=rows)
    columns: Columns = {f"x{at}": random.normal(size=rows) + shared / 2 for at in range(width * 3 // 4)}
    columns["x2"][random.random(rows) < SHARE] = np.nan
    for at in range(width - len(columns)):
        values = np.array([f"v{value}" for value in range((4, 20, 100)[at % 3])], dtype=object)
        columns[f"c{at}"] = random.choice(values, rows)
    return columns


def _band(numbers: Column, share: float, start: float, among: Bools | None = None) -> Bools:
    """That share of the rows `among`. `start` is from 0, for the lowest, to 1, for the highest."""
    among = np.ones(len(numbers), bool) if among is None else among
    low, high = np.quantile(numbers[among], np.clip(start * (1 - share) + np.array([0, share]), 0, 1))
    return among & (numbers >= low) & (numbers <= high)


PLANTS: dict[str, Callable[[Columns, np.random.Generator], Bools]] = {
    "a range": lambda columns, random: _band(columns["x0"], SHARE, random.random()),
    "a value": lambda columns, _: columns["c1"] == "v3",
    "missing": lambda columns, _: np.isnan(columns["x2"]),
    "two ranges": lambda columns, random: _band(
        columns["x0"], _SIDE, random.random(), _band(columns["x1"], _SIDE, random.random())
    ),
    "a value and a range": lambda columns, random: _band(
        columns["x0"], 4 * SHARE, random.random(), columns["c0"] == "v1"
    ),
    "a value and four values": lambda columns, _: (
        (columns["c0"] == "v1") & np.isin(columns["c1"], ["v0", "v1", "v2", "v3"])
    ),
}


def overlap(found: Slice, columns: Columns, planted: Bools) -> float:
    """The rows in both, over the rows in either."""
    inside = np.logical_and.reduce([own.holds(columns[own.column]) for own in found.conditions])
    return float((inside & planted).sum() / (inside | planted).sum())


def run(plant: str | None, error: float, seed: int, rows: int = 20_000) -> tuple[bool, int]:
    """Whether a reported slice overlaps the planted one by half or more, and how many were reported."""
    random = np.random.default_rng([seed, round(error * 1_000)])
    columns = made_up(random, rows)
    planted = PLANTS[plant](columns, random) if plant else np.zeros(rows, bool)
    found = find_slices(columns, random.random(rows) < np.where(planted, TIMES * error, error)).found
    return any(overlap(own, columns, planted) >= 0.5 for own in found), len(found)
