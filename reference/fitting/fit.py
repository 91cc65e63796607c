"""From labeled rows to a snapshot: train the scorer, then set its thresholds."""

from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime

import numpy as np

from reference.core.arrays import Bools, Floats
from reference.core.errors import InputError, quoted
from reference.core.options import Options
from reference.data.roles import Roles
from reference.data.rows import NEVER_LABELED, Rows, labeled_rows, without_copies
from reference.data.tables.files import TableFile
from reference.data.tables.table import Table
from reference.fitting.baseline import with_training
from reference.fitting.certificate import Skipped, certificate_for, set_aside
from reference.fitting.common import SharedFit
from reference.fitting.costs import check_costs
from reference.fitting.normal import ScoredTraffic, Traffic, column_baseline
from reference.fitting.out_of_fold import Progress, part_of, silent
from reference.fitting.plan import Thresholds, estimated, gate_for, planned
from reference.fitting.scorer import HeldOut, fit_scorer, has_outputs
from reference.fitting.training import apart_from, fit_training
from reference.scoring.columns.baseline import ColumnBaseline
from reference.scoring.decision import REVIEW_ALL, Doubts
from reference.scoring.risk import HIGHEST_THRESHOLD
from reference.scoring.scorer import Scorer
from reference.scoring.signals import CONFIDENCE
from reference.scoring.training import Training
from reference.snapshot.manifest import Certificate, Expected, Manifest
from reference.snapshot.snapshot import Snapshot, sealed

Observer = Callable[[Rows, Bools, Bools], None]  # is shown the held-out rows: which are wrong, and which accepted


def fit_table(
    table: Table,
    options: Options,
    progress: Progress = silent,
    training: Table | TableFile | None = None,
    observe: Observer | None = None,
) -> tuple[Snapshot, Roles]:
    rows, roles = labeled_rows(table, options)
    if training is None:
        return fit_rows(rows, roles, options, progress, observe=observe), roles
    fitted = fit_training(training, rows, roles.schema, options, part_of(progress, 0, 0.7))
    return fit_rows(rows, roles, options, part_of(progress, 0.7, 1), training=fitted, observe=observe), roles


def sampled_gate(held: HeldOut, rows: Rows, options: Options) -> float:
    return gate_for(held.doubts.distance[rows.sampled], rows.weights[rows.sampled], options)


def prepared(
    rows: Rows, roles: Roles, options: Options, training: Training | None
) -> tuple[Rows, Options, Training | None, list[str]]:
    """The rows without copies and training rows, and the options with the model's version settled.

    The warnings include those of `roles`.
    """
    if options.support_vector_rule and not roles.schema.features:
        raise InputError("The support-vector rule needs a feature.")
    if options.support_vector_rule and options.has_target:
        raise InputError("The support-vector rule proves nothing, and cannot be combined with max_error or max_miss.")
    if unknown := set(options.max_miss) - set(rows.labels):
        raise InputError(f"max_miss names {quoted(min(unknown))}, and no row of the reference has that label.")
    versions = [version for version in rows.versions if version]
    rows, warnings = without_copies(rows, options.model_version or next(reversed(versions), None))
    if len(set(rows.labels)) < 2:
        raise InputError("Only one class is left once repeated ids count once. An id must name one prediction.")
    training, rows, overlap = apart_from(training, rows)
    known = {*rows.labels, *(training.assessor.classes if training else ())}
    warnings += overlap + check_costs(rows, roles.schema, options, known)
    read = roles.warnings
    if training:  # they may have a class that the reference lacks
        read = [warning for warning in read if not warning.startswith(NEVER_LABELED)]
        if never := sorted(set(rows.records.predictions.tolist()) - known - {None}):
            read.append(f"{NEVER_LABELED}: {', '.join(map(quoted, never[:20]))}.")
    if options.model_version is None and versions:
        options = options.model_copy(update={"model_version": versions[-1]})
        if len(set(versions)) > 1:
            warnings.append(f"Of several model versions, the last row's is judged: {quoted(versions[-1])}.")
    if not versions:  # the option then names the model that made all of the outputs
        rows = rows.with_version(options.model_version)
    return rows, options, training, read + warnings


