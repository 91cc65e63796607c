"""Each column's habits: how far it has strayed from its baseline, in each way, while the traffic was healthy.

A baseline says how often each value comes in the long run. In their own order, records are no independent draws from
it: a weekday holds for a day, a sensor reads 0 all night, and a partition holds one country.
"""

import numpy as np

from reference.core.arrays import Bools, Floats, Ints, chunks, compiled
from reference.scoring.columns.baseline import MISSING, ColumnBaseline
from reference.stream.columns.scan import GAP, SPIKE, TESTS, Counts, Scan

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


def strays(scan: Scan, cells: Floats, counts: Counts, partitions: Ints | None = None) -> Floats:
    """(features, ways), from 0 to 1, for a window of records. 0 where chance explains it.

    A common value that stays away, or a value that repeats the one before, shows that repeating is the column's
    habit, before any one value stands out.
    """
    count, usual = counts.records, counts.normal / scan.size
    order = np.arange(count) if partitions is None else np.argsort(partitions, kind="stable")
    usual_gaps, shares = usual[:, GAP], np.empty((len(cells), 4))
    _absences_and_repeats(cells, order, scan.commonest, shares)
    by_chance = 1 - scan.commonest_shares, 1 - usual_gaps, scan.collisions, usual_gaps**2 + (1 - usual_gaps) ** 2
    shown = _clear(np.hstack([counts.hits / count, shares]), np.column_stack([usual, *by_chance]), count, scan.size)
    found, absent, repeats = shown[:, :WAYS].copy(), shown[:, TESTS:-2], shown[:, -2:]
    found[:, [SPIKE, GAP]] = np.minimum(1, np.maximum(found[:, [SPIKE, GAP]], np.maximum(absent, 2 * repeats)))
    found[:, SCATTER] = scatter(cells == counts.spikes[:, None].astype(cells.dtype), usual[:, SPIKE])
    return found


@compiled
def _absences_and_repeats(cells: Floats, order: Ints, commonest: Floats, shares: Floats) -> None:
    """Each column's `shares`: not its commonest value; no gap; the value before again; a gap, or none, as before."""
    count = len(order)
    for column in range(len(cells)):
        before = cells[column, order[0]]
        others, present, repeats, alike = int(before != commonest[column]), 0, 0, 0
        for at in range(1, count):
            value = cells[column, np.uint64(order[at])]
            others += value != commonest[column]
            present += value != MISSING
            repeats += (value == before) & (value != MISSING)
            alike += (value == MISSING) == (before == MISSING)
            before = value
        shares[column, 0], shares[column, 1] = others / count, (present + (cells[column, order[0]] != MISSING)) / count
        shares[column, 2], shares[column, 3] = repeats / max(1, present), alike / (count - 1)


def scatter(hits: Bools, normal: Floats | float) -> Floats:
    """The share of records at which a run of hits starts, less that of the normal hits."""
    starts: Floats = (hits[..., 1:] > hits[..., :-1]).mean(axis=-1) - normal * (1 - normal)
    return starts.clip(0)


def habits_in(baseline: ColumnBaseline, cells: Floats) -> Floats | None:
    """Of dated rows, in their order. None if they are too few."""
    if cells.shape[1] < WINDOW:
        return None
    scan, starts = Scan(baseline), chunks(cells.shape[1] - WINDOW + 1, WINDOW // 3)
    windows = (cells[:, own.start : own.start + WINDOW] for own in starts)
    found: Floats = np.max([strays(scan, window, scan.counts(window)) for window in windows], axis=0)
    return found


def _clear(share: Floats, normal: Floats, count: int, size: int) -> Floats:
    """On the arcsine scale, a share's variance depends only on the number of records."""
    gap = 2 * (np.arcsin(np.sqrt(share.clip(0, 1))) - np.arcsin(np.sqrt(normal.clip(0, 1))))
    is_clear = (gap > _CLEAR * np.sqrt(1 / count + 1 / size)) & ((share - normal) * count >= 12)
    return np.where(is_clear, beyond(share, normal), 0)
