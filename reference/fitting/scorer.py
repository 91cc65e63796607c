"""Fit a scorer, and score each of its rows as if it had been left out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reference.core.arrays import Bools, Cells, Floats, Ints, chunks
from reference.core.options import Options
from reference.core.schema import Outputs, Schema
from reference.data.rows import Rows
from reference.data.splits import folds
from reference.fitting.out_of_fold import EncodedRows
from reference.measures.encoding import Encoder, Points
from reference.measures.evidence import Measures
from reference.measures.meta import MetaModels
from reference.measures.support_vectors import LinearSvm
from reference.measures.trees import best_pruning
from reference.scoring.assessor import class_codes
from reference.scoring.decision import Doubts
from reference.scoring.risk import RiskModel, choose_risk_model
from reference.scoring.scorer import CHUNK, Scorer
from reference.scoring.signals import CONFIDENCE

Progress = Callable[[str, float], None]  # what is being done, and the share done so far
_PRUNING_ROWS, _META_ROWS = 10_000, 10_000


def silent(step: str, done: float) -> None:
    """The default `Progress`."""


@dataclass(frozen=True)
class HeldOut:
    """Out-of-fold results, one for each row of the fit."""

    judged: Bools  # the rows with a prediction to judge; on the others, `wrong` and the risks mean nothing
    wrong: Bools
    doubts: Doubts  # with the deployed risk model, so thresholds set on these carry over
    cross_validated_risk: Floats  # with risk models that did not see the row either
    measures: dict[str, Floats]


@dataclass(frozen=True)
class FittedScorer:
    scorer: Scorer
    held_out: HeldOut
    warnings: list[str]


def has_outputs(rows: Rows, outputs: Outputs, version: str | None) -> Bools:
    """The rows that hold all of these outputs, from this version of the model."""
    records = rows.records
    needed = {"confidence": records.confidence, "probabilities": records.rival}.get(outputs, np.zeros(len(rows)))
    current = np.array([own == version for own in rows.versions], dtype=bool)
    complete: Bools = current & records.predictions.astype(bool) & ~np.isnan(needed)
    return complete


def fit_scorer(rows: Rows, schema: Schema, options: Options, progress: Progress = silent) -> FittedScorer:
    progress("Encoding", 0.0)
    classes, labels = rows.coded()
    served = class_codes(rows.records.predictions, classes)
    outputs, warnings = _what_to_judge(rows, schema.outputs, options.model_version, served, labels)
    surrogate = outputs == "none"
    judged = np.ones(len(rows), bool) if surrogate else has_outputs(rows, outputs, options.model_version)
    residuals = np.zeros(len(rows)) if surrogate else _residuals(served != labels, rows.records.confidence, judged)
    encoder = Encoder.fit(rows.records, schema, options.distance)
    points, sample = encoder.encode(rows.records)[0], _sample(len(rows), _PRUNING_ROWS, options.seed)
    pruning = best_pruning(points.native[sample], labels[sample])
    encoded = EncodedRows(rows.records, encoder, points, labels, classes, outputs, residuals, pruning, options)

    fold_of = folds(rows)
    count = len(np.unique(fold_of))
    found = encoded.out_of_fold(
        fold_of, lambda done: progress(f"Fold {done + 1} of {count}", (done + 0.5) / (count + 2))
    )

    progress("Fitting on all rows", (count + 0.5) / (count + 2))
    wrong, known, cross_validated = found.predicted != labels, judged & (found.predicted >= 0), np.ones(len(rows))
    signals = {name: values[known] for name, values in found.signals.items()}
    risk_model, cross_validated[known] = choose_risk_model(signals, wrong[known], rows.weights[known], fold_of[known])
    if risk_model.names == [CONFIDENCE]:
        warnings.append(
            "The measures show no gain over the model's confidence, so the risk is that confidence, calibrated."
        )
    scorer = _scorer(encoded, rows.names, risk_model)
    doubts, measures = scorer.doubts(found, points)[0], found.measures | _deployed_measures(scorer, points)
    return FittedScorer(scorer, HeldOut(judged, wrong, doubts, cross_validated, measures), warnings)


def _scorer(encoded: EncodedRows, names: Cells, risk_model: RiskModel) -> Scorer:
    kept, options = encoded.without_noise(np.arange(len(names))), encoded.options
    assessor, points, meta, rule = encoded.assessor(kept), encoded.points.take(kept), None, None
    if options.meta_models:
        meta = _meta_models(assessor.measures, points, options.seed)
    if options.support_vector_rule:
        rule = LinearSvm.fit(points.standard, encoded.labels[kept], len(encoded.classes), seed=options.seed)
    row_names = np.array([name.encode(errors="replace") for name in names[kept]])
    return Scorer(encoded.encoder, assessor, risk_model, row_names, meta, rule)


def _deployed_measures(scorer: Scorer, points: Points) -> dict[str, Floats]:
    """Each tree has its own few leaf values and its own depth, so only the deployed one says what traffic will show."""
    trees = scorer.assessor.measures.trees
    parts = [trees.leaves(points.native[part]).adjusted() for part in chunks(len(points.native), CHUNK)]
    measures = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return measures | scorer.meta_estimates(points)


def _what_to_judge(
    rows: Rows, outputs: Outputs, version: str | None, served: Ints, labels: Ints
) -> tuple[Outputs, list[str]]:
    if outputs == "none":
        return outputs, []
    judged = has_outputs(rows, outputs, version)
    instead = "so the snapshot judges its own surrogate instead."
    if not (judged & rows.sampled & (served >= 0)).any():
        return "none", [f"No randomly sampled row holds this model's outputs, {instead}"]
    own_rows = "Was it trained on these rows? Its outputs must come from rows that it has not seen."
    if not (served != labels)[judged].any():
        return "none", [f"The model makes no error in the reference, {instead} {own_rows}"]
    warnings = []
    if not judged.all():
        warnings.append(f"{(~judged).sum():,} rows lack this model's outputs, and serve only as neighbours.")
    errors, expected = (served != labels)[judged].sum(), np.nansum(1 - rows.records.confidence[judged])
    if errors < expected / 10 and errors < 0.005 * judged.sum():
        warnings.append(f"The model errs on {errors} rows, where its own confidence expects {expected:.0f}. {own_rows}")
    return outputs, warnings


def _residuals(wrong: Bools, confidence: Floats, judged: Bools) -> Floats:
    expected = np.where(np.isnan(confidence), wrong[judged].mean(), 1 - confidence)
    return np.where(judged, wrong - expected, 0.0)


def _sample(count: int, most: int, seed: int) -> Ints:
    return np.random.default_rng(seed).permutation(count)[:most]


def _meta_models(measures: Measures, points: Points, seed: int) -> MetaModels:
    """Smaller forests than the paper's, since a worker walks them for every record."""
    rows = _sample(len(measures.labels), _META_ROWS, seed)
    labeled = measures.evidence(points.take(rows), rows).labeled(measures.labels[rows])
    return MetaModels.fit(points.native[rows], labeled, seed, n_estimators=20, min_samples_leaf=5, max_features=0.33)
