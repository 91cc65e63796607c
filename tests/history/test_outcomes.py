"""Outcomes join the history, and `report`, `explain`, `labels export` and `erase` read it."""

import re
import time
from pathlib import Path

import duckdb
import httpx
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

import reference
from harness.histories import Remembering, rows
from harness.monitors import sql
from harness.traffic import traffic, write_reference
from monitor.cli.upkeep import erase_stored
from monitor.history import upkeep
from reference import InputError
from reference.offline import read_table


def assert_equals_scikit_learn(report, truth, predicted):
    assert report["overall"]["error"] == np.mean(np.array(truth) != predicted)
    precision, recall, _, _ = precision_recall_fscore_support(truth, predicted, labels=["no", "yes"])
    found = {one["name"]: (one["precision"], one["recall"]) for one in report["classes"]}
    assert found == {"no": (precision[0], recall[0]), "yes": (precision[1], recall[1])}
    cells = {(one["label"], one["prediction"]): one["records"] for one in report["confusion"]}
    assert [[cells[true, served] for served in ("no", "yes")] for true in ("no", "yes")] == confusion_matrix(
        truth, predicted
    ).tolist()


def test_an_import_says_what_it_did_and_twice_is_as_once(past):
    given = past.labels | {"r0": "YES!", "r1": "", "stranger": "no"}
    first = past.take(given)
    counts = {"matched": 1998, "new": 1998, "unmatched": 1, "unknown_classes": 1, "unlabeled": 1}
    assert (counts | {"unknown_names": {"YES!": 1}}).items() <= first.items()
    files = past.archive.parts("labels")
    assert past.take(given) == first | {"new": 0, "unchanged": 1998, "id": None}
    assert past.archive.parts("labels") == files
    flipped = {"r5": {"yes": "no", "no": "yes"}[past.labels["r5"]]}
    assert {"new": 2, "changed": 1, "unchanged": 1997}.items() <= past.take(past.labels | flipped).items()
    truth, predicted = list((past.labels | flipped).values()), [record["prediction"] for record in past.records]
    assert_equals_scikit_learn(past.json("report"), truth, predicted)


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("id,label\nr1,yes\nr1,no\n", [], 'gives the id "r1" two different classes'),
        ("id,label\n,yes\n", [], "row 1.*a label has no id"),
        ("key,label\nr1,yes\n", [], "--id-column"),
        ("id,truth\nr1,yes\n", [], "--label-column"),
        ("id,label\nr1,yes\nr2,Y.e.s\n", ["--others", "no", "--after-days", "0"], "cannot be trusted"),
        ("id,label\nR1,yes\n", ["--others", "no", "--after-days", "0"], 'the history writes as "r1"'),
        ("id,label\nunknown,yes\n", ["--others", "no", "--after-days", "0"], "No id of"),
        ("id,label\nr1,yes\n", ["--others", "nope", "--after-days", "0"], "not a known class"),
        ("id,label\nr1,yes\n", ["--others", "no"], "go together"),
    ],
)
@pytest.mark.slow
def test_a_doubtful_file_is_refused_whole(past, text, flags, cause):
    (path := past.folder / "bad.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        past.text("outcomes", "import", path, *flags)
    assert past.archive.parts("labels") == []


@pytest.mark.parametrize("form", ["floats.csv", "ints.parquet", "floats.parquet", "text.jsonl"])
def test_numbered_ids_match_however_an_export_wrote_them(tmp_path, loans_snapshot, form):
    run, (records, labels) = Remembering(tmp_path, loans_snapshot), traffic(20, seed=1, prefix="")
    with run.running("worker"):
        run.remember(records)
    kind, path = {"floats": float, "ints": int, "text": str}[form.split(".")[0]], tmp_path / form
    table = pd.DataFrame({"KEY": list(map(kind, labels)), "Truth": list(labels.values())})
    write = {".csv": table.to_csv, ".parquet": table.to_parquet}.get(path.suffix)
    write(path, index=False) if write else table.to_json(path, orient="records", lines=True)
    assert run.json("outcomes", "import", path, "--id-column", "key", "--label-column", "truth")["matched"] == 20


def test_a_list_of_positives_makes_the_others_negative_once_they_are_old_enough(past):
    positives = [name for name, label in past.labels.items() if label == "yes"]
    (path := past.folder / "chargebacks.csv").write_text("id\n" + "\n".join(positives[1:]))
    flags = ["outcomes", "import", path, "--listed", "yes", "--others", "no", "--after-days"]
    assert past.json(*flags, 30)["presumed"] == 0
    overall = past.json("report")["overall"]
    assert (overall["labeled"], overall["error"]) == (len(positives) - 1, None)
    assert [past.json(*flags, 0)["presumed"] for _ in range(2)] == [2001 - len(positives), 0]
    assert past.take({positives[0]: "yes"})["changed"] == 1
    assert_equals_scikit_learn(
        past.json("report"), list(past.labels.values()), [one["prediction"] for one in past.records]
    )


def test_a_report_by_a_column_and_for_a_period(past):
    past.take(past.labels)
    wrong = np.array([record["prediction"] != past.labels[record["id"]] for record in past.records])
    by_country = {one["value"]: one["error"] for one in past.json("report", "--by", "country")["by"]["groups"]}
    assert by_country == {name: wrong[at::3].mean() for at, name in enumerate(["fr", "de", "=1+1"])}
    by_number = past.json("report", "--by", "x0")["by"]
    assert (len(by_number["groups"]), sum(one["records"] for one in [*by_number["groups"], by_number["others"]])) == (
        50,
        2000,
    )
    assert [one["value"] for one in past.json("report", "--by", "model_version")["by"]["groups"]] == ["v1"]
    assert past.json("report", "--by", "week", "--since", "1h")["period_width"] == 7 * 86_400
    assert "Nothing is known" in past.text("report", "--until", "2d")
    assert "x2" in str(past.json("report")["slices"])  # the model is blind to it
    with pytest.raises(InputError, match="Check --by"):
        past.text("report", "--by", "nation'; --")
    with pytest.raises(InputError, match="--since is a time"):
        past.text("report", "--since", "yesterday")


def test_a_report_prices_errors_by_the_costs_of_their_day(tmp_path):
    records, labels = traffic(1500, seed=0)
    features = pd.DataFrame([one["features"] | {"amount": 1 + at % 7} for at, one in enumerate(records)])
    shares = pd.DataFrame([one["probabilities"] for one in records])
    snapshot = reference.fit(
        features,
        list(labels.values()),
        prediction=shares.idxmax(axis=1),
        probabilities=shares,
        costs={"yes": 5},
        cost_scale={"yes": "amount"},
    )
    run, (records, labels) = Remembering(tmp_path, snapshot), traffic(500, seed=1)
    for at, record in enumerate(records):
        record["features"]["amount"] = 1 + at % 7
    with run.running("worker"):
        run.remember(records)
    run.take(labels)
    costs = {"review": 0, "accept": 0}
    for record, verdict in zip(records, run.read(run.topics.verdicts), strict=True):
        if (label := labels[record["id"]]) != record["prediction"]:
            costs[verdict["decision"]] += 5 * record["features"]["amount"] if label == "yes" else 1
    found = run.json("report")
    assert (found["caught"]["cost"], found["let_through"]["cost"]) == (costs["review"], costs["accept"])


def test_explain_outlives_the_snapshot_and_shows_every_label(past):
    review = past.read(past.topics.review)[0]
    name, sent = review["id"], [("yes", "reviewer-1"), (None, "reviewer-1"), ("no", "reviewer-2")]
    with past.running():
        for count, (label, reviewer) in enumerate(sent, start=1):
            past.send([{"id": name, "label": label, "reviewer": reviewer}], past.topics.labels)
            past.wait(lambda count=count: len(rows(past.archive, "labels")) == count)
            assert past.json("explain", name)["label"] == label
    past.take({name: "yes"})
    past.store._remove(review["snapshot"])
    found = past.json("explain", name)
    assert [(one["label"], one["reviewer"]) for one in found["labels"]] == [*sent, ("yes", None)]
    (verdict,) = found["verdicts"]
    assert all(
        verdict[key] == review[key] for key in ("risk", "snapshot", "signals", "neighbours", "features", "measures")
    )
    assert all(
        word in past.text("explain", name) for word in ("reviewer-2", "outcomes.csv", review["neighbours"][0]["id"])
    )
    with pytest.raises(InputError, match="has no record"):
        past.text("explain", "' OR true --")


def test_of_labels_in_one_millisecond_the_last_stands(past):
    sent = [("r1", "yes"), ("r1", "no"), ("r2", "yes"), ("r2", None)]
    with past.running():
        past.send([{"id": name, "label": label} for name, label in sent], past.topics.labels)
        past.wait(lambda: len(rows(past.archive, "labels")) == 4)
    assert [past.json("explain", name)["label"] for name in ("r1", "r2")] == ["no", None]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.slow
def test_an_export_has_each_labeled_record_once_and_can_be_read_again(past, suffix):
    reviewed = past.read(past.topics.review)[0]["id"]
    with past.running():
        own = {"id": "=cmd()", "label": "no", "features": past.records[0]["features"] | {"job": "@x"}}
        past.send([own, {"id": reviewed, "label": "yes", "reviewer": "reviewer-1"}], past.topics.labels)
        past.wait(lambda: len(rows(past.archive, "labels")) == 2)
    past.take({"r1990": "no", "r1991": "yes"})
    path = past.folder / f"out.{suffix}"
    assert "Wrote 4 " in past.text("labels", "export", "--out", path)
    table = pd.DataFrame(read_table(path).columns).set_index("id")
    assert set(table.index) == {"'" * (suffix == "csv") + "=cmd()", reviewed, "r1990", "r1991"}
    assert table.loc[reviewed, ["label", "label_source", "reviewer"]].tolist() == ["yes", "topic", "reviewer-1"]
    assert float(table.loc["r1991", "x1"]) == past.records[1991]["features"]["x1"]
    assert "Wrote 0 " in past.text("labels", "export", "--out", path, "--since", "2999-01-01")


def test_erasing_reaches_the_history_and_stored_snapshots_and_says_what_is_left(past):
    past.take(past.labels)
    row = rows(past.archive, columns="neighbours")[0]["neighbours"][0]["id"]
    with pytest.raises(InputError, match="not complete") as missed:  # no refresh will replace the snapshot
        erase_stored(past.settings, ["r7", row])
    said = str(missed.value)
    assert re.search(
        rf"erased from the history .*: 2\..*Not reached.*snapshot {past.store.active()}: it is in use", said, re.S
    )
    kept = rows(past.archive) + rows(past.archive, "labels")
    assert (len(kept), "'r7'" in str(kept), f"'{row}'" in str(kept)) == (2 * 1999, False, False)


@pytest.mark.slow
def test_an_erased_record_stays_out_after_a_replay_and_leaves_no_snapshot_behind(tmp_path):
    quick = {"path": write_reference(tmp_path / "reference.csv"), "refresh_seconds": 0.1, "min_refresh_seconds": 0}
    records = traffic(10, seed=1)[0]
    with Remembering(tmp_path, reference=quick).running() as run:
        run.remember(records)
        first = run.store.active()
        run.send([{"id": name, "erase": True} for name in ("r1", "ref0-1")], run.topics.labels)
        run.wait(lambda: run.service.pipeline.database.fact("erased_in_history") == 2)
        run.wait(lambda: first not in {note.id for note in run.store.published()})
        assert len(rows(run.archive)) == 9
        run.remember(records)
        erased = {digest for (digest,) in sql(run.service.pipeline.database, "SELECT * FROM erased")}
    upkeep.merge(run.archive, time.time() + 700, erased)
    assert sorted(row["id"] for row in rows(run.archive)) == [f"r{at}" for at in range(10) if at != 1]


@pytest.mark.slow
def test_only_complete_outcomes_certify_and_give_the_realised_error(tmp_path):
    quick = {"path": write_reference(tmp_path / "reference.csv", 300), "refresh_seconds": 0.1, "min_refresh_seconds": 0}
    run = Remembering(tmp_path, reference=quick | {"segments": ["job"]}, policy={"max_error": 0.07})
    records, labels = traffic(3000, seed=1)
    right = {one["id"]: one["prediction"] for one in records if one["prediction"] == labels[one["id"]]}

    def refreshed(outcomes):
        run.label(outcomes)
        run.wait(lambda: run.metric("outcomes_total") == len(outcomes))
        return run.store.manifest(run.refresh().id)

    with run.running():
        run.remember(records)
        flattered = refreshed(right)
        assert (flattered.labeled_rows, flattered.certificate.calibration_rows < 340) == (300 + len(right), True)
        assert run.metric("realised_error_ratio") is None
        whole = refreshed(labels)
        assert (whole.certified, whole.certificate.calibration_rows > 1000) == (True, True)
        error = 1 - len(right) / 3000
        assert run.metric("realised_error_ratio", records="all", bound="observed") == pytest.approx(error)
        assert run.metric("segment_realised_error_ratio", value="nurse") == pytest.approx(error, abs=0.03)
        assert not run.metric("unused_labels")
        page = httpx.get(f"http://{run.service.api_address}/report?by=country", trust_env=False, timeout=60)
        assert page.status_code == 422
        page = httpx.get(f"http://{run.service.api_address}/report?by=job", trust_env=False, timeout=60)
        assert f"{error:.1%}" in page.text
        assert "script-src 'self';" in page.headers["content-security-policy"]
    with run.running():
        assert run.metric("outcomes_total") == 3000


def test_the_query_in_the_docs_runs_in_a_plain_duckdb(past, monkeypatch):
    past.take(past.labels)
    monkeypatch.chdir(past.settings.state.path)
    (sql,) = re.findall(r"```sql\n(.*?)```", (Path(__file__).parents[2] / "docs/output-formats.md").read_text(), re.S)
    by_job = {
        one["value"]: (one["records"], one["error"]) for one in past.json("report", "--by", "job")["by"]["groups"]
    }
    assert {job: (count, error) for job, count, error in duckdb.connect().sql(sql).fetchall()} == by_job


def test_it_runs_on_s3(s3_server, tmp_path, loans_snapshot):
    history = {"url": "s3://snapshots/history", "storage_options": s3_server.options}
    run, (records, labels) = Remembering(tmp_path, loans_snapshot, history=history), traffic(600, seed=1)
    with run.running("worker"):
        run.remember(records[:400])
        run.remember(records[300:])
    assert run.take(labels)["matched"] == 600
    assert upkeep.merge(run.archive, time.time() + 700) >= 1
    assert "history s3://snapshots/history: 2." in erase_stored(run.settings, ["r599"])[1]
    assert_equals_scikit_learn(
        run.json("report"), list(labels.values())[:-1], [one["prediction"] for one in records[:-1]]
    )
    assert run.json("explain", "r5")["label"] == labels["r5"]
    upkeep.expire(run.archive, time.time() + 402 * 86_400)
    assert run.archive.parts("verdicts") == []


def test_the_commands_say_so_when_there_is_no_history_or_a_newer_one(past):
    (past.settings.state.path / "history/v2").mkdir()
    with pytest.raises(InputError, match="has format 2"):
        past.text("report")
    past.config.write_text(past.config.read_text().replace("keep_days = 400", ""))
    with pytest.raises(InputError, match=r"Set history\.keep_days"):
        past.text("explain", "r1")
