"""Changes, incidents and learning in the running service."""

import json
from contextlib import closing

import numpy as np
import pytest

from harness.histories import Remembering
from harness.logs import COUNTRIES, as_records, broken, command, customers, fitted, served
from harness.monitors import InMemory, sql
from monitor.transport.base import Outgoing
from monitor.transport.memory import MemoryTransport
from reference import InputError


@pytest.fixture(scope="module")
def snapshot():
    return fitted(customers(1_500, 0), time="time")


def incidents(run, *words):
    environment = {"HARDNESS_KAFKA__BOOTSTRAP_SERVERS": "unused:1", "HARDNESS_TOPICS__INPUT": "loans"}
    printed = command("incidents", *words, **environment, HARDNESS_STATE__PATH=str(run.settings.state.path))
    return json.loads(printed) if "--json" in words else printed


def asked(run, rows):
    """The true labels of those of the rows that went to review, once the curator has them."""
    names, count = {one["id"] for one in run.read(run.topics.review)}, "SELECT count(time) FROM records"
    run.wait(lambda: sql(run.service.pipeline.database, count)[0][0] == len(names))
    return {row.id: row.label for row in rows.itertuples() if row.id in names}


def refreshing(folder, rows, **overrides):
    rows.drop(columns="time").to_csv(folder / "reference.csv", index=False)
    quick = {"path": folder / "reference.csv", "refresh_seconds": 0.1, "min_refresh_seconds": 0}
    return InMemory(folder, reference=quick, **overrides)


@pytest.mark.parametrize("backlog", [False, True])
@pytest.mark.slow
def test_a_topic_that_is_keyed_by_a_feature_is_healthy(tmp_path, snapshot, backlog):
    transport = MemoryTransport()
    transport.create_topic("loans", 4)
    run, rows = InMemory(tmp_path, snapshot, transport), customers(9_000, 1)

    def send(part):
        with closing(transport.sink()) as sink:
            keyed = (
                (json.dumps(one).encode(), COUNTRIES.index(one["features"]["country"])) for one in as_records(part)
            )
            assert not sink.deliver([Outgoing("loans", None, body, partition=at) for body, at in keyed])

    with run.running("worker"):
        for start in range(0, 0 if backlog else 1_000, 50):
            send(rows[start : start + 50])
            run.wait(lambda: run.metric("records_total") == start + 50)  # noqa: B023
        send(rows[0 if backlog else 1_000 :].sort_values("country", kind="stable"))
        run.wait(lambda: run.metric("records_total") == len(rows))
        assert (run.metric("suspect_records_total"), run.metric("column_fault_ratio")) == (0, None)


def test_an_incident_keeps_its_identity_through_a_restart_and_ends_with_its_repair(tmp_path, snapshot):
    run, records = InMemory(tmp_path, snapshot), as_records(broken(customers(6_000, 1), 1_000, 3_500, gain=0))
    with run.running("worker"):
        run.process(records[:2_500])
        since = run.metric("column_fault_start_timestamp_seconds", feature="gain")
    (before,) = incidents(run, "list", "--json")["incidents"]
    with run.running("worker"):
        for part in ([], records[2_500:4_500]):
            run.process(part)
            assert run.metric("column_fault_start_timestamp_seconds") == pytest.approx(since, abs=1e-3)
        run.process(records[4_500:])
        assert run.metric("column_fault_ratio") is None
    (after,) = incidents(run, "list", "--json")["incidents"]
    assert (after["id"], after["start"], before["end"]) == (before["id"], before["start"], None)
    assert (after["end"] is not None, after["records"]) == (True, pytest.approx(3_500, abs=100))
    assert before["id"] in incidents(run, "list")


def test_an_incident_that_was_mended_during_a_restart_ends(tmp_path, snapshot):
    run, records = InMemory(tmp_path, snapshot), as_records(broken(customers(2_000, 1), 0, 1_000, income=0))
    with run.running("worker"):
        run.process(records[:1_000])
    with run.running("worker"):
        run.process(records[1_000:])
        run.wait(lambda: run.metric("column_fault_ratio") is None)
    assert [one["end"] is None for one in incidents(run, "list", "--json")["incidents"]] == [False]


