"""Incidents on real logs as they are, and with a fault put in; and their prices. See docs/benchmarks.md.

python -m benchmarks.alarms --data FOLDER [--sets NAME ...] [--shuffled NAME ...]
"""

import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import reference
from benchmarks.logs import FAULTY, LOGS, cut, fit, leaned_on, read_log, with_fault, with_times, wrong
from harness.cases import FAULTS, arguments, read
from monitor.history.backtest.run import Backtest
from monitor.history.backtest.traffic import TrafficFile
from reference.core import ColumnNames, Reading
from reference.offline import Timeline

SHUFFLED, SHARES = ("adult", "magic", "letter", "bank"), (0.2, 1.0)
IN_TIME, HARMFUL, RARE_COST, FACTOR = 500, 0.01, 5, 1.5


def timeline(traffic: pd.DataFrame, folder: Path) -> Timeline:
    traffic.to_csv(folder / "traffic.csv", index=False)
    snapshot = reference.load(folder / "snapshot")
    run = Backtest(
        TrafficFile([folder / "traffic.csv"], snapshot.manifest, Reading(), ColumnNames()), snapshot, "time", None
    )
    for _ in run.batches():
        pass
    return run.timeline()


def run(data: Path, name: str, shuffled: bool, seed: int) -> tuple[dict, list[dict]]:
    """The shuffled tables are fitted with a cost for their rarest class."""
    if shuffled:
        log = cut(with_times(read(data, name).sample(frac=1, random_state=seed)[:18_000], "20min"), seed)
    else:
        log = read_log(data, name, seed)
    column, rare, faults = leaned_on(log), log.training["label"].value_counts().index[-1], []
    costs = np.where(log.traffic["label"] == rare, RARE_COST, 1)
    with tempfile.TemporaryDirectory() as scratch:
        fit(log, folder := Path(scratch), "--time", "time", *["--cost", f"{rare}={RARE_COST}"] * shuffled)
        healthy = timeline(log.traffic, folder)
        for fault, share in product(FAULTS, SHARES):
            traffic, span = with_fault(log, column, fault, share)
            added = wrong(traffic).astype(int) - wrong(log.traffic)
            if added.sum() < HARMFUL * FAULTY:
                continue
            since, unlabeled = pd.Timestamp(traffic["time"].iloc[span.start - IN_TIME]), traffic.drop(columns="label")
            soon, *priced = (
                [one for one in timeline(rows, folder).incidents if column in one.columns and one.start >= since]
                for rows in (
                    unlabeled[: span.start + IN_TIME],
                    *(own[: span.stop + IN_TIME] for own in (unlabeled, traffic)),
                )
            )
            result = {"set": name, "shuffled": shuffled, "fault": fault, "share": share, "named": bool(soon)}
            truths = {"errors": added.sum()} | ({"cost": added @ costs} if shuffled else {})
            for (labels, found), (unit, truth) in product(
                zip(("without", "with"), priced, strict=True), truths.items()
            ):
                price = sum(getattr(one, f"extra_{unit}") or 0 for one in found)
                low, high = np.sum([(0, 0), *(getattr(one, f"extra_{unit}_range") or (0, 0) for one in found)], axis=0)
                own = {"labels": labels, "unit": unit, "truth": truth, "price": price, "low": low, "high": high}
                faults.append(result | own | {"found": bool(found)})
    described = [f"{one.description} ({one.extra_errors or 0:.0f})" for one in healthy.incidents]
    return {"set": name, "shuffled": shuffled, "changes": len(healthy.changes), "incidents": described}, faults


def main() -> None:
    parser = arguments(__doc__, shuffles=[0])
    parser.add_argument("--sets", nargs="*", default=list(LOGS))
    parser.add_argument("--shuffled", nargs="*", default=SHUFFLED)
    given = parser.parse_args()
    grid = product([*product(given.sets, [False]), *product(given.shuffled, [True])], given.shuffles)
    healthy, faults = zip(*Parallel(-1)(delayed(run)(given.data, *case, seed) for case, seed in grid), strict=True)
    faults = pd.DataFrame([one for own in faults for one in own])
    faults["close"] = (faults["price"] / faults["truth"]).between(1 / FACTOR, FACTOR)
    faults["held"] = faults["truth"].between(faults["low"], faults["high"])
    print(faults.round(1).to_string(index=False), *healthy, sep="\n")
    named = (
        faults.query("labels == 'with' and unit == 'errors'").groupby("shuffled")["named"].agg(["sum", "count", "mean"])
    )
    prices = faults[faults["found"]].groupby(["shuffled", "labels", "unit"])[["close", "held"]].agg("mean")
    print(f"Harmful faults that are an incident within {IN_TIME} records:", named, prices.round(2), sep="\n")
    counts = [len(one["incidents"]) for one in healthy if not one["shuffled"]]
    missed = ["the incidents on healthy logs"] * (sum(counts) > 8 * len(given.shuffles) or max(counts, default=0) > 3)
    missed += ["the faults named in time"] * bool((named["mean"] < 0.9).any())
    missed += [f"the prices {key}" for key, own in prices.iterrows() if own["close"] < 0.8 or own["held"] < 0.9]
    if missed:
        raise SystemExit(f"missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
