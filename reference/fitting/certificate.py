"""A threshold whose error is provably under a target: Learn-then-Test, with fixed sequences from four starts.

Angelopoulos, Bates, Candès, Jordan and Lei, "Learn then Test: Calibrating Predictive Algorithms to Achieve Risk
Control" (2021).
"""

import math
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from reference.core.arrays import Bools, Cells, Floats, Ints
from reference.core.errors import quoted
from reference.core.options import Options, Policy
from reference.core.schema import Schema
from reference.data.rows import Rows
from reference.data.splits import CALIBRATION_SHARE, split
from reference.fitting.common import SharedFit
from reference.fitting.near_copies import with_clumps_as_groups
from reference.fitting.plan import Thresholds
from reference.fitting.scorer import has_outputs
from reference.scoring.decision import Doubts
from reference.scoring.risk import HIGHEST_THRESHOLD
from reference.scoring.scorer import Scorer
from reference.snapshot.manifest import Certificate, Count

_CANDIDATES = np.arange(1, 51) / 50
_STARTS = (0.2, 0.4, 0.6, 0.8)
_GROWTHS = np.geomspace(1.2, 1000, 70)  # of the calibration rows, tried for the estimate of the labels needed


class _Test(NamedTuple):
    """One target, with its counts at every candidate."""

    name: str
    target: float
    errors: Floats
    rows: Floats

    def p_values(self) -> Floats:
        from scipy.stats import binom

        p_values: Floats = binom.cdf(self.errors, self.rows, self.target)
        return p_values

    def grown(self, growth: float, caution: float) -> "_Test":
        """With more rows that err at the same rate, or with `caution` at a rate that is somewhat higher."""
        errors = growth * (self.errors + caution / 2)
        return self._replace(errors=np.round(errors + caution * np.sqrt(errors)), rows=np.floor(growth * self.rows))


def clean_rows_needed(target: float, level: float) -> int:
    """How many rows without an error it takes to certify the target from one start.

    >>> clean_rows_needed(0.01, 0.95)
    437
    """
    return math.ceil(math.log((1 - level) / len(_STARTS)) / math.log(1 - target))


def certify(
    fit_risk: Floats,
    calibration: Doubts,
    gate: float,
    wrong: Bools,
    labels: Cells,
    policy: Policy,
    cost_threshold: float | None = None,
) -> tuple[float | None, Certificate]:
    """The loosest certified threshold, if any. Candidates come from FIT's risk, and are tested on CAL alone.

    The gate and the cost threshold come from FIT too, so what is tested is the whole rule that will decide.
    A row whose label is None was skipped by the reviewers. It must be marked wrong, and counts against every class.
    """
    quantiles = np.quantile(np.minimum(fit_risk, HIGHEST_THRESHOLD), _CANDIDATES, method="inverted_cdf")
    candidates = np.unique(quantiles)
    starts = np.searchsorted(candidates, [quantiles[round(start * len(quantiles)) - 1] for start in _STARTS])
    accepted = np.array([calibration.accepted(threshold, gate, cost_threshold) for threshold in candidates])
    slipped = accepted & wrong
    tests = _tests(accepted, slipped, labels, policy)
    best = _loosest_certified(tests, starts, policy)
    if best is None:
        return None, _refusal(tests, starts, len(labels), policy)
    per_class = {
        name: Count(rows=int((labels == name).sum()), errors=int(slipped[best, labels == name].sum()))
        for name in sorted(set(labels) - {None})
    }
    count = Count(rows=int(accepted[best].sum()), errors=int(slipped[best].sum()))
    return float(candidates[best]), Certificate(calibration_rows=len(labels), accepted=count, per_class=per_class)


def _tests(accepted: Bools, slipped: Bools, labels: Cells, policy: Policy) -> list[_Test]:
    """max_error comes first."""
    tests = []
    if policy.max_error:
        tests.append(_Test("max_error", policy.max_error, slipped.sum(axis=1), accepted.sum(axis=1)))
    for name, target in policy.max_miss.items():
        members, skipped = labels == name, slipped[:, ~labels.astype(bool)].sum(axis=1)
        errors = slipped[:, members].sum(axis=1) + skipped
        tests.append(_Test(f"max_miss of {quoted(name)}", target, errors, members.sum() + skipped))
    return tests


def _loosest_certified(tests: list[_Test], starts: Ints, policy: Policy) -> int | None:
    p_values = np.max([test.p_values() for test in tests], axis=0)
    if policy.max_error:
        # A start with too few rows would waste its share. Moving it looks at no label, so it costs no validity.
        least = 1.25 * clean_rows_needed(policy.max_error, policy.certificate_level)
        starts = np.clip(starts, np.searchsorted(tests[0].rows, least), len(p_values) - 1)
    shares = np.bincount(starts, minlength=len(p_values)) * (1 - policy.certificate_level) / len(_STARTS)
    best, carry = None, 0.0
    for at, (share, p_value) in enumerate(zip(shares, p_values, strict=True)):
        carry = share + carry if p_value <= share + carry else 0.0
        if carry:
            best = at
    return best


