"""The quick look at every column: which kinds of value are far more frequent than in the baseline?"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtrc

from reference.core.arrays import Bools, Floats, Ints, compiled
from reference.scoring.columns.baseline import BEYOND, FAR, MISSING, SMALL, TINY, ColumnBaseline
from reference.stream.columns.rules import Equals, NearZero, Outside, Rule, Unknown, seen_once

LEAST_EXCESS, LEAST_RATIO = 0.01, 1.2  # a share of all records, and a multiple of the normal share
GAP, _UNKNOWN, _FAR, _BEYOND, _TINY, _SMALL, SPIKE = range(TESTS := 7)


def exceeds(share: Any, normal: Any, ratio: float = LEAST_RATIO) -> Any:
    """Also where a common value has taken the place of nearly all others."""
    return (share > ratio * normal) | (1 - share < (1 - normal) / (10 * ratio))


def is_excess(hits: Ints, records: int, normal_hits: Ints, normal_records: int, level: float) -> Bools:
    """Large enough to matter, and clear by an exact test of two rates, since the baseline is only a sample too."""
    share, normal = hits / records, normal_hits / normal_records
    found: Bools = exceeds(share, normal) & (share > normal + LEAST_EXCESS)
    if not found.any():
        return found
    own, normal_own, total = hits[found], normal_hits[found], records + normal_records
    by_hits = bdtrc(own - 1, own + normal_own, records / total)
    by_others = bdtrc(normal_records - normal_own - 1, total - own - normal_own, normal_records / total)
    found[found] = np.minimum(by_hits, by_others) < level
    return found


class Counts(NamedTuple):
    records: int
    hits: Ints  # (features, tests)
    normal: Ints  # the same in the baseline
    spikes: Floats  # each column's most overfull value


class Scan:
    def __init__(self, baseline: ColumnBaseline) -> None:
        self._baseline = baseline
        self._normal, _ = self._count(baseline.values)
        for column in np.flatnonzero(baseline.categories):
            self._normal[column, _UNKNOWN] = seen_once(baseline.values[column])
        self.size = baseline.values.shape[1]
        # Of each column: its commonest value, that one's share, and the chance that two values are equal.
        self.commonest, self.commonest_shares, self.collisions = np.array([_ties(own) for own in baseline.values]).T

    def counts(self, cells: Floats) -> Counts:
        (hits, spikes), normal = self._count(np.sort(cells)), self._normal.copy()
        normal[:, SPIKE] = spikes[:, 1]
        return Counts(cells.shape[1], hits, normal, spikes[:, 0])

    def suspects(self, counts: Counts, level: float) -> Iterator[tuple[Rule, int]]:
        """Each rule that matches too many of these records, with its test."""
        (records, hits, normal, spikes), baseline = counts, self._baseline
        for column, test in np.argwhere(is_excess(hits, records, normal, self.size, level)).tolist():
            ranges = baseline.ranges[column].tolist()
            rules = (
                Equals(column, MISSING),
                Unknown(column, np.unique(baseline.values[column])),
                Outside(column, *ranges[FAR]),
                Outside(column, *ranges[BEYOND]),
                NearZero(column, ranges[TINY][1]),
                NearZero(column, ranges[SMALL][1]),
                Equals(column, float(spikes[column])),
            )
            yield rules[test], test

    def _count(self, ordered: Floats) -> tuple[Ints, Floats]:
        baseline = self._baseline
        counts, spikes = np.zeros((len(ordered), TESTS), np.int64), np.zeros((len(ordered), 2))
        _count(ordered, baseline.values, baseline.ranges, baseline.categories, counts, spikes)
        return counts, spikes


def _ties(values: Floats) -> tuple[float, float, float]:
    distinct, counts = np.unique(values[values < MISSING], return_counts=True)
    if (total := counts.sum()) < 2:
        return 0.0, 0.0, 0.0
    return distinct[counts.argmax()], counts.max() / len(values), counts @ (counts - 1) / total / (total - 1)


@compiled
def _between(ordered: Floats, low: float, high: float) -> int:
    return int(np.searchsorted(ordered, high, "right") - np.searchsorted(ordered, low, "left"))


@compiled
def _count(ordered: Floats, normal: Floats, ranges: Floats, categories: Bools, counts: Ints, spikes: Floats) -> None:
    """`spikes` gets each column's most overfull value, and that value's count in the baseline."""
    records = ordered.shape[1]
    scale = records / normal.shape[1]
    for column in range(len(ordered)):
        counts[column, GAP] = _between(ordered[column], MISSING, MISSING)
        values = ordered[column, : records - counts[column, GAP]]
        zeros = _between(values, 0.0, 0.0)
        for test, tier in ((_FAR, FAR), (_BEYOND, BEYOND)):
            counts[column, test] = len(values) - _between(values, ranges[column, tier, 0], ranges[column, tier, 1])
        for test, tier in ((_TINY, TINY), (_SMALL, SMALL)):
            counts[column, test] = _between(values, ranges[column, tier, 0], ranges[column, tier, 1]) - zeros
        # A number that is frequent enough to matter is still there this many places on.
        stride = 1 if categories[column] else max(1, int(LEAST_EXCESS * records / 2))
        at, best = 0, 0.0
        while at < len(values):
            value = values[at]
            if not categories[column] and values[min(at + stride, len(values) - 1)] != value:
                at += stride
                continue
            run, before = _between(values, value, value), _between(normal[column], value, value)
            at = int(np.searchsorted(values, value, "right"))
            surprise = (run - scale * before) / (run + before) ** 0.5
            if categories[column] and not before:
                counts[column, _UNKNOWN] += run
            elif surprise > best:
                best, counts[column, SPIKE] = surprise, run
                spikes[column, 0], spikes[column, 1] = value, before
