"""`backtest` says what a worker would have said, and what that came to."""

import io
import json
import shutil
import sys
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from harness.monitors import InMemory
from harness.traffic import traffic, write_reference, write_table
from reference.core.options import Options
from reference.data.tables.files import read_table
from reference.fitting.fit import fit_table

RELEASED = Path(__file__).parents[2] / "samples" / "release-1" / "snapshots"


@pytest.fixture(scope="module")
def month():
    """x0 is stuck in rows 1,501 to 2,500 of 4,000."""
    stretches = [traffic(1500, 1, "a"), traffic(1000, 2, "b", stuck=True), traffic(1500, 3, "c")]
    labels = {name: label for _, own in stretches for name, label in own.items()}
    return [record for records, _ in stretches for record in records], labels


@pytest.fixture
def frame(run, month):
    return pd.read_csv(write_table(Path("month.csv"), *month))


def test_the_verdicts_are_the_workers_from_a_table_and_from_records(run, month, frame, loans_snapshot, tmp_path):
    records, _ = month
    with InMemory(tmp_path, loans_snapshot, policy={"audit_rate": 0}).running("worker") as monitor:
        monitor.process(records)
        expected = run.undated(monitor.read(monitor.topics.verdicts))
    assert sum(verdict["suspect_features"] == ["x0"] for verdict in expected) > 500
    Path("month.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    assert run.verdicts("month.csv") == expected
    assert run.verdicts("month.jsonl") == expected


def test_the_figures_are_those_of_the_verdicts_and_the_incident_is_dated(run, frame):
    found = run.report("month.csv", "--by", "job", "--verdicts", "v.jsonl")
    verdicts = pd.read_json("v.jsonl", lines=True)
    frame = frame.assign(error=frame.label != frame.prediction, risk=verdicts.risk, sent=verdicts.decision == "review")
    parts = [(found["overall"], frame)]
    parts += [(own, frame[frame.job == own["value"]]) for own in found["by"]["groups"]]
    parts += [(own, frame[own["start"] - 1 : own["end"] - 1]) for own in found["periods"]]
    assert len(parts) == 1 + 3 + 40
    for figures, rows in parts:
        assert figures["records"] == figures["labeled"] == len(rows)
        shares = [figures[name] for name in ("error", "estimated_error", "review_rate")]
        assert shares == pytest.approx([rows.error.mean(), rows.risk.mean(), rows.sent.mean()])
    (incident,) = found["incidents"]
    assert (incident["columns"], incident["kind"], incident["extra_cost"]) == (["x0"], "stuck", None)
    assert (incident["start"], incident["end"], incident["share"]) == pytest.approx((1501, 2501, 1), rel=0.02)
    assert incident["extra_errors"] > 100


def test_with_costs_and_times_an_incident_has_a_price_and_a_date(run, frame, tmp_path):
    reference = read_table(write_reference(tmp_path / "reference.csv"))
    fit_table(reference, Options(costs={"yes": 20}))[0].save(tmp_path / "priced")
    run.snapshot = tmp_path / "priced"
    frame[:2400].assign(seen=1.9e9 + 60 * np.arange(2400)).to_csv("month.csv", index=False)
    (incident,) = run.report("month.csv", "--time", "seen")["incidents"]
    assert datetime.fromisoformat(incident["start"]).timestamp() == pytest.approx(1.9e9 + 60 * 1500, abs=1800)
    assert incident["end"] is None
    assert incident["extra_cost"] > 5 * incident["extra_errors"] > 0
    printed = " ".join(run("backtest", "month.csv", "--time", "seen").out.split())
    assert all(words in printed for words in ('"x0" is stuck at -3', "2030-03-18", "not ended", "at a cost of"))


def test_an_incident_that_is_found_at_the_last_row_is_priced_on_the_rows_before(run, frame):
    first_named = next(row for row, verdict in enumerate(run.verdicts("month.csv")) if verdict["suspect_features"])
    frame[:first_named].to_csv("month.csv", index=False)
    (incident,) = run.report("month.csv")["incidents"]
    low, high = incident["extra_errors_range"]
    assert 0 < low < (frame.label != frame.prediction)[1500:first_named].sum() * 0.75 < high


def test_users_text_stays_text_in_the_page_and_the_terminal(run, frame):
    team = "<script>[red]$x$\x1b[2J"
    frame.assign(team=team, label=frame.label.where(frame.index > 0, "<img>")).to_csv("<b>.csv", index=False)
    printed = run("backtest", "<b>.csv", "--by", "team", "--html", "page.html")
    assert "<script>[red]$x$\\x1b[2J" in printed.out
    assert "100% 4,000 of 4,000 records" in printed.err
    page = Path("page.html").read_text()
    assert not any(markup in page for markup in ("<script", "<img>", "<b>"))
    assert all(text in page for text in ("&lt;script&gt;", "&lt;img&gt;", "<td>x0</td><td>stuck</td>", "lead bad"))


def test_a_terminal_that_writes_only_ascii_gets_its_output(run, frame, monkeypatch):
    frame[:50].assign(city="Zürich").to_csv("month.csv", index=False)
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    run("backtest", "month.csv", "--by", "city", "--json")
    assert json.loads(terminal.buffer.getvalue())["by"]["groups"][0]["value"] == "Zürich"
    run("backtest", "month.csv", "--by", "city")
    assert b"Z\\xfcrich" in terminal.buffer.getvalue()


def test_without_labels_the_true_error_is_not_known(run, frame):
    frame[:500].drop(columns="label").to_csv("month.csv", index=False)
    overall = run.report("month.csv", "--html", "page.html")["overall"]
    assert (overall["labeled"], overall["error"]) == (0, None)
    assert 0.1 < overall["estimated_error"] < 0.3
    assert all(text in Path("page.html").read_text() for text in ("True error</dt><dd>not known", "lead unclear"))


def test_a_misspelt_label_is_missing_a_new_class_is_an_error_and_marks_of_absence_are_neither(run, frame):
    frame[:100].assign(label=["y.e.s", "maybe", "NULL", "", *frame.label[4:100]]).to_csv("month.csv", index=False)
    found = run.report("month.csv")
    assert (found["unknown_labels"], found["overall"]["labeled"], found["overall"]["error"]) == (1, 97, None)
    said = run("backtest", "month.csv").err
    assert all(
        f'{kind}: 1 of them, such as "{name}"' in said for kind, name in [("missing", "y.e.s"), ("errors", "maybe")]
    )


def test_records_of_another_version_are_warned_of(run, frame):
    frame[:50].assign(model_version="v2").to_csv("month.csv", index=False)
    assert "model_version of 50 records is not the snapshot's" in run.report("month.csv")["warnings"][0]


@pytest.mark.parametrize("kind", ["probabilities", "embedding", "surrogate"])
def test_a_snapshot_of_format_1_does_not_claim_that_no_column_broke(run, kind):
    run.snapshot, file = RELEASED / kind, RELEASED / kind / "traffic.jsonl"
    assert run.report(file)["incidents"] is None
    printed = run("backtest", file).out
    assert "no column watch" in printed
    assert "No broken column" not in printed
    assert run.verdicts(file) == run.scored(file)


@pytest.mark.parametrize("rows", [0, 3])
def test_a_file_with_no_valid_row_shows_nothing_as_known(run, frame, rows):
    frame[:rows].assign(x0="broken").to_csv("month.csv", index=False)
    overall = run.report("month.csv", "--html", "page.html", "--by", "job")["overall"]
    assert (overall["invalid"], overall["review_rate"], overall["estimated_error"]) == (rows, None, None)
    assert "Incidents</dt><dd>not known" in Path("page.html").read_text()


@pytest.mark.parametrize("flag", ["--html", "--verdicts"])
def test_a_bad_destination_is_refused_before_the_work(run, frame, flag):
    run.snapshot = shutil.copytree(run.snapshot, "snapshot")
    Path("link.csv").symlink_to("month.csv")
    for path in ("month.csv", "link.csv", "snapshot/manifest.json", "snapshot", "no/such.html"):
        error = run("backtest", "month.csv", flag, path, code=2).err
        assert error.startswith(f"error: {flag} {path} ")
    assert "both name" in run.refusal("month.csv", "--html", "out", "--verdicts", "./out")
    assert pd.read_csv("month.csv").equals(frame)


def test_a_run_that_stops_leaves_earlier_outputs_as_they_were(run, frame):
    frame.assign(seen=[*range(3999), "soon"]).to_csv("month.csv", index=False)
    Path("v.jsonl").write_text("earlier")
    assert "row 4000" in run.refusal("month.csv", "--time", "seen", "--verdicts", "v.jsonl", "--html", "page.html")
    assert sorted(path.name for path in Path().iterdir()) == ["month.csv", "v.jsonl"]
    assert Path("v.jsonl").read_text() == "earlier"
