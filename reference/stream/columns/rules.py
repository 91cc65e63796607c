"""Ways to tell the records that a fault has hit. Each takes cells, and says which records match."""

from dataclasses import dataclass

import numpy as np

from reference.core.arrays import Bools, Floats
from reference.scoring.columns.baseline import MISSING

_SWAPPED_ODDS = 2.0  # in nats
_BINS = 32


@dataclass(frozen=True, eq=False)
class Rule:
    column: int

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)

    def hits(self, cells: Floats) -> Bools:
        raise NotImplementedError

    def normal_rate(self, sample: Floats) -> float:
        """How often it matches records like those of a baseline's sample."""
        return float(self.hits(sample).mean())


@dataclass(frozen=True, eq=False)
class Equals(Rule):
    value: float

    def hits(self, cells: Floats) -> Bools:
        hits: Bools = cells[self.column] == self.value
        return hits


@dataclass(frozen=True, eq=False)
class Outside(Rule):
    low: float
    high: float

    def hits(self, cells: Floats) -> Bools:
        values = cells[self.column]
        hits: Bools = (values < self.low) | ((values > self.high) & (values < MISSING))
        return hits


@dataclass(frozen=True, eq=False)
class NearZero(Rule):
    reach: float

    def hits(self, cells: Floats) -> Bools:
        hits: Bools = (abs(cells[self.column]) <= self.reach) & (cells[self.column] != 0)
        return hits


@dataclass(frozen=True, eq=False)
class Unknown(Rule):
    known: Floats

    def hits(self, cells: Floats) -> Bools:
        hits: Bools = ~np.isin(cells[self.column], self.known) & (cells[self.column] < MISSING)
        return hits

    def normal_rate(self, sample: Floats) -> float:
        return max(super().normal_rate(sample), seen_once(sample[self.column]) / sample.shape[1])


def seen_once(categories: Floats) -> int:
    """About as many records in another sample of this size have a category that this one lacks (Good and Turing)."""
    return int((np.unique(categories, return_counts=True)[1] == 1).sum())


@dataclass(frozen=True, eq=False)
class Swapped(Rule):
    """Each of two values is likelier in the other's column."""

    partner: int
    edges: Floats
    shares: Floats  # (2, bins): of the column's and the partner's normal values

    @classmethod
    def of(cls, column: int, partner: int, values: Floats) -> "Swapped":
        """`values` are the baseline's, sorted."""
        pair = values[[column, partner]]
        marks = np.unique(pair[:, np.linspace(0, pair.shape[1] - 1, _BINS).round().astype(int)])
        edges = np.union1d(marks, np.nextafter(marks, np.float32(MISSING)))  # a frequent value gets a bin of its own
        counts = [np.bincount(np.searchsorted(edges, own, "right"), minlength=len(edges) + 1) for own in pair]
        return cls(column, partner, edges, np.array(counts) / pair.shape[1])

    @property
    def columns(self) -> tuple[int, ...]:
        return self.column, self.partner

    def hits(self, cells: Floats) -> Bools:
        hits: Bools = self.belongs(cells[self.partner]) - self.belongs(cells[self.column]) > _SWAPPED_ODDS
        return hits

    def belongs(self, values: Floats) -> Floats:
        """The log-odds that each value is the column's own, and not the partner's."""
        odds: Floats = np.log((self.shares[0] + 1e-3) / (self.shares[1] + 1e-3))[
            np.searchsorted(self.edges, values, "right")
        ]
        return odds
