"""Which of two scores catches more at one review rate, and how sure that is."""

import numpy as np

from reference.core.arrays import Floats
from reference.stats.risk_coverage import Curve

_RESAMPLES, _MOST_WORK = 1_000, 40_000_000  # fewer resamples of very many rows


def lead_interval(doubt: Floats, other: Floats, losses: Floats, weights: Floats, rate: float) -> tuple[float, float]:
    """A 95% interval for the share of the losses that `doubt` catches, less the share that `other` does.

    It is a paired Bayesian bootstrap (Rubin, 1981): both scores meet the same random weights, and each sets its
    threshold afresh. Unlike drawing rows, it never loses all of a few errors.

    >>> wrong = np.arange(400) % 10 == 0
    >>> low, high = lead_interval(1.0 * wrong, np.zeros(400), 1.0 * wrong, np.ones(400), rate=0.2)
    >>> round(low, 6), round(high, 6)
    (0.8, 0.8)
    """
    random, leads = np.random.default_rng(0), []
    levels = [np.unique(scores, return_inverse=True)[1] for scores in (doubt, other)]
    for _ in range(int(np.clip(_MOST_WORK // len(losses), 100, _RESAMPLES))):
        drawn = weights * random.exponential(size=len(weights))
        first, second = (Curve.of_levels(level, losses, drawn).caught(rate) or 0 for level in levels)
        leads.append(first - second)
    low, high = np.quantile(leads, [0.025, 0.975]).tolist()
    return low, high


def least_share(share: float, rows: float) -> float:
    """The lower end of Wilson's 95% interval.

    >>> round(least_share(0.5, 20), 2)
    0.3
    """
    pull = 1.96**2 / rows
    return float((share + pull / 2 - np.sqrt(pull * share * (1 - share) + pull**2 / 4)) / (1 + pull))
