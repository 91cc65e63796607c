"""How well a score ranks a model's errors."""

import numpy as np

from reference.core.arrays import Bools, Floats


def augrc(doubt: Floats, wrong: Bools, weights: Floats | None = None) -> float:
    """The area under P(wrong and accepted) against coverage, accepting the least doubtful first. Lower is better.

    >>> augrc(np.array([0.1, 0.2, 0.3, 0.9]), np.array([False, False, False, True]))
    0.03125
    >>> augrc(np.zeros(4), np.array([False, False, False, True]))
    0.125
    """
    return float(np.average(wrong * (1 - _ranks(doubt, weights)), weights=weights))


def advantage(
    doubt: Floats, other: Floats, wrong: Bools, weights: Floats | None = None, other_wrong: Bools | None = None
) -> float:
    """By how many standard errors `doubt` has a lower AUGRC than `other` on the same records.

    Pass `other_wrong` if `other` judges different predictions, as two surrogates do.
    """
    shares = np.full(len(wrong), 1 / len(wrong)) if weights is None else weights / weights.sum()

    def losses(scores: Floats, errors: Bools) -> Floats:
        # Ranks average a half, so centring the errors keeps the mean and allows for ranks being estimated.
        each: Floats = (errors - shares @ errors) * (0.5 - _ranks(scores, weights)) + errors / 2
        return each

    gains = losses(other, wrong if other_wrong is None else other_wrong) - losses(doubt, wrong)
    gain = float(shares @ gains)
    spread = float(np.linalg.norm(shares * (gains - gain)))
    return gain / spread if spread > 1e-15 else 0.0


def _ranks(doubt: Floats, weights: Floats | None) -> Floats:
    """The share of records that are less doubtful, with ties counting half."""
    _, level = np.unique(doubt, return_inverse=True)
    mass = np.bincount(level, weights)
    ranks: Floats = (mass.cumsum() - mass / 2)[level] / mass.sum()
    return ranks
