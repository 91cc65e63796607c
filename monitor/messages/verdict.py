"""The verdict, as it is written everywhere: on stdout, in replies, and on the verdict and review topics."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import compress
from typing import Annotated, Any, TypeVar

import numpy as np
from msgspec import UNSET, Meta, Struct, UnsetType, field
from msgspec.structs import fields

from monitor.messages.decision import Decision
from reference.core import Cells, Ints
from reference.serving import HIGH_STAKES, REASONS, Manifest, Verdicts

DECISIONS = ("accept", "review", "unreviewed", "invalid")


def _one_of(*values: str) -> Meta:
    """Shown in the API's description, and not enforced, so that a later release's messages can still be read."""
    return Meta(extra_json_schema={"enum": list(values)})


class Verdict(Struct, kw_only=True, gc=False):
    """A field named like a column of `Verdicts` is filled from it. Give a new one a default, for older messages."""

    version: Annotated[int, Meta(description="Of this format.")] = 1
    id: Annotated[str, Meta(description="The record's id.")]
    digest: Annotated[str | UnsetType, Meta(description="Tells apart different records with one id.")] = UNSET
    decision: Annotated[str, _one_of(*DECISIONS), Meta(description="Trust only accept.")]
    reasons: Annotated[
        list[Annotated[str, _one_of(*REASONS, HIGH_STAKES)]], Meta(description="Why the record is doubtful.")
    ]
    audit: Annotated[bool, Meta(description="Whether the random audit picked it, whatever the decision.")]
    risk: Annotated[float | None, Meta(description="The probability that the prediction is wrong.")]
    threshold: Annotated[float, Meta(description="The highest risk that is accepted.")] = 0.0
    prediction: Annotated[str | None, Meta(description="The served class, or else the surrogate's.")] = None
    judges: Annotated[str, _one_of("model", "surrogate"), Meta(description="Whose errors the risk is about.")] = "model"
    certified: Annotated[bool, Meta(description="Whether the snapshot's certificate covers the record.")] = False
    snapshot: Annotated[str, Meta(description="The id of the snapshot that judged it.")]
    model_version: Annotated[str | None, Meta(description="The record's.")] = None
    scored_at: Annotated[str, Meta(description="In UTC.", extra_json_schema={"format": "date-time"})]
    measures: Annotated[dict[str, float] | None, Meta(description="The hardness measures, by name.")]
    suspect_features: Annotated[list[str], Meta(description="Those whose values may be broken.")] = field(
        default_factory=list
    )
    expected_cost: Annotated[
        float | UnsetType | None,
        Meta(description="With costs: what accepting it costs on average. Null if an amount is missing or negative."),
    ] = UNSET
    rests_on: Annotated[
        str | UnsetType,
        _one_of("another_version", "training_rows", "model_confidence", "nothing"),
        Meta(description="What the risk rests on, if not on labeled predictions of the record's own model version."),
    ] = UNSET
    correction: Annotated[
        str | UnsetType, Meta(description="The id of what was learned from the latest labels, if the risk has that.")
    ] = UNSET
    snapshot_risk: Annotated[float | UnsetType, Meta(description="With a correction: the risk without it.")] = UNSET
    error: Annotated[str | UnsetType, Meta(description="Why the record is invalid.")] = UNSET
    decided: Annotated[
        Decision | UnsetType, Meta(description="With cases, from /v1/score: the decision on a record that came before.")
    ] = UNSET


OPTIONAL = [own.name for own in fields(Verdict) if own.default is UNSET]  # left out where they have no value
_V = TypeVar("_V", bound=Verdict)


def rfc3339(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def verdict_messages(
    kind: type[_V], manifest: Manifest, verdicts: Verdicts, rows: Ints, **own: Cells | Sequence[Any]
) -> list[_V]:
    """Of the chosen rows only, since most records are never written out. `own` has the columns of the stream."""
    same: dict[str, Any] = {"snapshot": manifest.id, "judges": manifest.judges}
    same["scored_at"] = rfc3339(datetime.now(UTC))
    whole = {name: column for name, column in vars(verdicts).items() if name in Verdict.__struct_fields__} | own
    columns = {name: _cells(column, rows) for name, column in whole.items() if column is not None}
    for name in columns.keys() & OPTIONAL:
        columns[name] = [UNSET if cell is None else cell for cell in columns[name]]
    messages = [kind(**same | dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]
    for at in np.flatnonzero(verdicts.decision[rows] == "invalid").tolist():
        messages[at].risk = messages[at].measures = None
    return messages


def _cells(column: Any, rows: Ints) -> list[Any]:
    """Named arrays of numbers become an object for each row, and those of booleans a list of the names that hold."""
    if isinstance(column, dict):
        if not column:  # a snapshot with no feature has no measures
            return [{} for _ in rows]
        table = np.array([values[rows] for values in column.values()]).T
        if table.dtype == bool:
            return [list(compress(column, row)) for row in table.tolist()]
        return [dict(zip(column, row, strict=True)) for row in table.tolist()]
    return list(column[rows].tolist()) if isinstance(column, np.ndarray) else [column[row] for row in rows.tolist()]
