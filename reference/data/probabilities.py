"""A model's probabilities, which may name only its best few classes, or for two classes only one."""

from collections.abc import Sequence

import numpy as np

from reference.core.arrays import Bools, Floats


def with_other_class(shares: Floats, named: Sequence[str], classes: Sequence[str]) -> tuple[Floats, list[str]]:
    """With two classes, one score leaves the rest to the other. NaN is a probability that was not given.

    >>> with_other_class(np.array([[0.25], [np.nan]]), ["yes"], ["no", "yes"])
    (array([[0.75, 0.25],
           [ nan,  nan]]), ['no', 'yes'])
    """
    if len(classes) != 2:
        return shares, list(named)
    names = sorted({*named, *classes})
    whole = np.full((len(shares), len(names)), np.nan)
    whole[:, [names.index(name) for name in named]] = shares
    pair, alone = [names.index(name) for name in classes], (~np.isnan(shares)).sum(axis=1, keepdims=True) == 1
    whole[:, pair] = np.where(alone & np.isnan(whole[:, pair]), 1 - whole[:, pair[::-1]], whole[:, pair])
    return whole, names


def left_out(shares: Floats, named: Sequence[str], classes: Sequence[str]) -> Floats:
    """How many of the classes each record leaves out. With over two classes, 0 may be how a table leaves one out."""
    given = shares > 0 if len(classes) > 2 else ~np.isnan(shares)
    known = set(classes)
    counts: Floats = len(classes) - given[:, [name in known for name in named]].sum(axis=1)
    return counts


def bad_sums(shares: Floats, absent: Floats) -> Bools:
    """A sum over 1 is always wrong. One under 1 is wrong if no class is left to have the rest, or if it is 0."""
    counts, total = (~np.isnan(shares)).sum(axis=1), np.nansum(shares, axis=1)
    rounding = np.clip(0.005 * counts, 0.01, 0.1) + 1e-9  # each may have been cut to two decimals
    too_small = (total < 1 - rounding) & ((absent == 0) | (total == 0))
    bad: Bools = (counts > 0) & ((total > 1 + rounding) | too_small)
    return bad
