"""What the monitor would do for this model, measured on held-out folds of its reference."""

import numpy as np

from reference.analysis.findings import (
    COVERAGES,
    REVIEW_RATES,
    RISK,
    Bin,
    Calibration,
    ClassResult,
    Cost,
    Evaluation,
    Gain,
    Ranking,
)
from reference.core.arrays import Bools, Floats
from reference.core.options import Options
from reference.core.schema import Schema
from reference.data.roles import Roles
from reference.data.rows import Rows
from reference.data.splits import folds
from reference.fitting.calibration import certificate_for, set_aside
from reference.fitting.fit import prepared
from reference.fitting.scorer import FittedScorer, Progress, fit_scorer, silent
from reference.measures.evidence import MEASURES
from reference.measures.trees import Trees, best_pruning
from reference.scoring.signals import CONFIDENCE
from reference.scoring.thresholds import distance_gate, threshold_for_rate
from reference.snapshot.manifest import Certificate
from reference.stats.risk_coverage import Curve, advantage, augrc

_TARGETS, _TARGETS_SHOWN = (0.3, 0.2, 0.15, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001), 5
_BINS = 10
_CLEAR = 2.0  # standard errors
_FEW_ERRORS = 30
_PRUNING_ROWS = 10_000


def evaluate_rows(rows: Rows, roles: Roles, options: Options, progress: Progress = silent) -> Evaluation:
    rows, options, warnings = prepared(rows, options)
    result = fit_scorer(rows, roles.schema, options, lambda step, done: progress(step, 0.6 * done))
    held, outputs = result.held_out, result.scorer.assessor.outputs
    judged = rows[held.judged]
    wrong, weights = held.wrong[held.judged], judged.weights
    error = float(np.average(wrong, weights=weights))

    probabilities = {RISK: held.cross_validated_risk[held.judged]}
    if outputs in ("confidence", "probabilities"):
        probabilities[CONFIDENCE] = 1 - judged.records.confidence
    measures = held.measures | _held_out_tree_measures(rows, result, options.seed)
    measures["svm_margin"] = -measures["svm_margin"]  # the one measure on which lower is harder
    doubts = probabilities | {name: measures[name][held.judged] for name in MEASURES}
    curves = {name: Curve.of(doubt, wrong, weights) for name, doubt in doubts.items()}
    scores = {
        name: Ranking(
            augrc=augrc(doubts[name], wrong, weights),
            caught={f"{rate:g}": curve.caught(rate) for rate in REVIEW_RATES},
            accepted_error=curve.accepted_error(COVERAGES).round(6).tolist(),
        )
        for name, curve in curves.items()
    }

    targets = [target for target in _TARGETS if target < error][:_TARGETS_SHOWN]
    certificates = _certificates(
        rows, roles.schema, options, targets, lambda step, done: progress(f"Certificates: {step}", 0.6 + 0.4 * done)
    )
    costs = [
        Cost(
            max_error=target,
            observed=curves[RISK].review_rate_for(target),
            observed_with_confidence=curves[CONFIDENCE].review_rate_for(target) if CONFIDENCE in curves else None,
            certified=review_rate,
            labels_needed=certificate.labels_needed,
            reason=certificate.reason,
        )
        for target, (review_rate, certificate) in zip(targets, certificates, strict=True)
    ]

    gate = distance_gate(held.doubts.distance, rows.weights, options.review_rate)
    decisive = held.doubts.take(held.judged)._replace(risk=probabilities[RISK])
    accepted = decisive.accepted(threshold_for_rate(decisive, gate, weights, options.review_rate), gate)
    gain = _gain(result, probabilities, wrong, weights)
    if wrong.sum() < _FEW_ERRORS:
        warnings.append(f"The reference holds only {wrong.sum()} errors, so these figures are rough. Label more rows.")
    return Evaluation(
        judges="surrogate" if outputs == "none" else "model",
        rows=len(judged),
        errors=int(wrong.sum()),
        error=error,
        gain=gain,
        conclusion=_conclusion(gain, scores, surrogate=outputs == "none"),
        scores=scores,
        costs=costs,
        certificate_level=options.certificate_level,
        calibration={name: _calibration(values, wrong, weights) for name, values in probabilities.items()},
        review_rate=options.review_rate,
        classes=_classes(judged, wrong, accepted),
        warnings=[*roles.warnings, *result.warnings, *warnings],
    )


