"""What happened over a stretch of traffic: the fields of `backtest --json`."""

from typing import ClassVar, Literal

from reference.analysis.breakdowns import Axis, Breakdown, Moment, Period
from reference.analysis.figures import Compared
from reference.core.schema import Frozen


class Incident(Frozen):
    """A column that was broken for a while."""

    columns: list[str]  # two for a swap
    kind: str
    description: str
    start: Moment
    end: Moment | None  # None if it had not ended
    share: float  # of the records meanwhile, those that it hit
    # Estimates, which are None if it was found too late for any record to be judged with it in mind:
    extra_error: float | None  # as a share of the records meanwhile
    extra_errors: float | None  # the same as a count
    extra_cost: float | None  # also None without costs


class Timeline(Frozen):
    happened: ClassVar[bool] = False  # whether its decisions were acted on, which sets the wording

    snapshot: str
    judges: Literal["model", "surrogate"]
    overall: Compared
    unknown_labels: int  # that spell no class of the snapshot; they count as unlabeled
    incidents: list[Incident] | None  # None if the snapshot cannot watch columns
    axis: Axis
    period_width: int  # in rows or seconds
    periods: list[Period]
    by: Breakdown | None
    warnings: list[str]
