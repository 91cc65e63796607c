"""Naive Bayes finds another class likelier."""

from reference.core.arrays import Floats, lead, squash
from reference.scoring.signals.base import Cases, Signal


class Cld(Signal):
    name = "cld"

    def doubt(self, cases: Cases) -> Floats:
        return -squash(lead(cases.evidence.log_likelihoods, cases.predicted).clip(-1e3, 1e3))
