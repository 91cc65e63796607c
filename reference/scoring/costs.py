"""The expected cost of accepting a prediction: for each other class, its chance of being the truth times its cost.

The risk says how likely the prediction is wrong, and the model's probabilities say which class it would then be. The
product is calibrated on the reference for each class, since a rebalanced model misjudges each by its own factor.

Each class with a cost of its own is a *group*. All other classes cost 1, and form the last group.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from reference.core.arrays import Bools, Floats, Ints
from reference.core.options import Policy
from reference.core.schema import Schema
from reference.data.batch import Batch

_TRUST = 0.9  # in the model's probabilities. The rest goes to past confusions, as a model may rule out a class wrongly.
_SLOPE_PENALTY, _OFFSET_PENALTY = 20.0, 1.0  # towards no correction
MOST_COST = 1e300


@dataclass(frozen=True)
class CostModel:
    groups: Ints  # of each class
    prices: Floats  # of each group
    scaled_by: Ints  # for each group, its place in `Schema.amounts`, or -1
    confusions: Floats  # (classes + 1, groups): where the truth lies if this class is wrong; last, for an unknown one
    slope: float
    offsets: Floats  # of each group, in log-odds

    @classmethod
    def of(cls, classes: list[str], schema: Schema, policy: Policy) -> "CostModel":
        """The prices alone. `calibrated` gives a model that can expect a cost."""
        place = {name: at for at, name in enumerate(schema.costed)}
        groups = np.array([place.get(name, len(place)) for name in classes])
        prices = np.array([*(policy.costs.get(name, 1.0) for name in place), 1.0])
        columns = [policy.cost_scale.get(name) for name in place]
        scaled_by = np.array([*(schema.amounts.index(column) if column else -1 for column in columns), -1])
        return cls(groups, prices, scaled_by, np.empty((0, len(prices))), 1.0, np.zeros(len(prices)))

    def calibrated(self, records: Batch, predicted: Ints, risk: Floats, labels: Ints, weights: Floats) -> "CostModel":
        """`risk` must be out of fold."""
        from scipy.optimize import minimize

        weights = weights / weights.mean()
        model = replace(self, confusions=self._confusions(predicted, labels, weights))
        odds, possible = model._log_odds(records, predicted, risk)
        happened = (self.groups[labels, None] == np.arange(len(self.prices))) & (predicted != labels)[:, None]
        counted = possible * weights[:, None]
        start = np.append(1.0, np.zeros(len(self.prices)))
        penalties = np.append(_SLOPE_PENALTY, np.full(len(self.prices), _OFFSET_PENALTY))

        def loss(values: Floats) -> tuple[float, Floats]:
            scores = values[0] * odds + values[1:]
            excess, pull = counted * (expit(scores) - happened), penalties * (values - start)
            total = (counted * (np.logaddexp(0, scores) - happened * scores)).sum() + pull @ (values - start) / 2
            return float(total), np.append((excess * odds).sum(), excess.sum(axis=0)) + pull

        bounds = [(0.2, None), *[(None, None)] * len(self.prices)]  # a higher risk never lowers the cost
        best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        return replace(model, slope=float(best[0]), offsets=best[1:])

    def expected(self, records: Batch, predicted: Ints, risk: Floats) -> Floats:
        """NaN where an amount is missing or negative."""
        odds, possible = self._log_odds(records, predicted, risk)
        chances = possible * expit(self.slope * odds + self.offsets)
        costs = self.weighed(records, chances / np.maximum(1, chances.sum(axis=1, keepdims=True)))
        return np.where(costs < 1e6, costs.clip(max=1e6).round(9), costs)

    def weighed(self, records: Batch, chances: Floats) -> Floats:
        """The cost of each record, given the chance of each group that it is the truth and was not predicted."""
        amounts = np.column_stack([records.amounts, np.ones(len(records))])[:, self.scaled_by]
        with np.errstate(over="ignore"):
            costs: Floats = np.minimum((chances * self.prices * amounts).sum(axis=1), MOST_COST)
        return costs

    def incurred(self, records: Batch, predicted: Ints, labels: Ints) -> Floats:
        """What each prediction really cost."""
        return self.weighed(records, np.eye(len(self.prices))[self.groups[labels]] * (predicted != labels)[:, None])

    def model_chances(self, records: Batch, predicted: Ints) -> Floats:
        """The chances as the model states them. Without probabilities, its doubt is split as errors were."""
        return self._shares(records, predicted, trust=1.0) * (1 - records.confidence)[:, None]

    def _log_odds(self, records: Batch, predicted: Ints, risk: Floats) -> tuple[Floats, Bools]:
        chances = (risk[:, None] * self._shares(records, predicted, _TRUST)).clip(1e-9, 1 - 1e-6)
        return np.log(chances / (1 - chances)), self.confusions[predicted] > 0

    def _shares(self, records: Batch, predicted: Ints, trust: float) -> Floats:
        """Where the truth lies if the prediction is wrong."""
        past = self.confusions[predicted]
        costed = np.nan_to_num(records.costed) * (past[:, :-1] > 0)
        rest = np.nan_to_num(1 - records.confidence - costed.sum(axis=1)).clip(0) * (past[:, -1] > 0)
        stated = np.column_stack([costed, rest])
        total = stated.sum(axis=1, keepdims=True)
        says = (total > 1e-12) & ~np.isnan(records.rival)[:, None]
        shares: Floats = np.where(says, trust * stated / np.maximum(total, 1e-12) + (1 - trust) * past, past)
        return shares

    def _confusions(self, predicted: Ints, labels: Ints, weights: Floats) -> Floats:
        """Each class's errors by true group, with a few imagined errors that follow the sizes of the other classes."""
        classes, groups, wrong = len(self.groups), len(self.prices), predicted != labels
        sizes = np.bincount(labels, weights, classes) + 0.5
        others = (1 - np.eye(classes + 1, classes)) * sizes @ np.eye(groups)[self.groups]
        counts = 5 * others / others.sum(axis=1, keepdims=True)
        np.add.at(counts, (predicted[wrong], self.groups[labels[wrong]]), weights[wrong])
        shares: Floats = counts / counts.sum(axis=1, keepdims=True)
        return shares
