"""Witnesses fitted on some of the rows, and what they say of the others."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reference.core.arrays import Floats, Ints, chunks
from reference.core.options import Options
from reference.measures import MEASURES, Measures
from reference.measures.encoding import Encoder, Points
from reference.measures.noise import suspected_noise
from reference.scoring.scorer import CHUNK
from reference.scoring.signals import Witnesses


class OutOfFold(NamedTuple):
    predicted: Ints  # the class that the signals are about
    distance: Floats
    signals: dict[str, Floats]
    measures: dict[str, Floats]


@dataclass(frozen=True)
class Material:
    """The encoded reference, with all else that the folds and the final fit share."""

    encoder: Encoder
    points: Points
    labels: Ints
    classes: int
    surprises: Floats
    pruning: float
    options: Options

    def without_noise(self, rows: Ints) -> Ints:
        if not self.options.drop_noise or len(rows) < 2:
            return rows
        noise = suspected_noise(self.points.native[rows], self.labels[rows], self.classes, self.encoder.gower_weights)
        return rows[~noise]

    def witnesses(self, rows: Ints) -> Witnesses:
        points, seed, weights = self.points.take(rows), self.options.seed, self.encoder.gower_weights
        measures = Measures.fit(
            points, self.labels[rows], self.classes, gower_weights=weights, pruning=self.pruning, seed=seed
        )
        return Witnesses.fit(measures, points.standard, self.surprises[rows], self.classes, seed)

    def out_of_fold(self, fold_of: Ints, served: Ints | None, starting: Callable[[int], None]) -> OutOfFold:
        """Without `served`, each fold's own SVM gives the prediction to judge."""
        count = len(fold_of)
        predicted = np.empty(count, np.intp) if served is None else served
        found = OutOfFold(predicted, np.empty(count), {}, {name: np.empty(count) for name in MEASURES})
        for done, fold in enumerate(np.unique(fold_of)):
            starting(done)
            witnesses = self.witnesses(self.without_noise(np.flatnonzero(fold_of != fold)))
            held = np.flatnonzero(fold_of == fold)
            for rows in (held[part] for part in chunks(len(held), CHUNK)):
                points = self.points.take(rows)
                evidence = witnesses.measures.evidence(points)
                if served is None:
                    predicted[rows] = evidence.decisions.argmax(axis=1)
                found.distance[rows] = self.encoder.reported(evidence.nearest.distances[:, 0])
                for name, values in witnesses.signals(points, evidence, predicted[rows]).items():
                    found.signals.setdefault(name, np.empty(count))[rows] = values
                for name, values in evidence.adjusted().items():
                    found.measures[name][rows] = values
        return found
