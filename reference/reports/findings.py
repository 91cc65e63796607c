"""What an evaluation finds: the fields of `evaluate --json`."""

from typing import Literal

import numpy as np

from reference.core.schema import Frozen
from reference.reports.slices.conditions import Slices

RISK, EXPECTED_COST, PROBABILITY_COST = "risk", "expected_cost", "probability_times_cost"
REVIEW_RATES = (0.01, 0.05, 0.1, 0.2)
COVERAGES = np.arange(1, 101) / 100
COST_RATES = np.arange(101) / 200

Gain = Literal["clear", "unclear", "none", "unknown"]


class Ranking(Frozen):
    augrc: float
    caught: dict[str, float | None]  # the share of the errors, by review rate
    accepted_error: list[float]  # at each of COVERAGES


class Target(Frozen):
    """The review rates that an error target takes. The observed ones are chosen in hindsight, and promise nothing."""

    max_error: float
    observed: float
    observed_with_confidence: float | None
    certified: float | None
    labels_needed: int | None
    may_need_more: bool  # `labels_needed` is only the least that could do
    reason: str | None  # why it is not certified


class Comparison(Frozen):
    """The share of the errors, or of their cost, that is reviewed: by the monitor, and by the model's own outputs."""

    monitor: float | None  # None if there is nothing to catch
    peer: float | None = None
    interval: tuple[float, float] | None = None  # of monitor − peer, at 95%
    gain: Gain


class CostRemoved(Frozen):
    """Of the rows whose amounts are known."""

    mean_cost: float  # for each record, with no review
    at_review_rate: Comparison
    removed: dict[str, dict[str, float | None]]  # for EXPECTED_COST and PROBABILITY_COST, by review rate
    curves: dict[str, list[float]]  # the same, at each of COST_RATES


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
    badly_served: bool  # its error is surely over a half, or its miss over a quarter, and twice that of all rows


class SegmentResult(Frozen):
    rows: int
    error: float
    reviewed: float
    miss: float  # wrong and accepted


class ValueResult(SegmentResult):
    value: str | None  # None where it is missing


class Segment(Frozen):
    column: str
    values: list[ValueResult]  # the most frequent first
    others: SegmentResult | None  # all the other values together


class Evaluation(Frozen):
    judges: Literal["model", "surrogate"]
    rows: int
    errors: int
    error: float
    weighted: bool
    training_rows: int
    gain: Gain  # over the model's confidence, at `review_rate`
    at_review_rate: Comparison
    cost_removed: CostRemoved | None
    conclusion: str  # its paragraphs are apart by a blank line
    scores: dict[str, Ranking]
    costs: list[Target]
    certificate_level: float
    calibration: dict[str, Calibration]
    review_rate: float  # the one that was asked for
    classes: list[ClassResult]
    segments: list[Segment]
    slices: Slices
    warnings: list[str]
