"""What the truth may be, when the reviewers who read the records make mistakes.

A reviewer contradicts a right prediction at one rate, and agrees with a wrong one at another. Independent readings of
one record tell both (Dawid and Skene, 1979). From their posterior come some *plausible truths*: for each record,
whether the prediction is wrong. A figure is worked out for each, and the results are pooled (Rubin, 1987). Mistakes
that all reviewers share are measured against outcomes, where records have one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, expit, logit, softmax

from reference.core.arrays import Bools, Floats, Ints
from reference.stats.estimate import Interval, share_interval
from reference.stats.sample import Sample

DRAWS = 32
_LEAST_PAIRS, _LEAST_OUTCOMES = 10, 30
_RANGES, _STEPS = logit([(5e-4, 0.97), (1e-4, 0.4), (1e-4, 0.4)]), 24  # of the model's error, and of the two rates
_ALIKE = 0.5  # the prior chance that the two rates are of one order
# The correlation of two reviewers' mistakes, as hard records cause it, and the prior chance of each value.
_CLUSTERINGS, _HOW_LIKELY = [0.001, 0.05, 0.12, 0.25], np.array([0.6, 0.2, 0.13, 0.07])
_FLIPS = 0.1, 1.0  # the prior of a shared mistake, as counts for and against


class Mistakes(NamedTuple):
    """Of the labels that stand. With the defaults, they are taken as true."""

    invented: float = 0  # the share of right predictions that count as wrong
    overlooked: float = 0  # the share of wrong ones that count as right
    most_overlooked: float = 0  # in any plausible truth

    @classmethod
    def among(cls, sample: Sample, truths: Sequence[Bools]) -> "Mistakes":
        own, wrong = np.array(truths)[:, sample.labeled], sample.wrong[sample.labeled]
        invented = (wrong & ~own).sum(axis=1) / np.maximum(1, (~own).sum(axis=1))
        overlooked = (own & ~wrong).sum(axis=1) / np.maximum(1, own.sum(axis=1))
        return cls(float(invented.mean()), float(overlooked.mean()), float(overlooked.max()))

    def in_share(self, share: float) -> "Mistakes":
        """Where only that share of the labels are readings."""
        return Mistakes(*(share * own for own in self))


def is_checked(sample: Sample) -> bool:
    """Whether the reviewers' mistakes can be told from the model's."""
    return _has_pairs(sample) or bool(_outcomes_check(sample).any())


def plausible_truths(sample: Sample) -> list[Bools]:
    """The labels alone, if nothing checks them. Reviewers may well err more on doubtful records, so those go apart."""
    if not is_checked(sample):
        return [sample.wrong]
    _, first, place = np.unique(sample.record, return_index=True, return_inverse=True)
    once, random, has_pairs = sample.take(first), np.random.default_rng(0), _has_pairs(sample)
    truths = np.tile(once.wrong, (DRAWS, 1))
    for part in (once.accepted, ~once.accepted):
        if len(rows := np.flatnonzero(part & once.labeled & (once.readings > 0))):
            own = once.take(rows)
            read = _by_readings(own, random) if has_pairs else np.tile(2 * own.against > own.readings, (DRAWS, 1))
            truths[:, rows] = np.where(own.settled, own.wrong, read ^ _shared_mistakes(own, read, random))
    return list(truths[:, place])


def pooled(each: Sequence[Interval]) -> Interval:
    """
    >>> [round(end, 3) for end in pooled([Interval(0.01, 0.02, 0.03), Interval(0.02, 0.03, 0.04)])]
    [0.005, 0.025, 0.045]
    """
    if len(each) == 1:
        return each[0]
    lower, middle, upper = np.array(each).T
    between = 1.96**2 * (1 + 1 / len(each)) * middle.var(ddof=1)
    below, above = (np.sqrt(np.mean(gap**2) + between) for gap in (middle - lower, upper - middle))
    return Interval(*np.clip(middle.mean() + np.array([-below, 0, above]), 0, 1).tolist())


def _has_pairs(sample: Sample) -> bool:
    """A few are enough, if they are most of those that were asked for."""
    pairs, waiting = (sample.readings > 1).sum(), ((sample.readings == 1) & (sample.against == 1)).sum()
    return bool(pairs >= _LEAST_PAIRS or pairs > waiting)


def _by_readings(sample: Sample, random: np.random.Generator) -> Bools:
    """(draws, records). Whether a record is read again depends only on its readings, so that needs no weights."""
    pairs = np.column_stack([sample.readings, sample.against])
    patterns, place, counts = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
    against, agreeing, ranges = patterns[:, 1], patterns[:, 0] - patterns[:, 1], _RANGES
    for _ in range(2):  # a coarse grid, and then a fine one where the posterior lies
        axes = np.linspace(ranges[:, 0], ranges[:, 1], _STEPS).T
        *odds, clustering = np.meshgrid(*axes, _CLUSTERINGS, indexing="ij", sparse=True)
        error, invents, overlooks = (expit(own)[..., None] for own in odds)
        if_wrong = error * _chance(agreeing, against, overlooks, clustering[..., None])
        either = if_wrong + (1 - error) * _chance(against, agreeing, invents, clustering[..., None]) + 1e-300
        alike = np.exp(-((odds[1] - odds[2]) ** 2) / 2) / np.sqrt(2 * np.pi)
        prior = (_ALIKE * alike + (1 - _ALIKE) / np.ptp(_RANGES[2])) * np.sqrt(error * (1 - error))[..., 0]
        posterior = softmax(np.log(either) @ counts + np.log(prior * _HOW_LIKELY))
        places = np.argwhere(posterior > 1e-4 * posterior.max())[:, :3]
        likely, step = axes[range(3), places], np.ptp(ranges, axis=1) / (_STEPS - 1)
        ranges = np.column_stack([likely.min(axis=0) - step, likely.max(axis=0) + step]).clip(*_RANGES.T[:, :, None])
    chances = (if_wrong / either).reshape(-1, len(counts))[random.choice(posterior.size, DRAWS, p=posterior.ravel())]
    return np.asarray(random.random((DRAWS, sample.size)) < chances[:, place.ravel()])


def _chance(mistakes: Ints, others: Ints, rate: Floats, clustering: Floats) -> Floats:
    """Of a sequence of readings, where each record has a rate of its own around `rate`."""
    bad, good = (own * (1 / clustering - 1) for own in (rate, 1 - rate))
    return np.asarray(np.exp(betaln(bad + mistakes, good + others) - betaln(bad, good)))


def _outcomes_check(sample: Sample) -> Bools:
    """The read records whose outcomes can speak for others. A list of only the model's errors cannot."""
    read = sample.labeled & (sample.readings > 0)
    checked = read & sample.is_outcome
    if checked.sum() < _LEAST_OUTCOMES or sample.wrong[checked].mean() >= 0.5:
        return np.zeros(sample.size, bool)
    alike = read & np.isin(sample.prediction.astype(str), sample.prediction[checked].astype(str))
    has, doubted = checked[alike], sample.against[alike] > 0
    chance = np.sqrt(alike.sum() * has.var() * doubted.var())
    return checked & bool(abs((has - has.mean()) @ doubted) <= 3 * chance)


