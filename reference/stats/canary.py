"""Is a new version of the model better or worse than the one before it?

A record that both judged is a pair by itself. Other records are matched with one of the other version from the same
quarter of a day, first label with first label. So a hard day counts against neither, and a new label never breaks a
pair up.
"""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from reference.core.arrays import Floats, Ints
from reference.core.schema import Frozen
from reference.stats.readings import Mistakes
from reference.stats.sample import Sample

# An interval for a mean difference that holds however often one looks.
#
# For each mean m, a gambler stakes a fixed share of their wealth on every difference being above m, and another on its
# being below. If m is the true mean the bets are fair, and by Ville's inequality neither ever multiplies their wealth
# by 2/α, except with chance α (Waudby-Smith and Ramdas, 2024). The interval holds the means at which neither has. No
# one share suits every size of difference, so the wealth is split among several. Their order changes nothing.

_SHARES = 0.9 * 0.6 ** np.arange(14)  # of the most that can be staked without the risk of ruin
_WEIGHTS = 1 / np.arange(2, 2 + len(_SHARES))
_LOG_WEIGHTS = np.log(_WEIGHTS / _WEIGHTS.sum())
_HALVINGS = 30


def difference_interval(differences: Floats, bound: float, alpha: float) -> tuple[float, float]:
    """No difference may be farther from zero than `bound`.

    >>> [round(end, 3) for end in difference_interval(np.repeat([1.0, 0.0, -1.0], [180, 740, 80]), 1, 0.05)]
    [0.047, 0.154]
    """
    fraction, exponent = np.frexp(differences / bound)
    values, counts = np.unique(np.ldexp(fraction.round(3), exponent), return_counts=True)  # few, and so quick
    return bound * _lower_end(values, counts, alpha / 2), -bound * _lower_end(-values, counts, alpha / 2)


def _lower_end(values: Floats, counts: Ints, alpha: float) -> float:
    low, high = -1.0, 1.0
    for _ in range(_HALVINGS):  # the wealth falls as the mean rises
        mean = (low + high) / 2
        wealth = np.logaddexp.reduce(np.log1p(np.outer(_SHARES / (1 + mean), values - mean)) @ counts + _LOG_WEIGHTS)
        low, high = (mean, high) if wealth >= -np.log(alpha) else (low, mean)
    return low


ComparisonResult = Literal["better", "worse", "too early"]
ALPHA = 0.05
MOST_COMPARED = 10  # versions; the newest
_PERIOD_SECONDS = 6 * 3_600
_TOGETHER_SECONDS = 600  # versions that began within this time are ordered by their size, and then by name


class ModelVersion(NamedTuple):
    name: str | None
    first_seen: float
    records: int


class Difference(Frozen):
    """For each record, the canary's less the older version's."""

    canary: float | None  # None without a pair
    baseline: float | None
    difference: float | None
    lower: float
    upper: float
    verdict: ComparisonResult


class Comparison(Frozen):
    """Its fields are keys of the report's JSON, where `baseline` is the older version and `verdict` the result."""

    canary: str | None
    baseline: str | None
    verdict: ComparisonResult
    paired: int  # records that both judged
    matched: int  # pairs of different records
    error: Difference
    cost: Difference | None  # None without costs


def by_age(versions: Iterable[ModelVersion]) -> list[ModelVersion]:
    """Oldest first. Of the versions that judged one record, the oldest is taken to have served it."""
    ordered: list[ModelVersion] = []
    for version in sorted(versions, key=lambda one: one.first_seen):
        place = next((at for at, other in enumerate(ordered) if _came_first(version, other)), len(ordered))
        ordered.insert(place, version)
    return ordered


def compare_versions(
    versions: Iterable[ModelVersion], sample: Sample, *, priced: bool = False, mistakes: Mistakes | None = None
) -> list[Comparison]:
    """Each version but the oldest, against the older one with which it has the most pairs.

    The sample is random and labeled, with one row for each version and record.
    """
    ordered = by_age(versions)[-MOST_COMPARED:]
    found = []
    for at, canary in list(enumerate(ordered))[1:]:
        each = [
            _compare(canary.name, older.name, sample, priced, mistakes or Mistakes()) for older in ordered[at - 1 :: -1]
        ]
        found.append(max(each, key=lambda one: one.paired + one.matched))
    return found


def _came_first(one: ModelVersion, other: ModelVersion) -> bool:
    if abs(one.first_seen - other.first_seen) > _TOGETHER_SECONDS:
        return one.first_seen < other.first_seen
    if max(one.records, other.records) > 2 * min(one.records, other.records):
        return one.records > other.records
    ours, theirs = (re.sub(r"\d+", lambda digits: digits[0].zfill(20), own.name or "") for own in (one, other))
    return ours < theirs


def _compare(canary: str | None, older: str | None, sample: Sample, priced: bool, mistakes: Mistakes) -> Comparison:
    sides = [np.flatnonzero(sample.version == np.array(name, object)) for name in (canary, older)]
    shared = _in_both([sample.record[rows] for rows in sides])
    rest = [np.delete(rows, places) for rows, places in zip(sides, shared, strict=True)]
    matched = _in_both([_turns(sample, rows) for rows in rest])
    pairs = np.array([np.append(sides[at][shared[at]], rest[at][matched[at]]) for at in range(2)])
    alpha = ALPHA / 2 if priced else ALPHA
    # Wrong labels add errors to both versions, and shrink the difference. This undoes that on average.
    scale = 1 / max(0.5, 1 - mistakes.invented - mistakes.overlooked)
    wrong = (sample.wrong - mistakes.invented) * scale
    error, cost = _difference(wrong[pairs], scale, alpha), None
    if priced:
        known = pairs[:, np.isfinite(sample.stake[pairs]).all(axis=0)]
        bound = float(sample.stake[known].max(initial=0)) or 1.0
        cost = _difference(sample.wrong[known] * sample.cost[known] * scale, bound * scale, alpha)
    result = cost.verdict if cost and cost.verdict != "too early" else error.verdict
    counts = {"paired": len(shared[0]), "matched": len(matched[0])}
    return Comparison(canary=canary, baseline=older, verdict=result, error=error, cost=cost, **counts)


def _in_both(keys: list[Ints]) -> tuple[Ints, Ints]:
    _, first, second = np.intersect1d(keys[0], keys[1], return_indices=True)
    return first, second


def _turns(sample: Sample, rows: Ints) -> Ints:
    """For each row, its period and its place among that period's labels, as one number."""
    periods = (sample.time[rows] // _PERIOD_SECONDS).astype(np.int64)
    order = np.lexsort((sample.record[rows], sample.labeled_at[rows], periods))
    turns = np.empty(len(rows), np.int64)
    turns[order] = np.arange(len(rows)) - np.searchsorted(periods[order], periods[order])
    return (periods << 32) + turns


def _difference(losses: Floats, bound: float, alpha: float) -> Difference:
    lower, upper = difference_interval(losses[0] - losses[1], bound, alpha)
    canary, older = losses.mean(axis=1).clip(0).tolist() if losses.size else (None, None)
    return Difference(
        canary=canary,
        baseline=older,
        difference=float(np.mean(losses[0] - losses[1])) if losses.size else None,
        lower=lower,
        upper=upper,
        verdict="worse" if lower > 0 else "better" if upper < 0 else "too early",
    )
