"""By Mahalanobis distance, the record is nearer to another class."""

from reference.core.arrays import Floats, lead, squash
from reference.scoring.signals.base import Cases, Signal


class Rmd(Signal):
    name = "rmd"

    def doubt(self, cases: Cases) -> Floats:
        return -squash(lead(-cases.evidence.relative_distances, cases.predicted).clip(-1e3, 1e3))