def _shared_mistakes(sample: Sample, read: Bools, random: np.random.Generator) -> Bools:
    """Where the outcome would overturn what the readings come to. Only for predictions that can have an outcome."""
    checked, flips = _outcomes_check(sample), np.zeros(read.shape, bool)
    can_have = np.isin(sample.prediction.astype(str), sample.prediction[checked].astype(str))
    for as_wrong in (True, False) if checked.any() else ():
        among = (read == as_wrong) & checked
        overturned = (among & (sample.wrong != as_wrong)).sum(axis=1)
        rates = random.beta(_FLIPS[0] + overturned, _FLIPS[1] + among.sum(axis=1) - overturned)
        flips |= (read == as_wrong) & can_have & (random.random(read.shape) < rates[:, None])
    return flips


class Readings(NamedTuple):
    """One entry for each reading."""

    record: Ints  # its place in the sample
    reviewer: Ints
    against: Bools  # it contradicts the prediction
    differs: Bools  # from the label that stands


def accuracies(sample: Sample, readings: Readings) -> list[Interval]:
    """For each reviewer, by expectation-maximisation, so nobody is blamed when the careless outvote them."""
    record, reviewer, against, differs = readings
    counts, wrong, accepted = np.bincount(reviewer), sample.wrong * 1.0, sample.accepted.astype(np.intp)
    for _ in range(100):
        missed = np.where(against, 1 - wrong[record] * ~differs, wrong[record])
        mistakes = np.bincount(reviewer, missed)
        weight = -logit(((mistakes + 0.5) / (counts + 1)).clip(max=0.45))[reviewer]
        prior = logit((np.bincount(accepted, wrong) + 0.5) / (np.bincount(accepted) + 1))[accepted]
        evidence = np.bincount(record, np.where(against, weight, -weight), sample.size)
        wrong = np.where(sample.settled, sample.wrong, expit(prior + evidence))
    ends = (share_interval(right, right, count) for right, count in zip(counts - mistakes, counts, strict=True))
    return [Interval(lower, own, upper) for own, (lower, upper) in zip(1 - mistakes / counts, ends, strict=True)]
