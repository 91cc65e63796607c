"""Where errors differ in cost: how much of it do reviews remove? docs/benchmarks.md has the method and the figures.

python -m benchmarks.costs --data FOLDER [--shuffles 0 1 ...]
"""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from harness.cases import Part, arguments, monitor, production_case, rare_class, read, thinned
from reference import Snapshot
from reference.stats.risk_coverage import Curve

POSITIVE_SHARE, MISS_COST, REVIEW_RATE, DRAWS = 0.05, 20, 0.025, 20
LEAST_RATIO = {"plain": 0.97, "balanced": 1.0}


def amounts_of(part: Part, random: np.random.Generator) -> Part:
    """Skewed amounts with a median of 1. The model does not see them."""
    return replace(part, features=part.features.assign(amount=random.lognormal(0, 1, len(part.labels))))


def run(table: pd.DataFrame, shuffle: int, weights: str) -> pd.DataFrame:
    """A few large amounts make up most of the cost, so the traffic is judged with many draws of them."""
    rare, settings = rare_class(table), {"class_weight": "balanced"} if weights == "balanced" else {}
    case = production_case(thinned(table, POSITIVE_SHARE, shuffle), shuffle, served_from_cut=rare, **settings)
    random = np.random.default_rng(shuffle)
    case = replace(case, reference=amounts_of(case.reference, random), traffic=amounts_of(case.traffic, random))
    policy = {"costs": {rare: MISS_COST}, "cost_scale": {rare: "amount"}, "review_rate": REVIEW_RATE}
    snapshot, _ = monitor(case, ignore=["amount"], **policy)
    return pd.DataFrame([judge(snapshot, amounts_of(case.traffic, random), case.classes, rare) for _ in range(DRAWS)])


def judge(snapshot: Snapshot, traffic: Part, classes: list[str], rare: str) -> dict:
    outputs = {"prediction": traffic.predictions, "probabilities": traffic.probabilities, "classes": classes}
    verdicts = snapshot.score(traffic.features, **outputs)
    if_wrong = np.where(traffic.predictions == rare, 1, MISS_COST * traffic.features["amount"])
    doubt = 1 - traffic.probabilities[traffic.predictions[:, None] == np.array(classes)]
    cost, reviewed = if_wrong * traffic.wrong, ~verdicts.accepted

    def removed(score: np.ndarray, rate: float) -> float | None:
        return Curve.of(score, cost, np.ones(len(cost))).caught(rate)

    return {
        "removed by expected cost": removed(verdicts.expected_cost, REVIEW_RATE),
        "removed by probability × cost": removed(doubt * if_wrong, REVIEW_RATE),
        "removed by risk": removed(verdicts.risk, REVIEW_RATE),
        "share reviewed by the verdicts": reviewed.mean(),
        "removed by the verdicts": cost[reviewed].sum() / cost.sum(),
        "removed by as many of probability × cost": removed(doubt * if_wrong, reviewed.mean()),
        "mean cost": cost.mean(),
        "mean expected cost": verdicts.expected_cost.mean(),
        "mean probability × cost": (doubt * if_wrong).mean(),
    }


def main() -> None:
    given, missed = arguments(__doc__, shuffles=range(10)).parse_args(), []
    warnings.simplefilter("ignore")
    table = read(given.data, "bank")
    for weights, least in LEAST_RATIO.items():
        means = pd.concat([run(table, shuffle, weights) for shuffle in given.shuffles]).mean()
        ranked = means["removed by expected cost"] / means["removed by probability × cost"]
        decided = means["removed by the verdicts"] / means["removed by as many of probability × cost"]
        print(f"Class weights: {weights}\n{means.round(3).to_string()}")
        print(f"Cost removed over that of probability × cost: {ranked:.3f} by rank, {decided:.3f} by the verdicts\n")
        if min(ranked, decided) < least:
            missed.append(weights)
    if missed:
        raise SystemExit(f"missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
