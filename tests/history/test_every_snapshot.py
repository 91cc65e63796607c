"""Each kind of snapshot, of each format, through the worker, the column watch, the curator and the history."""

import json

import pytest

import reference
from harness.histories import Remembering
from tests.promises.test_stored_snapshots import each_sample


def as_record(row, name, schema):
    shares = {key.removeprefix("proba_"): value for key, value in row.items() if key.startswith("proba_")}
    outputs = {key: row.get(key) for key in ("prediction", "confidence")} | {
        "probabilities": shares or row.get("probabilities")
    }
    return {"id": name, "features": {key: row.get(key) for key in schema.names}, "context": row, **outputs}


@each_sample
@pytest.mark.slow
def test_a_broken_column_is_survived_and_every_verdict_can_be_explained(sample, tmp_path):
    snapshot, rows = reference.load(sample), list(map(json.loads, (sample / "traffic.jsonl").read_text().splitlines()))
    schema = snapshot.manifest.inputs
    lost = dict.fromkeys(schema.names[-1:] if len(schema.names) > 1 else ())
    records = [as_record(rows[at % len(rows)] | (lost if at % 2 else {}), f"r{at}", schema) for at in range(300)]
    with Remembering(tmp_path, snapshot, policy={"audit_rate": 0.2}).running() as run:
        run.remember(records)
        run.wait(lambda: run.metric("review_queue_records"))
    verdicts = [one for one in run.read(run.topics.verdicts) if one["decision"] != "invalid"]
    assert len(verdicts) > 200
    assert any(one["suspect_features"] for one in verdicts) == bool(lost and snapshot.manifest.format > 1)
    review = run.read(run.topics.review)[-1]
    (kept,) = run.json("explain", review["id"])["verdicts"]
    assert (kept["neighbours"], kept["signals"]) == (review["neighbours"], review["signals"])
    estimate = run.json("report")["overall"]["estimated_error"]
    assert estimate == pytest.approx(sum(one["risk"] for one in verdicts) / len(verdicts))
