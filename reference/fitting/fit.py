"""From labeled rows to a snapshot: train the scorer, then set its thresholds."""

from collections import Counter
from datetime import UTC, datetime

import numpy as np

from reference.core.arrays import Bools
from reference.core.errors import InputError, quoted
from reference.core.options import Options
from reference.data.roles import Roles
from reference.data.rows import Rows, labeled_rows, without_copies
from reference.fitting.calibration import Skipped, certificate_for, set_aside
from reference.fitting.normal import ScoredTraffic, Traffic
from reference.fitting.scorer import Progress, fit_scorer, has_outputs, silent
from reference.scoring.risk import HIGHEST_THRESHOLD
from reference.scoring.signals import CONFIDENCE
from reference.scoring.thresholds import REVIEW_ALL, distance_gate
from reference.snapshot.manifest import Certificate, Expected, Manifest
from reference.snapshot.snapshot import Snapshot, sealed
from reference.tables.table import Table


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
    rows: Rows,
    roles: Roles,
    options: Options,
    progress: Progress = silent,
    normal: Traffic | None = None,
    skipped: Skipped | None = None,
) -> Snapshot:
    """`normal` and `skipped` are what a refresh knows of the stream."""
    rows, options, warnings = prepared(rows, options)
    fitted, calibration = (
        set_aside(rows, roles.schema.outputs, options, skipped) if options.has_target else (rows, rows[:0])
    )
    result = fit_scorer(fitted, roles.schema, options, progress)
    scorer, held, outputs = result.scorer, result.held_out, result.scorer.assessor.outputs

    progress("Setting the threshold", 0.95)
    random = held.judged & fitted.sampled
    gate = distance_gate(held.doubts.distance[fitted.sampled], fitted.weights[fitted.sampled], options.review_rate)
    traffic = ScoredTraffic.of(result, fitted, random, normal)
    threshold, bounds, certificate = None, None, None
    if options.has_target:
        forgotten = skipped.forgotten if skipped else 0
        threshold, certificate = certificate_for(
            scorer, held.doubts.risk[random], calibration, gate, options, forgotten
        )
        warnings += _certificate_warnings(certificate, rows[rows.sampled], options)
    certified = threshold is not None
    if options.goes_by_rate(certified=certified):
        threshold, bounds = traffic.thresholds(gate, options.review_rate)
    elif threshold is None:
        threshold = HIGHEST_THRESHOLD if options.support_vector_rule else REVIEW_ALL

    manifest = Manifest(
        created_at=datetime.now(UTC),
        judges="surrogate" if outputs == "none" else "model",
        certified=certified,
        model_version=options.model_version,
        classes=scorer.assessor.classes,
        inputs=roles.schema.model_copy(update={"outputs": outputs}),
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
            traffic.review_rate(threshold, gate),
        ),
        warnings=[*roles.warnings, *result.warnings, *warnings],
        threshold_range=bounds,
        normal=traffic.described(),
        labeled_rows=len(rows),
        judged_rows=len(rows) if outputs == "none" else int(has_outputs(rows, outputs, options.model_version).sum()),
    )
    return sealed(manifest, scorer, traffic.baseline(scorer))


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
        review_rate=review_rate,
        error=share(wrong, np.ones(len(rows), bool)),
        accepted_error=share(wrong, accepted) if accepted.any() else None,
        miss={name: share(wrong & accepted, rows.labels == name) for name in sorted(set(rows.labels))},
    )
