"""What the monitor would do for this model, measured on held-out folds of its reference."""

from dataclasses import replace

import numpy as np

from reference.core.arrays import Bools, Floats
from reference.core.options import Options
from reference.core.schema import Schema
from reference.data.roles import Roles
from reference.data.rows import Rows
from reference.data.splits import folds
from reference.fitting.baseline import with_training
from reference.fitting.certificate import certificate_for, set_aside
from reference.fitting.costs import HeldOutCosts
from reference.fitting.fit import prepared, sampled_gate
from reference.fitting.out_of_fold import PRUNING_ROWS, Progress, part_of, silent
from reference.fitting.plan import planned
from reference.fitting.scorer import FittedScorer, HeldOut, fit_scorer
from reference.measures.evidence import MEASURES
from reference.measures.trees import Trees, best_pruning
from reference.reports.conclusion import about_classes, about_costs, about_errors, compare
from reference.reports.findings import (
    COST_RATES,
    COVERAGES,
    EXPECTED_COST,
    PROBABILITY_COST,
    REVIEW_RATES,
    RISK,
    Bin,
    Calibration,
    ClassResult,
    Comparison,
    CostRemoved,
    Evaluation,
    Ranking,
    Target,
)
from reference.reports.pages.slices import about_slices
from reference.reports.segments import SegmentValues, segment_results
from reference.reports.slices.conditions import Column, Slices
from reference.reports.slices.confirmation import find_slices
from reference.scoring.baseline import Baseline
from reference.scoring.signals import CONFIDENCE
from reference.scoring.training import Training
from reference.snapshot.manifest import Certificate
from reference.stats.risk_coverage import Curve, augrc, least_share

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
    fitted, calibration = set_aside(rows, schema, options)
    if not targets or len(fitted) == len(rows):
        reason = "A weighted reference is not a random sample of traffic." if options.weight else "Too few rows."
        return [(None, Certificate(calibration_rows=0, reason=reason))] * len(targets)
    result = fit_scorer(fitted, schema, options, progress, training)
    held, results = result.held_out, []
    own = held.doubts.take(random := held.judged & fitted.sampled)
    fixed = planned(own, sampled_gate(held, fitted, options), fitted.weights[random], options)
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


_BINS = 10
_FEW_ERRORS = 30
_BAD_ERROR, _BAD_MISS = 0.5, 0.25


def evaluate_rows(
    rows: Rows,
    roles: Roles,
    options: Options,
    progress: Progress = silent,
    training: Training | None = None,
    segments: SegmentValues | None = None,
) -> Evaluation:
    rows, options, training, warnings = prepared(rows, roles, options, training)
    result = fit_scorer(rows, roles.schema, options, part_of(progress, 0, 0.6), training)
    held, outputs, rate = result.held_out, result.scorer.assessor.outputs, options.review_rate
    held = replace(held, judged=held.judged & rows.sampled)
    result, judged = replace(result, held_out=held), rows[held.judged]
    wrong, weights = held.wrong[held.judged], judged.weights

    probabilities = {RISK: held.cross_validated_risk[held.judged]}
    if outputs in ("confidence", "probabilities"):
        probabilities[CONFIDENCE] = 1 - judged.records.confidence
    doubts = probabilities | {name: own[held.judged] for name, own in _measures(rows, result, options).items()}
    curves = {name: Curve.of(doubt, wrong, weights) for name, doubt in doubts.items()}
    scores = {
        name: Ranking(
            augrc=augrc(doubts[name], wrong, weights),
            caught=_caught(curve, rate),
            accepted_error=curve.accepted_error(COVERAGES).round(6).tolist(),
        )
        for name, curve in curves.items()
    }
    if result.scorer.risk_model.names == [CONFIDENCE]:  # the two then differ only by the noise of the folds
        caught = curves[CONFIDENCE].caught(rate)
        errors, scores[RISK] = Comparison(monitor=caught, peer=caught, gain="none"), scores[CONFIDENCE]
        curves[RISK] = curves[CONFIDENCE]
    else:
        errors = compare(probabilities[RISK], probabilities.get(CONFIDENCE), 1.0 * wrong, weights, rate)
    costs = _cost_removed(held.costs, held.judged, rows.weights, rate, CONFIDENCE in curves) if held.costs else None
    accepted = _accepted(held, rows, options)
    classes, slices = _classes(judged, wrong, accepted), _slices(judged, roles.schema, wrong, options)
    paragraphs = [about_costs(costs.at_review_rate, rate) if costs else ""]
    if not costs or outputs == "none":  # with costs, records are not reviewed in order of risk
        paragraphs.append(about_errors(errors, scores, rate, surrogate=outputs == "none"))
    is_clear = (costs.at_review_rate if costs else errors).gain == "clear"
    paragraphs.insert(len(paragraphs) if is_clear else 0, about_classes(classes, rate))
    if slices.columns:
        paragraphs.append(about_slices(slices, "rows"))
    if wrong.sum() < _FEW_ERRORS:
        warnings.append(f"The reference holds only {wrong.sum()} errors, so these figures are rough. Label more rows.")
    if training:
        baseline = Baseline.fit({}, rows.weights, result.scorer.encoder.encode(rows.records)[0].native)
        warnings += with_training(baseline, result.scorer, roles.schema, rows.weights)[1]

    def later(step: str, done: float) -> None:
        progress(f"Certificates: {step}", 0.6 + 0.4 * done)

    return Evaluation(
        judges="surrogate" if outputs == "none" else "model",
        rows=len(judged),
        errors=int(wrong.sum()),
        error=float(np.average(wrong, weights=weights)),
        weighted=bool(options.weight),
        training_rows=len(training.row_names) if training else 0,
        gain=errors.gain,
        at_review_rate=errors,
        cost_removed=costs,
        conclusion="\n\n".join(filter(None, paragraphs)),
        scores=scores,
        costs=error_targets(rows, roles.schema, options, training, curves, later),
        certificate_level=options.certificate_level,
        calibration={name: _calibration(values, wrong, weights) for name, values in probabilities.items()},
        review_rate=rate,
        classes=classes,
        segments=segment_results(segments or {}, judged, wrong, accepted),
        slices=slices,
        warnings=[*warnings, *result.warnings],
    )


