"""From labeled rows to a snapshot: train the scorer, then set its thresholds."""

from collections import Counter
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from reference.core.arrays import Bools, Cells, Floats
from reference.core.errors import InputError, quoted
from reference.core.options import Options
from reference.data.batch import Batch
from reference.data.roles import Roles
from reference.data.rows import Rows, labeled_rows, without_copies
from reference.data.splits import split
from reference.fitting.certificate import certify
from reference.fitting.scorer import FittedScorer, Progress, fit_scorer, has_outputs, silent
from reference.fitting.thresholds import REVIEW_ALL, distance_gate, threshold_for_rate
from reference.scoring.baseline import Baseline, watched
from reference.scoring.decision import Doubts
from reference.scoring.risk import HIGHEST_THRESHOLD
from reference.scoring.scorer import Scorer
from reference.scoring.signals import CONFIDENCE
from reference.snapshot.manifest import Certificate, Expected, Manifest
from reference.snapshot.snapshot import Snapshot, sealed
from reference.tables.table import Table


class Recent(NamedTuple):
    """A random sample of the latest traffic, labeled or not."""

    ids: Cells
    records: Batch


class _Traffic(NamedTuple):
    """The best picture of what the snapshot will meet."""

    doubts: Doubts
    measures: dict[str, Floats]
    weights: Floats
    records: Batch


def fit_table(table: Table, options: Options, progress: Progress = silent) -> tuple[Snapshot, Roles]:
    rows, roles = labeled_rows(table, options)
    return fit_rows(rows, roles, options, progress), roles


def prepared(rows: Rows, options: Options) -> tuple[Rows, Options, list[str]]:
    """The rows without copies, and the options with the model's version settled."""
    if options.support_vector_rule and options.has_target:
        raise InputError("The support-vector rule proves nothing, and cannot be combined with max_error or max_miss.")
    if unknown := set(options.max_miss) - set(rows.labels):
        raise InputError(f"max_miss names {quoted(min(unknown))}, and no row of the reference has that label.")
    rows, warnings = without_copies(rows)
    if len(set(rows.labels)) < 2:
        raise InputError("Only one class is left once repeated ids count once. An id must name one prediction.")
    versions = [version for version in rows.versions if version]
    if options.model_version is None and versions:
        options = options.model_copy(update={"model_version": versions[-1]})
        if len(set(versions)) > 1:
            warnings.append(f"Of several model versions, the last row's is judged: {quoted(versions[-1])}.")
    if not versions:  # the option then names the model that made all of the outputs
        rows = rows.with_version(options.model_version)
    return rows, options, warnings


def fit_rows(
    rows: Rows, roles: Roles, options: Options, progress: Progress = silent, recent: Recent | None = None
) -> Snapshot:
    rows, options, warnings = prepared(rows, options)
    fitted, calibration = rows, rows[:0]
    if options.has_target and not options.weight:
        fitted, calibration = split(rows)
        if len(set(fitted.labels)) < 2 or not fitted.sampled.any():
            fitted, calibration = rows, rows[:0]
    result = fit_scorer(fitted, roles.schema, options, progress)
    scorer, held = result.scorer, result.held_out

    progress("Setting the threshold", 0.95)
    random = held.judged & fitted.sampled
    gate = distance_gate(held.doubts.distance[fitted.sampled], fitted.weights[fitted.sampled], options.review_rate)
    traffic = _traffic(result, fitted, random, recent)
    threshold, certificate = None, None
    if options.has_target:
        threshold, certificate = _certificate(scorer, held.doubts.risk[random], calibration, gate, options)
        warnings += _certificate_warnings(certificate, rows[rows.sampled], options)
    certified = threshold is not None
    if options.support_vector_rule:
        threshold = HIGHEST_THRESHOLD
    elif threshold is None and options.has_target and options.when_uncertified == "review_all":
        threshold = REVIEW_ALL
    elif threshold is None:
        threshold = threshold_for_rate(traffic.doubts, gate, traffic.weights, options.review_rate)

    manifest = Manifest(
        created_at=datetime.now(UTC),
        judges="surrogate" if scorer.assessor.outputs == "none" else "model",
        certified=certified,
        model_version=options.model_version,
        classes=scorer.assessor.classes,
        inputs=roles.schema.model_copy(update={"outputs": scorer.assessor.outputs}),
        distance=scorer.encoder.distance,
        rows=len(scorer.row_names),
        risk_model="confidence" if scorer.risk_model.names == [CONFIDENCE] else "combined",
        threshold=threshold,
        distance_gate=gate,
        policy=options.policy,
        certificate=certificate,
        expected=_expected(
            fitted[random],
            held.doubts.take(random).accepted(threshold, gate),
            held.wrong[random],
            float(np.average(~traffic.doubts.accepted(threshold, gate), weights=traffic.weights)),
        ),
        warnings=[*roles.warnings, *result.warnings, *warnings],
    )
    points, _ = scorer.encoder.encode(traffic.records)
    baseline = Baseline.fit(watched(traffic.doubts, traffic.measures), traffic.weights, points.native)
    return sealed(manifest, scorer, baseline)


