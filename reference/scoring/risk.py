"""The risk model: a logistic regression from out-of-fold signals to "this prediction is wrong"."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from reference.core.arrays import Bools, Floats, Ints
from reference.scoring.signals import CONFIDENCE
from reference.stats.risk_coverage import advantage

HIGHEST_THRESHOLD = 1 - 1e-9  # a risk of 1 marks a class that the reference lacks, and is never accepted
_PENALTY = 8.0
_CONFIDENCE_FREEDOM = 1.5  # penalised less, so that where errors are few the risk leans on the model's confidence
_LEAST_ADVANTAGE = 0.5  # in standard errors


@dataclass(frozen=True)
class RiskModel:
    names: list[str]
    centre: Floats
    weights: Floats
    intercept: float

    @classmethod
    def fit(cls, signals: Mapping[str, Floats], wrong: Bools, weights: Floats) -> "RiskModel":
        from sklearn.linear_model import LogisticRegression

        names, values = list(signals), np.column_stack(list(signals.values()))
        centre, spread = values.mean(axis=0), values.std(axis=0)
        scale = np.divide(1, spread, out=np.zeros(len(names)), where=spread > 1e-9)
        scale[[name == CONFIDENCE for name in names]] *= _CONFIDENCE_FREEDOM
        # Half an imagined error with every signal high, and half an imagined success, so that a reference with
        # no errors (or nothing else) still ranks in the right direction.
        design = np.vstack([(values - centre) * scale, 3 * spread * scale, np.zeros(len(names))])
        fitted = LogisticRegression(C=1 / _PENALTY if len(names) > 1 else 10.0, solver="newton-cholesky")
        fitted.fit(design, np.append(wrong, [True, False]), np.append(weights / weights.mean(), [0.5, 0.5]))
        return cls(names, centre, fitted.coef_[0] * scale, float(fitted.intercept_[0]))

    def effects(self, signals: Mapping[str, Floats]) -> Floats:
        """What each signal adds to the log-odds of an error, against a typical record: (signals, records)."""
        return (np.array([signals[name] for name in self.names]) - self.centre[:, None]) * self.weights[:, None]

    def risk(self, effects: Floats) -> Floats:
        # Rounding removes the last bits, in which matrix products differ between batch sizes.
        risk: Floats = np.minimum(expit(effects.sum(axis=0) + self.intercept).round(9), HIGHEST_THRESHOLD)
        return risk


def choose_risk_model(
    signals: Mapping[str, Floats], wrong: Bools, weights: Floats, folds: Ints
) -> tuple[RiskModel, Floats]:
    """All signals if they beat the model's confidence out of fold, else that alone; and its out-of-fold risk."""
    risk = _cross_validated(signals, wrong, weights, folds)
    if CONFIDENCE in signals and advantage(risk, signals[CONFIDENCE], wrong, weights) < _LEAST_ADVANTAGE:
        signals = {CONFIDENCE: signals[CONFIDENCE]}
        risk = _cross_validated(signals, wrong, weights, folds)
    return RiskModel.fit(signals, wrong, weights), risk


def _cross_validated(signals: Mapping[str, Floats], wrong: Bools, weights: Floats, folds: Ints) -> Floats:
    risk = np.empty(len(wrong))
    for fold in np.unique(folds):
        held = folds == fold
        rest = held if held.all() else ~held
        model = RiskModel.fit({name: values[rest] for name, values in signals.items()}, wrong[rest], weights[rest])
        risk[held] = model.risk(model.effects({name: values[held] for name, values in signals.items()}))
    return risk
