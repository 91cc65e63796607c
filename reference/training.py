"""Fit a scorer, and score each of its rows as if it had been left out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reference.arrays import Bools, Floats, Ints, chunks
from reference.encoding import Encoder, Points
from reference.measures import MEASURES, Measures
from reference.measures.meta import MetaModels
from reference.measures.noise import suspected_noise
from reference.measures.support_vectors import LinearSvm
from reference.measures.trees import best_pruning
from reference.options import Options
from reference.risk import choose_risk_model
from reference.rows import Rows
from reference.schema import Outputs, Schema
from reference.scorer import CHUNK, Doubts, Scorer, class_codes
from reference.signals import CONFIDENCE, Witnesses, model_signals
from reference.splits import folds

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
    encoder = Encoder.fit(rows.records, schema, options.distance)
    points, _ = encoder.encode(rows.records)
    served = class_codes(rows.records.predictions, {name: code for code, name in enumerate(classes)})
    outputs, warnings = _what_to_judge(rows, schema.outputs, options.model_version, served, labels)
    surrogate = outputs == "none"
    judged = np.ones(len(rows), bool) if surrogate else has_outputs(rows, outputs, options.model_version)
    surprises = np.zeros(len(rows)) if surrogate else _surprises(served != labels, rows.records.confidence, judged)
    sample = _sample(len(rows), _PRUNING_ROWS, options.seed)
    pruning = best_pruning(points.native[sample], labels[sample])

    def fit_witnesses(chosen: Ints) -> tuple[Witnesses, Ints]:
        if options.drop_noise and len(chosen) > 1:
            chosen = chosen[
                ~suspected_noise(points.native[chosen], labels[chosen], len(classes), encoder.gower_weights)
            ]
        part, count, seed = points.take(chosen), len(classes), options.seed
        fitted = Measures.fit(
            part, labels[chosen], count, gower_weights=encoder.gower_weights, pruning=pruning, seed=seed
        )
        return Witnesses.fit(fitted, part.standard, surprises[chosen], count, seed), chosen

    fold_of = folds(rows)
    signals: dict[str, Floats] = {}
    measures: dict[str, Floats] = {name: np.empty(len(rows)) for name in MEASURES}
    distance, predicted = np.empty(len(rows)), served.copy()
    numbers = np.unique(fold_of)
    for done, fold in enumerate(numbers):
        progress(f"Fold {done + 1} of {len(numbers)}", (done + 0.5) / (len(numbers) + 2))
        witnesses, _ = fit_witnesses(np.flatnonzero(fold_of != fold))
        held = np.flatnonzero(fold_of == fold)
        for at in (held[part] for part in chunks(len(held), CHUNK)):
            evidence = witnesses.measures.evidence(points.take(at))
            if surrogate:
                predicted[at] = evidence.decisions.argmax(axis=1)
            distance[at] = encoder.reported(evidence.nearest.distances[:, 0])
            for name, values in witnesses.signals(points.take(at), evidence, predicted[at]).items():
                signals.setdefault(name, np.empty(len(rows)))[at] = values
            for name, values in evidence.adjusted().items():
                measures[name][at] = values

    progress("Fitting on all rows", (len(numbers) + 0.5) / (len(numbers) + 2))
    signals |= model_signals(rows.records, outputs)
    wrong, known = predicted != labels, judged & (predicted >= 0)
    risk, cross_validated = np.ones(len(rows)), np.ones(len(rows))
    signals = {name: values[known] for name, values in signals.items()}
    risk_model, cross_validated[known] = choose_risk_model(signals, wrong[known], rows.weights[known], fold_of[known])
    risk[known] = risk_model.risk(risk_model.effects(signals))
    if risk_model.names == [CONFIDENCE]:
        warnings.append(
            "The measures show no gain over the model's confidence, so the risk is that confidence, calibrated."
        )
    witnesses, kept = fit_witnesses(np.arange(len(rows)))
    # Each tree has its own few leaf values and its own depth, so only the deployed one says what traffic will show.
    for part in chunks(len(rows), CHUNK):
        for name, values in witnesses.measures.trees.leaves(points.native[part]).adjusted().items():
            measures[name][part] = values
    meta = _meta_models(witnesses.measures, points.take(kept), options.seed) if options.meta_models else None
    if meta:
        measures |= {f"meta_{name}": values for name, values in meta.estimates(points.native).items()}
    rule, within_margin = None, np.zeros(len(rows), bool)
    if options.support_vector_rule:
        rule = LinearSvm.fit(points.standard[kept], labels[kept], len(classes), seed=options.seed)
        within_margin = ~rule.accepts(points.standard, predicted)
    disagrees = surrogate & rows.records.predictions.astype(bool) & (served != predicted)
    names = np.array([name.encode(errors="replace") for name in rows.names[kept]])
    return Trained(
        Scorer(classes, outputs, encoder, witnesses, risk_model, names, meta, rule),
        HeldOut(judged, wrong, Doubts(risk, distance, disagrees, within_margin), cross_validated, measures),
        warnings,
    )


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
