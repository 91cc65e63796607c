"""How well a score ranks a model's errors: what gets through when the most doubtful records are reviewed first."""

from dataclasses import dataclass

import numpy as np

from reference.core.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Curve:
    """A point for each threshold, from accepting nothing to accepting all. Between them, ties are broken at random.

    >>> curve = Curve.of(np.array([0.1, 0.2, 0.9, 0.9]), np.array([False, False, False, True]), np.ones(4))
    >>> curve.caught(0.25), curve.caught(0.5), curve.review_rate_for(0.1)
    (0.5, 1.0, 0.5)
    """

    coverage: Floats  # the share accepted
    slipped: Floats  # the share wrong and accepted

    @classmethod
    def of(cls, doubt: Floats, wrong: Bools | Floats, weights: Floats) -> "Curve":
        """`wrong` may also be what each record's error costs."""
        return cls.of_levels(np.unique(doubt, return_inverse=True)[1], wrong, weights)

    @classmethod
    def of_levels(cls, level: Ints, wrong: Bools | Floats, weights: Floats) -> "Curve":
        """From each record's place among the distinct doubts."""
        coverage, slipped = (np.append(0, np.bincount(level, mass).cumsum()) for mass in (weights, weights * wrong))
        return cls(coverage / coverage[-1], slipped / coverage[-1])

    def accepted_error(self, coverage: Floats) -> Floats:
        errors: Floats = np.interp(coverage, self.coverage, self.slipped) / coverage
        return errors

    def caught(self, review_rate: float) -> float | None:
        """The share of all errors that is reviewed; None if there are none."""
        if not self.slipped[-1]:
            return None
        return float(1 - np.interp(1 - review_rate, self.coverage, self.slipped) / self.slipped[-1])

    def review_rate_for(self, error: float) -> float:
        """The least review that leaves at most this error among accepted records."""
        return float(1 - self.coverage[self.slipped <= error * self.coverage + 1e-12].max())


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


_RESAMPLES, _MOST_WORK = 1_000, 40_000_000  # fewer resamples of very many rows


def lead_interval(doubt: Floats, other: Floats, losses: Floats, weights: Floats, rate: float) -> tuple[float, float]:
    """A 95% interval for the share of the losses that `doubt` catches, less the share that `other` does.

    It is a paired Bayesian bootstrap (Rubin, 1981): both scores meet the same random weights, and each sets its
    threshold afresh. Unlike drawing rows, it never loses all of a few errors. The scores stay fixed, so it allows for
    the rows being a sample, and not for the fit changing with them.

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
