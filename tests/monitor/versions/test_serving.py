"""Workers and the store, with several versions of the model at once."""

import shutil
import time

import httpx
import pytest

from harness.monitors import InMemory
from harness.traffic import as_version, split_traffic, traffic
from monitor.formats import to_record
from monitor.metrics import Joined, Registry
from monitor.settings import PolicySettings, ReferenceSettings
from monitor.snapshots.follower import InUse
from monitor.worker.judge import Judge
from monitor.worker.metrics import WorkerMetrics
from monitor.worker.watch import StreamWatch
from reference.serving import CHUNK


@pytest.fixture
def run(tmp_path, two_snapshots):
    run = InMemory(tmp_path, two_snapshots[0], reference={"retire_after_seconds": 0.5}, policy={"audit_rate": 0.5})
    run.store.publish(two_snapshots[1], main=False)
    return run


class Lanes:
    def __init__(self, snapshots, **reference):
        self.now, self.in_use, self.registry = 0, InUse.of(*snapshots), Registry("loans")
        metrics = WorkerMetrics(self.registry)
        watch = StreamWatch("loans", None, metrics, ReferenceSettings(**reference), lambda: self.now)
        self.judge = Judge(PolicySettings(), watch, metrics)

    def feed(self, records):
        for start in range(0, len(records), 200):
            for judged in self.judge.decide_all(
                self.in_use, [to_record(one, "") for one in records[start : start + 200]]
            ):
                self.judge.account(judged)

    def series(self, name, by="model_version", **labels):
        found = {}
        for sample in (one for family in Joined(lambda: [self.registry]).collect() for one in family.samples):
            if sample.name == f"hardness_{name}" and labels.items() <= sample.labels.items():
                found[sample.labels[by]] = found.get(sample.labels[by], 0) + sample.value
        return found


def test_a_backlog_that_is_scored_aside_gets_the_verdicts_of_small_batches(two_snapshots):
    records = [to_record(one, "") for one in split_traffic(CHUNK + 1_000, seed=1, share=0.2, zeroed=0.3)[0]]

    def verdicts(size):
        lanes = Lanes(two_snapshots)
        return {
            start + place: (judged.digests[row], judged.verdicts.decision[row], round(judged.verdicts.risk[row], 6))
            for start in range(0, len(records), size)
            for judged in lanes.judge.decide_all(lanes.in_use, records[start : start + size])
            for row, place in enumerate(judged.places)
        }

    assert verdicts(len(records)) == verdicts(CHUNK)


def test_a_list_of_mixed_versions_is_answered_in_order_each_by_its_own_snapshot(run, two_snapshots):
    records = [*split_traffic(20, seed=1, share=0.5)[0], *traffic(2, seed=2, prefix="new", version="v3")[0]]
    ids = {one.manifest.model_version: one.manifest.id for one in two_snapshots}
    with run.running("worker"):
        verdicts = httpx.post(f"http://{run.service.api_address}/v1/score", json=records, trust_env=False).json()
        assert [run.metric("version_snapshot_info", model_version=name, snapshot=own) for name, own in ids.items()] == [
            1,
            1,
        ]
        assert run.metric("model_version_mismatches_total") == run.metric("version_risk_count", model_version="v3") == 2
    assert [(one["id"], one["snapshot"]) for one in verdicts] == [
        (one["id"], ids.get(one["model_version"], ids["v1"])) for one in records
    ]
    assert [one.get("rests_on") for one in verdicts] == [None] * 20 + ["another_version"] * 2


def test_drift_and_a_broken_column_are_laid_at_the_door_of_the_version_that_has_them(two_snapshots):
    lanes = Lanes(two_snapshots)
    sound = as_version(traffic(1500, seed=1)[0], "v1")
    broken = as_version(traffic(500, seed=2, prefix="c", shift=2, zeroed=0.8)[0], "v2", worse=True)
    lanes.feed([one for at in range(500) for one in (*sound[3 * at : 3 * at + 3], broken[at])])
    assert lanes.series("version_drift", signal="features") == {"v1": 0, "v2": 1}
    assert lanes.series("drift", "signal")["features"] == 1
    assert lanes.series("column_fault_ratio", "feature")["x0"] == pytest.approx(0.2, abs=0.05)
    lanes.now = 700  # the canary was rolled back
    lanes.feed(as_version(traffic(1200, seed=3)[0], "v1"))
    assert (lanes.series("drift", "signal")["features"], lanes.series("column_fault_ratio", "feature")) == (0, {})
    assert lanes.series("version_records_total") == {"v1": 2700, "v2": 500}
    lanes.now = 90_000
    lanes.feed(sound[:10])
    assert (lanes.series("version_records_total"), lanes.series("version_risk_count")) == ({"v1": 2710},) * 2


def test_a_version_without_a_snapshot_is_reviewed_at_the_planned_rate_too(two_snapshots):
    lanes, old = Lanes(two_snapshots[:1]), as_version(traffic(3000, seed=1)[0], "v1")
    new = as_version(old, "v2")
    for one in new[::8]:  # it is sure of the wrong class
        one["probabilities"] = dict(zip(("yes", "no"), one["probabilities"].values(), strict=True))
        one["prediction"] = max(one["probabilities"], key=one["probabilities"].get)
    lanes.feed([one for pair in zip(old, new, strict=True) for one in pair])
    assert lanes.series("version_records_total", decision="review") == pytest.approx({"v1": 300, "v2": 300}, rel=0.2)
    assert lanes.series("snapshot_doubts_total", "monitor")["loans"] > 750  # had the threshold stayed where it was


def test_versions_past_the_stated_number_share_one_series(two_snapshots):
    lanes = Lanes(two_snapshots, max_versions=2)
    lanes.feed([one | {"model_version": one["id"]} for one in traffic(50, seed=1)[0]] + split_traffic(10, 1, 1)[0])
    assert lanes.series("version_records_total") == {"r0": 1, "r1": 1, "(other)": 48, "v2": 10}


def test_publishing_a_new_versions_snapshot_leaves_the_old_version_its_own(tmp_path, two_snapshots):
    store, (old, new) = InMemory(tmp_path, two_snapshots[0], snapshots={"keep": 1}).store, two_snapshots
    (tmp_path / "state" / "snapshots" / "versions.json").unlink()  # as the first release left its stores
    store.publish(new)
    assert (store.active(), store.versions()) == (new.manifest.id, {"v1": old.manifest.id, "v2": new.manifest.id})
    assert store.erase(lambda name: name == "ref0") == (
        [],
        dict.fromkeys(store.versions().values(), "it is in use until the next promotion"),
    )


def test_a_damaged_snapshot_of_the_canary_is_reported_and_holds_up_no_other(run, tmp_path, two_snapshots):
    shutil.rmtree(tmp_path / "state" / "snapshots" / two_snapshots[1].manifest.id)
    with run.running("worker"):
        run.process(split_traffic(20, seed=1, share=0.5)[0])
        assert run.metric("snapshot_load_failures_total")
    assert {one["snapshot"] for one in run.read(run.topics.verdicts)} == {two_snapshots[0].manifest.id}


@pytest.mark.slow
def test_a_version_that_has_gone_is_retired_from_the_store_and_the_metrics(run):
    with run.running():
        run.process(split_traffic(100, seed=1, share=0.5)[0])
        run.wait(lambda: run.metric("canary_verdict", model_version="v2", baseline="v1", verdict="too_early"))
        time.sleep(0.6)
        run.process(split_traffic(400, seed=2, share=0, prefix="later")[0])
        run.wait(lambda: 'model_version="v2"' not in run.page())
        assert list(run.store.versions()) == ["v1"]
