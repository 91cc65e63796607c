"""What errors cost, and what accepting a record is expected to cost."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from reference.core.arrays import Bools, Floats, Ints
from reference.core.options import Policy
from reference.core.schema import Outputs, Schema
from reference.data.batch import Batch

MOST_COST = 1e300


@dataclass(frozen=True)
class Prices:
    groups: Ints  # of each class
    costs: Floats  # of each group
    scaled_by: Ints  # for each group, its place in `Schema.amounts`, or -1

    @classmethod
    def of(cls, classes: list[str], schema: Schema, policy: Policy) -> "Prices":
        place = {name: at for at, name in enumerate(schema.costed)}
        columns = [policy.cost_scale.get(name) for name in place]
        return cls(
            np.array([place.get(name, len(place)) for name in classes]),
            np.array([*(policy.costs.get(name, 1.0) for name in place), 1.0]),
            np.array([*(schema.amounts.index(column) if column else -1 for column in columns), -1]),
        )

    def missed(self, predicted: Ints, labels: Ints) -> Bools:
        """For each record and group, whether the prediction is wrong and the truth is in the group."""
        missed: Bools = (self.groups[labels, None] == np.arange(len(self.costs))) & (predicted != labels)[:, None]
        return missed

    def each(self, records: Batch) -> Floats:
        """For each record and group, the cost of missing it. NaN without a usable amount."""
        amounts = np.column_stack([records.amounts, np.ones(len(records))])[:, self.scaled_by]
        with np.errstate(over="ignore"):
            costs: Floats = np.minimum(self.costs * amounts, MOST_COST)
        return costs

    def total(self, records: Batch, missed: Floats | Bools) -> Floats:
        """Each record's cost, given what was `missed` or the chance of that. NaN without a usable amount."""
        costs: Floats = np.minimum((missed * self.each(records)).sum(axis=1), MOST_COST)
        return costs


# The expected cost of accepting a prediction: for each other class, its chance of being the truth times its cost.
#
# The model and the risk each say how likely the prediction is wrong, and the model's probabilities say which class it
# would then be. A logistic regression on the reference calibrates the two products. Each group of classes gets an
# offset, since a rebalanced model misjudges each by its own factor. Costly errors are rare, so every weight is pulled
# towards taking the model and the risk at their word.

_TRUST = 0.9  # in the model's probabilities. The rest goes to past confusions, as a model may rule out a class wrongly.
_LEAST_DOUBT = 1e-4  # a logged probability of 1 may only have been rounded
_SLOPES = (0.75, 0.25)  # of the model's odds and the risk's, before any row is seen
_SLOPE_PENALTY, _SIGNAL_PENALTY, _OFFSET_PENALTY = 10.0, 60.0, 0.5


class Predictions(NamedTuple):
    records: Batch
    predicted: Ints
    risk: Floats
    signals: dict[str, Floats]

    def take(self, rows: Bools) -> "Predictions":
        signals = {name: values[rows] for name, values in self.signals.items()}
        return Predictions(self.records[rows], self.predicted[rows], self.risk[rows], signals)


