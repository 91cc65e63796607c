"""Where errors differ in cost: how much of it do reviews remove? docs/costs.md has the method and the figures.

python -m benchmarks.costs --data FOLDER [--shuffles 0 1 ...]
"""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.cases import Case, arguments, monitor, production_case, rare_class, read, thinned
from reference.stats.risk_coverage import Curve

POSITIVE_SHARE, MISS_COST, REVIEW_RATE = 0.05, 20, 0.025
LEAST_RATIO = {"plain": 0.97, "balanced": 1.0}


def with_amounts(case: Case, shuffle: int) -> Case:
    """Skewed amounts with a median of 1. The model does not see them."""
    random = np.random.default_rng(shuffle)
    reference, traffic = (
        replace(part, features=part.features.assign(amount=random.lognormal(0, 1, len(part.labels))))
        for part in (case.reference, case.traffic)
    )
    return replace(case, reference=reference, traffic=traffic)


def run(table: pd.DataFrame, shuffle: int, weights: str) -> dict:
    rare, settings = rare_class(table), {"class_weight": "balanced"} if weights == "balanced" else {}
    case = production_case(thinned(table, POSITIVE_SHARE, shuffle), shuffle, served_from_cut=rare, **settings)
    case = with_amounts(case, shuffle)
    policy = {"costs": {rare: MISS_COST}, "cost_scale": {rare: "amount"}, "review_rate": REVIEW_RATE}
    _, verdicts = monitor(case, ignore=["amount"], **policy)

    traffic = case.traffic
    if_wrong = np.where(traffic.predictions == rare, 1, MISS_COST * traffic.features["amount"])
    doubt = 1 - traffic.probabilities[traffic.predictions[:, None] == np.array(case.classes)]
    cost, reviewed = if_wrong * traffic.wrong, ~verdicts.accepted

    def removed(score: np.ndarray, rate: float) -> float | None:
        return Curve.of(score, cost, np.ones(len(cost))).caught(rate)

    return {
        "expected cost": removed(verdicts.expected_cost, REVIEW_RATE),
        "probability × cost": removed(doubt * if_wrong, REVIEW_RATE),
        "risk": removed(verdicts.risk, REVIEW_RATE),
        "reviewed": reviewed.mean(),
        "by the verdicts": cost[reviewed].sum() / cost.sum(),
        "probability × cost, as many": removed(doubt * if_wrong, reviewed.mean()),
        "expected over true cost": verdicts.expected_cost.sum() / cost.sum(),
        "the model's over true cost": (doubt * if_wrong).sum() / cost.sum(),
    }


def main() -> None:
    given, missed = arguments(__doc__, shuffles=range(10)).parse_args(), []
    warnings.simplefilter("ignore")
    table = read(given.data, "bank")
    for weights, least in LEAST_RATIO.items():
        means = pd.DataFrame([run(table, shuffle, weights) for shuffle in given.shuffles]).mean()
        ranked = means["expected cost"] / means["probability × cost"]
        decided = means["by the verdicts"] / means["probability × cost, as many"]
        print(f"Class weights: {weights}\n{means.round(3).to_string()}")
        print(f"Cost removed over that of probability × cost: {ranked:.3f} by rank, {decided:.3f} by the verdicts\n")
        if min(ranked, decided) < least:
            missed.append(weights)
    if missed:
        raise SystemExit(f"missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