def _caught(curve: Curve, asked: float) -> dict[str, float | None]:
    return {f"{rate:g}": curve.caught(rate) for rate in sorted({*REVIEW_RATES, asked})}


def _measures(rows: Rows, result: FittedScorer, options: Options) -> dict[str, Floats]:
    """Each as a doubt. There are none without features."""
    if not (measures := dict(result.held_out.measures)):
        return {}
    if not result.scorer.training:
        measures |= _held_out_tree_measures(rows, result, options)
    measures["svm_margin"] = -measures["svm_margin"]  # the one measure on which lower is harder
    return {name: measures[name] for name in MEASURES}


def _held_out_tree_measures(rows: Rows, result: FittedScorer, options: Options) -> dict[str, Floats]:
    """Training reads these off the deployed tree, which grew deeper around the very rows that are hard."""
    points = result.scorer.encoder.encode(rows.records)[0].native
    classes, labels = rows.coded()
    sample = np.random.default_rng(options.seed).permutation(len(rows))[:PRUNING_ROWS]
    pruning = best_pruning(points[sample], labels[sample])
    measures: dict[str, Floats] = {}
    for rest, held in folds(rows, in_time=bool(options.time)):
        trees = Trees.fit(points[rest], labels[rest], len(classes), pruning)
        for name, values in trees.leaves(points[held]).adjusted().items():
            measures.setdefault(name, np.empty(len(rows)))[held] = values
    return measures


def _accepted(held: HeldOut, rows: Rows, options: Options) -> Bools:
    """Which of the judged rows the whole rule accepts, by scores that did not see them."""
    gate, weights = sampled_gate(held, rows, options), rows.weights
    cost = held.costs.expected if held.costs else held.doubts.expected_cost
    doubts = held.doubts._replace(risk=held.cross_validated_risk, expected_cost=cost).take(held.judged)
    return planned(doubts, gate, weights[held.judged], options).accept(doubts)


def _cost_removed(
    costs: HeldOutCosts, judged: Bools, weights: Floats, rate: float, has_peer: bool
) -> CostRemoved | None:
    if not (known := judged & ~np.isnan(costs.incurred)).any():
        return None
    incurred, weights = costs.incurred[known], weights[known]
    doubts = {EXPECTED_COST: costs.expected[known]} | ({PROBABILITY_COST: costs.by_model[known]} if has_peer else {})
    curves = {name: Curve.of(doubt, incurred, weights) for name, doubt in doubts.items()}
    return CostRemoved(
        mean_cost=float(np.average(incurred, weights=weights)),
        at_review_rate=compare(doubts[EXPECTED_COST], doubts.get(PROBABILITY_COST), incurred, weights, rate),
        removed={name: _caught(curve, rate) for name, curve in curves.items()},
        curves={name: [round(curve.caught(own) or 0, 6) for own in COST_RATES] for name, curve in curves.items()},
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


def _slices(rows: Rows, schema: Schema, wrong: Bools, options: Options) -> Slices:
    """Embeddings and free texts come last in a batch, and are left out: no short condition describes them."""
    columns: dict[str, Column] = dict(zip(schema.numbers, rows.records.numbers.T, strict=False))
    columns |= dict(zip(schema.texts, rows.records.texts.T, strict=False))
    places: dict[object, int] = {}
    groups = np.array([places.setdefault(group or row, len(places)) for row, group in enumerate(rows.groups)])
    return find_slices(columns, wrong, weights=rows.weights if options.weight else None, groups=groups)


def _classes(rows: Rows, wrong: Bools, accepted: Bools) -> list[ClassResult]:
    """By true class, with the most missed first."""
    names, codes = rows.coded()
    mass = np.bincount(codes, rows.weights)
    shares = (np.bincount(codes, rows.weights * holds) / mass for holds in (wrong, ~accepted, wrong & accepted))
    bad_error = max(_BAD_ERROR, 2 * float(np.average(wrong, weights=rows.weights)))
    bad_miss = max(_BAD_MISS, 2 * float(np.average(wrong & accepted, weights=rows.weights)))
    results = [
        ClassResult(
            name=name,
            rows=count,
            error=error,
            reviewed=reviewed,
            miss=miss,
            badly_served=least_share(error, count) > bad_error or least_share(miss, count) > bad_miss,
        )
        for name, count, error, reviewed, miss in zip(names, np.bincount(codes), *shares, strict=True)
    ]
    return sorted(results, key=lambda result: -result.miss)
