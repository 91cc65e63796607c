"""Each column's habits: how far it has strayed from its baseline, in each way, while the traffic was healthy.

A baseline says how often each value comes in the long run. In their own order, records are no independent draws from
it: a weekday holds for a day, a sensor reads 0 all night, and a partition holds one country.
"""

import numpy as np

from reference.core.arrays import Bools, Floats, Ints, chunks
from reference.scoring.columns.baseline import MISSING, ColumnBaseline
from reference.stream.columns.scan import GAP, SPIKE, TESTS, Scan

WINDOW = 300  # records
SCATTER, WAYS = TESTS, TESTS + 1  # besides the scan's tests: one value that comes in many separate runs
_CLEAR = 4.0  # standard errors
_MARGIN, _SLACK = 1.25, 0.05


def beyond(share: Floats | float, normal: Floats | float) -> Floats:
    """A share's way from its normal value to all records."""
    part: Floats = (np.asarray(share) - normal) / np.maximum(1 - np.asarray(normal), 1e-9)
    return part


def is_habit(strays: float, habit: float) -> bool:
    return habit > 0 and strays <= _MARGIN * habit + _SLACK


def strays(scan: Scan, cells: Floats, partitions: Ints | None = None) -> Floats:
    """(features, ways), from 0 to 1, for a window of records. 0 where chance explains it.

    A common value that stays away, or a value that repeats the one before, shows that repeating is the column's
    habit, before any one value stands out.
    """
    count, (hits, normal, spikes) = cells.shape[1], scan.counts(cells)
    found = np.zeros((len(cells), WAYS))
    found[:, :TESTS] = _clear(hits / count, normal / scan.size, count, scan.size)
    by_partition = cells if partitions is None else cells[:, np.argsort(partitions, kind="stable")]
    same, gaps = by_partition[:, 1:] == by_partition[:, :-1], by_partition == MISSING
    usual_gaps, present = normal[:, GAP] / scan.size, np.maximum(1, (~gaps[:, 1:]).sum(axis=1))
    for way, absent, usual, repeats, by_chance in (
        (
            SPIKE,
            (cells != scan.commonest[:, None]).mean(axis=1),
            scan.commonest_shares,
            (same & ~gaps[:, 1:]).sum(axis=1) / present,
            scan.collisions,
        ),
        (
            GAP,
            1 - gaps.mean(axis=1),
            usual_gaps,
            (gaps[:, 1:] == gaps[:, :-1]).mean(axis=1),
            usual_gaps**2 + (1 - usual_gaps) ** 2,
        ),
    ):
        shown = _clear(absent, 1 - usual, count, scan.size), 2 * _clear(repeats, by_chance, count, scan.size)
        found[:, way] = np.max([found[:, way], *shown], axis=0).clip(max=1)
    found[:, SCATTER] = scatter(cells == spikes[:, None].astype(cells.dtype), normal[:, SPIKE] / scan.size)
    return found


def scatter(hits: Bools, normal: Floats | float) -> Floats:
    """The share of records at which a run of hits starts, less that of the normal hits."""
    starts: Floats = (hits[..., 1:] > hits[..., :-1]).mean(axis=-1) - normal * (1 - normal)
    return starts.clip(0)


def habits_in(baseline: ColumnBaseline, cells: Floats) -> Floats | None:
    """Of dated rows, in their order. None if they are too few."""
    if cells.shape[1] < WINDOW:
        return None
    scan, starts = Scan(baseline), chunks(cells.shape[1] - WINDOW + 1, WINDOW // 3)
    found: Floats = np.max([strays(scan, cells[:, own.start : own.start + WINDOW]) for own in starts], axis=0)
    return found


def _clear(share: Floats, normal: Floats, count: int, size: int) -> Floats:
    """On the arcsine scale, a share's variance depends only on the number of records."""
    gap = 2 * (np.arcsin(np.sqrt(share.clip(0, 1))) - np.arcsin(np.sqrt(normal.clip(0, 1))))
    is_clear = (gap > _CLEAR * np.sqrt(1 / count + 1 / size)) & ((share - normal) * count >= 12)
    return np.where(is_clear, beyond(share, normal), 0)
