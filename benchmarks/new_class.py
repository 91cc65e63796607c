"""How often a class is reviewed that neither the model nor the reference has met. See docs/benchmarks.md.

python -m benchmarks.new_class --data FOLDER
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.logs import backtest, cut, fit, with_times
from harness.cases import arguments, read

SETS, CLASSES, SHARE = ("letter", "satimage"), 4, 0.02


def run(data: Path, name: str, place: int, seed: int) -> dict:
    table = with_times(read(data, name).sample(frac=1, random_state=seed), "20min")
    new = table["label"] == (unknown := sorted(set(table["label"]))[place])
    log = cut(table[~new].reset_index(drop=True), seed)
    rows = np.flatnonzero(np.random.default_rng(seed).random(len(log.traffic)) < SHARE)
    traffic = log.traffic.copy()
    traffic.iloc[rows, : len(log.features) + 1] = table[new].iloc[: len(rows), : len(log.features) + 1].to_numpy()
    with tempfile.TemporaryDirectory() as folder:
        fit(log, Path(folder), "--ignore", "time")
        reviewed = backtest(log.served(traffic), Path(folder))[1]["decision"] == "review"
    return {
        "set": name,
        "class": unknown,
        "records": len(rows),
        "reviewed": reviewed[rows].mean(),
        "all": reviewed.mean(),
    }


def main() -> None:
    given = arguments(__doc__, shuffles=[0]).parse_args()
    grid = [(name, place, seed) for name in SETS for place in range(CLASSES) for seed in given.shuffles]
    runs = pd.DataFrame(Parallel(-1, prefer="threads")(delayed(run)(given.data, *case) for case in grid))
    print(runs.round(3).to_string(index=False))
    print(f"The new class is reviewed in {runs['reviewed'].mean():.1%}, and all records in {runs['all'].mean():.1%}.")


if __name__ == "__main__":
    main()
