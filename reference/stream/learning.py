"""Corrects a snapshot's risk by the labels that came since it was fitted.

The correction is a ridge logistic regression of "this prediction was wrong", with the snapshot's log-odds as its
offset. It is worked out afresh from the labels that stand, so a withdrawn one leaves no trace and a restart loses
nothing, which an online learner could not promise. Reviews are picked by what the regression sees, so their labels
do not mislead it.
"""

import hashlib
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from reference.core.arrays import Bools, Cells, Floats, Ints
from reference.core.schema import Frozen
from reference.data.batch import Batch
from reference.scoring.assessor import class_codes
from reference.scoring.signals.model_outputs import ModelConfidence
from reference.snapshot.snapshot import Snapshot

MOST_LABELS, LEAST_LABELS = 2_000, 10
# Labels over which a label's weight fades. The shorter is for when the latest ones show that a bad time has passed.
_MEMORIES, _PASSED_DEVIATIONS = (400, 120), 3.0
_SPELL = 50  # labels, which may show that one has begun
_LEAST_SPELL_SECONDS, _SPELL_DEVIATIONS = 3_600, 2.0
_AUDIT_WEIGHT = 3.0  # a few audits are all that speaks for the many records that nobody reviews
_TAILS = 1.0  # standard deviations, beyond which a prior pulls no harder: one category may go very wrong
_OWN_CLASSES = 8  # the commonest served classes, which get weights of their own for the features
_MOST_DEVIATIONS, _MOST_SHIFT = 3.0, 10.0
_OWN_INPUTS = 3  # a constant, the snapshot's log-odds, and how far the model's own lie from them
# The precision of each weight's prior. Those of the features grow with their number, so that together they stay modest.
_OWN_PENALTIES, _CLASS_PENALTY = (6.0, 20.0, 40.0), 4.0
_FEATURE_PENALTY, _CLASS_FEATURE_PENALTY, _FEW_FEATURES = 100.0, 25.0, 20


class Seen(NamedTuple):
    """Records as one snapshot sees them."""

    risk: Floats  # its own, from a fit that did not have the record's label
    stated: Floats  # the log-odds of an error by the model's confidence; NaN without one
    points: Floats  # NaN where the features are not known
    predictions: Cells

    @classmethod
    def of(cls, batch: Batch, risk: Floats, points: Floats, predictions: Cells) -> "Seen":
        return cls(risk, ModelConfidence.of(batch), points, predictions)

    def inputs(self) -> Floats:
        odds = logit(self.risk.clip(1e-6, 1 - 1e-6))
        return np.column_stack(
            [np.ones(len(odds)), odds, (self.stated - odds).clip(-4, 4), self.points.clip(-1e12, 1e12)]
        )


class Correction(Frozen):
    """What to add to the log-odds of one snapshot, for one version of the model."""

    labels: int
    as_of: float  # the time of the newest labeled record, in seconds since the epoch
    spell: float  # added for the very latest labels, and fading when no more come
    spell_seconds: float
    centre: list[float]  # of each input
    scale: list[float]
    weights: list[float]
    by_class: dict[str, list[float]]  # further weights for each served class: of the constant, or of all inputs

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:12]

    def shifts(self, seen: Seen, times: Floats) -> Floats:
        inputs = _standard(seen.inputs(), np.array(self.centre), np.array(self.scale))
        shifts = inputs @ self.weights
        codes = class_codes(seen.predictions, list(self.by_class))
        for code in np.unique(codes[codes >= 0]).tolist():
            own = self._class_weights[code]
            shifts[codes == code] += inputs[codes == code, : len(own)] @ own
        shifts += self.spell * np.exp(-(((times - self.as_of).clip(0) / self.spell_seconds) ** 2))
        # Rounding removes the last bits, in which matrix products differ between batch sizes.
        bounded: Floats = shifts.clip(-_MOST_SHIFT, _MOST_SHIFT).round(6)
        return bounded

    @cached_property
    def _class_weights(self) -> list[list[float]]:
        return list(self.by_class.values())


class Labeled(NamedTuple):
    """Records as in `Seen`, oldest first, with what became of them."""

    risk: Floats
    stated: Floats
    points: Floats
    predictions: Cells
    wrong: Bools
    by_chance: Bools  # only the audit picked it
    times: Floats

    def take(self, rows: Ints | Bools | slice) -> "Labeled":
        return Labeled._make(column[rows] for column in self)

    def then(self, later: "Labeled") -> "Labeled":
        return Labeled._make(map(np.concatenate, zip(self, later, strict=True)))


