"""What an evaluation finds: the fields of `evaluate --json`."""

from typing import Literal

import numpy as np

from reference.core.schema import Frozen

RISK = "risk"
REVIEW_RATES = (0.01, 0.05, 0.1, 0.2)
COVERAGES = np.arange(1, 101) / 100

Gain = Literal["clear", "unclear", "none", "unknown"]


class Ranking(Frozen):
    augrc: float
    caught: dict[str, float | None]  # the share of the errors, by review rate
    accepted_error: list[float]  # at each of COVERAGES


class Cost(Frozen):
    """The review rates that an error target takes. The observed ones are chosen in hindsight, and promise nothing."""

    max_error: float
    observed: float
    observed_with_confidence: float | None
    certified: float | None
    labels_needed: int | None
    reason: str | None  # why it is not certified


class Bin(Frozen):
    share: float
    expected: float
    observed: float


class Calibration(Frozen):
    expected_error: float
    gap: float  # the mean distance between the bins' expected and observed errors
    bins: list[Bin]


class ClassResult(Frozen):
    name: str
    rows: int
    error: float
    reviewed: float
    miss: float  # wrong and accepted


class Evaluation(Frozen):
    judges: Literal["model", "surrogate"]
    rows: int
    errors: int
    error: float
    gain: Gain  # over the model's confidence
    conclusion: str
    scores: dict[str, Ranking]
    costs: list[Cost]
    certificate_level: float
    calibration: dict[str, Calibration]
    review_rate: float  # the one that `classes` is for
    classes: list[ClassResult]
    warnings: list[str]
