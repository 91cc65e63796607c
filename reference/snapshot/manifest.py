"""manifest.json: what a snapshot is, what it expects, and what it promises."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field, ValidationError

from reference.core.errors import InputError, quoted
from reference.core.options import Distance, Policy
from reference.core.schema import Frozen, Schema

FORMAT = 2
Basis = Literal["labels", "training_rows", "model_confidence", "nothing"]


class Count(Frozen):
    rows: int
    errors: int  # wrong and accepted


class Certificate(Frozen):
    calibration_rows: int
    accepted: Count | None = None
    per_class: dict[str, Count] = Field(default_factory=dict)
    first_seen: datetime | None = None  # the period that the calibration rows cover, where their times are known
    last_seen: datetime | None = None
    undated_rows: int = 0
    skipped_rows: int = 0  # audits without a label, which count as errors wherever they are accepted
    reason: str | None = None  # why the snapshot is not certified
    labels_needed: int | None = None
    may_need_more: bool = False  # `labels_needed` is only the least that could do


class Expected(Frozen):
    """What the threshold does to randomly sampled rows that were held out. An estimate, not a promise."""

    review_rate: float
    error: float
    accepted_error: float | None
    miss: dict[str, float]  # P(wrong and accepted | true class)
    cost: float | None = None  # with costs: that of the errors, for each record
    accepted_cost: float | None = None  # the part of it that is accepted


class Normal(Frozen):
    """The traffic that counts as normal. Drift is measured against it, and `review_rate` is met on it."""

    source: Literal["reference", "labeled audits", "rebaseline", "first sample"]
    rows: int
    first_seen: datetime | None = None
    last_seen: datetime | None = None


class Manifest(Frozen):
    format: int = FORMAT
    id: str = ""  # a digest of all else here but the time, and of the arrays
    created_at: datetime
    judges: Literal["model", "surrogate"]
    certified: bool
    model_version: str | None
    classes: list[str]
    inputs: Schema
    distance: Distance
    rows: int  # fitted
    training_rows: int = 0  # fitted
    risk_model: Literal["combined", "confidence"]
    threshold: float
    distance_gate: float
    cost_threshold: float | None = None  # with costs: the highest expected cost that is accepted
    policy: Policy
    certificate: Certificate | None
    expected: Expected
    warnings: list[str]
    # Format 1 has none of these.
    threshold_range: tuple[float, float] | None = None  # how far a stream may move the threshold; None if not at all
    normal: Normal | None = None
    labeled_rows: int | None = None  # fitted or calibrating
    judged_rows: int | None = None  # those of them that hold the model's outputs
    rests_on: Basis = "labels"  # anything else until a first fit: `expected` is then only what the risk claims

    @classmethod
    def read(cls, content: bytes, name: str) -> Self:
        """One that is sound but for an unknown option is from a later release, and must not be called damaged."""
        try:
            return cls.model_validate_json(content)
        except ValidationError as error:
            if any(one["type"] != "extra_forbidden" for one in error.errors()):
                raise
            field = quoted(".".join(map(str, error.errors()[0]["loc"])))
            raise InputError(f"{name} has the field {field}, which this release does not know. Upgrade it.") from None
