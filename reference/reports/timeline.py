"""What happened over a period of traffic: the fields of `backtest --json` and `report --json`."""

from typing import ClassVar, Literal

from pydantic import Field

from reference.core.schema import Frozen
from reference.reports.breakdowns import Axis, Breakdown, ComparedPeriod, Moment, Period
from reference.reports.figures import Compared
from reference.reports.slices.conditions import Slices
from reference.stats.canary import Comparison
from reference.stats.headline import Headline


class Incident(Frozen):
    """A change in a column. `incidents` lists those that did harm, and `changes` the others."""

    id: str = ""
    columns: list[str]  # two for a swap; none where records were invalid as a whole
    kind: str
    description: str
    model_version: str | None = None
    start: Moment
    end: Moment | None  # None if it had not ended
    records: int = 0  # meanwhile
    share: float  # of those, the ones that it hit
    # What it added, or None if that is not known:
    extra_error: float | None  # as a share of the records meanwhile
    extra_errors: float | None  # the same as a count
    extra_errors_range: tuple[float, float] | None = None
    extra_cost: float | None  # also None without costs
    extra_cost_range: tuple[float, float] | None = None
    priced_by: Literal["estimate", "labels"] = "estimate"
    expected_by: str | None = None  # who has said that it is meant

    def part(self, records: int) -> "Incident":
        """What falls on so many of its records."""
        factor = min(1.0, records / max(1, self.records))
        update: dict[str, object] = {"records": min(records, self.records)}
        for name in ("extra_errors", "extra_cost"):
            total, ends = getattr(self, name), getattr(self, f"{name}_range")
            update |= {name: total and total * factor, f"{name}_range": ends and (ends[0] * factor, ends[1] * factor)}
        return self.model_copy(update=update)


class Timeline(Frozen):
    happened: ClassVar[bool] = False  # whether its decisions were acted on, which sets the wording

    snapshot: str
    judges: Literal["model", "surrogate"]
    overall: Compared
    unknown_labels: int  # that misspell a class; they count as unlabeled
    incidents: list[Incident] | None  # None if the snapshot cannot watch columns
    changes: list[Incident] = Field(default=[])
    axis: Axis
    period_width: int  # in rows or seconds
    periods: list[Period]
    by: Breakdown | None
    warnings: list[str]


class ClassFigures(Frozen):
    """Over the valid records that have a label."""

    name: str
    labeled: int  # as this class
    predicted: int
    correct: int
    precision: float | None  # None if it was never predicted
    recall: float | None  # None if it was never the label, or only some predictions have outcomes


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
    headline: Headline | None = None
    complete: ComparedPeriod | None  # the largest run of periods whose true error is known
    known_for: list[str] | None = (
        None  # if only some predictions have outcomes there: those, and `complete` has no others
    )
    presumed_labels: int  # negatives by not being listed in time; they count as labeled
    classes: list[ClassFigures]  # by name
    confusion: list[Confusion]  # the cells that are not zero
    caught: Tally  # went to review
    let_through: Tally  # all the others
    over_budget: Tally  # the part of `let_through` that was doubtful
    slices: Slices | None  # None if none were searched for
    comparisons: list[Comparison] | None = None  # by model_version: each version against an older one
