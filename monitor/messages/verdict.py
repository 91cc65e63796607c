"""The verdict, as it is written everywhere: on stdout, in replies, and on the verdict and review topics."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import compress
from typing import Annotated, Any, TypeVar

import numpy as np
from msgspec import UNSET, Meta, Struct, UnsetType, field
from msgspec.structs import fields

from monitor.messages.decision import Decision
from monitor.messages.fields import about, one_of
from reference.core import Cells, Ints
from reference.serving import Manifest, Verdicts

_DECISIONS = {
    "accept": "Nothing speaks against the prediction.",
    "review": "It is doubtful, and went to the review topic.",
    "unreviewed": "It is doubtful, but the planned rate or the budget has no room for it.",
    "invalid": "The record cannot be scored.",
}
DECISIONS = tuple(_DECISIONS)
_REASONS = one_of(
    low_confidence="The risk is over the threshold, or the support-vector rule is against the prediction.",
    out_of_distribution="The record is far from every reference row and, in a stream, from the records before it.",
    disagreement="The surrogate, which is the snapshot's own classifier, chose another class.",
    high_stakes="With costs: the expected cost is over its threshold, or is not known.",
)
_JUDGES = one_of(model="The served prediction's.", surrogate="The surrogate's, since the reference had no predictions.")
_RESTS_ON = one_of(
    another_version="Labeled predictions of another version of the model.",
    training_rows="No labeled predictions yet, only the model's training rows.",
    model_confidence="No labels yet, only the model's own confidence.",
    nothing="No labels yet, and the model gives no confidence, so reviews are picked at random.",
)


class Verdict(Struct, kw_only=True, gc=False):
    """A field named like a column of `Verdicts` is filled from it. Give a new one a default, for older messages."""

    version: Annotated[int, about("The version of this format: 1.")] = 1
    id: Annotated[str, about("The record's id.")]
    digest: Annotated[str | UnsetType, about("16 hex digits that tell apart different records with one id.")] = UNSET
    decision: Annotated[str, one_of(**_DECISIONS), about("Trust the prediction only if this is `accept`.")]
    reasons: Annotated[list[Annotated[str, _REASONS]], about("Why the record is doubtful.")]
    audit: Annotated[bool, about("Whether the random audit picked it, whatever the decision.")]
    risk: Annotated[float | None, about("The probability that the prediction is wrong. Null if invalid.")]
    threshold: Annotated[float, about("The highest risk that is accepted.")] = 0.0
    prediction: Annotated[str | None, about("The served class. If the record has none, the surrogate's.")] = None
    judges: Annotated[str, _JUDGES, about("Whose errors the risk is about.")] = "model"
    certified: Annotated[
        bool, about("Whether the snapshot's certificate covers the record now: not if it is far, or during drift.")
    ] = False
    snapshot: Annotated[str, about("The id of the snapshot that judged it.")]
    model_version: Annotated[str | None, about("The version of the model that the record names.")] = None
    scored_at: Annotated[str, about("RFC 3339, in UTC."), Meta(extra_json_schema={"format": "date-time"})]
    measures: Annotated[dict[str, float] | None, about("The hardness measures, by name. Null if invalid.")]
    suspect_features: Annotated[
        list[str],
        about(
            "Features that an incident may have broken, or with a gap where there never was one. The risk allows "
            "for that."
        ),
    ] = field(default_factory=list)
    expected_cost: Annotated[
        float | UnsetType | None,
        about(
            "Only with costs: what accepting it costs on average. Null if invalid, or if its amount is missing or "
            "negative."
        ),
    ] = UNSET
    rests_on: Annotated[
        str | UnsetType,
        _RESTS_ON,
        about("Only if the risk does not rest on labeled predictions of the record's own version: what it rests on."),
    ] = UNSET
    correction: Annotated[
        str | UnsetType, about("Only if the latest labels corrected the risk: the id of that correction.")
    ] = UNSET
    snapshot_risk: Annotated[float | UnsetType, about("Only with a correction: the risk without it.")] = UNSET
    error: Annotated[str | UnsetType, about("Only if the record is invalid: the cause.")] = UNSET
    decided: Annotated[
        Decision | UnsetType, about("Only from `/v1/score`, with cases: the decision, if the record already has one.")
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
