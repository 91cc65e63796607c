"""Slices are proposed on one part of the rows, and are tested and measured on the other."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from reference.core.arrays import Bools, Floats, Ints
from reference.reports.slices.conditions import Column, Condition, Slice, Slices
from reference.reports.slices.search import FEWEST_ROWS, binned, propose
from reference.stats.estimate import share_interval

FALSE_ALARMS = 0.01  # the chance that any slice is reported where errors fall at random
ENOUGH_ERRORS = 1_000  # with fewer, a slice with 5% of the rows and three times the error is often missed
_LEAST_RATIO = 1.25  # to the error elsewhere; in enough rows, any trifle is significant
_MOST_SEARCHED = 50_000


class _Share(NamedTuple):
    value: float
    trials: float  # how many independent rows of equal weight would tell as much

    @property
    def hits(self) -> float:
        return self.value * self.trials

    @property
    def interval(self) -> tuple[float, float]:
        return share_interval(self.hits, self.hits, self.trials)


class _Sample(NamedTuple):
    wrong: Bools
    weights: Floats
    groups: Ints

    def share(self, holds: Bools, among: Bools | slice = slice(None)) -> _Share:
        """A group counts as one trial, as it does in a certificate. Unequal weights count as fewer trials too."""
        weights, groups = self.weights[among], self.groups[among]
        if not len(weights):
            return _Share(0.0, 0.0)
        mass, hits = np.bincount(groups, weights), np.bincount(groups, weights * holds[among])
        value = hits.sum() / mass.sum()
        spread = (mass**2).sum()
        if 0 < value < 1:  # where the few hits are the heavy rows, the weights alone understate it
            spread = max(spread, ((hits - value * mass) ** 2).sum() / (value * (1 - value)))
        return _Share(float(value), float(mass.sum() ** 2 / spread))

    def is_worse(self, inside: Bools, among: Bools, level: float) -> bool:
        """If errors fell at random, those inside would be a binomial draw from all of them."""
        own, rest = self.share(self.wrong, among & inside), self.share(self.wrong, among & ~inside)
        if not own.hits or not rest.trials or own.value < _LEAST_RATIO * rest.value:
            return False
        return bool(betainc(own.hits, rest.hits + 1, own.trials / (own.trials + rest.trials)) <= level)

    def measure(self, conditions: list[Condition], inside: Bools) -> Slice:
        size, error = self.share(inside), self.share(self.wrong, inside)
        return Slice(
            description=" and ".join(map(str, conditions)),
            conditions=conditions,
            rows=int(inside.sum()),
            errors=int(self.wrong[inside].sum()),
            share=size.value,
            share_interval=size.interval,
            error=error.value,
            error_interval=error.interval,
            error_elsewhere=self.share(self.wrong, ~inside).value,
            share_of_errors=self.share(inside, self.wrong).value,
        )


def find_slices(
    columns: Mapping[str, Column], wrong: Bools, *, weights: Floats | None = None, groups: Ints | None = None
) -> Slices:
    """The few conditions on one or two columns under which `wrong` is most frequent.

    Rows with the same number in `groups` are not independent. The numbers count from 0.

    >>> age = np.arange(4_000) % 80.0
    >>> [own.description for own in find_slices({"age": age}, wrong=age >= 60).found]
    ['age ≥ 60']
    """
    count, wrong = len(wrong), np.asarray(wrong, bool)
    whole = _Sample(
        wrong,
        np.ones(count) if weights is None else weights / weights.max(),
        np.arange(count) if groups is None else groups,
    )
    searched, held = _split(whole.groups)
    bins = [binned(name, cells[searched]) for name, cells in columns.items()]
    bins = [own for own in bins if (own.codes != own.codes[:1]).any()]
    candidates = []
    if bins and len(searched) >= 2 * FEWEST_ROWS:
        own = whole.weights[searched]
        candidates = propose(bins, wrong[searched], None if weights is None else own * own.sum() / (own**2).sum())

    sample, found = _Sample(wrong[held], whole.weights[held], whole.groups[held]), []
    everywhere, unexplained = np.ones(len(held), bool), np.ones(len(held), bool)
    for conditions in candidates:
        inside = np.logical_and.reduce([own.holds(columns[own.column][held]) for own in conditions])
        # It must also hold without the rows of the slices before it, or it would only repeat them.
        if all(sample.is_worse(inside, among, FALSE_ALARMS / len(candidates)) for among in (unexplained, everywhere)):
            found.append(sample.measure(conditions, inside))
            unexplained &= ~inside
    return Slices(
        rows=count,
        errors=int(wrong.sum()),
        columns=len(bins),
        confirming_rows=len(held),
        candidates=len(candidates),
        too_few=not bins or round(whole.share(wrong).hits) < ENOUGH_ERRORS,
        found=sorted(found, key=lambda own: own.share * (own.error_elsewhere - own.error)),
    )


def _split(groups: Ints) -> tuple[Ints, Ints]:
    """The rows to search, and those that confirm. Whole groups go to one side, at random but always alike."""
    sizes = np.bincount(groups)
    order = np.random.default_rng(0).permutation(len(sizes))
    is_searched = np.zeros(len(sizes), bool)
    is_searched[order] = sizes[order].cumsum() <= min(len(groups) // 2, _MOST_SEARCHED)
    return np.flatnonzero(is_searched[groups]), np.flatnonzero(~is_searched[groups])
