"""Beside a model that was trained as real ones are, on far more rows than the reference. See docs/benchmarks.md.

python -m benchmarks.production --data FOLDER [--sets NAME ...] [--shuffles 0 1 2]
"""

import tempfile
import time
import warnings
from pathlib import Path

import pandas as pd

from harness.cases import arguments, geometric_mean, monitor, production_case, read
from reference.core import Options
from reference.offline import fit_rows, labeled_rows, read_table, training_from_file
from reference.stats.risk_coverage import augrc

SETS = ("phoneme", "magic", "letter", "satimage", "spambase", "adult", "bank")
GOAL, WORST = 0.86, 1.02
TIMED_ROWS, MOST_SECONDS = 20_000, 60


def run(table: pd.DataFrame, shuffle: int) -> dict:
    case = production_case(table, shuffle)
    wrong, training = case.traffic.wrong, (case.training.features, case.training.labels)
    risk, alone = monitor(case, training=training)[1].risk, monitor(case)[1].risk
    return {
        "error": wrong.mean(),
        "estimate": risk.mean(),
        "top": augrc(-case.traffic.probabilities.max(axis=1), wrong),
        "with training rows": augrc(risk, wrong),
        "without": augrc(alone, wrong),
    }


def timings(table: pd.DataFrame) -> dict[str, float]:
    """From files, as the curator does. The refresh has a new reference, and reuses the fit on the training rows."""
    case, options, seconds, snapshot = production_case(table, 0), Options(), [], None
    with tempfile.TemporaryDirectory() as folder:
        reference, training = Path(folder, "reference.csv"), Path(folder, "training.csv")
        case.training.features.assign(label=case.training.labels)[:TIMED_ROWS].to_csv(training, index=False)
        for part in (case.reference, case.traffic):
            outputs = {f"proba_{name}": part.probabilities[:, at] for at, name in enumerate(case.classes)}
            frame = part.features.assign(label=part.labels, prediction=part.predictions, **outputs)
            frame[: len(case.reference.labels)].to_csv(reference, index=False)
            start = time.perf_counter()
            rows, roles = labeled_rows(read_table(reference), options)
            fitted = training_from_file(training, rows, roles.schema, options, earlier=snapshot)
            snapshot = fit_rows(rows, roles, options, training=fitted)
            seconds.append(time.perf_counter() - start)
    return {
        "fit, s": seconds[0],
        "refresh, s": seconds[1],
        "snapshot, MB": sum(map(len, snapshot.files().values())) / 1e6,
    }


def main() -> None:
    parser = arguments(__doc__, shuffles=range(3))
    parser.add_argument("--sets", nargs="*", default=SETS)
    parser.add_argument("--timed", nargs="*", default=("adult", "bank"), help="sets with 20,000 training rows")
    given, missed = parser.parse_args(), []
    warnings.simplefilter("ignore")
    if given.sets:
        grid = [(name, shuffle) for name in given.sets for shuffle in given.shuffles]
        runs = pd.DataFrame([run(read(given.data, name), shuffle) | {"set": name} for name, shuffle in grid])
        cases, ratios = runs.groupby("set", sort=False).mean(), ["with training rows", "without"]
        cases[ratios] = cases[ratios].div(cases.pop("top"), axis=0)
        print(cases.round(3).to_string())
        for name in ratios:
            print(f"AUGRC ratio {name}: {geometric_mean(cases[name]):.3f}, worst {cases[name].max():.3f}")
        print(f"Label-free error estimate: off by {(runs['estimate'] - runs['error']).abs().mean():.2%} on average")
        if geometric_mean(cases[ratios[0]]) > GOAL or cases[ratios[0]].max() > WORST:
            missed.append("the AUGRC ratio")
    for name in given.timed:
        found = timings(read(given.data, name))
        print(f"{name}, {TIMED_ROWS:,} training rows:", "; ".join(f"{key}: {own:,.1f}" for key, own in found.items()))
        if found["fit, s"] > MOST_SECONDS or found["refresh, s"] > MOST_SECONDS / 4:
            missed.append(f"the time on {name}")
    if missed:
        raise SystemExit(f"missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
