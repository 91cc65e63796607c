"""What counts as normal moves with labels, or at an operator's word, and never with the traffic alone."""

import numpy as np
import pytest
from typer.testing import CliRunner

from harness.monitors import InMemory, sql
from harness.traffic import traffic, write_reference
from monitor.cli import app
from reference import InputError


def rebaseline(run):
    environment = {"HARDNESS_KAFKA__BOOTSTRAP_SERVERS": "unused:1", "HARDNESS_TOPICS__INPUT": "loans"}
    environment["HARDNESS_STATE__PATH"] = str(run.settings.state.path)
    return CliRunner().invoke(app, ["snapshots", "rebaseline"], env=environment, catch_exceptions=False).stdout


def process(run, count, seed, **world):
    """Returns the verdicts and the true labels, once the curator has the reviews."""
    records, labels = traffic(count, seed, prefix=f"{seed}-", **world)
    run.process(records)
    stored = "SELECT count(time) FROM records"
    run.wait(lambda: sql(run.service.pipeline.database, stored)[0][0] == len(run.transport.messages(run.topics.review)))
    return run.read(run.topics.verdicts)[-count:], labels


def reviewed(verdicts):
    return np.mean([verdict["decision"] == "review" for verdict in verdicts])


@pytest.mark.slow
def test_a_refresh_during_an_outage_changes_neither_the_baseline_nor_the_threshold(refreshing):
    with refreshing(1500, policy={"audit_rate": 0.3}).running() as run:
        before = run.store.manifest(run.refresh().id)
        verdicts, labels = process(run, 3000, seed=1, stuck=True)
        few = {verdict["id"]: labels[verdict["id"]] for verdict in verdicts[:100] if verdict["audit"]}
        after = run.store.manifest(run.refresh(lambda: run.label(few)).id)
        assert (after.id != before.id, after.normal.source) == (True, "reference")
        assert after.threshold == pytest.approx(before.threshold, rel=0.25)
        for seed in range(2, 6):
            process(run, 20, seed, stuck=True)
            assert run.metric("drift", signal="features") == 1
        process(run, 1000, seed=6, stuck=True)
        assert after.threshold_range[0] <= run.metric("risk_threshold") <= after.threshold_range[1]
        assert run.metric("estimated_error_ratio", records="all") > 1.5 * after.expected.error
        assert run.metric("audit_state", state="too_few_labels") == 1
        mended, _ = process(run, 2000, seed=7)
        # The labels from the outage still raise the risk, until newer ones come. The snapshot's own is as it was.
        assert np.mean([one["snapshot_risk"] > after.threshold for one in mended]) == pytest.approx(0.1, abs=0.05)
        assert reviewed(mended[:1000]) > 0.035  # the outage took more than its share, and half of the plan is left
        for seed in (8, 9, 10):  # of a large batch, the alarm sees only a sample
            process(run, 150, seed)
        assert (run.metric("drift"), run.metric("risk_threshold")) == (0, after.threshold)


@pytest.mark.slow
def test_labels_on_the_new_traffic_make_it_normal(refreshing):
    with refreshing(policy={"audit_rate": 0.5}).running() as run:
        verdicts, labels = process(run, 1200, seed=1, shift=1.5)
        assert run.metric("drift") > 0
        note = run.refresh(lambda: run.label({one["id"]: labels[one["id"]] for one in verdicts if one["audit"]}))
        assert (note.held_back, run.store.manifest(note.id).normal.source) == (None, "labeled audits")
        process(run, 600, seed=2, shift=1.5)
        assert run.metric("drift") == 0


@pytest.mark.slow
def test_a_rebaseline_takes_only_the_traffic_since_the_change_and_outlives_a_refresh(refreshing):
    with refreshing(policy={"audit_rate": 0.5}).running() as run:
        process(run, 1000, seed=1)
        process(run, 100, seed=2, shift=1.5)
        with pytest.raises(InputError, match=r"Only \d\d usable audits"):
            rebaseline(run)
        process(run, 400, seed=3, shift=1.5)
        assert run.metric("drift") > 0
        assert "is active" in rebaseline(run)
        assert run.store.manifest(run.store.active()).normal.rows == pytest.approx(250, abs=40)
        note = run.refresh(lambda: write_reference(run.path, seed=1))
        assert (note.held_back, run.store.manifest(note.id).normal.source) == (None, "rebaseline")
        process(run, 600, seed=4, shift=1.5)
        assert run.metric("drift") == 0
        process(run, 600, seed=5)
        assert run.metric("drift") > 0


def test_a_rebaseline_says_what_it_lacks(tmp_path, loans_snapshot):
    run = InMemory(tmp_path, loans_snapshot)
    with pytest.raises(InputError, match="where the curator runs"):
        rebaseline(run)
    with run.running(), pytest.raises(InputError, match="Only 0 usable audits"):
        rebaseline(run)
    run.store.activate(run.store.active(), pin=True)
    with pytest.raises(InputError, match="is pinned"):
        rebaseline(run)


def test_an_alarm_outlives_a_restart_and_an_unwritable_folder_stops_nothing(tmp_path, loans_snapshot):
    run = InMemory(tmp_path, loans_snapshot)
    with run.running("worker"):
        run.process(traffic(500, seed=1, stuck=True)[0])
    with run.running("worker"):
        assert run.metric("drift", signal="features") == 1
        (note := tmp_path / "state" / "drift.json").unlink()
        note.mkdir()
        run.process(traffic(1000, seed=2)[0])
        assert run.metric("drift") == 0


def test_harder_traffic_keeps_the_planned_rate_and_shows_what_that_took(tmp_path, loans_snapshot):
    harder = [record for record in traffic(16_000, seed=1)[0] if max(record["probabilities"].values()) < 0.8]
    with InMemory(tmp_path, loans_snapshot).running("worker") as run:
        run.process(harder)
        assert run.metric("snapshot_doubts_total") > 0.2 * len(harder)
        assert run.metric("risk_threshold") == loans_snapshot.manifest.threshold
    verdicts = run.read(run.topics.verdicts)
    assert reviewed(verdicts) == pytest.approx(0.1, abs=0.02)
    assert all((one["risk"] <= loans_snapshot.manifest.threshold) >= (one["decision"] == "accept") for one in verdicts)
    assert np.mean([one["decision"] == "unreviewed" for one in verdicts]) > 0.1


@pytest.mark.slow
def test_a_certified_threshold_never_moves(refreshing):
    with refreshing(1500, policy={"max_error": 0.1, "audit_rate": 0.2}).running() as run:
        verdicts, _ = process(run, 2000, seed=1, stuck=True)
        assert "is active" in rebaseline(run)
        run.wait(lambda: run.metric("snapshot_info", snapshot=verdicts[0]["snapshot"]) is None)
        verdicts += process(run, 1000, seed=2)[0]
    assert {one["threshold"] for one in verdicts} == {verdicts[0]["threshold"]}
    assert not any(one["certified"] and one["suspect_features"] for one in verdicts)
    assert any(one["certified"] for one in verdicts)
