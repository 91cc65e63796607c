"""A threshold whose error is provably under a target: Learn-then-Test, with fixed sequences from four starts.

Angelopoulos, Bates, Candès, Jordan and Lei, "Learn then Test: Calibrating Predictive Algorithms to Achieve Risk
Control" (2021).
"""

import math

import numpy as np

from reference.arrays import Bools, Cells, Floats
from reference.errors import quoted
from reference.manifest import Certificate, Count
from reference.options import Policy
from reference.risk import HIGHEST_THRESHOLD
from reference.scorer import Doubts

_CANDIDATES = np.arange(1, 51) / 50
_STARTS = (0.2, 0.4, 0.6, 0.8)


def clean_rows_needed(target: float, level: float) -> int:
    """How many rows without an error it takes to certify the target from one start.

    >>> clean_rows_needed(0.01, 0.95)
    437
    """
    return math.ceil(math.log((1 - level) / len(_STARTS)) / math.log(1 - target))


def certify(
    fit_risk: Floats, calibration: Doubts, gate: float, wrong: Bools, labels: Cells, policy: Policy
) -> tuple[float | None, Certificate]:
    """The loosest certified threshold, if any. Candidates come from FIT's risk, and are tested on CAL alone."""
    quantiles = np.quantile(np.minimum(fit_risk, HIGHEST_THRESHOLD), _CANDIDATES, method="inverted_cdf")
    candidates = np.unique(quantiles)
    accepted = np.array([calibration.accepted(threshold, gate) for threshold in candidates])
    slipped = accepted & wrong
    tests = _tests(accepted, slipped, labels, policy)
    p_values = np.max([_p_value(errors, rows, target) for errors, rows, target in tests], axis=0)

    levels = np.zeros(len(candidates))
    # A start with too few rows would waste its share. Moving it looks at no label, so it costs no validity.
    least = 1.25 * clean_rows_needed(policy.max_error, policy.certificate_level) if policy.max_error else 0
    earliest = min(int(np.searchsorted(accepted.sum(axis=1), least)), len(candidates) - 1)
    for start in _STARTS:
        at = int(np.searchsorted(candidates, quantiles[round(start * len(quantiles)) - 1]))
        levels[max(at, earliest)] += (1 - policy.certificate_level) / len(_STARTS)
    best, carry = None, 0.0
    for at, (share, p_value) in enumerate(zip(levels, p_values, strict=True)):
        carry = share + carry if p_value <= share + carry else 0.0
        if carry:
            best = at
    if best is None:
        return None, _refusal(tests, levels > 0, labels, policy)
    per_class = {
        name: Count(rows=int((labels == name).sum()), errors=int(slipped[best, labels == name].sum()))
        for name in sorted(set(labels))
    }
    count = Count(rows=int(accepted[best].sum()), errors=int(slipped[best].sum()))
    return float(candidates[best]), Certificate(calibration_rows=len(labels), accepted=count, per_class=per_class)


def _tests(accepted: Bools, slipped: Bools, labels: Cells, policy: Policy) -> list[tuple[Floats, Floats, float]]:
    """For each target, the errors and the rows at every candidate."""
    tests = [(slipped.sum(axis=1), accepted.sum(axis=1), policy.max_error)] if policy.max_error else []
    for name, target in policy.max_miss.items():
        members = labels == name
        tests.append((slipped[:, members].sum(axis=1), np.full(len(accepted), members.sum()), target))
    return tests


def _p_value(errors: Floats, rows: Floats, target: float) -> Floats:
    from scipy.stats import binom

    p_values: Floats = binom.cdf(errors, rows, target)
    return p_values


def _refusal(tests: list[tuple[Floats, Floats, float]], starts: Bools, labels: Cells, policy: Policy) -> Certificate:
    """Say which target failed, and how many labels would do if the error rates seen so far are the true ones."""
    names = ["max_error"] * bool(policy.max_error) + [f"max_miss of {quoted(name)}" for name in policy.max_miss]
    level = (1 - policy.certificate_level) / len(_STARTS)
    growth = np.geomspace(1, 1000, 146)[:, None]
    needs = []
    for name, (errors, rows, target) in zip(names, tests, strict=True):
        tried = np.arange(len(rows)) <= np.flatnonzero(starts)[-1]  # more rows would let a start be stricter
        tried &= rows >= 0.15 * rows.max()
        errors, rows = errors[tried], np.maximum(rows[tried], 0.5)
        passes = (_p_value(np.round(errors * growth), np.floor(rows * growth), target) <= level).any(axis=1)
        at = int((errors / rows).argmin()) if errors.any() else -1
        seen = f"{name} = {target:g} is not shown: at best {errors[at]:.0f} of {rows[at]:.0f} calibration rows err"
        needs.append((float(growth[passes.argmax(), 0]) if passes.any() else math.inf, seen, target))
    factor, seen, target = max(needs)
    if factor == math.inf:
        reason = f"{seen}. At that rate no number of labels would certify it: loosen the target or improve the model."
        return Certificate(calibration_rows=len(labels), reason=reason)
    floor = clean_rows_needed(target, policy.certificate_level)
    needed = int(float(f"{2 * max(max(factor, 1.25) * len(labels), floor):.2g}"))  # half of the rows calibrate
    reason = f"{seen}. It needs about {needed:,} randomly sampled labeled rows in all."
    return Certificate(calibration_rows=len(labels), reason=reason, labels_needed=needed)
