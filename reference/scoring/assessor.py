"""The measures and signals of some labeled rows. Each fold of a fit has an assessor, and so has the snapshot."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np

from reference.core.arrays import Bools, Cells, Floats, Ints
from reference.core.schema import Outputs
from reference.data.batch import Batch
from reference.measures.encoding.encoder import Points
from reference.measures.evidence import Measures
from reference.measures.search.base import Nearest
from reference.scoring.signals.base import Cases, Signal
from reference.scoring.signals.model_outputs import ModelConfidence

_NO_CONFIDENCE = 20.0  # log-odds. Only a snapshot without labels takes a record that has none.


class Assessment(NamedTuple):
    """What is known of each record before there is a risk."""

    predicted: Ints  # the class that is judged: the served one, or a surrogate's own; -1 if the reference lacks it
    disagrees: Bools  # the record was served a class other than the surrogate's
    distance: Floats  # to the nearest row, in the search's own units
    signals: dict[str, Floats]
    measures: dict[str, Floats]


@dataclass(frozen=True)
class Assessor:
    classes: list[str]
    outputs: Outputs  # "none" for a surrogate
    measures: Measures | None  # None where there is no feature, or no labeled row
    signals: list[Signal]

    def assess(
        self, records: Batch, points: Points, idle: Collection[str] = (), *, measured: bool = True
    ) -> tuple[Assessment, Nearest]:
        """The `idle` signals have no weight, and are left at 0. Unless `measured`, the measures are left out."""
        predicted = served = class_codes(records.predictions, self.classes)
        if self.measures is None:
            return _by_confidence(records, served)
        evidence = self.measures.evidence(points)
        if self.outputs == "none":
            predicted = evidence.decisions.argmax(axis=1)
        cases = Cases(records, points.standard.astype(np.float32), evidence, predicted, points.terms)
        assessment = Assessment(
            predicted,
            records.predictions.astype(bool) & (served != predicted),
            evidence.nearest.distances[:, 0],
            {own.name: np.zeros(len(served)) if own.name in idle else own.doubt(cases) for own in self.signals},
            evidence.adjusted() if measured else {},
        )
        return assessment, evidence.nearest


def _by_confidence(records: Batch, served: Ints) -> tuple[Assessment, Nearest]:
    """With no feature or no labeled row, a record has no neighbours and no measures, and is never far."""
    count = len(records)
    signals = {ModelConfidence.name: np.nan_to_num(ModelConfidence.of(records), nan=_NO_CONFIDENCE)}
    rows, distances = np.empty((count, 0), np.intp), np.empty((count, 0))
    assessment = Assessment(served, np.zeros(count, bool), np.zeros(count), signals, {})
    return assessment, Nearest(rows, distances, rows, distances)


def class_codes(names: Cells, classes: list[str]) -> Ints:
    """-1 for a name that is not among the classes."""
    codes = {name: code for code, name in enumerate(classes)}
    return np.fromiter(map(codes.get, names.tolist(), repeat(-1)), np.intp, len(names))
