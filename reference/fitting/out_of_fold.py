"""Assess each row with an assessor that was fitted on the other folds, since a row that meets itself looks easy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from reference.core.arrays import Floats, Ints, chunks
from reference.core.options import Options
from reference.core.schema import Outputs
from reference.data.batch import Batch
from reference.measures.encoding import Encoder, Points
from reference.measures.evidence import Measures
from reference.measures.noise import suspected_noise
from reference.scoring.assessor import Assessment, Assessor
from reference.scoring.scorer import CHUNK
from reference.scoring.signals import SIGNALS
from reference.scoring.signals.base import Known


@dataclass(frozen=True)
class EncodedRows:
    """The encoded reference, with all else that the folds and the final fit share."""

    records: Batch
    encoder: Encoder
    points: Points
    labels: Ints
    classes: list[str]
    outputs: Outputs
    residuals: Floats
    pruning: float
    options: Options

    def without_noise(self, rows: Ints) -> Ints:
        if not self.options.drop_noise or len(rows) < 2:
            return rows
        points, weights = self.points.native[rows], self.encoder.gower_weights
        return rows[~suspected_noise(points, self.labels[rows], len(self.classes), weights)]

    def assessor(self, rows: Ints) -> Assessor:
        points, labels, classes, seed = self.points.take(rows), self.labels[rows], len(self.classes), self.options.seed
        measures = Measures.fit(
            points, labels, classes, gower_weights=self.encoder.gower_weights, pruning=self.pruning, seed=seed
        )
        known = Known(points.standard, labels, classes, self.residuals[rows], self.outputs, seed)
        return Assessor(
            self.classes, self.outputs, measures, [fitted for kind in SIGNALS if (fitted := kind.fit(known))]
        )

    def out_of_fold(self, fold_of: Ints, starting: Callable[[int], None]) -> Assessment:
        places, parts = [], []
        for done, fold in enumerate(np.unique(fold_of)):
            starting(done)
            assessor = self.assessor(self.without_noise(np.flatnonzero(fold_of != fold)))
            held = np.flatnonzero(fold_of == fold)
            for rows in (held[part] for part in chunks(len(held), CHUNK)):
                places.append(rows)
                parts.append(assessor.assess(self.records[rows], self.points.take(rows))[0])
        order = np.argsort(np.concatenate(places))

        def in_order(columns: Any) -> Any:
            if isinstance(columns[0], dict):
                return {name: in_order([part[name] for part in columns]) for name in columns[0]}
            return np.concatenate(columns)[order]

        return Assessment(*map(in_order, zip(*parts, strict=True)))
