"""What a threshold on the model's confidence would have caught, from counts that add up."""

import numpy as np

from reference.core.arrays import Bools, Floats, Ints

# A confidence's grade is its log-odds in small steps. The history's SQL works it out in the same way.
GRADES_IN_A_NAT, LEAST_DOUBT = 200, 1e-9
_HIGHEST = 21 * GRADES_IN_A_NAT


class Peer:
    def __init__(self) -> None:
        self._counts = np.zeros((2, 2 * _HIGHEST + 1))  # records and errors, from the least confident on
        self._lacking = 0.0

    def add(self, confidence: Floats, wrong: Bools) -> None:
        odds = np.log((confidence + LEAST_DOUBT) / (1 - confidence + LEAST_DOUBT))
        self.add_counts((GRADES_IN_A_NAT * odds).round(), np.ones(len(wrong)), wrong)

    def add_counts(self, grades: Floats, records: Floats | Ints, errors: Floats | Ints | Bools) -> None:
        """A grade is NaN for records without a confidence."""
        known = ~np.isnan(grades)
        self._lacking += records[~known].sum()
        for counts, more in zip(self._counts, (records, errors), strict=True):
            np.add.at(counts, grades[known].astype(int) + _HIGHEST, more[known])

    def caught(self, reviews: float) -> float | None:
        """The share of the errors in so many of the least confident records. Equal ones are picked at random.

        >>> peer = Peer()
        >>> peer.add(np.array([0.6, 0.7, 0.7, 0.9]), np.array([True, True, False, True]))
        >>> peer.caught(2)
        0.5
        """
        records, errors = np.cumsum(np.pad(self._counts, ((0, 0), (1, 0))), axis=1)
        return None if self._lacking or not errors[-1] else float(np.interp(reviews, records, errors) / errors[-1])
