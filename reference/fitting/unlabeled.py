"""A snapshot for the first day, from a sample of traffic that has no labels.

Nothing here is calibrated. The risk is the doubt that the model itself states, averaged in log-odds with that of the
auxiliary models if there are training rows. With neither, nothing speaks for a record, and none is accepted.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from reference.core.errors import InputError
from reference.core.options import Options
from reference.core.schema import Schema
from reference.data.roles import Roles
from reference.data.rows import Rows
from reference.fitting.normal import ScoredTraffic, Traffic, column_baseline
from reference.fitting.plan import Thresholds, estimated, gate_for
from reference.fitting.scorer import encoder_for
from reference.scoring.assessor import Assessor, class_codes
from reference.scoring.costs import CostModel, Prices
from reference.scoring.decision import REVIEW_ALL
from reference.scoring.risk import RiskModel
from reference.scoring.scorer import Scorer
from reference.scoring.signals import CONFIDENCE, TRAINING_PREFIX
from reference.scoring.training import Training
from reference.snapshot.manifest import Basis, Certificate, Expected, Manifest
from reference.snapshot.snapshot import Snapshot, sealed

_OPINIONS = ("boosted_trees", "neural_network")  # the signals that are log-odds of an error
_WARNINGS: dict[Basis, str] = {
    "training_rows": "The risk rests on the training rows and on any confidence that the model states.",
    "model_confidence": "The risk is the doubt that the model itself states, which may be far too low.",
    "nothing": "Records carry no confidence to go by, so the reviews are picked at random, and none is accepted.",
}


def fit_unlabeled(
    rows: Rows, roles: Roles, classes: Sequence[str], options: Options, training: Training | None = None
) -> Snapshot:
    """`rows` are valid, and their labels are not read. `classes` are those that the model or the user names."""
    if options.support_vector_rule:
        raise InputError("The support-vector rule needs labels, and cannot be combined with reference.bootstrap.")
    schema, classes = (
        roles.schema,
        sorted({*classes, *options.costed, *(training.assessor.classes if training else ())}),
    )
    scorer, basis = _scorer(rows, schema, classes, options, training)
    doubts, _, measures = scorer.score_all(rows.records)
    scored = ScoredTraffic(Traffic(rows, "first sample"), doubts, measures)
    gate = gate_for(doubts.distance, rows.weights, options)
    limits = Thresholds(REVIEW_ALL, gate, None)
    if basis != "nothing" and options.goes_by_rate(certified=False):
        limits = scored.thresholds(gate, options)
        if options.max_error:  # which class is missed cannot be told without labels
            aim = options.model_copy(update={"max_miss": {}})
            limits = limits.capped(estimated(doubts, limits, doubts.risk, rows.labels, rows.weights, aim))
    accepted = doubts.risk[limits.accept(doubts)]
    by_chance = basis == "nothing" and schema.outputs != "none" and options.goes_by_rate(certified=False)
    manifest = Manifest(
        created_at=datetime.now(UTC),
        judges="model",
        certified=False,
        model_version=None,
        classes=classes,
        inputs=schema,
        distance=scorer.encoder.distance,
        rows=0,
        training_rows=len(training.row_names) if training else 0,
        risk_model="combined" if basis == "training_rows" else "confidence",
        threshold=limits.risk,
        cost_threshold=limits.cost,
        distance_gate=gate,
        policy=options.policy,
        certificate=Certificate(calibration_rows=0, reason="There are no labels yet.") if options.has_target else None,
        expected=Expected(
            review_rate=options.review_rate if by_chance else scored.review_rate(limits),
            error=round(float(doubts.risk.mean()), 6),
            accepted_error=round(float(accepted.mean()), 6) if len(accepted) else None,
            miss={},
        ),
        warnings=[
            f"There are no labels yet. {_WARNINGS[basis]}",
            *roles.warnings,
            *(training.warnings if training else ()),
        ],
        threshold_range=limits.bounds,
        normal=scored.described(),
        labeled_rows=0,
        judged_rows=0,
        rests_on=basis,
    )
    return sealed(manifest, scorer, scored.baseline(scorer), column_baseline(rows, scorer, schema, None))


def _scorer(
    rows: Rows, schema: Schema, classes: list[str], options: Options, training: Training | None
) -> tuple[Scorer, Basis]:
    has_prediction, has_confidence = schema.outputs != "none", schema.outputs in ("confidence", "probabilities")
    signals = training.assessor.signals if training and has_prediction else []
    point = np.zeros((1, len(training.encoder.owners) if training else 0), np.float32)
    opinions = [
        TRAINING_PREFIX + signal.name
        for signal in signals
        if training and signal.name in _OPINIONS and signal.opinion(point, len(training.assessor.classes)) is not None
    ]
    weights = {name: 1 / len(opinions) for name in opinions} | (
        {CONFIDENCE: 1.0} if has_confidence or not opinions else {}
    )
    shares = np.array([*weights.values()]) / sum(weights.values())
    served = class_codes(rows.records.predictions, classes).clip(0)
    scorer = Scorer(
        encoder_for(rows, schema, options, served, training),
        Assessor(classes, schema.outputs if has_prediction else "prediction", None, []),  # it has no surrogate
        RiskModel(list(weights), np.zeros(len(weights)), shares, 0.0),
        np.empty(0, "S1"),
        None,
        None,
        training,
    )
    if options.costed:
        scorer = replace(scorer, costs=CostModel.unlabeled(Prices.of(classes, schema, options), schema.outputs))
    return scorer, "training_rows" if opinions else "model_confidence" if has_confidence else "nothing"
