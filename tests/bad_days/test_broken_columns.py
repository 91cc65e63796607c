"""A broken column in the running service, beside a refresh, a restart, a budget and a certificate."""

import numpy as np
import pytest

from harness.monitors import InMemory
from harness.traffic import traffic
from tests.bad_days.test_what_is_normal import process, rebaseline


def wrong(verdicts, labels):
    return np.array([one["prediction"] != labels[one["id"]] for one in verdicts])


def test_the_estimate_follows_the_truth_and_a_restart_finds_the_fault_again(tmp_path, loans_snapshot):
    run = InMemory(tmp_path, loans_snapshot)
    with run.running():
        clean = wrong(*process(run, 3000, seed=1)).mean()
        assert (run.metric("column_fault_ratio"), run.metric("suspect_records_total")) == (None, 0)
        process(run, 300, seed=2, zeroed=0.3)
        verdicts, labels = process(run, 3000, seed=3, zeroed=0.3)
        errors = wrong(verdicts, labels)
        assert np.mean([one["risk"] for one in verdicts]) == pytest.approx(errors.mean(), abs=0.025)
        assert run.metric("column_fault_extra_error_ratio") == pytest.approx(errors.mean() - clean, abs=0.025)
        hit = [record["features"]["x0"] == 0 for record in traffic(3000, 3, zeroed=0.3)[0]]
        assert [one["suspect_features"] for one in verdicts] == [["x0"] * one for one in hit]
        assert run.metric("predictions_total") == 6300
    with run.running():
        run.process(traffic(200, seed=4, zeroed=0.3)[0])
        assert run.metric("column_fault_ratio", feature="x0", kind="zero") == pytest.approx(0.3, abs=0.1)


def test_a_harmless_change_of_unit_is_named_and_takes_no_reviews(tmp_path, loans_snapshot):
    records = traffic(3000, seed=1)[0]
    for record in records[::3]:
        record["features"]["x5"] *= 1000
    with InMemory(tmp_path, loans_snapshot).running("worker") as run:
        run.process(records)
        assert run.metric("column_change_ratio", feature="x5", kind="unit") == pytest.approx(0.33, abs=0.03)
        assert (run.metric("column_fault_ratio"), run.metric("suspect_records_total")) == (None, 0)
    hit = run.read(run.topics.verdicts)[300::3]
    assert np.mean([one["decision"] == "review" for one in hit]) < 0.15


@pytest.mark.slow
def test_a_suspect_record_is_neither_certified_nor_fitted_and_a_refresh_keeps_the_fault(refreshing):
    with refreshing(1500, policy={"max_error": 0.15, "audit_rate": 0.5}).running() as run:
        process(run, 300, seed=1, zeroed=0.3)
        verdicts, labels = process(run, 1000, seed=2, zeroed=0.3)
        near = [one for one in verdicts if "out_of_distribution" not in one["reasons"]]
        assert {(one["certified"], *one["suspect_features"]) for one in near} == {(True,), (False, "x0")}
        audits, start = [one for one in verdicts if one["audit"]], run.metric("column_fault_start_timestamp_seconds")
        note = run.refresh(lambda: run.label({one["id"]: labels[one["id"]] for one in audits}))
        run.wait(lambda: run.metric("snapshot_info", snapshot=note.id))
        left_out = run.wait(lambda: run.metric("unused_labels", reason="suspect"))
        assert left_out == sum(bool(one["suspect_features"]) for one in audits)
        process(run, 500, seed=3, zeroed=0.3)
        assert run.metric("column_fault_start_timestamp_seconds", feature="x0") == start


@pytest.mark.slow
def test_a_rebaseline_makes_a_meant_change_normal(refreshing):
    with refreshing(policy={"audit_rate": 0.5}).running() as run:
        process(run, 600, seed=1, stuck=True)
        assert run.metric("column_fault_ratio", feature="x0", kind="stuck") > 0.95
        rebaseline(run)
        run.wait(lambda: run.metric("snapshot_info", snapshot=run.store.active()))
        verdicts, _ = process(run, 600, seed=2, stuck=True)
        assert run.metric("column_fault_ratio") is None
        assert not any(one["suspect_features"] for one in verdicts[100:])
