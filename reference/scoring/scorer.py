"""Records in, scores out. The thresholds that turn scores into decisions are in the snapshot's manifest."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reference.core.arrays import Bools, Cells, Floats, Ints
from reference.core.schema import Outputs
from reference.core.values import objects
from reference.data.batch import Batch
from reference.measures.encoding import Encoder
from reference.measures.meta import MetaModels
from reference.measures.search.exact import Nearest
from reference.measures.support_vectors import LinearSvm
from reference.scoring.risk import RiskModel
from reference.scoring.signals import Witnesses, model_signals

CHUNK = 2048  # records scored at a time, which bounds memory


class Doubts(NamedTuple):
    """All that a decision rests on."""

    risk: Floats
    distance: Floats  # to the nearest reference row
    disagrees: Bools  # the record was served a class other than the surrogate's
    within_margin: Bools  # the support-vector rule, if it applies, is against it

    def take(self, rows: Ints | Bools) -> "Doubts":
        return Doubts(self.risk[rows], self.distance[rows], self.disagrees[rows], self.within_margin[rows])

    def reasons(self, threshold: float, gate: float) -> dict[str, Bools]:
        """The one rule for accepting a record: it has no reason. Written so that a NaN is a reason."""
        return {
            "low_confidence": ~(self.risk <= threshold) | self.within_margin,
            "out_of_distribution": ~(self.distance <= gate),
            "disagreement": self.disagrees,
        }

    def accepted(self, threshold: float, gate: float) -> Bools:
        accepted: Bools = ~np.logical_or.reduce(list(self.reasons(threshold, gate).values()))
        return accepted


class Scores(NamedTuple):
    doubts: Doubts
    predictions: Cells  # the served class, else the surrogate's
    measures: dict[str, Floats]
    effects: Floats
    nearest: Nearest
    points: Floats
    unseen: Bools  # for each text feature


@dataclass(frozen=True)
class Scorer:
    classes: list[str]
    outputs: Outputs  # "none" for a surrogate
    encoder: Encoder
    witnesses: Witnesses
    risk_model: RiskModel
    row_names: Cells  # UTF-8
    meta_models: MetaModels | None
    support_vectors: LinearSvm | None

    def score(self, batch: Batch) -> Scores:
        points, unseen = self.encoder.encode(batch)
        evidence = self.witnesses.measures.evidence(points)
        served, predictions = class_codes(batch.predictions, self._codes), batch.predictions
        judged, disagrees = served, np.zeros(len(batch), bool)
        if self.outputs == "none":
            judged, given = evidence.decisions.argmax(axis=1), predictions.astype(bool)
            disagrees, predictions = given & (served != judged), np.where(given, predictions, self._names[judged])
        signals = self.witnesses.signals(points, evidence, judged) | model_signals(batch, self.outputs)
        effects = self.risk_model.effects(signals)
        measures = evidence.adjusted()
        if self.meta_models:
            measures |= {f"meta_{name}": value for name, value in self.meta_models.estimates(points.native).items()}
        rule = self.support_vectors
        doubts = Doubts(
            np.where(judged < 0, 1.0, self.risk_model.risk(effects)),
            self.encoder.reported(evidence.nearest.distances[:, 0]),
            disagrees,
            ~rule.accepts(points.standard, judged) if rule else np.zeros(len(batch), bool),
        )
        return Scores(doubts, predictions, measures, effects, evidence.nearest, points.native, unseen)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.classes)}

    @cached_property
    def _names(self) -> Cells:
        return objects(self.classes)


def class_codes(names: Cells, codes: dict[str, int]) -> Ints:
    """-1 for a class that the reference lacks."""
    return np.array([codes.get(name, -1) for name in names.tolist()], dtype=np.intp)
