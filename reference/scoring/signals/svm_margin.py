"""The record lies near the SVM's border, or on another class's side of it."""

from reference.core.arrays import Floats, lead
from reference.scoring.signals.base import Cases, Signal


class SvmMargin(Signal):
    name = "svm_margin"

    def doubt(self, cases: Cases) -> Floats:
        return -lead(cases.evidence.decisions, cases.predicted).clip(-6, 6)
