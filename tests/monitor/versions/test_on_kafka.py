"""Two versions of the model through the real command on Apache Kafka."""

import json
import subprocess
import time
from contextlib import nullcontext

import pytest

from harness.monitors import COMMAND, Process, Tap, sql
from harness.polling import until
from harness.traffic import send, split_traffic, write_two_versions
from monitor.service.service import Service
from monitor.settings import Settings
from monitor.snapshots.refresh.refit import refit
from monitor.snapshots.store import Store
from tests.monitor.test_on_kafka import connect


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.1, 0.5])
def test_each_version_is_scored_by_its_own_snapshot_at_its_planned_rate(kafka_broker, tmp_path, share):
    reference = {"path": write_two_versions(tmp_path / "both.csv", 1500)}
    config, topics, connection = connect(kafka_broker, tmp_path, reference=reference)
    records, _ = split_traffic(10_000, seed=1, share=share)
    with connection as transport, Process(tmp_path, config) as monitor:
        monitor.wait_ready()
        send(transport.sink(), topics.input, records)
        verdicts = {one["id"]: one for one in Tap(transport, topics.verdicts).await_count(topics.verdicts, 10_000)}
        monitor.wait(lambda: monitor.metric("version_records_total") == 10_000)
        for version, snapshot_id in Store(Settings(**config).snapshots).versions().items():
            own = [one for one in records if one["model_version"] == version]
            rows = [
                {"id": one["id"], "prediction": one["prediction"], "probabilities": one["probabilities"]}
                | one["features"]
                for one in own
            ]
            (tmp_path / "own.jsonl").write_text("\n".join(map(json.dumps, rows)))
            command = [
                COMMAND,
                "score",
                tmp_path / "own.jsonl",
                "--snapshot",
                tmp_path / "state/snapshots" / snapshot_id,
            ]
            scored = map(json.loads, subprocess.check_output(command).splitlines())
            assert [(verdicts[one["id"]]["risk"], snapshot_id) for one in own] == [
                (one["risk"], one["snapshot"]) for one in scored
            ]
            assert {verdicts[one["id"]]["snapshot"] for one in own} == {snapshot_id}
            reviewed = monitor.metric("version_records_total", model_version=version, decision="review")
            assert reviewed / len(own) == pytest.approx(0.1, abs=0.025)
        assert (monitor.metric("version_snapshot_info"), monitor.metric("model_version_mismatches_total")) == (2, 0)


@pytest.mark.long
def test_nothing_flaps_across_ten_refreshes_of_an_even_split(kafka_broker, tmp_path):
    reference = {"path": write_two_versions(tmp_path / "both.csv", 250), "refresh_seconds": 1e6}
    config, topics, connection = connect(kafka_broker, tmp_path, reference=reference, policy={"audit_rate": 0.5})
    settings, states = Settings(**config), []
    with connection as transport, Service([settings], lambda _: nullcontext(transport)) as service:
        pipeline, sink, stored = (
            service.pipeline,
            transport.sink(),
            "SELECT count(label) FROM records WHERE time",
        )
        until(lambda: pipeline.database.fact("fitted"), 120)
        tap = Tap(transport, topics.verdicts)
        for turn in range(10):
            records, labels = split_traffic(100, seed=1 + turn, share=0.5, prefix=f"r{turn}-")
            send(sink, topics.input, records)
            audits = [one["id"] for one in tap.await_count(topics.verdicts, 100 * (turn + 1))[-100:] if one["audit"]]
            wanted = sql(pipeline.database, stored)[0][0] + len(audits)
            send(sink, topics.labels, [{"id": name, "label": labels[name]} for name in audits])
            until(lambda wanted=wanted: time.sleep(0.05) or sql(pipeline.database, stored)[0][0] == wanted)
            outcome = refit(settings, settings.reference.path)
            pipeline.follower.check()
            in_use = pipeline.follower.in_use
            assert {one.manifest.id for one in in_use.by_version.values()} == {outcome.snapshot, *outcome.others}
            states.append((in_use.main.manifest.model_version, *sorted(in_use.by_version)))
    assert set(states) == {("v2", "v1", "v2")}