def _traffic(result: FittedScorer, fitted: Rows, random: Bools, recent: Recent | None) -> _Traffic:
    held = result.held_out
    if recent is None:
        measures = {name: values[random] for name, values in held.measures.items()}
        return _Traffic(held.doubts.take(random), measures, fitted.weights[random], fitted.records[random])
    doubts, _, measures = result.scorer.score_all(recent.records)
    # A recent record that was also fitted would meet itself, so it takes its out-of-fold scores.
    places = {name: row for row, name in enumerate(fitted.ids) if held.judged[row]}
    rows = np.array([places.get(name, -1) for name in recent.ids])
    doubts = Doubts(*(np.where(rows >= 0, own[rows], fresh) for own, fresh in zip(held.doubts, doubts, strict=True)))
    measures = {name: np.where(rows >= 0, held.measures[name][rows], fresh) for name, fresh in measures.items()}
    return _Traffic(doubts, measures, np.ones(len(rows)), recent.records)


def _certificate(
    scorer: Scorer, fit_risk: Floats, calibration: Rows, gate: float, options: Options
) -> tuple[float | None, Certificate]:
    if options.weight:
        return None, Certificate(calibration_rows=0, reason="A weighted reference is not a random sample of traffic.")
    if scorer.assessor.outputs != "none":
        calibration = calibration[has_outputs(calibration, scorer.assessor.outputs, options.model_version)]
    doubts, predictions, _ = scorer.score_all(calibration.records)
    labels = calibration.labels
    threshold, certificate = certify(fit_risk, doubts, gate, predictions != labels, labels, options.policy)
    times = calibration.times[~np.isnan(calibration.times)]
    details: dict[str, object] = {"undated_rows": len(calibration) - len(times)}
    if len(times):
        details["first_seen"] = datetime.fromtimestamp(times.min(), UTC)
        details["last_seen"] = datetime.fromtimestamp(times.max(), UTC)
    if certificate.labels_needed and calibration.groups.astype(bool).any():
        details["reason"] = f"{certificate.reason} A group counts as one row."
    return threshold, certificate.model_copy(update=details)


def _certificate_warnings(certificate: Certificate, rows: Rows, options: Options) -> list[str]:
    warnings = []
    if certificate.reason:
        instead = "Every record is reviewed" if options.when_uncertified == "review_all" else "review_rate is used"
        warnings.append(f"Not certified. {certificate.reason} {instead} instead.")
    shares: Counter[str] = Counter()
    for label, weight in zip(rows.labels, rows.weights / rows.weights.sum(), strict=True):
        shares[label] += weight
    (majority, share), *others = shares.most_common()
    unguarded = [name for name, _ in others if name not in options.max_miss]
    if options.max_error and round(1 - share, 9) <= options.max_error and unguarded:
        warnings.append(
            f"Always predicting {quoted(majority)} would meet max_error = {options.max_error:g}, so it says nothing "
            f"of the rare class {quoted(unguarded[0])}. Set max_miss for it."
        )
    return warnings


def _expected(rows: Rows, accepted: Bools, wrong: Bools, review_rate: float) -> Expected:
    def share(holds: Bools, among: Bools) -> float:
        return round(float(np.average(holds[among], weights=rows.weights[among])), 6)

    return Expected(
        review_rate=round(review_rate, 6),
        error=share(wrong, np.ones(len(rows), bool)),
        accepted_error=share(wrong, accepted) if accepted.any() else None,
        miss={name: share(wrong & accepted, rows.labels == name) for name in sorted(set(rows.labels))},
    )
