"""The risk model: a logistic regression from out-of-fold signals to "this prediction is wrong"."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from reference.core.arrays import Bools, Floats
from reference.data.splits import Folds
from reference.scoring.signals import CONFIDENCE, TRAINING_PREFIX
from reference.stats.risk_coverage import advantage

HIGHEST_THRESHOLD = 1 - 1e-9  # a risk of 1 marks a class that the reference lacks, and is never accepted
_PENALTY = 8.0
_RIDGE, _LASSO, _LASSO_OF_REFERENCE = 2.0, 1.0, 5.0  # the penalties with training rows, whose signals know more
_CONFIDENCE_FREEDOM = 1.5  # penalised less, so that where errors are few the risk leans on the model's confidence
_LEANING_QUANTILES, _MOST_SAY = (0.95, 0.995), 2 / 3  # of the distances in the reference; the model's share beyond
_LEAST_ADVANTAGE = 0.5  # in standard errors
_LEAST_ADVANTAGE_WITH_TRAINING = -1.5  # such signals nearly always help, and a small reference often cannot show it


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
        centre = np.nansum(values, axis=0) / np.maximum(1, (~np.isnan(values)).sum(axis=0))
        values = np.where(np.isnan(values), centre, values)  # training rows have no opinion of a class that they lack
        spread = values.std(axis=0)
        scale = np.divide(1, spread, out=np.zeros(len(names)), where=spread > 1e-9)
        scale[[name == CONFIDENCE for name in names]] *= _CONFIDENCE_FREEDOM
        # Half an imagined error with every signal high, and half an imagined success, so that a reference with
        # no errors (or nothing else) still ranks in the right direction.
        design = np.vstack([(values - centre) * scale, 3 * spread * scale, np.zeros(len(names))])
        outcomes, weights = np.append(wrong, [True, False]), np.append(weights / weights.mean(), [0.5, 0.5])
        if _has_training(names):
            slopes, intercept = _fit_few_positive_weights(names, design, outcomes, weights)
            return cls(names, centre, slopes * scale, intercept)
        fitted = LogisticRegression(C=1 / _PENALTY if len(names) > 1 else 10.0, solver="newton-cholesky")
        fitted.fit(design, outcomes, weights)
        return cls(names, centre, fitted.coef_[0] * scale, float(fitted.intercept_[0]))

    def effects(self, signals: Mapping[str, Floats]) -> Floats:
        """What each signal adds to the log-odds of an error, against a typical record: (signals, records)."""
        effects = (np.array([signals[name] for name in self.names]) - self.centre[:, None]) * self.weights[:, None]
        may_abstain = np.array([name.startswith(TRAINING_PREFIX) for name in self.names])
        return np.where(np.isnan(effects) & may_abstain[:, None], 0.0, effects) if may_abstain.any() else effects

    def risk(self, effects: Floats) -> Floats:
        # Rounding removes the last bits, in which matrix products differ between batch sizes.
        risk: Floats = np.minimum(expit(effects.sum(axis=0) + self.intercept).round(9), HIGHEST_THRESHOLD)
        return risk


@dataclass(frozen=True)
class Leaning:
    """Far from the rows that they were fitted on, our own models know less. There the model gets more of a say."""

    by_confidence: RiskModel
    start: float  # the distance at which its say begins to grow
    full: float

    @classmethod
    def fit(cls, confidence: Floats, distances: Floats, wrong: Bools, weights: Floats) -> "Leaning":
        usual, start = np.quantile(distances, _LEANING_QUANTILES).tolist()
        return cls(
            RiskModel.fit({CONFIDENCE: confidence}, wrong, weights), start, start + max((start - usual) / 4, 1e-6)
        )

    def effects(self, model: RiskModel, signals: Mapping[str, Floats], distances: Floats) -> Floats:
        say = ((distances.round(4) - self.start) / (self.full - self.start)).clip(0, 1) * _MOST_SAY
        alone = self.by_confidence.effects(signals)[0] + self.by_confidence.intercept - model.intercept
        effects: Floats = model.effects(signals) * (1 - say)
        effects[model.names.index(CONFIDENCE)] += say * alone
        return effects


def choose_risk_model(
    signals: Mapping[str, Floats], wrong: Bools, weights: Floats, folds: Folds
) -> tuple[RiskModel, Floats]:
    """All signals if they beat the model's confidence out of fold, else that alone; and its out-of-fold risk."""
    risk = _cross_validated(signals, wrong, weights, folds)
    least = _LEAST_ADVANTAGE_WITH_TRAINING if _has_training(signals) else _LEAST_ADVANTAGE
    if CONFIDENCE in signals and advantage(risk, signals[CONFIDENCE], wrong, weights) < least:
        signals = {CONFIDENCE: signals[CONFIDENCE]}
        risk = _cross_validated(signals, wrong, weights, folds)
    return RiskModel.fit(signals, wrong, weights), risk


def _has_training(names: Iterable[str]) -> bool:
    return any(name.startswith(TRAINING_PREFIX) for name in names)


def _fit_few_positive_weights(names: list[str], design: Floats, wrong: Bools, weights: Floats) -> tuple[Floats, float]:
    """An elastic net with no negative weight.

    Training rows double the signals, and many say the same. Free weights would play them off against each other.
    """
    from scipy.optimize import minimize

    lasso = np.array([_LASSO if name.startswith(TRAINING_PREFIX) else _LASSO_OF_REFERENCE for name in names])
    lasso[[name == CONFIDENCE for name in names]] = 0

    def loss(values: Floats) -> tuple[float, Floats]:
        slopes, odds = values[1:], design @ values[1:] + values[0]
        excess = weights * (expit(odds) - wrong)
        total = weights @ (np.logaddexp(0, odds) - wrong * odds) + (_RIDGE / 2 * slopes + lasso) @ slopes
        return float(total), np.append(excess.sum(), excess @ design + _RIDGE * slopes + lasso)

    bounds = [(None, None), *[(0, None)] * len(names)]
    best = minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x
    return best[1:], float(best[0])


def _cross_validated(signals: Mapping[str, Floats], wrong: Bools, weights: Floats, folds: Folds) -> Floats:
    risk = np.empty(len(wrong))
    for rest, held in folds:
        model = RiskModel.fit({name: values[rest] for name, values in signals.items()}, wrong[rest], weights[rest])
        risk[held] = model.risk(model.effects({name: values[held] for name, values in signals.items()}))
    return risk
