"""Does the risk find more errors than the model's own confidence? docs/benchmarks.md has the method and the figures.

python -m benchmarks.quality --data FOLDER [--sets NAME ...] [--shuffles 3]
"""

import argparse
import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from mapie.risk_control import BinaryClassificationController
from sklearn.neighbors import NearestNeighbors

from harness.cases import DATA_SETS, MODELS, Case, geometric_mean, make_case, monitor, read
from reference.stats.risk_coverage import augrc

MAX_MISS = 0.4


def trust_score(case: Case) -> np.ndarray:
    """Distance to the nearest other class over distance to the predicted one (Jiang et al., 2018)."""
    known, traffic = case.reference, case.traffic
    searches = (NearestNeighbors(n_neighbors=1).fit(known.encoded[known.labels == name]) for name in case.classes)
    distances = np.column_stack([search.kneighbors(traffic.encoded)[0] for search in searches])
    served = traffic.predictions[:, None] == np.array(case.classes)
    return np.where(served, np.inf, distances).min(axis=1) / (distances[served] + 1e-12)


def mapie_accepts(case: Case, alpha: float) -> np.ndarray:
    """MAPIE's Learn-then-Test on top probability: the precision of "the prediction is right" is controlled."""
    controller = BinaryClassificationController(
        predict_function=lambda top: np.column_stack([1 - np.ravel(top), np.ravel(top)]),
        risk="precision",
        target_level=1 - alpha,
        confidence_level=0.95,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        controller.calibrate(case.reference.probabilities.max(axis=1)[:, None], (~case.reference.wrong).astype(int))
    return case.traffic.probabilities.max(axis=1) >= np.min(controller.valid_predict_params, initial=np.inf)


def ranking(case: Case, risk: np.ndarray) -> dict:
    wrong = case.traffic.wrong
    return {
        "error": wrong.mean(),
        "estimate": risk.mean(),
        "top": augrc(-case.traffic.probabilities.max(axis=1), wrong),
        "monitor": augrc(risk, wrong),
        "trust": augrc(-trust_score(case), wrong),
    }


def usual_case(folder: Path, name: str, kind: str, shuffle: int) -> dict:
    case = make_case(read(folder, name), kind, shuffle)
    wrong, alpha = case.traffic.wrong, float(case.reference.wrong.mean()) / 2
    snapshot, verdicts = monitor(case)
    certified, gated = monitor(case, max_error=alpha)
    accepted = gated.accepted & certified.manifest.certified
    return ranking(case, verdicts.risk) | {
        "set": name,
        "model": kind,
        "fallback": snapshot.manifest.risk_model == "confidence",
        "reviewed": 1 - verdicts.accepted.mean(),
        "certified": certified.manifest.certified,
        "coverage": accepted.mean(),
        "mapie": mapie_accepts(case, alpha).mean(),
        "exceeded": bool(accepted.any() and wrong[accepted].mean() > alpha),
        "records": pd.DataFrame({"risk": verdicts.risk, "wrong": wrong}),
    }


def thinned_case(folder: Path, name: str, kind: str, shuffle: int) -> dict:
    case = make_case(read(folder, name), kind, shuffle, rare=True)
    rare = min(case.classes, key=lambda label: (case.reference.labels == label).sum())
    positive, wrong = case.traffic.labels == rare, case.traffic.wrong
    snapshot, verdicts = monitor(case)
    overall, by_error = monitor(case, max_error=0.02)
    guarded, by_miss = monitor(case, max_miss={rare: MAX_MISS})
    served = case.traffic.probabilities[case.traffic.predictions[:, None] == np.array(case.classes)]
    return ranking(case, verdicts.risk) | {
        "set": name,
        "model": kind,
        "served": augrc(-served, wrong),
        "fallback": snapshot.manifest.risk_model == "confidence",
        "warned": any("says nothing of the rare class" in warning for warning in overall.manifest.warnings),
        "missed by max_error": (wrong & by_error.accepted)[positive].mean(),
        "max_miss certified": guarded.manifest.certified,
        "missed by max_miss": (wrong & by_miss.accepted)[positive].mean() if guarded.manifest.certified else np.nan,
    }


def by_case(runs: pd.DataFrame, ratios: list[str]) -> pd.DataFrame:
    """Average over the shuffles, then put each AUGRC over that of top probability."""
    cases = runs.groupby(["set", "model"], sort=False).mean(numeric_only=True)
    cases[ratios] = cases[ratios].div(cases.pop("top"), axis=0)
    return cases


def report_usual(runs: pd.DataFrame) -> None:
    cases = by_case(runs, ["monitor", "trust"])
    print(cases.round(3).to_string())
    for peer in ("monitor", "trust"):
        print(f"AUGRC over top probability's, {peer}: {geometric_mean(cases[peer]):.3f}, worst {cases[peer].max():.3f}")
    print(f"Certified coverage: {cases['coverage'].mean():.1%}, MAPIE {cases['mapie'].mean():.1%}")
    print(f"Certified in {runs['certified'].sum()} of {len(runs)} runs; traffic exceeded α in {runs['exceeded'].sum()}")
    print(f"Label-free error estimate: off by {(runs['estimate'] - runs['error']).abs().mean():.2%} on average")
    pooled = pd.concat(list(runs["records"]))
    deciles = pooled.groupby(pd.qcut(pooled["risk"], 10, labels=False)).mean()
    print(f"Pooled risk deciles: off by at most {(deciles['risk'] - deciles['wrong']).abs().max():.2%}")


def report_thinned(runs: pd.DataFrame) -> None:
    cases = by_case(runs, ["monitor", "trust", "served"])
    print(cases.round(3).to_string())
    print(", ".join(f"{peer} {geometric_mean(cases[peer]):.3f}" for peer in ("monitor", "served", "trust")))
    print(f"max_miss = {MAX_MISS} was exceeded on traffic in {(runs['missed by max_miss'] > MAX_MISS).sum()} runs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("HARDNESS_TEST_DATA"))
    parser.add_argument("--sets", nargs="*", default=DATA_SETS)
    parser.add_argument("--thinned", nargs="*", default=("bank", "adult"))
    parser.add_argument("--shuffles", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=-1)
    given = parser.parse_args()
    if given.data is None:
        parser.error("pass --data or set HARDNESS_TEST_DATA; docs/development.md describes the folder")
    for run, report, names in ((usual_case, report_usual, given.sets), (thinned_case, report_thinned, given.thinned)):
        grid = [(name, kind, shuffle) for name in names for kind in MODELS for shuffle in range(given.shuffles)]
        if grid:
            report(pd.DataFrame(Parallel(given.jobs)(delayed(run)(given.data, *case) for case in grid)))


if __name__ == "__main__":
    main()