def _held_out_tree_measures(rows: Rows, result: FittedScorer, seed: int) -> dict[str, Floats]:
    """Training reads these off the deployed tree, which grew deeper around the very rows that are hard."""
    points = result.scorer.encoder.encode(rows.records)[0].native
    (classes, labels), fold_of = rows.coded(), folds(rows)
    sample = np.random.default_rng(seed).permutation(len(rows))[:_PRUNING_ROWS]
    pruning = best_pruning(points[sample], labels[sample])
    measures: dict[str, Floats] = {}
    for held in (fold_of == fold for fold in np.unique(fold_of)):
        trees = Trees.fit(points[~held], labels[~held], len(classes), pruning)
        for name, values in trees.leaves(points[held]).adjusted().items():
            measures.setdefault(name, np.empty(len(rows)))[held] = values
    return measures


def _certificates(
    rows: Rows, schema: Schema, options: Options, targets: list[float], progress: Progress
) -> list[tuple[float | None, Certificate]]:
    """The review rate that `fit --max-error` would report for each target, from one fit for all of them."""
    fitted, calibration = set_aside(rows, schema.outputs, options)
    if not targets or len(fitted) == len(rows):
        reason = "A weighted reference is not a random sample of traffic." if options.weight else "Too few rows."
        return [(None, Certificate(calibration_rows=0, reason=reason))] * len(targets)
    result = fit_scorer(fitted, schema, options, progress)
    held, results = result.held_out, []
    gate, own = distance_gate(held.doubts.distance, fitted.weights, options.review_rate), held.doubts.take(held.judged)
    for target in targets:
        aimed = options.model_copy(update={"max_error": target})
        threshold, certificate = certificate_for(result.scorer, own.risk, calibration, gate, aimed)
        results.append((None if threshold is None else float(np.mean(~own.accepted(threshold, gate))), certificate))
    return results


def _gain(result: FittedScorer, probabilities: dict[str, Floats], wrong: Bools, weights: Floats) -> Gain:
    if CONFIDENCE not in probabilities:
        return "unknown"
    lead = advantage(probabilities[RISK], probabilities[CONFIDENCE], wrong, weights)
    if result.scorer.risk_model.names == [CONFIDENCE] or lead <= 0:
        return "none"
    return "clear" if lead >= _CLEAR else "unclear"


def _conclusion(gain: Gain, scores: dict[str, Ranking], *, surrogate: bool) -> str:
    caught = {name: score.caught["0.1"] for name, score in scores.items()}
    if caught[RISK] is None:
        return "No held-out prediction is wrong, so there is nothing to rank."
    if gain == "none":
        return (
            "The monitor adds nothing over the model's confidence in ranking this reference's errors. "
            "What it still gives is a calibrated risk, the distance gate and a certificate."
        )
    found = f"Reviewing 10% of records catches {caught[RISK]:.0%} of the"
    if surrogate:
        return (
            f"{found} errors of the monitor's own SVM, which says nothing of your model. "
            "To judge that, add its predictions on rows that it was not trained on."
        )
    if gain == "unknown":
        return (
            f"{found} model's errors, where a random sample catches 10%. "
            "Add the model's confidence or probabilities to see whether the monitor beats them."
        )
    lower = 1 - scores[RISK].augrc / scores[CONFIDENCE].augrc
    opening = {
        "clear": "The monitor finds errors better than the model's confidence does.",
        "unclear": "The monitor may add nothing over the model's confidence: its lead is within sampling noise.",
    }[gain]
    return (
        f"{opening} {found} errors, against {caught[CONFIDENCE]:.0%} by confidence. "
        f"Averaged over all review rates, {lower:.0%} fewer errors get through."
    )


def _calibration(risk: Floats, wrong: Bools, weights: Floats) -> Calibration:
    edges = np.quantile(risk, np.arange(1, _BINS) / _BINS, weights=weights, method="inverted_cdf")
    _, bins = np.unique(np.searchsorted(edges, risk), return_inverse=True)
    mass = np.bincount(bins, weights)
    shares = mass / mass.sum()
    expected, observed = (np.bincount(bins, weights * values) / mass for values in (risk, wrong))
    return Calibration(
        expected_error=shares @ expected,
        gap=shares @ abs(expected - observed),
        bins=[Bin(share=s, expected=e, observed=o) for s, e, o in zip(shares, expected, observed, strict=True)],
    )


def _classes(rows: Rows, wrong: Bools, accepted: Bools) -> list[ClassResult]:
    """By true class, with the most missed first."""
    names, codes = rows.coded()
    mass = np.bincount(codes, rows.weights)
    shares = (np.bincount(codes, rows.weights * holds) / mass for holds in (wrong, ~accepted, wrong & accepted))
    results = [
        ClassResult(name=name, rows=count, error=error, reviewed=reviewed, miss=miss)
        for name, count, error, reviewed, miss in zip(names, np.bincount(codes), *shares, strict=True)
    ]
    return sorted(results, key=lambda result: -result.miss)