@dataclass(frozen=True)
class CostModel:
    prices: Prices
    outputs: Outputs
    confusions: Floats  # (classes + 1, groups): where the truth lies if this class is wrong; last, for an unknown one
    signals: list[str]
    centre: Floats  # of each signal
    weights: Floats  # of the model's odds, the risk's, and each signal
    offsets: Floats  # of each group

    @classmethod
    def fit(cls, prices: Prices, outputs: Outputs, known: Predictions, labels: Ints, weights: Floats) -> "CostModel":
        """The risks and signals must be out of fold."""
        from scipy.optimize import minimize

        weights, groups = weights / weights.mean(), len(prices.costs)
        names = [name for name in known.signals if not name.startswith("model_")]  # the model's odds hold those
        values = np.ma.masked_invalid(np.reshape([known.signals[name] for name in names], (len(names), len(labels))))
        centre, spreads = np.ma.filled(values.mean(axis=1), 0), np.ma.filled(values.std(axis=1), 0)
        scale = np.append([1, 1], np.divide(1, spreads, out=np.zeros(len(names)), where=spreads > 1e-9))
        confusions = _confusions(prices, known.predicted, labels, weights)
        model = cls(prices, outputs, confusions, names, centre, np.empty(0), np.empty(0))
        odds, signals = model._inputs(known)
        missed, counted = prices.missed(known.predicted, labels), (confusions[known.predicted] > 0) * weights[:, None]
        start = np.append(_SLOPES, np.zeros(len(names) + groups))
        penalties = np.repeat([_SLOPE_PENALTY, _SIGNAL_PENALTY, _OFFSET_PENALTY], [2, len(names), groups])

        def candidate(values: Floats) -> CostModel:
            return replace(model, weights=values[:-groups] * scale, offsets=values[-groups:])

        def loss(values: Floats) -> tuple[float, Floats]:
            scores, pull = candidate(values)._scores(odds, signals), penalties * (values - start)
            excess = counted * (expit(scores) - missed)
            total = (counted * (np.logaddexp(0, scores) - missed * scores)).sum() + pull @ (values - start) / 2
            slopes = np.append((odds * excess).sum(axis=(1, 2)), signals @ excess.sum(axis=1)) * scale
            return float(total), np.append(slopes, excess.sum(axis=0)) + pull

        bounds = [(0, None)] * len(scale) + [(None, None)] * groups  # more doubt never lowers the cost
        return candidate(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x)

    @classmethod
    def unlabeled(cls, prices: Prices, outputs: Outputs) -> "CostModel":
        """Takes the model and the risk at their word."""
        nobody = np.empty(0, np.intp)
        confusions = _confusions(prices, nobody, nobody, np.empty(0))
        return cls(prices, outputs, confusions, [], np.empty(0), np.array(_SLOPES), np.zeros(len(prices.costs)))

    def expected(self, asked: Predictions) -> Floats:
        """NaN where an amount is missing or negative."""
        chances = (self.confusions[asked.predicted] > 0) * expit(self._scores(*self._inputs(asked)))
        chances /= np.maximum(1, chances.sum(axis=1, keepdims=True))
        # Rounding removes the last bits, in which matrix products differ between batch sizes.
        return self.prices.total(asked.records, chances.round(10))

    def stated(self, asked: Predictions) -> Floats:
        """The model's probability times the cost. With only a confidence, its doubt is split as past errors were."""
        chances = self._shares(asked, trust=1.0) * (1 - asked.records.confidence)[:, None]
        return self.prices.total(asked.records, chances)

    def _inputs(self, asked: Predictions) -> tuple[Floats, Floats]:
        """The log-odds by the model and by the risk, (2, records, groups); and the signals, (signals, records)."""
        doubt = asked.risk
        if self.outputs in ("confidence", "probabilities"):
            doubt = np.where(asked.predicted < 0, doubt, 1 - asked.records.confidence + _LEAST_DOUBT)
        chances = np.array([doubt, asked.risk])[:, :, None] * self._shares(asked, _TRUST)
        signals = np.reshape([asked.signals[name] for name in self.signals], (len(self.signals), len(doubt)))
        return logit(chances.clip(1e-9, 1 - 1e-6)), np.nan_to_num(signals - self.centre[:, None])

    def _scores(self, odds: Floats, signals: Floats) -> Floats:
        scores: Floats = np.tensordot(self.weights[:2], odds, 1) + (self.weights[2:] @ signals)[:, None] + self.offsets
        return scores

    def _shares(self, asked: Predictions, trust: float) -> Floats:
        """In which group the truth lies, if the prediction is wrong."""
        past, records = self.confusions[asked.predicted], asked.records
        if self.outputs != "probabilities":
            return past
        costed = np.nan_to_num(records.costed) * (past[:, :-1] > 0)
        rest = np.nan_to_num(1 - records.confidence - costed.sum(axis=1)).clip(0) * (past[:, -1] > 0)
        stated = np.column_stack([costed, rest])
        total = stated.sum(axis=1, keepdims=True)
        return np.where(total > 1e-12, trust * stated / np.maximum(total, 1e-12) + (1 - trust) * past, past)


def _confusions(prices: Prices, predicted: Ints, labels: Ints, weights: Floats) -> Floats:
    """Each class's errors by true group, with five imagined errors that follow the sizes of the other classes."""
    classes, wrong = len(prices.groups), predicted != labels
    sizes = np.bincount(labels, weights, classes) + 0.5
    others = (1 - np.eye(classes + 1, classes)) * sizes @ np.eye(len(prices.costs))[prices.groups]
    counts = 5 * others / others.sum(axis=1, keepdims=True)
    np.add.at(counts, (predicted[wrong], prices.groups[labels[wrong]]), weights[wrong])
    shares: Floats = counts / counts.sum(axis=1, keepdims=True)
    return shares
