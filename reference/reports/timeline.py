"""What happened over a stretch of traffic: the fields of `backtest --json`."""

from typing import ClassVar, Literal

from pydantic import Field

from reference.core.schema import Frozen
from reference.reports.breakdowns import Axis, Breakdown, Moment, Period
from reference.reports.figures import Compared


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
    unknown_labels: int  # that spell no class of the snapshot; they count as unlabeled
    incidents: list[Incident] | None  # None if the snapshot cannot watch columns
    changes: list[Incident] = Field(default=[])
    axis: Axis
    period_width: int  # in rows or seconds
    periods: list[Period]
    by: Breakdown | None
    warnings: list[str]
