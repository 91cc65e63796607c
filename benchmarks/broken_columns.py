"""One column breaks in a fifth of the traffic. docs/benchmarks.md has the method and the figures.

python -m benchmarks.broken_columns --data FOLDER [--sets NAME ...] [--shuffles 0] [--nannyml PYTHON]
"""

import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from harness.cases import FAULTS, Case, arguments, geometric_mean, monitor, production_case, read
from monitor.metrics import Registry
from monitor.settings import PolicySettings
from monitor.worker.judge import Judge
from monitor.worker.metrics import WorkerMetrics
from monitor.worker.watch import StreamWatch
from reference import Snapshot
from reference.core import chunks
from reference.data.tables.outputs import with_outputs
from reference.data.tables.table import as_table
from reference.data.traffic import batch_of
from reference.stats import augrc

SETS = ("phoneme", "magic", "satimage", "adult", "bank")
SHARE, GRACE = 0.2, 300


def streamed(snapshot: Snapshot, features: pd.DataFrame, probabilities: np.ndarray, classes: list[str]):
    """Each record's risk and suspect features, and the changes, from the worker's own judge."""
    metrics = WorkerMetrics(Registry("benchmark"))
    watch = StreamWatch("benchmark", None, metrics)
    judge, predictions = Judge(PolicySettings(), watch, metrics), np.array(classes)[probabilities.argmax(axis=1)]
    table = with_outputs(as_table(features), predictions, probabilities, classes, None)
    batch, places = batch_of(table, snapshot.manifest.inputs), np.arange(len(features))
    parts = [
        judge.decide_batch(
            snapshot, batch[part], list(map(str, places[part])), [None] * len(places[part]), places[part]
        )
        for part in chunks(len(features), 1_000)
    ]
    return sum((part.verdicts for part in parts[1:]), parts[0].verdicts), list(watch.changes.notes())


def most_important(case: Case) -> str:
    """The numeric column whose shuffling changes most predictions."""
    features, rng = case.traffic.features, np.random.default_rng(0)

    def changed(name: str) -> float:
        shuffled = features.assign(**{name: rng.permutation(features[name].to_numpy())})
        return np.mean(case.model.predict(shuffled) != case.traffic.predictions)

    return max(features.select_dtypes("number"), key=changed)


def broken(features: pd.DataFrame, changes: dict[str, pd.Series], seed: int) -> tuple[pd.DataFrame, int]:
    """With these columns changed in a random fifth of the rows, from a fifth of the way through; and that row."""
    onset = len(features) // 5
    hit = (np.random.default_rng(seed).random(len(features)) < SHARE) & (np.arange(len(features)) >= onset)
    return features.assign(**{name: values.where(hit, features[name]) for name, values in changes.items()}), onset


def other_faults(features: pd.DataFrame, column: str) -> dict[str, dict[str, pd.Series]]:
    """The column swapped with each other number, and each text column's most frequent category renamed."""
    numbers = features.select_dtypes("number")
    swaps = {f"swap {other}": {column: numbers[other], other: numbers[column]} for other in numbers if other != column}
    texts = features.drop(columns=numbers.columns)
    renames = {f"rename {name}": {name: texts[name].replace(texts[name].mode()[0], "new name")} for name in texts}
    return dict(list(swaps.items())[:6]) | renames


def found_after(verdicts, columns, onset: int) -> float:
    named = [set(columns) <= set(suspects) for suspects in verdicts.suspect_features[onset:]]
    return np.argmax(named) if any(named) else np.nan


