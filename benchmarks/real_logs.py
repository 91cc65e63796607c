"""Errors found on real logs in their own order, beside a threshold on the model's confidence. See docs/benchmarks.md.

python -m benchmarks.real_logs --data FOLDER [--shuffles 0 1] [--sets NAME ...] [--kafka NAME ...]
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.logs import LOGS, backtest, fit, gain, read_log, wrong
from benchmarks.logs_on_kafka import on_kafka
from harness.cases import arguments, geometric_mean

LATE = 200  # records, until a label comes back
GOALS = {"no labels": (1.02, 0.97), "labels": (1.12, 1.0)}  # of the geometric mean, and of each log
PLAN, MOST_OFF, MOST_BEHIND = 0.1, 0.025, 0.03


def run(data: Path, name: str, seed: int) -> list[dict]:
    log, results = read_log(data, name, seed), []
    with tempfile.TemporaryDirectory() as folder:
        fit(log, Path(folder), "--time", "time")
        for case, flags in zip(GOALS, ([], ["--learn", LATE]), strict=True):
            verdicts = backtest(log.traffic, Path(folder), *flags)[1]
            results.append({"log": name, "case": case} | figures(log, verdicts))
    return results


def figures(log, verdicts: pd.DataFrame) -> dict[str, float]:
    reviewed = (verdicts["decision"] == "review").to_numpy()
    return {
        "gain": gain(log, reviewed),
        "reviewed": reviewed.mean(),
        "unreviewed": (verdicts["decision"] == "unreviewed").mean(),
        "only for being far": (verdicts["reasons"].map(json.dumps) == '["out_of_distribution"]')[reviewed].mean(),
        "mean risk": verdicts["risk"].mean(),
        "error": wrong(log.traffic).mean(),
    }


def main() -> None:
    parser = arguments(__doc__, shuffles=range(3))
    parser.add_argument("--sets", nargs="*", default=list(LOGS))
    parser.add_argument("--kafka", nargs="*", default=["log_flights", "stream_elec2"], help="logs to `run` there too")
    given, missed = parser.parse_args(), []
    grid = [(name, seed) for seed in given.shuffles for name in given.sets]
    runs = Parallel(-1, prefer="threads")(delayed(run)(given.data, *case) for case in grid)
    each = pd.DataFrame([result for results in runs for result in results])
    means = each.groupby(["case", "log"], sort=False).mean().sort_index(level=0, sort_remaining=False)
    print(means.assign(**{"least gain": each.groupby(["case", "log"])["gain"].min()}).round(3).to_string())
    for case, (goal, least) in GOALS.items():
        own = means.loc[case]
        off = (own["mean risk"] - own["error"]).abs().mean()
        print(f"With {case}: gain {geometric_mean(own['gain']):.3f}; the mean risk is off by {off:.1%}")
        missed += [f"the gain with {case}"] * bool(geometric_mean(own["gain"]) < goal or own["gain"].min() < least)
        missed += [f"the rate with {case}"] * bool((own["reviewed"] - PLAN).abs().max() > MOST_OFF)
        missed += ["the mean risk"] * bool(case == "labels" and off > MOST_OFF)
    for name in np.intersect1d(given.kafka, given.sets):
        log = read_log(given.data, name, given.shuffles[0])
        live = figures(log, on_kafka(log, LATE))
        offline = each.query("log == @name and case == 'labels'")["gain"].iloc[0]
        print(
            f"{name} on Apache Kafka, beside {offline:.3f}:", {key: round(float(own), 3) for key, own in live.items()}
        )
        missed += [f"{name} on Kafka"] * bool(live["gain"] < offline - MOST_BEHIND)
    if missed:
        raise SystemExit(f"missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
