"""Made-up worlds whose true error is known, to see how often a certificate is false.

A record is one number u, uniform from 0 to 1. A scenario gives its risk and its true chance of an error, so the true
error of any threshold is an integral. Rows go through the product's own `without_copies`, `split` and `certify`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from reference.core.options import Policy
from reference.data.batch import Batch
from reference.data.rows import Rows, row_names, without_copies
from reference.data.splits import split
from reference.fitting.certificate import certify
from reference.scoring.decision import Doubts

Curve = Callable[[np.ndarray], np.ndarray]
GRID = (np.arange(20_000) + 0.5) / 20_000
RARE_SHARE, COST_THRESHOLD = 0.1, 1.0


@dataclass(frozen=True)
class Scenario:
    policy: Policy
    error: Curve  # P(wrong | u)
    risk: Curve = lambda u: u
    rare_error: Curve | None = None  # the same for the class "rare", if it differs
    rows: int = 4000  # half of them calibrate
    copies: int = 1
    group_size: int = 1  # rows of a group share their fate
    reachable: bool = False
    cost: Curve = lambda u: np.zeros(len(u))  # expected; a record is reviewed if it is over COST_THRESHOLD


def barely_missed(u):
    """Every threshold misses 5% by a little: the case in which luck certifies most often."""
    return np.full(len(u), 0.0505)


def rising(u):
    return 0.3 * u**3


FIVE_PERCENT = Policy(max_error=0.05)
SCENARIOS = {
    "smooth scores": Scenario(FIVE_PERCENT, rising, reachable=True),
    "tied scores": Scenario(FIVE_PERCENT, lambda u: 0.235 * u**3, lambda u: np.ceil(u * 20) / 21, reachable=True),
    "confident errors": Scenario(FIVE_PERCENT, lambda u: np.where(u < 0.05, 0.12, rising(u)), reachable=True),
    "doubled export": Scenario(FIVE_PERCENT, rising, copies=2, reachable=True),
    "max_miss": Scenario(Policy(max_miss={"rare": 0.1}), rising, rare_error=lambda u: 0.8 * u**2, reachable=True),
    "both targets": Scenario(
        Policy(max_error=0.05, max_miss={"rare": 0.1}), rising, rare_error=lambda u: 0.8 * u**2, reachable=True
    ),
    "barely missed": Scenario(FIVE_PERCENT, barely_missed),
    "barely missed, one score": Scenario(FIVE_PERCENT, barely_missed, lambda u: np.full(len(u), 0.05)),
    "barely missed, doubled export": Scenario(FIVE_PERCENT, barely_missed, copies=2),
    "barely missed, groups of 4": Scenario(FIVE_PERCENT, barely_missed, rows=2000, group_size=4),
    "barely missed, max_miss": Scenario(
        Policy(max_miss={"rare": 0.1}), rising, rare_error=lambda u: np.where(u < 0.15, 0.101 / 0.15, 0)
    ),
    "costs take the safest": Scenario(FIVE_PERCENT, rising, cost=lambda u: 2.0 * (u < 0.1), reachable=True),
    "barely missed, with costs": Scenario(FIVE_PERCENT, lambda u: 0.0505 * (u >= 0.1), cost=lambda u: 2.0 * (u < 0.1)),
}
# References too small for their target, on which the estimate of the labels needed is tried.
SHORT_OF_LABELS = {
    "2% of a rising error": Scenario(Policy(max_error=0.02), rising, rows=600),
    "5% of a flat 3%": Scenario(FIVE_PERCENT, lambda u: np.full(len(u), 0.03), rows=600),
    "max_miss": Scenario(Policy(max_miss={"rare": 0.1}), rising, rare_error=lambda u: 0.8 * u**2, rows=400),
}


class Outcome(NamedTuple):
    certified: float
    false: float  # of all trials
    plain_false: float  # for the loosest threshold whose observed error meets the target
    coverage: float  # of the certified trials


def draw(scenario: Scenario, rng: np.random.Generator) -> Rows:
    u, rare = rng.random(scenario.rows), rng.random(scenario.rows) < RARE_SHARE
    wrong = rng.random(scenario.rows) < np.where(rare, (scenario.rare_error or scenario.error)(u), scenario.error(u))
    source = np.tile(np.repeat(np.arange(scenario.rows), scenario.group_size), scenario.copies)
    count, classes = len(source), np.array(["common", "rare"], object)
    nothing, unknown = np.full(count, None), np.full(count, np.nan)
    numbers = np.column_stack([u[source], np.arange(count) % scenario.group_size])
    predictions = classes[(rare != wrong)[source].astype(int)]
    no_costs = np.empty((count, 0))
    batch = Batch(numbers, np.empty((count, 0), object), predictions, unknown, unknown, *[no_costs] * 3, nothing)
    groups = u.astype(str).astype(object)[source] if scenario.group_size > 1 else nothing
    labels, sampled = classes[rare[source].astype(int)], np.ones(count, bool)
    return Rows(batch, labels, nothing, row_names(nothing), groups, nothing, np.ones(count), sampled, unknown, sampled)


def certified(scenario: Scenario, rows: Rows):
    fitted, calibration = split(without_copies(rows)[0])
    u, none = calibration.records.numbers[:, 0], np.zeros(len(calibration), bool)
    doubts = Doubts(scenario.risk(u), np.zeros(len(u)), none, none, scenario.cost(u))
    wrong, fit_risk = calibration.records.predictions != calibration.labels, scenario.risk(fitted.records.numbers[:, 0])
    return certify(fit_risk, doubts, 1.0, wrong, calibration.labels, scenario.policy, COST_THRESHOLD)


def accepted_at(scenario: Scenario, threshold: float) -> np.ndarray:
    return (scenario.risk(GRID) <= threshold) & (scenario.cost(GRID) <= COST_THRESHOLD)


def plain_threshold(scenario: Scenario, rows: Rows) -> float | None:
    risk, wrong = scenario.risk(rows.records.numbers[:, 0]), rows.records.predictions != rows.labels
    candidates = np.quantile(risk, np.arange(1, 51) / 50, method="inverted_cdf")
    accepted = risk <= candidates[:, None]
    meets = (accepted & wrong).sum(axis=1) <= (scenario.policy.max_error or 1) * accepted.sum(axis=1)
    meets &= (accepted & wrong)[:, rows.labels == "rare"].mean(axis=1) <= scenario.policy.max_miss.get("rare", 1)
    return candidates[meets].max() if meets.any() else None


def is_false(scenario: Scenario, threshold: float | None) -> bool:
    if threshold is None:
        return False
    accepted = accepted_at(scenario, threshold)
    if not accepted.any():
        return False
    rare = (scenario.rare_error or scenario.error)(GRID)
    error = (RARE_SHARE * rare + (1 - RARE_SHARE) * scenario.error(GRID))[accepted].mean()
    return error > (scenario.policy.max_error or 1) or (rare * accepted).mean() > scenario.policy.max_miss.get(
        "rare", 1
    )


def simulate(scenario: Scenario, trials: int, seed: int = 0) -> Outcome:
    rng, results, coverages = np.random.default_rng(seed), [], []
    for _ in range(trials):
        rows = draw(scenario, rng)
        threshold, _ = certified(scenario, rows)
        plain = plain_threshold(scenario, rows)
        results.append((threshold is not None, is_false(scenario, threshold), is_false(scenario, plain)))
        if threshold is not None:
            coverages.append(accepted_at(scenario, threshold).mean())
    return Outcome(*np.mean(results, axis=0), np.mean(coverages or [0]))


def follow_advice(scenario: Scenario, trials: int, seed: int = 0) -> tuple[list[int], float, int]:
    """The numbers of labels advised, how often a new reference of that size certifies, and how often none was."""
    rng, advised, successes, hopeless = np.random.default_rng(seed), [], [], 0
    for _ in range(trials):
        threshold, certificate = certified(scenario, draw(scenario, rng))
        if certificate.labels_needed:
            advised.append(certificate.labels_needed)
            larger = replace(scenario, rows=min(certificate.labels_needed, 30_000))
            successes.append(certified(larger, draw(larger, rng))[0] is not None)
        elif threshold is None:
            hopeless += 1
    return advised, float(np.mean(successes)), hopeless