def learn(snapshot: Snapshot, labeled: Labeled) -> Correction | None:
    """None while the labels are too few."""
    labeled = labeled.take(np.flatnonzero(labeled.risk < 1)[-MOST_LABELS:])  # an unknown class stays doubtful anyway
    wrong, times, age = labeled.wrong, labeled.times, np.arange(len(labeled.wrong))[::-1]
    if len(wrong) < LEAST_LABELS:
        return None
    schema, inputs = snapshot.manifest.inputs, Seen(*labeled[:4]).inputs()
    classes, codes = np.unique(labeled.predictions.astype(str), return_inverse=True)
    crowding, each = max(1, len(schema.names) / _FEW_FEATURES), np.where(labeled.by_chance, _AUDIT_WEIGHT, 1)
    for memory in _MEMORIES:
        counts = each * np.exp(-age / memory)
        centre, scale = _scaling(inputs, counts, len(schema.numbers))
        shared, by_class, odds = _regression(
            _standard(inputs, centre, scale), inputs[:, 1], codes, wrong, counts, crowding
        )
        if _excess(odds, wrong, each * np.exp(-3 * age / memory), _PASSED_DEVIATIONS) >= 0:
            break
    return Correction(
        labels=len(wrong),
        as_of=float(times.max()),
        spell=max(0.0, _excess(odds, wrong, np.exp(-age / _SPELL), _SPELL_DEVIATIONS)),
        spell_seconds=max(_LEAST_SPELL_SECONDS, 3 * float(np.ptp(times[-_SPELL:]))),
        centre=centre.tolist(),
        scale=scale.tolist(),
        weights=shared.tolist(),
        by_class=dict(zip(classes.tolist(), by_class, strict=True)),
    )


def _regression(
    inputs: Floats, offsets: Floats, codes: Ints, wrong: Bools, counts: Floats, crowding: float
) -> tuple[Floats, list[list[float]], Floats]:
    """The weights that all classes share, those of each class, and the log-odds that they give these records."""
    from scipy.optimize import minimize

    classes, width = int(codes.max()) + 1, inputs.shape[1] - _OWN_INPUTS
    common = np.argsort(-np.bincount(codes, counts), kind="stable")[:_OWN_CLASSES].tolist()
    parts = [(own, inputs[own, _OWN_INPUTS:]) for own in (np.flatnonzero(codes == code) for code in common)]
    penalties = np.repeat(
        [*_OWN_PENALTIES, crowding * _FEATURE_PENALTY, _CLASS_PENALTY, crowding * _CLASS_FEATURE_PENALTY],
        [*[1] * _OWN_INPUTS, width, classes, len(common) * width],
    )

    def split(values: Floats) -> list[Floats]:
        shared, constants, own = np.split(values, [inputs.shape[1], inputs.shape[1] + classes])
        return [shared, constants, own.reshape(len(common), width)]

    def odds_by(values: Floats) -> Floats:
        shared, constants, by_class = split(values)
        odds: Floats = offsets + inputs @ shared + constants[codes]
        for (own, part), weights in zip(parts, by_class, strict=True):
            odds[own] += part @ weights
        return odds

    def loss(values: Floats) -> tuple[float, Floats]:
        odds = odds_by(values)
        excess = counts * (expit(odds) - wrong)
        slopes = [excess @ inputs, np.bincount(codes, excess), *(excess[own] @ part for own, part in parts)]
        softened = np.sqrt(1 + penalties * (values / _TAILS) ** 2)
        total = counts @ (np.logaddexp(0, odds) - wrong * odds) + _TAILS**2 * softened.sum()
        return float(total), np.concatenate(slopes) + penalties * values / softened

    best = minimize(loss, np.zeros(len(penalties)), jac=True, method="L-BFGS-B", options={"ftol": 1e-7}).x.round(5)
    shared, constants, own = split(best)
    by_class = [[constant] for constant in constants.tolist()]
    for code, weights in zip(common, own.tolist(), strict=True):
        by_class[code] += [0.0] * (_OWN_INPUTS - 1) + weights
    return shared, by_class, odds_by(best)


def _excess(odds: Floats, wrong: Bools, counts: Floats, deviations: float) -> float:
    """By how much these records err more than their log-odds say, or less, beyond what chance explains."""
    risk = expit(odds)
    excess, variances = counts @ (wrong - risk), risk * (1 - risk)
    beyond = max(0.0, abs(excess) - deviations * np.sqrt(counts**2 @ variances))
    return round(float(np.sign(excess) * beyond / (counts @ variances + 1)), 5)


def _scaling(inputs: Floats, counts: Floats, numbers: int) -> tuple[Floats, Floats]:
    """By the labeled records themselves, since the traffic may have left the reference's range."""
    known, own = ~np.isnan(inputs), slice(_OWN_INPUTS, _OWN_INPUTS + numbers)
    values, total = np.where(known, inputs, 0), np.maximum(counts @ known, 1e-9)
    values[:, own] = values[:, own].clip(*np.quantile(values[:, own], [0.01, 0.99], axis=0, method="nearest"))
    centre, scale = counts @ values / total, np.ones(inputs.shape[1])
    spread = np.sqrt(counts @ ((values[:, own] - centre[own]) ** 2 * known[:, own]) / total[own])
    scale[own] = np.divide(1, spread, out=np.zeros(numbers), where=spread > 1e-6)
    centre[0] = 0
    return centre.round(6), scale.round(9)


def _standard(inputs: Floats, centre: Floats, scale: Floats) -> Floats:
    standard: Floats = (inputs - centre) * scale
    standard[np.isnan(standard)] = 0
    np.clip(standard[:, _OWN_INPUTS:], -_MOST_DEVIATIONS, _MOST_DEVIATIONS, out=standard[:, _OWN_INPUTS:])
    return standard
