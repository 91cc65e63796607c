"""Real logs in their own order: a served model, its past, and the traffic that came after. See docs/benchmarks.md."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from harness.cases import FAULTS, production_model, read

# Each log's columns that only repeat its time, and the time between its rows if it has no times of its own.
LOGS = {
    "log_flights": ((), None),
    "bank": (("day", "month"), "20min"),
    "stream_elec2": ((), "30min"),
    "stream_weather": ((), "1D"),
}
FAULTY = 2_000  # records
_PEER_STEP, _PEER_WINDOW, _PEER_MAKE_UP = 100, 5_000, 5_000


@dataclass(frozen=True)
class Log:
    """The tables have the columns id, time and label, and all but the training rows the model's outputs."""

    features: list[str]
    model: Pipeline
    training: pd.DataFrame
    reference: pd.DataFrame
    traffic: pd.DataFrame

    def served(self, rows: pd.DataFrame) -> pd.DataFrame:
        shares, classes = self.model.predict_proba(rows[self.features]), self.model.classes_
        outputs = {f"proba_{name}": shares[:, at] for at, name in enumerate(classes)}
        return rows.assign(prediction=classes[shares.argmax(axis=1)], **outputs)


def read_log(folder: Path, name: str, seed: int = 0) -> Log:
    dropped, spacing = LOGS[name]
    table = read(folder, name).drop(columns=list(dropped))
    return cut(with_times(table, spacing) if spacing else table, seed)


def with_times(table: pd.DataFrame, spacing: str) -> pd.DataFrame:
    times = pd.date_range("1975-01-01", periods=len(table), freq=spacing)
    return table.reset_index(drop=True).assign(time=times.strftime("%Y-%m-%dT%H:%MZ"))


def cut(table: pd.DataFrame, seed: int) -> Log:
    features = [name for name in table.columns if name not in ("time", "label")]
    table = table.assign(id=[f"r{row}" for row in range(len(table))])
    past = table[: min(20_000, 3 * len(table) // 10)]
    known = past.sample(min(2_000, len(past) // 3), random_state=seed).sort_index()
    training = past.drop(known.index)
    model = production_model("boosting", seed).fit(training[features], training["label"])
    log = Log(features, model, training, known, table[len(past) :][:40_000])
    return Log(features, model, training, log.served(known), log.served(log.traffic))


def wrong(rows: pd.DataFrame) -> np.ndarray:
    return (rows["prediction"] != rows["label"]).to_numpy()


def confidence(rows: pd.DataFrame) -> np.ndarray:
    return rows.filter(like="proba_").max(axis=1).to_numpy()


def peer(log: Log, rate: float, records: int) -> np.ndarray:
    """The reviews of a threshold on the confidence that sees only the past, and makes up what it owes to the rate."""
    before = len(log.reference)
    tops, reviewed = np.append(confidence(log.reference), confidence(log.traffic)), np.zeros(records, bool)
    for start in range(0, records, _PEER_STEP):
        aim = np.clip(rate + (rate * start - reviewed.sum()) / _PEER_MAKE_UP, 0, 1)
        threshold = np.quantile(tops[: before + start][-_PEER_WINDOW:], aim)
        reviewed[start : start + _PEER_STEP] = tops[before + start : before + records][:_PEER_STEP] < threshold
    return reviewed


def gain(log: Log, reviewed: np.ndarray) -> float:
    """Errors found for each review, over the peer's at the same rate."""
    errors = wrong(log.traffic)[: len(reviewed)]
    return float(errors[reviewed].mean() / errors[peer(log, reviewed.mean(), len(reviewed))].mean())


def fit(log: Log, folder: Path, *flags: object) -> None:
    for name, rows in (("reference", log.reference), ("training", log.training)):
        rows.to_csv(folder / f"{name}.csv", index=False)
    _command(folder, "fit", "reference.csv", "--training", "training.csv", "--out", "snapshot", *flags)


def backtest(traffic: pd.DataFrame, folder: Path, *flags: object) -> tuple[dict, pd.DataFrame]:
    """Its JSON and its verdicts, with the snapshot that `fit` left in the folder."""
    traffic.to_csv(folder / "traffic.csv", index=False)
    outputs = "--json", "--verdicts", "verdicts.jsonl"
    found = _command(folder, "backtest", "traffic.csv", "--snapshot", "snapshot", "--time", "time", *outputs, *flags)
    return json.loads(found), pd.read_json(folder / "verdicts.jsonl", lines=True)


def _command(folder: Path, *words: object) -> str:
    done = subprocess.run(
        [sys.executable, "-m", "monitor", *map(str, words)], cwd=folder, capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout


def leaned_on(log: Log) -> str:
    """The number whose shuffling changes most of the model's answers."""
    rows, rng = log.reference, np.random.default_rng(0)

    def changed(name: str) -> float:
        shuffled = log.served(rows.assign(**{name: rng.permutation(rows[name].to_numpy())}))
        return float(np.mean(shuffled["prediction"] != rows["prediction"]))

    return max(rows[log.features].select_dtypes("number"), key=changed)


def with_fault(log: Log, column: str, fault: str, share: float) -> tuple[pd.DataFrame, slice]:
    """The traffic with the column broken in this share of 2,000 records in its middle; and where those are."""
    rows, start = log.traffic, len(log.traffic) // 2 - FAULTY // 2
    hit = np.zeros(len(rows), bool)
    hit[start : start + FAULTY] = np.random.default_rng(0).random(FAULTY) < share
    values = rows[column].astype(float)
    return log.served(rows.assign(**{column: FAULTS[fault](values).where(hit, values)})), slice(start, start + FAULTY)
