"""A sample of each kind of snapshot, with some traffic and its verdicts. Only the commands are used."""

import json
import subprocess
import tempfile
from pathlib import Path

from harness.monitors import COMMAND
from harness.traffic import traffic

PROBABILITIES = ("prediction", "proba_no", "proba_yes")
KINDS = {  # the model's outputs in the reference, the reference's rows, and the flags of `fit`
    "probabilities": (PROBABILITIES, 150, []),
    "confidence": (("prediction", "confidence"), 150, []),
    "prediction": (("prediction",), 100, ["--drop-noise"]),
    "surrogate": ((), 100, ["--support-vector-rule"]),
    "embedding": (PROBABILITIES, 100, []),
    "gower": (PROBABILITIES, 100, ["--distance", "gower"]),
    "certified": (PROBABILITIES, 400, ["--max-error", "0.25", "--max-miss", "yes=0.5", "--model-version", "v1"]),
    "meta-models": (PROBABILITIES, 100, ["--meta-models"]),
    "training": (PROBABILITIES, 100, []),
    "text": (("prediction", "proba_yes"), 100, ["--text", "note"]),
    "costs": (PROBABILITIES, 150, ["--cost", "yes=20", "--cost-scale", "yes=user.age"]),
    "dated": (PROBABILITIES, 400, ["--time", "seen"]),
    "outputs-only": (PROBABILITIES, 150, []),
    "signals": (PROBABILITIES, 150, ["--signal", "x2"]),
}


def rows_of(kind, count, seed, outputs):
    records, labels = traffic(count, seed, prefix=f"{seed}-")
    for at, record in enumerate(records):
        features, shares = dict(record["features"]), record["probabilities"]
        features["user.age"] = None if at % 9 == 4 else 40 + 10 * features.pop("x5")
        if kind == "embedding":
            features["vector"] = [features.pop(f"x{place}") for place in range(4)]
        if kind == "text":
            features["note"] = (
                f"A {features.pop('job')} whose balance is {'rising' if features['x0'] > 0 else 'falling'}"
            )
        if kind == "dated":
            features |= {"seen": 1_900_000_000 + 600 * at, "day": at // 144 % 7}
        if kind == "outputs-only":
            features = {}
        served = {"prediction": record["prediction"], "confidence": max(shares.values())}
        served |= {f"proba_{name}": share for name, share in shares.items()}
        yield {"id": record["id"], **features, "label": labels[record["id"]]} | {name: served[name] for name in outputs}


def _write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_snapshots(target: Path, kinds=KINDS) -> None:
    for kind in kinds:
        (outputs, count, flags), folder = KINDS[kind], target / kind
        with tempfile.TemporaryDirectory() as files:
            reference, training = Path(files, "reference.jsonl"), Path(files, "training.jsonl")
            _write(reference, rows_of(kind, count, 0, outputs))
            _write(training, rows_of(kind, 400 if kind == "dated" else 200, 2, ()))
            fitting = [COMMAND, "fit", reference, "--out", folder, *flags]
            subprocess.run(
                fitting + ["--training", training] * (kind in ("training", "dated")), check=True, capture_output=True
            )
        rows = [row | {"model_version": "v1"} for row in rows_of(kind, 30, 1, outputs or ["prediction"])]
        awkward = [{"x4": 1e6}, {"x4": None}, {"x4": "high"}, {"job": "pilot"}, {"model_version": "v2"}]
        awkward.append({"prediction": "maybe"})
        for row, change in zip(rows, awkward, strict=False):
            row |= change
        _write(folder / "traffic.jsonl", rows)
        scoring = [COMMAND, "score", folder / "traffic.jsonl", "--snapshot", folder]
        (folder / "verdicts.jsonl").write_bytes(subprocess.run(scoring, check=True, capture_output=True).stdout)
