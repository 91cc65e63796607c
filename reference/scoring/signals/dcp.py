"""Few rows in the record's leaf of the pruned tree have the predicted class."""

from reference.core.arrays import Floats, of_class
from reference.scoring.signals.base import Cases, Signal


class Dcp(Signal):
    name = "dcp"

    def doubt(self, cases: Cases) -> Floats:
        return 1 - of_class(cases.evidence.leaves.shares, cases.predicted)