def _refusal(tests: list[_Test], starts: Ints, rows: int, policy: Policy) -> Certificate:
    """Say which target is furthest from shown, and about how many labels would show them all."""
    worst = max(tests, key=lambda test: test.p_values()[starts].min())
    at = starts[worst.p_values()[starts].argmin()]
    if not worst.rows[at]:
        reason = f"{worst.name} = {worst.target:.3g} is not proven: no calibration row tests it. It needs more labels."
        return Certificate(calibration_rows=rows, reason=reason)
    seen = (
        f"{worst.name} = {worst.target:.3g} is not proven: {worst.errors[at]} of {worst.rows[at]} calibration rows err"
    )
    # At exactly the rates seen, a number would do less than half of the time, so it is only the least that could.
    cautious = _growth_needed(tests, starts, policy, caution=1.0)
    if (growth := cautious or _growth_needed(tests, starts, policy, caution=0.0)) is None:
        reason = f"{seen}. At that rate no number of labels would certify it: loosen the target or improve the model."
        return Certificate(calibration_rows=rows, reason=reason)
    needed = int(float(f"{2 * growth * rows:.2g}"))  # half of the rows calibrate
    reason = f"{seen}. It needs about {needed:,} randomly sampled labeled rows in all."
    if not cautious:
        reason += " That is the least, and the rows so far cannot show that any number would do."
    return Certificate(calibration_rows=rows, reason=reason, labels_needed=needed, may_need_more=not cautious)


def _growth_needed(tests: list[_Test], starts: Ints, policy: Policy, caution: float) -> float | None:
    """The same walk on more rows."""
    for growth in _GROWTHS.tolist():
        if _loosest_certified([test.grown(growth, caution) for test in tests], starts, policy) is not None:
            return float(growth)
    return None


class Skipped(NamedTuple):
    """Audits that reviewers left without a label. The hard ones are the likeliest to be, so each counts as an error."""

    rows: Rows  # whose labels are None
    forgotten: int = 0  # more of them, of which nothing else is known
    overlooked: float = 0  # the most of the model's errors that the labeled audits may miss, as a share

    def stricter(self, options: Options) -> Options:
        """With the targets that the labels must meet, for the truth to meet the user's."""
        seen = 1 - min(0.9, self.overlooked)
        misses = {name: seen * target for name, target in options.max_miss.items()}
        return options.model_copy(
            update={"max_error": options.max_error and seen * options.max_error, "max_miss": misses}
        )


def set_aside(
    rows: Rows, schema: Schema, options: Options, skipped: Skipped | None = None, common: SharedFit | None = None
) -> tuple[Rows, Rows]:
    """The rows to fit, and those that calibrate. A row without any version's outputs tests nothing, so it is fitted."""
    pool, outputs = with_clumps_as_groups(rows + skipped.rows if skipped else rows, schema, options), schema.outputs
    if is_judged := outputs != "none" and (judged := has_outputs(pool, outputs, options.model_version)).any():
        elsewhere = np.array([name in common.judged for name in pool.names.tolist()]) if common else False
        pool = replace(pool, certifies=pool.certifies & (judged | elsewhere))
    fitted, calibration = split(pool)
    if is_judged:
        calibration = calibration[has_outputs(calibration, outputs, options.model_version)]
    fitted = fitted[fitted.labels.astype(bool)]
    if options.weight or len(set(fitted.labels)) < 2 or not fitted.sampled.any():
        return rows, rows[:0]
    return fitted, calibration


def certificate_for(
    scorer: Scorer,
    fit_risk: Floats,
    calibration: Rows,
    fixed: Thresholds,
    options: Options,
    skipped: Skipped | None = None,
) -> tuple[float | None, Certificate]:
    """The gate and the cost threshold of `fixed` are tested with each candidate, so they must come from fitted rows."""
    if options.weight:
        return None, Certificate(calibration_rows=0, reason="A weighted reference is not a random sample of traffic.")
    doubts, predictions, _ = scorer.score_all(calibration.records)
    # Zeros stand in for the forgotten audits, so that every threshold accepts them.
    unseen = math.ceil((skipped.forgotten if skipped else 0) * CALIBRATION_SHARE)
    doubts = Doubts._make(np.pad(column, (0, unseen)) for column in doubts)
    wrong = np.append(predictions != calibration.labels, np.ones(unseen, bool))
    labels = np.append(calibration.labels, np.full(unseen, None))
    threshold, certificate = certify(
        fit_risk,
        doubts,
        fixed.gate,
        wrong,
        labels,
        (skipped.stricter(options) if skipped else options).policy,
        fixed.cost,
    )

    lacking, reason = int((~labels.astype(bool)).sum()), certificate.reason
    if certificate.labels_needed and calibration.groups.astype(bool).any():
        reason = f"{reason} A group, or rows that are nearly copies, count as one row."
    if reason and skipped and skipped.overlooked:
        reason = f"{reason} That is {skipped.overlooked:.0%} under your target, for errors that reviewers may miss."
    if reason and lacking:
        reason = f"{reason} {lacking:,} skipped audits count as errors where they are accepted: label them."
    details = {"undated_rows": int(np.isnan(calibration.times).sum()), "skipped_rows": lacking, "reason": reason}
    return threshold, certificate.model_copy(update=details | period(calibration))


def period(rows: Rows) -> dict[str, datetime]:
    """`first_seen` and `last_seen`, if any row's time is known."""
    times = rows.times[~np.isnan(rows.times)]
    if not len(times):
        return {}
    return {
        "first_seen": datetime.fromtimestamp(times.min(), UTC),
        "last_seen": datetime.fromtimestamp(times.max(), UTC),
    }
