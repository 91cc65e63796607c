"""Estimates of the model's error: the mean risk, and that mean corrected by labels.

The correction adds the mean of (wrong − risk) over labeled records, each weighted by one over its chance of being
labeled. That is unbiased however bad the risk is, and the better the risk, the narrower its interval (Angelopoulos,
Bates, Fannjiang, Jordan and Zrnic, "Prediction-Powered Inference", 2023).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from reference.core.arrays import Bools, Floats


def share_interval(fewest: float, most: float, count: float) -> tuple[float, float]:
    """Clopper and Pearson's, at 95%, where between `fewest` and `most` of `count` records are hits.

    >>> [round(end, 3) for end in share_interval(0, 0, 100)]
    [0.0, 0.036]
    """
    return (
        float(betaincinv(fewest, count - fewest + 1, 0.025)) if fewest else 0.0,
        float(betaincinv(most + 1, count - most, 0.975)) if most < count else 1.0,
    )


_Z = 1.96


class Interval(NamedTuple):
    lower: float
    estimate: float
    upper: float


class Stratum(NamedTuple):
    """A part of the traffic, and the records of it that reviewers were asked for."""

    records: float
    risk: float  # summed over all of them
    labeled: Bools  # this and the next three have an entry for each record that was asked for
    wrong: Bools
    risks: Floats
    weights: Floats  # in proportion to one over its chance
    census: bool = False  # every record was asked for, so chance plays no part


def corrected_error(strata: Sequence[Stratum]) -> Interval:
    """With a 95% interval, whose ends take the skipped records as all right and as all wrong.

    >>> all_asked = Stratum(4, 0.4, np.ones(4, bool), np.arange(4) < 1, np.full(4, 0.1), np.ones(4), census=True)
    >>> [round(end, 3) for end in corrected_error([all_asked])]
    [0.25, 0.25, 0.25]
    """
    records = sum(stratum.records for stratum in strata)
    middle = below = above = variance = 0.0
    steps = [0.0]  # by how much one more error would move the estimate, in each stratum
    for stratum in strata:
        share, answered = stratum.records / records, stratum.labeled
        if not answered.any():  # it could hold any error at all
            expected = stratum.risk / records
            middle, below, above = middle + expected, below + expected, above + share - expected
            continue
        weights = stratum.weights[answered] / stratum.weights[answered].sum()
        residuals = (stratum.wrong - stratum.risks)[answered]
        correction = float(weights @ residuals)
        middle += stratum.risk / records + share * correction
        # The estimate gives a skipped record its risk, corrected like the others'.
        skipped = share * stratum.weights[~answered] / stratum.weights.sum()
        presumed = (stratum.risks[~answered] + correction).clip(0, 1)
        below, above = below + float(skipped @ presumed), above + float(skipped @ (1 - presumed))
        if not stratum.census:
            squares = float(weights @ weights)
            variance += share**2 * float(weights**2 @ (residuals - correction) ** 2) / max(1 - squares, 0.5)
            steps.append(share * squares)
    # As in Wilson's interval: few errors understate their own variance, so the interval leans towards a half.
    lean = _Z**2 * max(steps) / 2
    centre, reach = middle + lean * (1 - 2 * middle), math.sqrt(_Z**2 * variance + lean**2)
    return Interval(*np.clip([centre - reach - below, middle, centre + reach + above], 0, 1).tolist())


class FadingMean:
    """The mean of recent values. Their weight falls to 1/e over `memory` records.

    >>> recent = FadingMean(memory=100)
    >>> recent.add(total=1.0, count=10, elapsed=10)
    >>> recent.value
    0.1
    """

    def __init__(self, memory: int) -> None:
        self._memory, self._total, self._count = memory, 0.0, 0.0

    def add(self, total: float, count: int, elapsed: int) -> None:
        """`count` values with this `total` came among the last `elapsed` records."""
        fade = math.exp(-elapsed / self._memory)
        self._total, self._count = self._total * fade + total, self._count * fade + count

    @property
    def value(self) -> float | None:
        return self._total / self._count if self._count >= 1 else None
