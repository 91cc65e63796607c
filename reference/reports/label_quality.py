"""The labeled measures of each row of a reference, to clean it or to weight it for retraining."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from reference.core.arrays import Floats, Ints, chunks
from reference.core.errors import InputError, quoted
from reference.core.options import Distance, Flag, Options
from reference.core.schema import Schema
from reference.data.rows import ROW_ID_PREFIX, Rows, labeled_rows
from reference.data.tables.outputs import with_columns
from reference.data.tables.table import as_table
from reference.fitting.out_of_fold import Progress, silent
from reference.measures.encoding.encoder import Encoder, Points
from reference.measures.evidence import Measures
from reference.measures.likelihood import likelihood_difference
from reference.measures.mahalanobis import Mahalanobis
from reference.measures.margin import margin_towards
from reference.measures.noise import suspicion
from reference.measures.support_vectors import LinearSvm
from reference.measures.trees import best_pruning
from reference.measures.weights import margin_weights, rmd_weights, without_hardest
from reference.scoring.scorer import CHUNK

Kernel = Literal["rbf", "linear"]
Covariance = Literal["shrunk", "pooled", "robust"]
WeightBy = Literal["margin", "rmd"]
_CALIBRATION_FOLDS = 3


class MeasureOptions(Options):
    calibrate: Annotated[bool, Flag("Calibrate cld's posteriors, as PyHard does.")] = False
    kernel: Annotated[Kernel, Flag("The kernel of the measure svm_margin.")] = "rbf"
    covariance: Annotated[Covariance, Flag("How the measure rmd estimates covariance.")] = "shrunk"
    weight_by: Annotated[WeightBy, Flag("What the training weight follows.")] = "margin"
    drop: Annotated[float, Field(ge=0, lt=1), Flag("Give weight 0 to this share of each class.", "SHARE")] = 0.0


def measure(
    X: Any,
    y: Any,
    *,
    distance: Distance | None = None,
    calibrate: bool = False,
    kernel: Kernel = "rbf",
    covariance: Covariance = "shrunk",
    weight_by: WeightBy = "margin",
    drop: float = 0.0,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    seed: int = 0,
) -> dict[str, Floats]:
    """The labeled measures, a suspicion that the label is wrong, and a training weight, for each row of `X`.

    A row with no label or no feature has weight 0, and NaN elsewhere. docs/methods/measures.md describes the arguments.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> y[7] = 2
    >>> int(measure(X, y)["suspicion"].argmax())
    7
    """
    table = with_columns(as_table(X), label=y)
    id_column = table.find("id")
    options = MeasureOptions.of(
        distance=distance,
        calibrate=calibrate,
        kernel=kernel,
        covariance=covariance,
        weight_by=weight_by,
        drop=drop,
        ignore=ignore,
        categorical=categorical,
        seed=seed,
    )
    rows, roles = labeled_rows(
        table, options.model_copy(update={"ignore": (*options.ignore, id_column)} if id_column else {})
    )
    measured = measure_rows(rows, roles.schema, options)
    for warning in (*roles.warnings, *copy_warnings(rows)):
        warnings.warn(warning, stacklevel=2)
    columns, kept = {}, places(rows)
    for name, values in measured.items():
        columns[name] = np.full(len(table), 0.0 if name == "weight" else np.nan)
        columns[name][kept] = values
    return columns


def places(rows: Rows) -> Ints:
    """Where rows without ids stood in their table."""
    return np.array([int(name.removeprefix(ROW_ID_PREFIX)) - 1 for name in rows.names], dtype=np.intp)


def measure_rows(rows: Rows, schema: Schema, options: MeasureOptions, progress: Progress = silent) -> dict[str, Floats]:
    classes, labels = rows.coded()
    if options.calibrate and (counts := np.bincount(labels)).min() < _CALIBRATION_FOLDS:
        rare = quoted(classes[counts.argmin()])
        raise InputError(f"Calibrating needs {_CALIBRATION_FOLDS} rows of each class, and {rare} has {counts.min()}.")
    progress("Fitting the measures", 0.0)
    _, points, measures = fit_measures(rows, labels, len(classes), schema, options)
    if options.covariance != "shrunk":
        pooled, robust = options.covariance == "pooled", options.covariance == "robust"
        fitted = Mahalanobis.fit(points.standard, labels, len(classes), pooled=pooled or None, robust=robust)
        measures = replace(measures, mahalanobis=fitted)
    progress("Measuring each row", 0.5)
    columns = own_measures(measures, points)
    if options.calibrate:
        columns["cld"] = likelihood_difference(_calibrated_posteriors(points.native, labels, len(classes)), labels)
    if options.kernel == "linear":
        svm = LinearSvm.fit(points.standard, labels, len(classes), seed=options.seed)
        columns["svm_margin"] = margin_towards(svm.decisions(points.standard), labels)
    weights = margin_weights(columns["svm_margin"]) if options.weight_by == "margin" else rmd_weights(columns["rmd"])
    return columns | {
        "suspicion": suspicion(columns["kdn"], columns["n2"]),
        "weight": without_hardest(weights, labels, options.drop),
    }


def fit_measures(
    rows: Rows, labels: Ints, classes: int, schema: Schema, options: Options
) -> tuple[Encoder, Points, Measures]:
    if not schema.features:
        raise InputError("The table has no usable feature column, so there is nothing to measure.")
    encoder = Encoder.fit(rows.records, schema, options.distance, labels, options.seed)
    points, _ = encoder.encode(rows.records)
    pruning = best_pruning(points.native, labels)
    fitted = Measures.fit(
        points, labels, classes, gower_weights=encoder.gower_weights, pruning=pruning, seed=options.seed
    )
    return encoder, points, fitted


def own_measures(measures: Measures, points: Points) -> dict[str, Floats]:
    """Of the fitted rows themselves. A row is not its own neighbour, but counts in its own leaf."""
    parts = []
    for part in chunks(len(measures.labels), CHUNK):
        evidence = measures.evidence(points.take(part), np.arange(part.start, part.stop))
        parts.append(evidence.labeled(measures.labels[part]) | {"rmd": evidence.adjusted()["rmd"]})
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def copy_warnings(rows: Rows) -> list[str]:
    copies = len(rows) - len(set(zip(rows.contents(), rows.labels, strict=True)))
    return [f"{copies:,} rows are copies of others. Copies are neighbours, so they look easy."] if copies else []


def _calibrated_posteriors(points: Floats, labels: Ints, classes: int) -> Floats:
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.naive_bayes import GaussianNB

    if not points.var(axis=0).any():
        raise InputError("Calibrating needs a feature that varies.")
    bayes = GaussianNB(priors=np.full(classes, 1 / classes))
    calibrated = CalibratedClassifierCV(bayes, method="sigmoid", cv=_CALIBRATION_FOLDS, ensemble=False)
    posteriors: Floats = calibrated.fit(points, labels).predict_proba(points)
    return posteriors
