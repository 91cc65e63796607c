"""What happened in production, from counts of the stored decisions: the fields of `report --json`."""

from typing import ClassVar

from reference.core.schema import Frozen
from reference.reports.breakdowns import ComparedPeriod, Period
from reference.reports.slices.conditions import Slices
from reference.reports.timeline import Timeline
from reference.stats.canary import Comparison


class ClassFigures(Frozen):
    """Over the valid records that have a label."""

    name: str
    labeled: int  # as this class
    predicted: int
    correct: int
    precision: float | None  # None if it was never predicted
    recall: float | None  # None if it was never the label


class Confusion(Frozen):
    label: str
    prediction: str
    records: int


class Tally(Frozen):
    """The valid records that went one way, and the errors among them."""

    records: int
    labeled: int
    estimated_errors: float  # in all of `records`
    errors: int  # among the labeled
    cost: float | None  # of those errors; None without costs
    unpriced: int  # errors whose amount is missing, and which `cost` leaves out


class ReportPeriod(Period):
    classes: list[ClassFigures]  # those that occur in it


class Report(Timeline):
    happened: ClassVar[bool] = True

    periods: list[ReportPeriod]  # type: ignore[assignment]
    complete: ComparedPeriod | None  # the largest run of periods whose true error is known
    presumed_labels: int  # negatives by not being listed in time; they count as labeled
    classes: list[ClassFigures]  # by name
    confusion: list[Confusion]  # the cells that are not zero
    caught: Tally  # went to review
    let_through: Tally  # all the others
    over_budget: Tally  # the part of `let_through` that was doubtful
    slices: Slices | None  # None if none were searched for
    comparisons: list[Comparison] | None = None  # by model_version: each version against an older one
