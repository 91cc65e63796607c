"""Signals from the served model's own outputs."""

from typing import Self

from reference.core.arrays import Floats
from reference.data.batch import Batch
from reference.scoring.signals.base import Cases, Known, Signal, log_odds_against


class ModelConfidence(Signal):
    name = "model_confidence"
    of_the_model = True

    @classmethod
    def fit(cls, known: Known) -> Self | None:
        return cls() if known.outputs in ("confidence", "probabilities") else None

    def doubt(self, cases: Cases) -> Floats:
        return self.of(cases.records)

    @staticmethod
    def of(records: Batch) -> Floats:
        return log_odds_against(records.confidence, 1e-3)


class ModelRunnerUp(Signal):
    name = "model_runner_up"
    of_the_model = True

    @classmethod
    def fit(cls, known: Known) -> Self | None:
        return cls() if known.outputs == "probabilities" else None

    def doubt(self, cases: Cases) -> Floats:
        return cases.records.rival
