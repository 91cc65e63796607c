"""Fit a scorer, and score each of its rows as if it had been left out."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from reference.core.arrays import Bools, Cells, Floats, Ints, chunks
from reference.core.errors import InputError, quoted
from reference.core.options import Options
from reference.core.schema import Outputs, Schema
from reference.data.rows import Rows
from reference.data.splits import folds
from reference.fitting.common import Memo, SharedFit
from reference.fitting.costs import HeldOutCosts, fit_costs
from reference.fitting.out_of_fold import EncodedRows, Progress, silent
from reference.measures.encoding.encoder import Encoder, Points
from reference.measures.evidence import Measures
from reference.measures.meta import MetaModels
from reference.measures.support_vectors import LinearSvm
from reference.scoring.assessor import class_codes
from reference.scoring.costs import Predictions, Prices
from reference.scoring.decision import Doubts
from reference.scoring.excerpts import Excerpts
from reference.scoring.own_signals import fit_own_signals
from reference.scoring.risk import Leaning, RiskModel, choose_risk_model
from reference.scoring.scorer import CHUNK, Scorer
from reference.scoring.signals import CONFIDENCE
from reference.scoring.training import Training

_META_ROWS = 10_000


@dataclass(frozen=True)
class HeldOut:
    """Out-of-fold results, one for each row of the fit."""

    judged: Bools  # the rows with a prediction to judge; on the others, `wrong` and the risks mean nothing
    wrong: Bools
    doubts: Doubts  # with the deployed risk model, so thresholds set on these carry over
    cross_validated_risk: Floats  # with risk models that did not see the row either
    measures: dict[str, Floats]
    costs: HeldOutCosts | None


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


def fit_scorer(
    rows: Rows,
    schema: Schema,
    options: Options,
    progress: Progress = silent,
    training: Training | None = None,
    common: SharedFit | None = None,
) -> FittedScorer:
    progress("Encoding", 0.0)
    # A class that only the training rows have is known too.
    classes = sorted({*rows.labels, *(training.assessor.classes if training else ())})
    labels = class_codes(rows.labels, classes)
    served = class_codes(rows.records.predictions, classes)
    outputs, warnings = _what_to_judge(rows, schema, options.model_version, served, labels)
    surrogate = outputs == "none"
    judged = np.ones(len(rows), bool) if surrogate else has_outputs(rows, outputs, options.model_version)
    residuals = np.zeros(len(rows)) if surrogate else _residuals(served != labels, rows.records.confidence, judged)

    def encode() -> EncodedRows:
        encoder = encoder_for(rows, schema, options, labels, training)
        return EncodedRows.of(rows.records, encoder, labels, classes, options, training=False)

    memo = common.memo(rows) if common else Memo(keeps=False)
    encoded = memo.once(EncodedRows, encode)
    encoded = replace(encoded, records=rows.records, outputs=outputs, residuals=residuals, memo=memo)

    fold_of = folds(rows, in_time=bool(options.time))
    count = len(fold_of)
    found = encoded.out_of_fold(
        fold_of, training, lambda done: progress(f"Fold {done + 1} of {count}", (done + 0.5) / (count + 2))
    )

    progress("Fitting on all rows", (count + 0.5) / (count + 2))
    wrong, known, cross_validated = found.predicted != labels, judged & (found.predicted >= 0), np.ones(len(rows))
    own, held_out = fit_own_signals(
        schema.signals, rows.records.signals, found.predicted, wrong, known, len(classes), fold_of
    )
    found.signals.update(held_out)
    for at in np.flatnonzero(np.isnan(rows.records.signals[known]).all(axis=0)).tolist():
        warnings.append(f"The signal {quoted(schema.signals[at])} has no number in any row, so it is not used.")
    signals = {name: values[known] for name, values in found.signals.items()}
    risk_model, cross_validated[known] = choose_risk_model(signals, wrong[known], rows.weights[known], fold_of[known])
    if risk_model.names == [CONFIDENCE] and (schema.features or own):
        warnings.append(
            "The measures show no gain over the model's confidence, so the risk is that confidence, calibrated."
        )
    costs, held_costs = None, None
    if options.costed:
        prices = Prices.of(classes, schema, options)
        seen = Predictions(rows.records, found.predicted, cross_validated, found.signals)
        costs, held_costs = fit_costs(prices, outputs, seen, labels, rows.weights, fold_of, judged)
    kept, leaning = encoded.without_noise(np.arange(len(rows))), None
    if CONFIDENCE in risk_model.names and len(risk_model.names) > 1:
        distances = encoded.encoder.reported(found.distance[known])
        leaning = Leaning.fit(signals[CONFIDENCE], distances, wrong[known], rows.weights[known])
    scorer = _scorer(encoded, kept, rows.names, schema, risk_model)
    scorer = replace(scorer, training=training, costs=costs, leaning=leaning, own_signals=own or None)
    doubts = scorer.doubts(rows.records, found, encoded.points)[0]
    scorer = replace(scorer, held_out_risk=np.where(judged, doubts.risk, 1.0)[kept])
    measures = found.measures | _deployed_measures(scorer, encoded.points)
    return FittedScorer(scorer, HeldOut(judged, wrong, doubts, cross_validated, measures, held_costs), warnings)


def encoder_for(rows: Rows, schema: Schema, options: Options, labels: Ints, training: Training | None) -> Encoder:
    if training:
        return training.encoder.extended(rows.records, schema)
    return Encoder.fit(rows.records, schema, options.distance, labels, options.seed)


def _scorer(encoded: EncodedRows, kept: Ints, names: Cells, schema: Schema, risk_model: RiskModel) -> Scorer:
    options = encoded.options
    assessor, points, meta, rule = encoded.assessor(kept), encoded.points.take(kept), None, None
    if options.meta_models and assessor.measures:
        meta = encoded.memo.once(MetaModels, partial(_meta_models, assessor.measures, points, options.seed))
    if options.support_vector_rule:
        rule = LinearSvm.fit(points.standard, encoded.labels[kept], len(encoded.classes), seed=options.seed)
    row_names = np.array([name.encode(errors="replace") for name in names[kept]])
    excerpts = Excerpts.of(encoded.records[kept], schema)
    return Scorer(encoded.encoder, assessor, risk_model, row_names, meta, rule, excerpts=excerpts)


def _deployed_measures(scorer: Scorer, points: Points) -> dict[str, Floats]:
    """Each tree has its own few leaf values and its own depth, so only the deployed one says what traffic will show."""
    if scorer.training or not scorer.assessor.measures:  # the tree of the training rows is the same for every fold
        return scorer.meta_estimates(points)
    trees = scorer.assessor.measures.trees
    parts = [trees.leaves(points.native[part]).adjusted() for part in chunks(len(points.native), CHUNK)]
    measures = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return measures | scorer.meta_estimates(points)


def _what_to_judge(
    rows: Rows, schema: Schema, version: str | None, served: Ints, labels: Ints
) -> tuple[Outputs, list[str]]:
    if (outputs := schema.outputs) == "none":
        return outputs, []
    judged = has_outputs(rows, outputs, version)
    instead = "so the snapshot judges its own surrogate instead."
    if not (judged & rows.sampled & (served >= 0)).any():
        if not schema.features:
            raise InputError("No randomly sampled row holds this model's outputs, and there is no feature to go by.")
        return "none", [f"No randomly sampled row holds this model's outputs, {instead}"]
    own_rows = "Was it trained on these rows? Its outputs must come from rows that it has not seen."
    if schema.features and not (served != labels)[judged].any():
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


def _meta_models(measures: Measures, points: Points, seed: int) -> MetaModels:
    """Smaller forests than the paper's, since a worker walks them for every record."""
    rows = np.random.default_rng(seed).permutation(len(measures.labels))[:_META_ROWS]
    labeled = measures.evidence(points.take(rows), rows).labeled(measures.labels[rows])
    return MetaModels.fit(points.native[rows], labeled, seed, n_estimators=20, min_samples_leaf=5, max_features=0.33)
