"""Each command reads other tools' exports, by the same flags."""

import csv
import io
import json
import subprocess
import sys
import tracemalloc
from contextlib import redirect_stdout
from pathlib import Path

import pytest
from typer.testing import CliRunner

from harness.histories import Remembering
from harness.monitors import InMemory
from harness.traffic import traffic
from monitor.cli import app
from reference import InputError
from tests.reference.samples import FEATURES, fitted, loans

KNOWN, TRAFFIC = (loans(rows, seed=rows).assign(id=[f"r{row}" for row in range(rows)]) for rows in (120, 30))
H2O = {"prediction": "predict", "proba_no": "p0", "proba_yes": "p1", "id": "key", "label": "truth"}
FLAGS = "--prediction-column predict --probability-column no=p0 --probability-column yes=p1 --id-column key"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    fitted(KNOWN).save(folder := tmp_path_factory.mktemp("snapshot"))
    return folder


def run(line, piped=None):
    result = CliRunner().invoke(app, line.split(), input=piped, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def verdicts(output):
    return [json.loads(line) | {"scored_at": None, "snapshot": None} for line in output.splitlines()]


def saved(frame, name):
    frame.to_csv(name, index=False)
    return name


@pytest.mark.slow
def test_score_and_backtest_find_the_columns_by_the_names_that_fit_was_given(snapshot):
    run(f"fit - --out named {FLAGS} --label truth", KNOWN.rename(columns=H2O).to_csv(index=False))
    saved(TRAFFIC, "clean.csv"), saved(TRAFFIC.rename(columns=H2O), "h2o.csv")
    expected = verdicts(run(f"score clean.csv --snapshot {snapshot}"))
    report = json.loads(run(f"backtest clean.csv --snapshot {snapshot} --json"))["overall"]
    assert report["labeled"] == 30
    for line in ("h2o.csv --snapshot named", "clean.csv --snapshot named", f"h2o.csv --snapshot {snapshot} {FLAGS}"):
        assert verdicts(run(f"score {line}")) == expected
        assert json.loads(run(f"backtest {line} --json {'--label truth' * (FLAGS in line)}"))["overall"] == report
    with pytest.raises(InputError, match=r'no column "key".*Check --id-column'):
        run(f"score clean.csv --snapshot named {FLAGS}")


@pytest.mark.slow
@pytest.mark.parametrize("command", ["evaluate --json", "measure", "study --json --folds 2 --no-meta-models --jobs 1"])
def test_the_analyses_take_the_names_too(command):
    KNOWN.rename(columns=H2O).to_excel("h2o.xlsx", index=False)
    expected = run(f"{command} {saved(KNOWN, 'h2o.csv')}")
    assert run(f"{command} h2o.xlsx {FLAGS} --label truth") == expected


def test_score_reads_parts_pipes_and_dumps_of_records(snapshot):
    expected = verdicts(run(f"score {saved(TRAFFIC, 'clean.csv')} --snapshot {snapshot}"))
    saved(TRAFFIC[:9], "part-1.csv"), saved(TRAFFIC[9:], "part-2.csv")
    dump = TRAFFIC[["id", "prediction"]].assign(
        features=TRAFFIC[FEATURES].to_dict("records"), probabilities=TRAFFIC.proba_yes
    )
    dump.to_parquet("dump.parquet")
    saved(dump.assign(features=dump.features.map(json.dumps)), "dump.csv")
    piped = dump.to_json(orient="records", lines=True)
    for files in ("part-*.csv", "part-1.csv part-2.csv", "dump.parquet", "dump.csv", "- --format jsonl"):
        found = verdicts(run(f"score {files} --snapshot {snapshot}", piped))
        assert [own["id"] for own in found] == TRAFFIC.id.tolist()
        assert [own["risk"] for own in found] == pytest.approx([own["risk"] for own in expected], abs=1e-6)


def test_score_takes_a_null_marker_for_no_version(snapshot):
    found = verdicts(run(f"score - --snapshot {snapshot}", TRAFFIC[:2].assign(model_version=["NA", "v2"]).to_csv()))
    assert [own["model_version"] for own in found] == [None, "v2"]


def test_backtest_reads_labels_in_lists_and_writes_over_no_part(snapshot):
    Path("log").mkdir()
    TRAFFIC.assign(label=[[], *([name] for name in TRAFFIC.label[1:])]).to_json("log/a.json", orient="records")
    found = json.loads(run(f"backtest log --snapshot {snapshot} --json"))
    assert (found["overall"]["labeled"], found["unknown_labels"]) == (29, 0)
    with pytest.raises(InputError, match="would overwrite"):
        run(f"backtest log --snapshot {snapshot} --verdicts log/a.json")


@pytest.mark.slow
def test_outcomes_come_from_a_workbook_a_folder_or_a_pipe(tmp_path, loans_snapshot, monkeypatch):
    monkeypatch.setattr("monitor.worker.recorder.WRITE_SECONDS", 0.1)
    past, (records, labels) = Remembering(tmp_path, loans_snapshot), traffic(30, seed=1)
    with past.running("worker"):
        past.remember(records)
    frame = TRAFFIC[["id"]].assign(label=TRAFFIC.id.map(labels))
    frame[:10].to_excel("a.xlsx", index=False)
    frame[10:20].to_parquet("parts", partition_cols=["label"])
    frame[20:].assign(label=frame.label.map(lambda name: [name])).to_json("lists.jsonl", orient="records", lines=True)
    for name in ("a.xlsx", "parts", "lists.jsonl"):
        assert past.json("outcomes", "import", name)["new"] == 10
    assert past.json("outcomes", "import", saved(frame, "all.csv"))["unchanged"] == 30


@pytest.mark.slow
@pytest.mark.parametrize("command", ["evaluate", "study --folds 2 --no-meta-models --jobs 1"])
def test_json_is_printed_in_an_ascii_locale(command, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]))
    name = saved(loans(60, "prediction").replace("yes", "sí"), "sí.csv")
    done = subprocess.run([sys.executable, "-m", "monitor", *command.split(), name, "--json"], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert "sí" in json.dumps(json.loads(done.stdout), ensure_ascii=False)


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_score_holds_one_part_at_a_time_and_takes_any_length(snapshot, monkeypatch, ending):
    monkeypatch.setattr("monitor.history.backtest.traffic.CHUNK", 250)
    monkeypatch.setattr("reference.data.tables.formats._BATCH", 250)
    monkeypatch.setattr("reference.core.limits.MAX_ROWS", 500)

    def peak(rows):
        frame = loans(rows).round({"age": 0}).astype({"age": int})
        writers = {"csv": frame.to_csv, "parquet": frame.to_parquet}
        writers.get(ending, lambda name: frame.to_json(name, orient="records", lines=True))(f"t.{ending}")
        with io.TextIOWrapper(Path("out").open("wb")) as out, redirect_stdout(out):
            tracemalloc.start()
            try:
                app(["score", f"t.{ending}", "--snapshot", str(snapshot)], standalone_mode=False)
                most = tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()
        assert Path("out").read_bytes().count(b"\n") == rows
        return most

    _, short, long = peak(1), peak(750), peak(7_500)
    assert long < 1.2 * short


def test_a_file_that_is_refused_for_its_last_rows_gets_no_verdict(snapshot, monkeypatch):
    monkeypatch.setattr("monitor.history.backtest.traffic.CHUNK", 5)
    name = saved(TRAFFIC.assign(income=["950"] * 27 + ["31.000"] * 3), "t.csv")
    result = CliRunner().invoke(app, ["score", name, "--snapshot", str(snapshot)])
    assert "row 28" in str(result.exception)
    assert result.stdout == ""


@pytest.mark.slow
def test_the_curator_reads_a_folder_by_the_names_in_its_settings(tmp_path):
    Path("export").mkdir()
    other = KNOWN.rename(columns=H2O).replace("Zürich", 'the "old" town')
    for number, rows in enumerate((other[:50], other[50:])):
        style = {"quoting": csv.QUOTE_NONNUMERIC, "doublequote": False, "escapechar": "\\"}
        rows.to_csv(f"export/part-{number}.csv", index=False, **style)
    names = {"label": "truth", "id_column": "key", "prediction_column": "predict"}
    keys = {
        "path": str(tmp_path / "export"),
        "backslash_escapes": True,
        "probability_columns": {"no": "p0", "yes": "p1"},
    }
    monitor = InMemory(tmp_path, reference=keys | names)
    with monitor.running():
        monitor.process(
            [{"id": "a", "features": {"age": 41, "income": 3e4, "city": 'the "old" town'}, "probabilities": 0.25}]
        )
    manifest, (verdict,) = monitor.store.manifest(monitor.store.active()), monitor.read(monitor.topics.verdicts)
    assert (manifest.rows, manifest.judges, manifest.inputs.names) == (120, "model", FEATURES)
    assert (verdict["prediction"], verdict.get("error")) == ("no", None)


@pytest.mark.slow
def test_segments_follow_the_column_of_ids():
    name = saved(KNOWN.rename(columns=H2O), "h2o.csv")
    assert "São Paulo" in run(f"fit {name} --out named {FLAGS} --label truth --segment city")
