"""Fit a scorer, and score each of its rows as if it had been left out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reference.core.arrays import Bools, Floats, Ints, chunks
from reference.core.options import Options
from reference.core.schema import Outputs, Schema
from reference.data.rows import Rows
from reference.data.splits import folds
from reference.fitting.out_of_fold import Material
from reference.measures import Measures
from reference.measures.encoding import Encoder, Points
from reference.measures.meta import MetaModels
from reference.measures.support_vectors import LinearSvm
from reference.measures.trees import best_pruning
from reference.scoring.risk import RiskModel, choose_risk_model
from reference.scoring.scorer import CHUNK, Doubts, Scorer, class_codes
from reference.scoring.signals import CONFIDENCE, model_signals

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
class Trained:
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


def train(rows: Rows, schema: Schema, options: Options, progress: Progress = silent) -> Trained:
    progress("Encoding", 0.0)
    classes, labels = rows.coded()
    served = class_codes(rows.records.predictions, {name: code for code, name in enumerate(classes)})
    outputs, warnings = _what_to_judge(rows, schema.outputs, options.model_version, served, labels)
    surrogate = outputs == "none"
    judged = np.ones(len(rows), bool) if surrogate else has_outputs(rows, outputs, options.model_version)
    surprises = np.zeros(len(rows)) if surrogate else _surprises(served != labels, rows.records.confidence, judged)
    material = _material(rows, schema, surprises, options)

    fold_of = folds(rows)
    count = len(np.unique(fold_of))
    predicted, distance, signals, measures = material.out_of_fold(
        fold_of,
        None if surrogate else served,
        lambda done: progress(f"Fold {done + 1} of {count}", (done + 0.5) / (count + 2)),
    )

    progress("Fitting on all rows", (count + 0.5) / (count + 2))
    wrong = predicted != labels
    signals |= model_signals(rows.records, outputs)
    risk_model, risk, cross_validated = _risks(signals, wrong, rows.weights, fold_of, judged & (predicted >= 0))
    if risk_model.names == [CONFIDENCE]:
        warnings.append(
            "The measures show no gain over the model's confidence, so the risk is that confidence, calibrated."
        )
    scorer, points = _scorer(material, rows, classes, outputs, risk_model), material.points
    rule = scorer.support_vectors
    within_margin = ~rule.accepts(points.standard, predicted) if rule else np.zeros(len(rows), bool)
    disagrees = surrogate & rows.records.predictions.astype(bool) & (served != predicted)
    doubts = Doubts(risk, distance, disagrees, within_margin)
    measures |= _deployed_measures(scorer, points)
    return Trained(scorer, HeldOut(judged, wrong, doubts, cross_validated, measures), warnings)


def _material(rows: Rows, schema: Schema, surprises: Floats, options: Options) -> Material:
    classes, labels = rows.coded()
    encoder = Encoder.fit(rows.records, schema, options.distance)
    points, _ = encoder.encode(rows.records)
    sample = _sample(len(rows), _PRUNING_ROWS, options.seed)
    pruning = best_pruning(points.native[sample], labels[sample])
    return Material(encoder, points, labels, len(classes), surprises, pruning, options)


def _risks(
    signals: dict[str, Floats], wrong: Bools, weights: Floats, fold_of: Ints, known: Bools
) -> tuple[RiskModel, Floats, Floats]:
    """The risk model of the `known` rows, with each row's risk from it and from models that did not see the row."""
    risk, cross_validated = np.ones(len(wrong)), np.ones(len(wrong))
    signals = {name: values[known] for name, values in signals.items()}
    model, cross_validated[known] = choose_risk_model(signals, wrong[known], weights[known], fold_of[known])
    risk[known] = model.risk(model.effects(signals))
    return model, risk, cross_validated


def _scorer(material: Material, rows: Rows, classes: list[str], outputs: Outputs, risk_model: RiskModel) -> Scorer:
    kept, options = material.without_noise(np.arange(len(rows))), material.options
    witnesses, meta, rule = material.witnesses(kept), None, None
    if options.meta_models:
        meta = _meta_models(witnesses.measures, material.points.take(kept), options.seed)
    if options.support_vector_rule:
        rule = LinearSvm.fit(material.points.standard[kept], material.labels[kept], len(classes), seed=options.seed)
    names = np.array([name.encode(errors="replace") for name in rows.names[kept]])
    return Scorer(classes, outputs, material.encoder, witnesses, risk_model, names, meta, rule)


def _deployed_measures(scorer: Scorer, points: Points) -> dict[str, Floats]:
    """Each tree has its own few leaf values and its own depth, so only the deployed one says what traffic will show."""
    trees = scorer.witnesses.measures.trees
    parts = [trees.leaves(points.native[part]).adjusted() for part in chunks(len(points.native), CHUNK)]
    measures = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    if scorer.meta_models:
        measures |= {f"meta_{name}": values for name, values in scorer.meta_models.estimates(points.native).items()}
    return measures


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


def _surprises(wrong: Bools, confidence: Floats, judged: Bools) -> Floats:
    expected = np.where(np.isnan(confidence), wrong[judged].mean(), 1 - confidence)
    return np.where(judged, wrong - expected, 0.0)


def _sample(count: int, most: int, seed: int) -> Ints:
    return np.random.default_rng(seed).permutation(count)[:most]


def _meta_models(measures: Measures, points: Points, seed: int) -> MetaModels:
    """Smaller forests than the paper's, since a worker walks them for every record."""
    rows = _sample(len(measures.labels), _META_ROWS, seed)
    labeled = measures.evidence(points.take(rows), rows).labeled(measures.labels[rows])
    return MetaModels.fit(points.native[rows], labeled, seed, n_estimators=20, min_samples_leaf=5, max_features=0.33)
