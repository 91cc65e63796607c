"""manifest.json: what a snapshot is, what it expects, and what it promises."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from reference.core.options import Distance, Policy
from reference.core.schema import Frozen, Schema

FORMAT = 2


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
    reason: str | None = None  # why the snapshot is not certified
    labels_needed: int | None = None


class Expected(Frozen):
    """What the threshold does to randomly sampled rows that were held out. An estimate, not a promise."""

    review_rate: float
    error: float
    accepted_error: float | None
    miss: dict[str, float]  # P(wrong and accepted | true class)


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
    risk_model: Literal["combined", "confidence"]
    threshold: float
    distance_gate: float
    policy: Policy
    certificate: Certificate | None
    expected: Expected
    warnings: list[str]
