"""Scoring with training rows, on public tables."""

import subprocess
import sys
from pathlib import Path

from benchmarks.commands import measured
from harness.cases import production_model, read

SETS = ("adult", "bank", "log_flights")
TRAINING_ROWS, REFERENCE_ROWS, RECORDS = 20_000, 2_000, 8_192
# Run by each checkout's own code. Turning the table into arrays is not timed.
_TIMING = """import sys, time, pandas, reference
judge_all, seconds = reference.Snapshot.judge_all, []
def timed(*arguments):
    started = time.thread_time()
    verdicts = judge_all(*arguments)
    seconds.append(time.thread_time() - started)
    return verdicts
reference.Snapshot.judge_all = timed
snapshot, traffic = reference.load(sys.argv[1]), pandas.read_csv(sys.argv[2], dtype={"prediction": str})
for _ in range(5):
    snapshot.score(traffic)
print(len(traffic) / min(seconds))"""


def write_tables(data: Path, name: str, folder: Path) -> None:
    """The past is the training rows and the reference, and the traffic is what follows it."""
    table = read(data, name).drop(columns="time", errors="ignore")
    past = table[: TRAINING_ROWS + REFERENCE_ROWS]
    known = past.sample(REFERENCE_ROWS, random_state=0)
    training = past.drop(known.index)
    model = production_model("boosting", 0).fit(training.drop(columns="label"), training["label"])
    folder.mkdir(parents=True, exist_ok=True)
    training.to_csv(folder / "training.csv", index=False)
    for part, rows in {"reference": known, "traffic": table[len(past) :][:RECORDS]}.items():
        shares = model.predict_proba(rows.drop(columns="label"))
        outputs = {f"proba_{own}": shares[:, at] for at, own in enumerate(model.classes_)}
        rows = rows.assign(prediction=model.classes_[shares.argmax(axis=1)], **outputs)
        rows.to_csv(folder / f"{part}.csv", index=False)


def rate(data: Path, name: str, folder: Path) -> float:
    """Records for each second of one core. A fit already in `folder` is used again."""
    if not (snapshot := (folder := folder / name) / "snapshot").exists():
        write_tables(data, name, folder)
        measured("fit", folder / "reference.csv", "--training", folder / "training.csv", "--out", snapshot)
    return float(subprocess.check_output([sys.executable, "-P", "-c", _TIMING, snapshot, folder / "traffic.csv"]))
