"""The quick look at every column: which kinds of value are far more frequent than in the baseline?"""

from collections.abc import Iterator

import numpy as np
from scipy.special import bdtrc

from reference.core.arrays import Bools, Floats, Ints, compiled
from reference.scoring.columns.baseline import BEYOND, FAR, SMALL, TINY, ColumnBaseline
from reference.scoring.columns.cells import MISSING
from reference.stream.columns.rules import Equals, NearZero, Outside, Rule, Unknown, seen_once

LEAST_EXCESS, LEAST_RATIO = 0.01, 1.2  # a share of all records, and a multiple of the normal share
_GAP, _UNKNOWN, _FAR, _BEYOND, _TINY, _SMALL, _SPIKE = range(7)


def is_excess(hits: Ints, records: int, normal_hits: Ints, normal_records: int, level: float) -> Bools:
    """Large enough to matter, and clear by an exact test of two rates, since the baseline is only a sample too."""
    share, normal = hits / records, normal_hits / normal_records
    found: Bools = (share > LEAST_RATIO * normal) & (share > normal + LEAST_EXCESS)
    found[found] = bdtrc(hits[found] - 1, (hits + normal_hits)[found], records / (records + normal_records)) < level
    return found


class Scan:
    def __init__(self, baseline: ColumnBaseline) -> None:
        self._baseline = baseline
        self._normal, _ = self._count(baseline.values)
        for column in np.flatnonzero(baseline.categories):
            self._normal[column, _UNKNOWN] = seen_once(baseline.values[column])

    def suspects(self, cells: Floats, level: float) -> Iterator[Rule]:
        """Each rule that matches too many of these records."""
        counts, spikes = self._count(np.sort(cells))
        baseline, normal = self._baseline, self._normal.copy()
        normal[:, _SPIKE] = spikes[:, 1]
        for column, test in np.argwhere(
            is_excess(counts, cells.shape[1], normal, baseline.values.shape[1], level)
        ).tolist():
            ranges = baseline.ranges[column].tolist()
            rules = (
                Equals(column, MISSING),
                Unknown(column, np.unique(baseline.values[column])),
                Outside(column, *ranges[FAR]),
                Outside(column, *ranges[BEYOND]),
                NearZero(column, ranges[TINY][1]),
                NearZero(column, ranges[SMALL][1]),
                Equals(column, float(spikes[column, 0])),
            )
            yield rules[test]

    def _count(self, ordered: Floats) -> tuple[Ints, Floats]:
        baseline = self._baseline
        counts, spikes = np.zeros((len(ordered), 7), np.int64), np.zeros((len(ordered), 2))
        _count(ordered, baseline.values, baseline.ranges, baseline.categories, counts, spikes)
        return counts, spikes


@compiled
def _between(ordered: Floats, low: float, high: float) -> int:
    return int(np.searchsorted(ordered, high, "right") - np.searchsorted(ordered, low, "left"))


@compiled
def _count(ordered: Floats, normal: Floats, ranges: Floats, categories: Bools, counts: Ints, spikes: Floats) -> None:
    """`spikes` gets each column's most overfull value, and that value's count in the baseline."""
    records = ordered.shape[1]
    scale = records / normal.shape[1]
    for column in range(len(ordered)):
        counts[column, _GAP] = _between(ordered[column], MISSING, MISSING)
        values = ordered[column, : records - counts[column, _GAP]]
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
                best, counts[column, _SPIKE] = surprise, run
                spikes[column, 0], spikes[column, 1] = value, before
