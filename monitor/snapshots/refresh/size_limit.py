"""Which rows stay when there are more than `reference.max_rows`."""

from collections import Counter
from dataclasses import replace

import numpy as np

from reference.core import MAX_CLASSES
from reference.offline import Rows

ROWS_PER_CLASS = 20


def within(rows: Rows, most: int) -> Rows:
    """The newest rows, of which half may be random ones however old, and a few of every class. Oldest come first."""
    classes = [label for label, _ in Counter(rows.labels.tolist()).most_common(MAX_CLASSES)]
    rows = rows[np.isin(rows.labels, classes)] if len(classes) == MAX_CLASSES else rows
    if len(rows) <= most:
        return rows
    guarded = np.zeros(len(rows), bool)
    for label in classes:
        guarded[np.flatnonzero(rows.labels == label)[-max(1, min(ROWS_PER_CLASS, most // 4 // len(classes))) :]] = True
    precedence = np.arange(len(rows), dtype=float)
    precedence[np.flatnonzero(rows.sampled)[-(most // 2) :]] += len(rows)
    order = np.argsort(-precedence)
    # The cut by age looks at no label. Rows kept beyond it for their class's sake are not a random sample.
    beyond = guarded.sum() - np.cumsum(guarded[order])
    taken = int(np.searchsorted(np.arange(1, len(rows) + 1) + beyond, most, "right"))
    by_age = np.isin(np.arange(len(rows)), order[:taken])
    return replace(rows, sampled=rows.sampled & by_age)[by_age | guarded]
