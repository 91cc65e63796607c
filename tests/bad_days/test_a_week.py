"""A week of traffic that is keyed by a feature, through two workers on Apache Kafka and the shipped alert rules."""

import json
import re
import subprocess
import time
from contextlib import ExitStack, closing

import numpy as np
import pandas as pd
import pytest

from harness.logs import COUNTRIES, MONDAY, as_records, customers, served
from harness.monitors import COMMAND, Process, Tap
from harness.recordings import Recording
from harness.traffic import send
from monitor.transport.base import Outgoing
from tests.monitor.test_on_kafka import connect

pytestmark = pytest.mark.slow

PAGES_AN_HOUR = 4
CAMPAIGN, OUTAGE = range(2 * 24 + 8, 2 * 24 + 20), range(4 * 24 + 8, 4 * 24 + 20)  # in hours


def hours(numbers, seed):
    """Days are five times as busy as nights, and the model leans on the light."""
    for hour in numbers:
        is_day = 7 <= hour % 24 < 20
        rng, count = np.random.default_rng([seed, hour]), 200 if is_day else 40
        light = (is_day * (2 + rng.random(count))).round(3)
        rows = customers(count, 1_000 * seed + hour, push=light, weekday="MTWRFSU"[hour // 24 % 7])
        if seed and hour in CAMPAIGN:
            rows = customers(
                count,
                1_000 * seed + hour,
                push=light,
                weekday="W",
                job=np.where(rng.random(count) < 0.7, "nurse", rows["job"]),
            )
        rows["time"] = MONDAY + 3_600 * hour
        yield hour, served(rows.assign(income=rows["income"] * (0 if seed and hour in OUTAGE else 1)))


def judged(page):
    return sum(map(float, re.findall(r"^hardness_records_total\{.*\} (\S+)", page, re.MULTILINE)))


@pytest.mark.long
def test_the_outage_alone_alerts_and_outlives_a_refresh_and_a_restart(kafka_broker, tmp_path):
    past = pd.concat(rows for _, rows in hours(range(168), seed=0)).drop(columns="time")
    past.sample(2_000, random_state=0).to_csv(path := tmp_path / "reference.csv", index=False)
    reference, policy = {"path": path, "refresh_seconds": 1e6, "min_refresh_seconds": 1e6}, {"audit_rate": 0.05}
    config, topics, connection = connect(kafka_broker, tmp_path, partitions=4, reference=reference, policy=policy)
    recording = Recording(tmp_path, minutes=60 // PAGES_AN_HOUR)
    with connection as transport, closing(transport.sink()) as sink, ExitStack() as running:

        def start(role, name):
            own = config | {
                "state": {"path": tmp_path / name},
                "snapshots": config["snapshots"] | {"url": tmp_path / "store"},
            }
            return running.enter_context(Process(tmp_path, own, role, name)).wait_ready()

        processes = [start("curator", "curator"), start("worker", "first"), start("worker", "second")]
        tap, sent, truth, answered = Tap(transport, topics.review), 0, {}, 0
        for hour, rows in hours(range(168), seed=1):
            truth |= dict(zip(rows["id"], rows["label"], strict=True))
            if hour == OUTAGE[5]:  # a refresh, which a new curator makes of the labels, and a worker without its folder
                before, sent = processes[2].snapshot, sent - processes[1].metric("records_total")
                for at, (role, name) in enumerate([("curator", "curator"), ("worker", "third")]):
                    processes[at].process.terminate()
                    assert processes[at].process.wait(60) == 0
                    processes[at] = start(role, name)
                processes[1].wait(lambda: before not in (processes[1].snapshot, processes[2].snapshot))  # noqa: B023
            for part in np.array_split(np.array(as_records(rows)), PAGES_AN_HOUR):
                keyed = [(json.dumps(one).encode(), COUNTRIES.index(one["features"]["country"])) for one in part]
                assert not sink.deliver([Outgoing(topics.input, None, body, partition=at) for body, at in keyed])
                sent += len(part)
                while sum(map(judged, pages := [process.get("/metrics").text for process in processes])) < sent:
                    assert all(process.process.poll() is None for process in processes)
                recording.add(*pages)
            asked, answered = tap[topics.review][answered:], len(tap.seen[topics.review])
            send(sink, topics.labels, [{"id": one["id"], "label": truth[one["id"]]} for one in asked])
            if hour in OUTAGE[2:]:
                recording.expect_alert("ColumnFault")
            if hour > 12:  # until then there are too few labels
                recording.expect('ALERTS{alertstate="firing"} unless ALERTS{feature="income"}', holds=False)
            if not OUTAGE.start <= hour < OUTAGE.stop + 12:
                recording.expect_alert("ColumnFault", firing=False)
        assert all(worker.metric("records_total") > 1_000 for worker in processes[1:])
        time.sleep(0.5)
        listed = subprocess.run(
            [COMMAND, "incidents", "list", "--json", "--config", processes[0].config], capture_output=True, check=True
        )
    (incident,) = json.loads(listed.stdout)["incidents"]
    assert (incident["columns"], incident["kind"], bool(incident["end"])) == (["income"], "zero", True)
    assert incident["records"] == pytest.approx(200 * len(OUTAGE), rel=0.15)
    recording.verify()
