"""The review rate that each error target takes, in hindsight and with a certificate."""

import numpy as np

from reference.core.options import Options
from reference.core.schema import Schema
from reference.data.rows import Rows
from reference.fitting.calibration import certificate_for, set_aside
from reference.fitting.out_of_fold import Progress
from reference.fitting.plan import gate_for, planned
from reference.fitting.scorer import fit_scorer
from reference.reports.findings import RISK, Target
from reference.scoring.signals import CONFIDENCE
from reference.scoring.training import Training
from reference.snapshot.manifest import Certificate
from reference.stats.risk_coverage import Curve

_TARGETS, _SHOWN = (0.3, 0.2, 0.15, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001), 5
_Result = tuple[float | None, Certificate]  # the certified review rate, if there is one


def error_targets(
    rows: Rows,
    schema: Schema,
    options: Options,
    training: Training | None,
    curves: dict[str, Curve],
    progress: Progress,
) -> list[Target]:
    """A few targets under the model's error, from loose to strict."""
    targets = [target for target in _TARGETS if target < curves[RISK].slipped[-1]][:_SHOWN]
    results = _consistent(_certificates(rows, schema, options, training, targets, progress))
    return [
        Target(
            max_error=target,
            observed=curves[RISK].review_rate_for(target),
            observed_with_confidence=curves[CONFIDENCE].review_rate_for(target) if CONFIDENCE in curves else None,
            certified=review_rate,
            labels_needed=certificate.labels_needed,
            may_need_more=certificate.may_need_more,
            reason=certificate.reason,
        )
        for target, (review_rate, certificate) in zip(targets, results, strict=True)
    ]


def _certificates(
    rows: Rows, schema: Schema, options: Options, training: Training | None, targets: list[float], progress: Progress
) -> list[_Result]:
    """The review rate that `fit --max-error` would report for each target, from one fit for all of them."""
    fitted, calibration = set_aside(rows, schema.outputs, options)
    if not targets or len(fitted) == len(rows):
        reason = "A weighted reference is not a random sample of traffic." if options.weight else "Too few rows."
        return [(None, Certificate(calibration_rows=0, reason=reason))] * len(targets)
    result = fit_scorer(fitted, schema, options, progress, training)
    held, results = result.held_out, []
    gate, own = gate_for(held.doubts.distance, fitted.weights, options), held.doubts.take(held.judged)
    fixed = planned(own, gate, fitted.weights[held.judged], options)
    for target in targets:
        aimed = options.model_copy(update={"max_error": target})
        threshold, certificate = certificate_for(result.scorer, own.risk, calibration, fixed, aimed)
        reviewed = None if threshold is None else float(np.mean(~fixed._replace(risk=threshold).accept(own)))
        results.append((reviewed, certificate))
    return results


def _consistent(results: list[_Result]) -> list[_Result]:
    """A stricter target never takes fewer labels. Its own estimate can be lower only where it is a mere minimum."""
    consistent, most = [], 0
    for review_rate, certificate in results:
        if (needed := certificate.labels_needed) and needed < most:
            reason = (certificate.reason or "").replace(f"about {needed:,} ", f"about {most:,} ")
            certificate = certificate.model_copy(
                update={"labels_needed": most, "may_need_more": True, "reason": reason}
            )
        most = max(most, needed or 0)
        consistent.append((review_rate, certificate))
    return consistent