def fit_rows(
    rows: Rows,
    roles: Roles,
    options: Options,
    progress: Progress = silent,
    normal: Traffic | None = None,
    skipped: Skipped | None = None,
    training: Training | None = None,
    observe: Observer | None = None,
    common: SharedFit | None = None,
    columns: ColumnBaseline | None = None,
) -> Snapshot:
    """`normal`, `skipped` and `columns` are what a refresh knows of the stream."""
    rows, options, training, warnings = prepared(rows, roles, options, training)
    fitted, calibration = (
        set_aside(rows, roles.schema, options, skipped, common) if options.has_target else (rows, rows[:0])
    )
    result = fit_scorer(fitted, roles.schema, options, progress, training, common)
    scorer, held, outputs = result.scorer, result.held_out, result.scorer.assessor.outputs

    progress("Setting the threshold", 0.95)
    random = held.judged & fitted.sampled
    gate = sampled_gate(held, fitted, options)
    traffic = ScoredTraffic.of(result, fitted, random, normal)
    own = held.doubts.take(random)
    limits, proven, certificate = planned(own, gate, fitted.weights[random], options)._replace(bounds=None), None, None
    if options.has_target:
        proven, certificate = certificate_for(scorer, own.risk, calibration, limits, options, skipped)
        warnings += _certificate_warnings(certificate, rows[rows.sampled], options)
    if proven is not None:
        limits = limits._replace(risk=proven)
    elif options.goes_by_rate(certified=False):
        limits = traffic.thresholds(gate, options)
        if options.has_target:
            limits = limits.capped(_estimated(scorer, held, fitted, calibration, limits, options))
    else:
        limits = limits._replace(risk=HIGHEST_THRESHOLD if options.support_vector_rule else REVIEW_ALL)
    baseline, differences = with_training(traffic.baseline(scorer), scorer, roles.schema, traffic.traffic.rows.weights)
    if observe:
        observe(fitted[random], held.wrong[random], limits.accept(own))

    manifest = Manifest(
        created_at=datetime.now(UTC),
        judges="surrogate" if outputs == "none" else "model",
        certified=proven is not None,
        model_version=options.model_version,
        classes=scorer.assessor.classes,
        inputs=roles.schema.model_copy(update={"outputs": outputs}),
        distance=scorer.encoder.distance,
        rows=len(scorer.row_names),
        training_rows=len(training.row_names) if training else 0,
        risk_model="confidence" if scorer.risk_model.names == [CONFIDENCE] else "combined",
        threshold=limits.risk,
        cost_threshold=limits.cost,
        distance_gate=gate,
        policy=options.policy,
        certificate=certificate,
        expected=_expected(fitted, held, random, limits.accept(held.doubts), traffic.review_rate(limits)),
        warnings=[*warnings, *result.warnings, *differences],
        threshold_range=limits.bounds,
        normal=traffic.described(),
        labeled_rows=len(rows),
        judged_rows=len(rows) if outputs == "none" else int(has_outputs(rows, outputs, options.model_version).sum()),
    )
    return sealed(manifest, scorer, baseline, column_baseline(rows, scorer, roles.schema, normal, columns))


def _estimated(
    scorer: Scorer, held: HeldOut, fitted: Rows, calibration: Rows, fixed: Thresholds, options: Options
) -> float:
    """From all random rows with a label, none of which was scored by a fit that had seen it."""
    random, calibration = held.judged & fitted.sampled, calibration[calibration.labels.astype(bool)]
    doubts, wrong, rows = held.doubts.take(random), held.wrong[random], fitted[random] + calibration
    if len(calibration):
        more, predictions, _ = scorer.score_all(calibration.records)
        doubts = Doubts._make(map(np.append, doubts, more))
        wrong = np.append(wrong, predictions != calibration.labels)
    return estimated(doubts, fixed, wrong.astype(float), rows.labels, rows.weights, options)


def _certificate_warnings(certificate: Certificate, rows: Rows, options: Options) -> list[str]:
    warnings = []
    if certificate.reason:
        reviews_all = options.when_uncertified == "review_all"
        instead = "Every record is reviewed" if reviews_all else "The best estimate decides what is accepted"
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


def _expected(rows: Rows, held: HeldOut, random: Bools, accepted: Bools, review_rate: float) -> Expected:
    def mean(values: Bools | Floats, among: Bools) -> float | None:
        among = among & random & ~np.isnan(values)
        return round(float(np.average(values[among], weights=rows.weights[among])), 6) if among.any() else None

    return Expected(
        review_rate=review_rate,
        error=mean(held.wrong, random) or 0.0,
        accepted_error=mean(held.wrong, accepted),
        miss={
            name: mean(held.wrong & accepted, rows.labels == name) or 0.0 for name in sorted(set(rows.labels[random]))
        },
        cost=mean(held.costs.incurred, random) if held.costs else None,
        accepted_cost=mean(held.costs.incurred * accepted, random) if held.costs else None,
    )
