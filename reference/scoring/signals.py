"""The inputs of the risk model: each is a reason to doubt one prediction, and higher means more doubt."""

from dataclasses import dataclass

import numpy as np

from reference.core.arrays import Floats, Ints, lead, of_class, squash
from reference.core.schema import Outputs
from reference.data.batch import Batch
from reference.measures import Evidence, Measures
from reference.measures.encoding import Points
from reference.measures.ensembles import Boosted, RandomTrees
from reference.measures.neighbours import own_distance_share

CONFIDENCE = "model_confidence"
_OPINION_ROWS, _OPINION_CELLS = 30_000, 4_000_000  # bound the time to fit the ensembles


@dataclass(frozen=True)
class Witnesses:
    """Everything fitted on labeled rows that can speak for or against a prediction."""

    measures: Measures
    boosted: Boosted | None
    random_trees: RandomTrees
    surprises: Floats  # for each row, the model's error (0 or 1) less the error that it expected; 0 if unknown

    @classmethod
    def fit(cls, measures: Measures, points: Floats, surprises: Floats, classes: int, seed: int) -> "Witnesses":
        most = min(_OPINION_ROWS, max(2_000, _OPINION_CELLS // points.shape[1]))
        rows = np.sort(np.random.default_rng(seed).permutation(len(points))[:most])
        points, labels = points[rows], measures.labels[rows]
        return cls(
            measures, Boosted.fit(points, labels, classes, seed), RandomTrees.fit(points, labels, seed), surprises
        )

    def signals(self, points: Points, evidence: Evidence, predicted: Ints) -> dict[str, Floats]:
        classes, standard = evidence.decisions.shape[1], points.standard.astype(np.float32)
        boosted = of_class(self.boosted.probabilities(standard), predicted) if self.boosted else np.ones(len(standard))
        return {
            "kdn": _doubt(of_class(evidence.neighbour_shares, predicted), 0.05),
            "n2": own_distance_share(evidence.nearest.class_distances, predicted),
            "cld": -squash(lead(evidence.log_likelihoods, predicted).clip(-1e3, 1e3)),
            "dcp": 1 - of_class(evidence.leaves.shares, predicted),
            "svm_margin": -lead(evidence.decisions, predicted).clip(-6, 6),
            "rmd": -squash(lead(-evidence.relative_distances, predicted).clip(-1e3, 1e3)),
            "boosted_trees": _doubt(boosted, 1e-4),
            "random_trees": -lead(np.log(self.random_trees.shares(standard, classes) + 0.025), predicted),
            "errors_nearby": np.einsum("ij->i", self.surprises[evidence.nearest.rows]),
        }


def model_signals(batch: Batch, outputs: Outputs) -> dict[str, Floats]:
    """What the model says of itself."""
    signals = {}
    if outputs in ("confidence", "probabilities"):
        signals[CONFIDENCE] = _doubt(batch.confidence, 1e-3)
    if outputs == "probabilities":
        signals["model_runner_up"] = batch.rival
    return signals


def _doubt(probability: Floats, smoothing: float) -> Floats:
    """The log-odds against, kept finite at 0 and 1 without tying any two probabilities."""
    odds: Floats = np.log((1 - probability + smoothing) / (probability + smoothing))
    return odds
