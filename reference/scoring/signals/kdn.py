"""Few of the nearest rows have the predicted class."""

from reference.core.arrays import Floats, of_class
from reference.scoring.signals.base import Cases, Signal, log_odds_against


class Kdn(Signal):
    name = "kdn"

    def doubt(self, cases: Cases) -> Floats:
        return log_odds_against(of_class(cases.evidence.neighbour_shares, cases.predicted), 0.05)
