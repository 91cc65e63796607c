"""What reviewing the most doubtful records first does to the errors that get through."""

from dataclasses import dataclass

import numpy as np

from reference.core.arrays import Bools, Floats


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
    def of(cls, doubt: Floats, wrong: Bools, weights: Floats) -> "Curve":
        _, level = np.unique(doubt, return_inverse=True)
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
