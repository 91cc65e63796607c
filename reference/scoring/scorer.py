"""Records in, scores out. The thresholds that turn scores into decisions are in the snapshot's manifest."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reference.core.arrays import Bools, Cells, Floats, Ints, chunks
from reference.core.values import objects
from reference.data.batch import Batch
from reference.measures.encoding.encoder import Encoder, Points
from reference.measures.meta import MetaModels
from reference.measures.search.base import Nearest
from reference.measures.support_vectors import LinearSvm
from reference.scoring.assessor import Assessment, Assessor
from reference.scoring.costs import CostModel, Predictions
from reference.scoring.decision import Doubts
from reference.scoring.excerpts import Excerpts
from reference.scoring.own_signals import OwnSignal
from reference.scoring.risk import Leaning, RiskModel
from reference.scoring.signals import CONFIDENCE, SIGNALS, TRAINING_PREFIX
from reference.scoring.training import Training

CHUNK = 2048  # records scored at a time, which bounds memory


class Scores(NamedTuple):
    doubts: Doubts
    predictions: Cells  # the served class, else the surrogate's
    measures: dict[str, Floats]
    effects: dict[str, Floats]  # what each signal adds to the log-odds of an error
    nearest: Nearest
    points: Floats
    unseen: Bools  # for each text feature
    nearest_training: Nearest | None


@dataclass(frozen=True)
class Scorer:
    encoder: Encoder
    assessor: Assessor
    risk_model: RiskModel
    row_names: Cells  # UTF-8
    meta_models: MetaModels | None
    support_vectors: LinearSvm | None
    training: Training | None = None
    costs: CostModel | None = None
    excerpts: Excerpts | None = None
    leaning: Leaning | None = None
    held_out_risk: Floats | None = None  # of each of `row_names`; 1 where the row held no prediction to judge
    own_signals: list[OwnSignal] | None = None  # one for each of `Schema.signals`

    def score(self, batch: Batch) -> Scores:
        points, unseen = self.encoder.encode(batch)
        found, nearest, nearest_training = self.assess(batch, points)
        doubts, effects = self.doubts(batch, found, points)
        predictions = batch.predictions
        if self.assessor.outputs == "none":
            own = objects(self.assessor.classes)[found.predicted]
            predictions = np.where(predictions.astype(bool), predictions, own)
        measures = found.measures | self.meta_estimates(points)
        named = dict(zip(self.risk_model.names, effects, strict=True))
        return Scores(doubts, predictions, measures, named, nearest, points.native, unseen, nearest_training)

    def assess(self, batch: Batch, points: Points) -> tuple[Assessment, Nearest, Nearest | None]:
        """With the nearest reference rows, and the nearest training rows."""
        among_training = None
        if training := self.training:
            columns = self._training_columns
            found, nearest, among_training = training.assess_with(self.assessor, batch, points, columns, self._idle)
        else:
            found, nearest = self.assessor.assess(batch, points, self._idle)
        for at, signal in enumerate(self.own_signals or ()):
            found.signals[signal.name] = signal.doubt(batch.signals[:, at], found.predicted)
        return found, nearest, among_training

    def score_all(self, records: Batch) -> tuple[Doubts, Cells, dict[str, Floats]]:
        """The doubts, the judged predictions and the measures of any number of records."""
        parts = (self.score(records[part]) for part in chunks(max(1, len(records)), CHUNK))
        doubts, predictions, measures = zip(*((s.doubts, s.predictions, s.measures) for s in parts), strict=True)
        return (
            Doubts(*map(np.concatenate, zip(*doubts, strict=True))),
            np.concatenate(predictions),
            {name: np.concatenate([part[name] for part in measures]) for name in measures[0]},
        )

    def doubts(
        self, records: Batch, found: Assessment, points: Points, risk: Floats | None = None
    ) -> tuple[Doubts, Floats]:
        """With each signal's effect on the risk. A fit passes its out-of-fold assessment through here too.

        `risk`, if given, stands in for the risk model's.
        """
        distance, rule = self.encoder.reported(found.distance), self.support_vectors
        if self.leaning:
            effects = self.leaning.effects(self.risk_model, found.signals, distance)
        else:
            effects = self.risk_model.effects(found.signals)
        risk = np.where(found.predicted < 0, 1.0, self.risk_model.risk(effects) if risk is None else risk)
        asked = Predictions(records, found.predicted, risk, found.signals)
        doubts = Doubts(
            risk,
            distance,
            found.disagrees,
            ~rule.accepts(points.standard, found.predicted) if rule else np.zeros(len(found.predicted), bool),
            self.costs.expected(asked) if self.costs else np.zeros(len(risk)),
        )
        return doubts, effects

    def meta_estimates(self, points: Points) -> dict[str, Floats]:
        estimates = self.meta_models.estimates(points.native) if self.meta_models else {}
        return {f"meta_{name}": values for name, values in estimates.items()}

    @cached_property
    def _idle(self) -> set[str]:
        """The signals that neither the risk nor the cost weighs. `Leaning` reads the confidence in any case."""
        weights = [*zip(self.risk_model.names, self.risk_model.weights, strict=True)]
        weights += zip(self.costs.signals, self.costs.weights[2:], strict=True) if self.costs else ()
        known = {prefix + kind.name for kind in SIGNALS for prefix in ("", TRAINING_PREFIX)}
        return known - {CONFIDENCE, *(name for name, weight in weights if weight)}

    @cached_property
    def _training_columns(self) -> Ints:
        return self.encoder.columns_of(self.training.encoder if self.training else self.encoder)