@pytest.mark.slow
def test_what_is_meant_stops_alerting_and_its_labels_come_back(tmp_path):
    rows = broken(customers(2_000, 1), 0, 2_000, 0.5, income=0)
    with refreshing(tmp_path, customers(800, 0), policy={"audit_rate": 0.1}).running() as run:
        run.process(as_records(rows[:1_500]))
        run.refresh(lambda: run.label(asked(run, rows)))
        assert run.wait(lambda: run.metric("unused_labels", reason="suspect")) > 50
        (incident,) = incidents(run, "list", "--json")["incidents"]
        with pytest.raises(InputError, match="No change has the id"):
            incidents(run, "expect", "0000")
        run.refresh(lambda: incidents(run, "expect", incident["id"], "--by", "on call"))
        run.wait(lambda: (run.metric("column_fault_ratio"), run.metric("unused_labels", reason="suspect")) == (None, 0))
        run.process(as_records(rows[1_500:]))
        assert not any(one["suspect_features"] for one in run.read(run.topics.verdicts)[1_500:])
        listed = incidents(run, "list", "--json")
    assert (listed["incidents"], [(one["id"], one["expected_by"]) for one in listed["changes"]]) == (
        [],
        [(incident["id"], "on call")],
    )


@pytest.mark.slow
def test_a_version_with_other_features_gets_its_own_snapshot(tmp_path):
    rows = customers(3_000, 1, push=lambda rows: np.random.default_rng(0).normal(size=len(rows)).round(3))
    records = as_records(served(rows.assign(income=np.nan)).drop(columns="income"), model_version="v2")
    with refreshing(
        tmp_path, customers(800, 0).assign(model_version="v1"), policy={"audit_rate": 0.3}
    ).running() as run:
        run.process(records[:2_000])
        assert (run.metric("suspect_records_total"), run.metric("column_fault_ratio")) == (0, None)
        run.refresh(lambda: run.label(asked(run, rows)))
        own = run.store.manifest(run.store.versions()["v2"])
        assert {"push", "income"} & set(own.inputs.names) == {"push"}
        run.wait(lambda: run.metric("version_snapshot_info", snapshot=own.id))
        run.process(records[2_000:])
        assert {one["snapshot"] for one in run.read(run.topics.verdicts)[2_000:]} == {own.id}
        assert run.refresh(lambda: run.label(asked(run, rows[2_000:]))).held_back is None
        assert run.store.manifest(run.store.versions()["v2"]).inputs == own.inputs


def test_a_new_version_that_sends_nulls_is_an_incident(tmp_path):
    rows = broken(customers(1_000, 1), 0, 1_000, income=np.nan)
    with InMemory(tmp_path, fitted(customers(800, 0), model_version="v1")).running("worker") as run:
        run.process(as_records(rows, model_version="v2"))
        assert run.metric("column_fault_ratio", feature="income", kind="missing") > 0.99


def test_a_report_prices_the_part_of_an_incident_that_is_in_its_period(tmp_path, snapshot):
    records = as_records(broken(customers(3_000, 1), 1_000, 2_000, income=0))
    with Remembering(tmp_path, snapshot).running() as run:
        for part in (records[:1_000], records[1_000:2_500], records[2_500:]):
            run.process(part)
        run.wait(lambda: run.metric("history_waiting_records") == 0)
    cut = run.transport.messages(run.topics.input)[2_500].timestamp
    (whole,), (part,) = (run.json("report", *own)["incidents"] for own in ([], ["--since", np.datetime64(cut, "ms")]))
    assert (part["id"], part["extra_errors"]) == (whole["id"], pytest.approx(whole["extra_errors"] / 4))


def test_labels_correct_the_risk_through_a_restart_until_they_are_withdrawn_or_it_is_pinned(tmp_path, snapshot):
    rows, run = customers(3_000, 1), InMemory(tmp_path, snapshot)
    rows["label"] = rows["prediction"].map({"yes": "no", "no": "yes"})

    def probe():
        run.process(as_records(rows[-50:]))
        return run.read(run.topics.verdicts)[-50:]

    with run.running():
        run.process(as_records(rows[:1_000]))
        before = probe()
        run.label(labels := asked(run, rows[:1_000]))
        run.wait(lambda: run.metric("correction_labels") == len(labels))
        after = probe()
    assert np.mean([one["risk"] for one in after]) > np.mean([one["risk"] for one in before]) + 0.3
    assert [one["snapshot_risk"] for one in after] == pytest.approx([one["risk"] for one in before])
    assert "recent_labels" in [one["name"] for one in run.read(run.topics.review)[-1]["signals"]]
    with run.running("worker"):
        assert {one["correction"] for one in probe()} == {after[0]["correction"]}
    with run.running():
        for pin in (True, False):
            run.store.activate(snapshot.manifest.id, pin=pin)
            run.wait(lambda: (run.metric("correction_labels") is None) == pin)  # noqa: B023
        run.label(dict.fromkeys(labels))
        run.wait(lambda: run.metric("correction_labels") is None)
        assert [(one["risk"], one.get("correction")) for one in probe()] == [(one["risk"], None) for one in before]
