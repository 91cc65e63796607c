"""A row of another class is nearer than any of the predicted one."""

from reference.core.arrays import Floats
from reference.measures.neighbours import own_distance_share
from reference.scoring.signals.base import Cases, Signal


class N2(Signal):
    name = "n2"

    def doubt(self, cases: Cases) -> Floats:
        return own_distance_share(cases.evidence.nearest.class_distances, cases.predicted)
