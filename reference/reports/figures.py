"""What any set of judged records comes to. It is kept as sums, which add up, so no record has to be kept."""

from typing import NamedTuple, Self

import numpy as np

from reference.core.arrays import Bools, Cells, Floats, Ints
from reference.core.schema import Frozen
from reference.stats.estimate import share_interval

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


FEWEST_LABELS = 30
LEAST_LABELED_SHARE = 0.99  # who got a label is seldom left to chance, so the labeled cannot speak for the rest


class Sums(NamedTuple):
    """All but the first are over valid records."""

    records: float
    valid: float
    accepted: float
    reviewed: float
    drifting: float
    risk: float
    accepted_risk: float
    labeled: float
    accepted_labeled: float
    wrong: float
    accepted_wrong: float
    reviewed_wrong: float


def terms(decision: Cells, risk: Floats, labeled: Bools, wrong: Bools, drifting: Bools | bool = False) -> Floats:
    """A row for each record, with what it adds to each of `Sums`."""
    valid, accepted = decision != "invalid", decision == "accept"
    risk, labeled = np.where(valid, risk, 0), labeled & valid
    each = [among * values for values in (risk, labeled, labeled & wrong) for among in (valid, accepted)]
    reviewed = decision == "review"
    counts = np.ones(len(valid)), valid, accepted, reviewed, valid & drifting
    return np.column_stack([*counts, *each, reviewed & labeled & wrong])


class Figures(Frozen):
    """None stands for not known. Shares are of the valid records.

    >>> found = Figures.of(np.array(Sums(100, 100, 90, 10, 0, 12.0, 5.0, 40, 36, 4, 2, 2)))
    >>> found.review_rate, found.estimated_error, found.error, found.labeled_error
    (0.1, 0.12, None, 0.1)
    """

    records: int
    invalid: int
    reviewed: int
    unreviewed: int  # doubtful, with no room for a review
    drifting: int  # judged while a drift alarm was raised
    labeled: int
    errors: int  # among the labeled
    review_rate: float | None
    estimated_error: float | None
    estimated_accepted_error: float | None
    error: float | None
    error_interval: tuple[float, float] | None
    accepted_error: float | None
    errors_caught: float | None
    labeled_error: float | None  # among the labeled only, however they were picked

    @classmethod
    def of(cls, totals: Floats, **more: object) -> Self:
        sums = Sums(*totals.tolist())
        is_known = _speak_for(sums.labeled, sums.valid)
        figures = {
            "records": sums.records,
            "invalid": sums.records - sums.valid,
            "reviewed": sums.reviewed,
            "unreviewed": sums.valid - sums.accepted - sums.reviewed,
            "drifting": sums.drifting,
            "labeled": sums.labeled,
            "errors": sums.wrong,
            "review_rate": _share(sums.reviewed, sums.valid),
            "estimated_error": _share(sums.risk, sums.valid),
            "estimated_accepted_error": _share(sums.accepted_risk, sums.accepted),
            "error": _share(sums.wrong, sums.labeled, is_known),
            "error_interval": _interval(sums) if is_known else None,
            "accepted_error": _share(
                sums.accepted_wrong, sums.accepted_labeled, _speak_for(sums.accepted_labeled, sums.accepted)
            ),
            "errors_caught": _share(sums.reviewed_wrong, sums.wrong, is_known),
            "labeled_error": _share(sums.wrong, sums.labeled, sums.labeled >= FEWEST_LABELS),
        }
        return cls.model_validate(figures | more)

    @property
    def valid(self) -> int:
        return self.records - self.invalid


class Compared(Figures):
    """With the share of the errors that as many reviews would have caught by the model's confidence alone."""

    errors_caught_by_confidence: float | None = None

    def beside(self, peer: Peer) -> Self:
        caught = None if self.errors_caught is None else peer.caught(self.reviewed)
        return self.model_copy(update={"errors_caught_by_confidence": caught})


def _speak_for(labeled: float, records: float) -> bool:
    return labeled >= max(FEWEST_LABELS, LEAST_LABELED_SHARE * records)


def _share(part: float, whole: float, is_known: bool = True) -> float | None:
    return part / whole if whole and is_known else None


def _interval(sums: Sums) -> tuple[float, float]:
    """Clopper and Pearson's, at 95%. Its ends take the unlabeled records as all right and as all wrong."""
    fewest, most, count = sums.wrong, sums.wrong + sums.valid - sums.labeled, sums.valid
    return share_interval(fewest, most, count)
