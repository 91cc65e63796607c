"""Another class has a nearer row than the predicted class has, and by much.

`n2` is the ratio of the same two distances. Between embeddings their difference says more: it is a gap in cosine.
"""

from typing import Self

from reference.core.arrays import Floats, lead, squash
from reference.scoring.signals.base import Cases, Known, Signal


class DistanceGap(Signal):
    name = "distance_gap"

    @classmethod
    def fit(cls, known: Known) -> Self | None:
        return cls() if len(known.encoder.unit_spans) else None

    def doubt(self, cases: Cases) -> Floats:
        squares = cases.evidence.nearest.class_distances**2
        # A class with no rows is endlessly far. It counts as a few times as far as the farthest neighbour.
        bounded = squares.clip(max=8 * cases.evidence.nearest.distances[:, -1:] ** 2 + 2)
        return -squash(lead(-bounded, cases.predicted))
