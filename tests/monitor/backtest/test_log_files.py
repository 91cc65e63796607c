"""`fit`, `score` and `backtest` read the logs that a topic would hold."""

import csv
import json

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet
from typer.testing import CliRunner

from harness.platform_logs import CLASSES, FEATURES, LOGS, completion, predictions
from monitor.cli import app
from reference import InputError, load
from reference.core import NO_CLASS, Options
from reference.offline import labeled_rows, read_table

ROWS = list(predictions(160))


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def write(path, messages):
    if path.suffix == ".parquet":
        parquet.write_table(pa.Table.from_pylist(messages), path)
    elif path.suffix == ".csv":
        with path.open("w", newline="") as file:
            (writer := csv.DictWriter(file, list(messages[0]))).writeheader()
            for one in messages:
                writer.writerow(
                    {key: json.dumps(own) if type(own) in (dict, list) else own for key, own in one.items()}
                )
    else:
        path.write_text("".join(json.dumps(one) + "\n" for one in messages))
    return path


def with_labels(messages):
    labels = iter(one["label"] for one in ROWS)
    return [one | {"label": [next(labels) for _ in one["request_payload"]]} for one in messages]


def verdicts(path, snapshot, layout):
    return list(map(json.loads, run("score", path, "--snapshot", snapshot, "--layout", layout).stdout.splitlines()))


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    log = write(folder / "log.jsonl", with_labels(LOGS["vertex"](ROWS)))
    run("fit", log, "--layout", "vertex", "--cost", "leave=3", "--out", folder / "snapshot")
    return folder / "snapshot"


def test_a_fit_takes_every_row_of_a_batch_and_only_its_features(snapshot):
    manifest = load(snapshot).manifest
    assert (manifest.inputs.names, manifest.rows, manifest.model_version) == (FEATURES, len(ROWS), "4")


@pytest.mark.parametrize("ending", ["jsonl", "csv", "parquet"])
def test_other_platforms_files_get_the_same_verdicts(snapshot, tmp_path, ending):
    (settings := tmp_path / "monitor.toml").write_text(f'[input]\nlayout = "sagemaker"\nclasses = {CLASSES}')
    risks = [
        [one["risk"] for one in verdicts(write(tmp_path / f"{name}.{ending}", LOGS[name](ROWS)), snapshot, layout)]
        for name, layout in {"vertex": "vertex", "sagemaker-csv": settings, "debezium": "debezium"}.items()
    ]
    np.testing.assert_allclose(risks[1:], [risks[0]] * 2, atol=1e-6)
    assert len(risks[0]) == len(ROWS)


def test_backtest_finds_the_labels_and_times_beside_the_predictions(snapshot, tmp_path):
    log = [one | {"meta": {"at": 1_800_000_000 + at}} for at, one in enumerate(with_labels(LOGS["vertex"](ROWS)))]
    flags = "--snapshot", snapshot, "--layout", "vertex", "--time", "meta.at", "--json"
    found = json.loads(run("backtest", write(tmp_path / "log.jsonl", log), *flags).stdout)
    wrong = sum(one["label"] != one["prediction"] for one in ROWS)
    assert (found["overall"]["records"], found["overall"]["errors"]) == (len(ROWS), wrong)


def test_a_bad_message_is_invalid_with_its_cause_and_a_refusal_is_reviewed(snapshot, tmp_path):
    (settings := tmp_path / "monitor.toml").write_text('[input]\nanswer = "reply"')
    replies = [completion("Stay", {"Stay": 0.99}), completion(None, refusal="No."), {"labels": [], "scores": [1]}]
    log = write(tmp_path / "log.jsonl", [{"features": ROWS[0]["features"], "reply": reply} for reply in replies])
    sound, refused, broken = verdicts(log, snapshot, settings)
    assert (sound["prediction"], refused["prediction"], refused["decision"]) == ("stay", NO_CLASS, "review")
    assert "0 labels and 1 scores" in broken["error"]


def test_inputs_and_outputs_are_joined_across_files(tmp_path):
    for half in ("inputs", "outputs"):
        write(tmp_path / f"{half}.jsonl", [one for one in LOGS["azure-ml"](ROWS) if one["type"].endswith(half)])
    table = read_table(tmp_path, layout="azure-ml")
    assert table.columns["prediction"].tolist() == [one["prediction"] for one in ROWS]


def test_a_warehouse_may_write_the_header_in_capitals(tmp_path):
    log = [{key.upper(): value for key, value in one.items()} for one in LOGS["databricks"](ROWS)]
    table = read_table(write(tmp_path / "log.csv", log), layout="databricks")
    assert table.columns["prediction"].tolist() == [one["prediction"] for one in ROWS]


def test_a_label_inside_an_envelope_is_no_feature(tmp_path):
    log = LOGS["debezium"](ROWS)
    for message, one in zip(log, ROWS, strict=True):
        message["after"]["outcome"] = one["label"]
    table = read_table(write(tmp_path / "log.jsonl", [*log, {"op": "c"}]), layout="debezium")
    rows, roles = labeled_rows(table, Options(label="outcome"))
    assert (roles.schema.names, len(rows)) == (FEATURES, len(ROWS))
    assert any("1 messages cannot be read" in warning for warning in roles.warnings)


@pytest.mark.parametrize(("layout", "cause"), [("databricks", "no message that suits"), ("brick", "one of sagemaker")])
def test_a_wrong_layout_is_refused(tmp_path, layout, cause):
    with pytest.raises(InputError, match=cause):
        read_table(write(tmp_path / "log.jsonl", LOGS["vertex"](ROWS)), layout=layout)