def run(table: pd.DataFrame, shuffle: int, nannyml: str | None) -> tuple[list[dict], list[dict]]:
    case = production_case(table, shuffle)
    column, traffic = most_important(case), case.traffic
    snapshots = {
        "with": monitor(case, training=(case.training.features, case.training.labels))[0],
        "without": monitor(case)[0],
    }
    results, others, served = [], [], []
    for fault, change in FAULTS.items():
        features, onset = broken(traffic.features, {column: change(traffic.features[column].astype(float))}, shuffle)
        probabilities, judged = case.model.predict_proba(features), slice(onset + GRACE, None)
        wrong = (np.array(case.classes)[probabilities.argmax(axis=1)] != traffic.labels)[judged]
        served.append(probabilities[judged])
        for training, snapshot in snapshots.items():
            verdicts, incidents = streamed(snapshot, features, probabilities, case.classes)
            results.append(
                {"training rows": training, "column": column, "fault": fault, "error": wrong.mean()}
                | {"ratio": augrc(verdicts.risk[judged], wrong) / augrc(-probabilities[judged].max(axis=1), wrong)}
                | {"off by": verdicts.risk[judged].mean() - wrong.mean()}
                | {
                    "named": {one.features for one in incidents} == {(column,)},
                    "after": found_after(verdicts, [column], onset),
                }
                | {
                    "kind": ",".join(one.kind for one in incidents),
                    "extra": sum((one.prices()[0] or [0])[0] / one.records for one in incidents),
                }
                | {"true extra": wrong.mean() - traffic.wrong[judged].mean()}
            )
    for at, estimate in enumerate(cbpe(nannyml, case, served) if nannyml else ()):
        for result in results[2 * at : 2 * at + 2]:
            result["CBPE off by"] = estimate - result["error"]
    for fault, changes in {"clean": {}, **other_faults(traffic.features, column)}.items():
        features, onset = broken(traffic.features, changes, shuffle)
        verdicts, incidents = streamed(snapshots["without"], features, case.model.predict_proba(features), case.classes)
        named = {name for one in incidents for name in one.features}
        others.append({"fault": fault, "named": named == set(changes), "kind": ",".join(one.kind for one in incidents)})
    return results, others


def cbpe(python: str, case: Case, served: list[np.ndarray]) -> list[float]:
    """NannyML's estimates of the error. It needs older libraries than ours, so it runs in an environment of its own."""
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        labels = np.searchsorted(case.classes, case.reference.labels)
        np.savez(file.name, *served, labels=labels, probabilities=case.reference.probabilities)
        command = [python, Path(__file__).with_name("cbpe.py"), file.name]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])


def main() -> None:
    parser = arguments(__doc__, shuffles=[0])
    parser.add_argument("--sets", nargs="*", default=SETS)
    parser.add_argument("--nannyml", metavar="PYTHON", help="of an environment that has NannyML")
    given, results, others = parser.parse_args(), [], []
    warnings.simplefilter("ignore")
    for name, shuffle in ((name, shuffle) for name in given.sets for shuffle in given.shuffles):
        for found, into in zip(run(read(given.data, name), shuffle, given.nannyml), (results, others), strict=True):
            into += [{"set": name} | one for one in found]
        print(f"{name} is done", file=sys.stderr)
    runs, others = pd.DataFrame(results), pd.DataFrame(others)
    print(runs.sort_values("training rows", kind="stable").round(3).to_string(index=False))
    for training, own in runs.groupby("training rows"):
        print(f"{training} training rows: AUGRC ratio {geometric_mean(own['ratio']):.3f}", end=", ")
        print(f"estimate off by {own['off by'].abs().mean():.2%}, named {own['named'].sum()} of {len(own)}", end=", ")
        print(f"within {GRACE} records {(own['after'] <= GRACE).sum()}", end=", ")
        print(f"extra error off by {(own['extra'] - own['true extra']).abs().mean():.2%}")
    if given.nannyml:
        print(f"NannyML's CBPE: off by {runs['CBPE off by'].abs().mean():.2%}")
    print(others.to_string(index=False))
    print(others.groupby([others["fault"].str.split().str[0], "set"])["named"].agg(["sum", "count"]).to_string())


if __name__ == "__main__":
    main()
