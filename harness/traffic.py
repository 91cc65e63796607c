"""A small made-up world: two classes, and a production model that is blind to one of the features."""

import csv
import json

import numpy as np

from monitor.transport.base import Outgoing

NUMBERS = [f"x{at}" for at in range(6)]
JOBS = ["nurse", "driver", "clerk"]


def traffic(count, seed, prefix="r", shift=0.0, version=None, stuck=False, zeroed=0.0):
    """Records as the model's server sends them, and their true labels by id. `shift` moves two of the numbers.

    With `stuck`, the column that matters most reaches the model as a constant, and the model sees hardly any "yes".
    `zeroed` is the share of records in which it reaches the model as 0.
    """
    rng = np.random.default_rng(seed)
    numbers, jobs = rng.normal(size=(count, len(NUMBERS))), rng.choice(JOBS, count)
    numbers[:, 4:] += shift
    seen = 3 * numbers[:, 0] - 2 * numbers[:, 1]
    truth = seen + 2 * numbers[:, 2] + rng.logistic(size=count) / 2 > 0
    numbers[rng.random(count) < zeroed, 0] = 0
    if stuck:
        numbers[:, 0] = -3
    seen = 3 * numbers[:, 0] - 2 * numbers[:, 1]
    shares = (1 / (1 + np.exp(-0.8 * seen))).round(5)
    records = [
        {
            "id": f"{prefix}{at}",
            "features": dict(zip(NUMBERS, row, strict=True)) | {"job": job},
            "prediction": "yes" if share > 0.5 else "no",
            "probabilities": {"no": round(1 - share, 5), "yes": share},
        }
        | ({"model_version": version} if version else {})
        for at, (row, job, share) in enumerate(
            zip(numbers.round(4).tolist(), jobs.tolist(), shares.tolist(), strict=True)
        )
    ]
    return records, {record["id"]: "yes" if true else "no" for record, true in zip(records, truth, strict=True)}


def as_version(records, version, worse=False):
    """The same records from another version of the model. A `worse` one is blind to a second feature."""
    own = []
    for record in records:
        seen = 3 * record["features"]["x0"] - 2 * record["features"]["x1"] * (not worse)
        share = round(float(1 / (1 + np.exp(-(1.5 if worse else 0.8) * seen))), 5)
        outputs = {
            "prediction": "yes" if share > 0.5 else "no",
            "probabilities": {"no": round(1 - share, 5), "yes": share},
        }
        own.append(record | outputs | {"model_version": version})
    return own


def split_traffic(count, seed, share, prefix="r", zeroed=0.0):
    """That share of the records goes to a worse "v2", and the rest to "v1"."""
    records, labels = traffic(count, seed, prefix, zeroed=zeroed)
    to_canary = np.random.default_rng([seed, 1]).random(count) < share
    pairs = zip(as_version(records, "v1"), as_version(records, "v2", worse=True), to_canary, strict=True)
    return [new if is_new else old for old, new, is_new in pairs], labels


def write_two_versions(path, rows=400, seed=0):
    """A reference that holds each id once for "v1", and once for a worse "v2"."""
    records, labels = traffic(rows, seed, "ref")
    return write_table(path, as_version(records, "v1") + as_version(records, "v2", worse=True), labels)


def write_table(path, records, labels):
    """Replaces the file in one step, as a careful export does."""
    rows = [
        {name: record[name] for name in ("id", "model_version") if name in record}
        | record["features"]
        | {"label": labels[record["id"]], "prediction": record["prediction"]}
        | {f"proba_{name}": share for name, share in record["probabilities"].items()}
        for record in records
    ]
    partial = path.with_suffix(".partial")
    with partial.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return partial.replace(path)


def write_reference(path, rows=600, seed=0, **options):
    return write_table(path, *traffic(rows, seed, prefix=f"ref{seed}-", **options))


def send(sink, topic, bodies):
    """Bodies are JSON values, keyed by their id, or raw bytes, or None."""
    messages = [
        Outgoing(topic, str(body.get("id", "")).encode() or None, json.dumps(body).encode())
        if isinstance(body, dict)
        else Outgoing(topic, b"key", body)
        for body in bodies
    ]
    assert sink.deliver(messages) == []
