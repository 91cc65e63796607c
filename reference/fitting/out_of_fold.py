"""Assess each row with an assessor that was fitted on the other folds, since a row that meets itself looks easy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from reference.core.arrays import Floats, Ints, chunks
from reference.core.options import Options
from reference.core.schema import Outputs
from reference.data.batch import Batch
from reference.data.splits import Folds
from reference.fitting.common import Memo
from reference.measures.encoding.encoder import Encoder, Points
from reference.measures.evidence import Measures
from reference.measures.noise import suspected_noise
from reference.measures.search.cells import is_large
from reference.measures.trees import best_pruning
from reference.scoring.assessor import Assessment, Assessor
from reference.scoring.scorer import CHUNK
from reference.scoring.signals import SIGNALS
from reference.scoring.signals.base import Known
from reference.scoring.training import Training

Progress = Callable[[str, float], None]  # what is being done, and the share done so far
PRUNING_ROWS = 10_000
_NO_MEMO = Memo(keeps=False)


def silent(step: str, done: float) -> None:
    """The default `Progress`."""


def part_of(progress: Progress, start: float, stop: float) -> Progress:
    return lambda step, done: progress(step, start + (stop - start) * done)


@dataclass(frozen=True)
class EncodedRows:
    """The encoded reference or training rows, with all else that the folds and the final fit share."""

    records: Batch
    encoder: Encoder
    points: Points
    labels: Ints
    classes: list[str]
    pruning: float
    options: Options
    training: bool
    outputs: Outputs
    residuals: Floats
    memo: Memo = _NO_MEMO

    @classmethod
    def of(
        cls, records: Batch, encoder: Encoder, labels: Ints, classes: list[str], options: Options, *, training: bool
    ) -> "EncodedRows":
        """As if each row had a prediction and no more. A reference then replaces `outputs` and `residuals`."""
        points = encoder.encode(records)[0]
        sample = np.random.default_rng(options.seed).permutation(len(labels))[:PRUNING_ROWS]
        pruning = best_pruning(points.native[sample], labels[sample], exact=False) if points.native.size else 0.0
        residuals = np.zeros(len(labels))
        return cls(records, encoder, points, labels, classes, pruning, options, training, "prediction", residuals)

    def without_noise(self, rows: Ints) -> Ints:
        if not self.options.drop_noise or len(rows) < 2 or not self.points.native.size:
            return rows
        points, weights = self.points.native[rows], self.encoder.gower_weights
        noise = partial(suspected_noise, points, self.labels[rows], len(self.classes), weights)
        return rows[~self.memo.once((suspected_noise, rows.tobytes()), noise)]

    def assessor(self, rows: Ints) -> Assessor:
        if not self.points.native.size:
            return Assessor(self.classes, self.outputs, None, [])
        points, labels, classes, seed = self.points.take(rows), self.labels[rows], len(self.classes), self.options.seed
        weights, which = self.encoder.gower_weights, rows.tobytes()
        by_cells = is_large(self.points.native)  # of all rows, since a fold must measure distances as traffic will
        measures = self.memo.once(
            (Measures, which),
            lambda: Measures.fit(
                points,
                labels,
                classes,
                gower_weights=weights,
                pruning=self.pruning,
                seed=seed,
                exact=False,
                by_cells=by_cells,
            ),
        )
        known = Known(
            points.standard,
            labels,
            classes,
            self.residuals[rows],
            self.outputs,
            seed,
            self.encoder,
            points.terms,
            self.training,
        )
        signals = [
            kind.fit(known) if kind.of_the_model else self.memo.once((kind.name, which), partial(kind.fit, known))
            for kind in SIGNALS
        ]
        return Assessor(self.classes, self.outputs, measures, list(filter(None, signals)))

    def out_of_fold(self, folds: Folds, training: Training | None, starting: Callable[[int], None]) -> Assessment:
        places, parts = [], []
        for done, (rest, judged) in enumerate(folds):
            starting(done)
            assessor = self.assessor(self.without_noise(np.flatnonzero(rest)))
            held = np.flatnonzero(judged)
            for rows in (held[part] for part in chunks(len(held), CHUNK)):
                places.append(rows)
                records, points = self.records[rows], self.points.take(rows)
                if training:
                    columns = self.encoder.columns_of(training.encoder)
                    parts.append(training.assess_with(assessor, records, points, columns)[0])
                else:
                    parts.append(assessor.assess(records, points)[0])
        order = np.argsort(np.concatenate(places))

        def in_order(columns: Any) -> Any:
            if isinstance(columns[0], dict):
                return {name: in_order([part[name] for part in columns]) for name in columns[0]}
            return np.concatenate(columns)[order]

        return Assessment(*map(in_order, zip(*parts, strict=True)))
