"""An outage upstream and a backlog of audits: the real command on Apache Kafka, under the shipped alert rules."""

import re
import subprocess
import time
from datetime import UTC, datetime

import numpy as np
import pytest

from harness.monitors import COMMAND, Process, Tap
from harness.programs import running_prometheus
from harness.recordings import Recording
from harness.traffic import send, traffic, write_reference
from tests.monitor.test_on_kafka import connect

pytestmark = pytest.mark.slow


class Stream:
    """Each call of `minutes` sends some batches, and records a scrape after each as one minute."""

    def __init__(self, transport, topics, folder):
        self.sink, self.topics, self.recording, self.sent = transport.sink(), topics, Recording(folder), []
        self._tap = Tap(transport, topics.verdicts)

    def minutes(self, monitor, count, size, **world):
        first = len(self.sent)
        for _ in range(count):
            records, _ = traffic(size, seed=len(self.sent) + 1, prefix=f"{len(self.sent)}-", **world)
            self.sent += [record["id"] for record in records]
            done = monitor.metric("records_total") + size
            send(self.sink, self.topics.input, records)
            monitor.wait(lambda: monitor.metric("records_total") >= done)  # noqa: B023
            self.recording.add(monitor.get("/metrics").text)
        verdicts = {verdict["id"]: verdict for verdict in self._tap.await_count(self.topics.verdicts, len(self.sent))}
        return [verdicts[name] for name in self.sent[first:]]


def reviewed(verdicts):
    return np.mean([verdict["decision"] == "review" for verdict in verdicts])


@pytest.mark.long
def test_a_stuck_column_stays_an_alarm_through_a_refresh_and_a_restart_until_it_is_mended(kafka_broker, tmp_path):
    path = write_reference(tmp_path / "reference.csv", rows=2000)
    reference = {"path": path, "refresh_seconds": 0.5, "min_refresh_seconds": 0}
    config, topics, connection = connect(kafka_broker, tmp_path, reference=reference, policy={"audit_rate": 0.2})
    with connection as transport:
        stream = Stream(transport, topics, tmp_path)
        expect_alert = stream.recording.expect_alert
        with Process(tmp_path, config) as monitor:
            first = monitor.wait_ready().snapshot
            stream.minutes(monitor, 10, 100)
            expect_alert(".*", firing=False)
            stream.minutes(monitor, 40, 100, stuck=True)
            expect_alert("ColumnFault")
            expect_alert("TooFewLabels")
            write_reference(path, rows=2000, seed=1)
            monitor.wait(lambda: monitor.snapshot != first)
            for _ in range(10):
                stream.minutes(monitor, 1, 20, stuck=True)
                stream.recording.expect('hardness_drift{signal="features"} == 1')
            monitor.process.terminate()
            assert monitor.process.wait(60) == 0
        with Process(tmp_path, config, name="again") as monitor:
            assert monitor.wait_ready().metric("drift", signal="features") == 1
            assert monitor.metric("column_fault_ratio", feature="x0") > 0.9
            stream.minutes(monitor, 10, 100, stuck=True)
            expect_alert("ColumnFault")
            stream.recording.expect("hardness_corrected_error_ratio", holds=False)
            mended = stream.minutes(monitor, 30, 100)
            expect_alert("ColumnFault", firing=False)
            assert monitor.metric("drift") == 0
    assert reviewed(mended[:1000]) == pytest.approx(0.1, abs=0.05)
    assert reviewed(mended[1000:]) == pytest.approx(0.1, abs=0.025)
    stream.recording.verify()


def test_prometheus_says_which_column_is_broken_since_when_and_at_what_cost(kafka_broker, loans_snapshot, tmp_path):
    config, topics, connection = connect(kafka_broker, tmp_path)
    loans_snapshot.save(tmp_path / "fitted")
    with connection as transport, Process(tmp_path, config) as monitor:
        subprocess.run([COMMAND, "snapshots", "publish", tmp_path / "fitted", "--config", monitor.config], check=True)
        stream = Stream(transport, topics, tmp_path)
        with running_prometheus(tmp_path, monitor.wait_ready().url().removeprefix("http://")) as ask:

            def firing():
                return [one["annotations"]["summary"] for one in ask("alerts")["alerts"] if one["state"] == "firing"]

            stream.minutes(monitor, 1, 1000)
            began = time.time()
            stream.minutes(monitor, 1, 2000, zeroed=0.3)
            start = monitor.metric("column_fault_start_timestamp_seconds", feature="x0", kind="zero")
            assert began - 0.001 <= start <= time.time()
            (summary,) = monitor.wait(lambda: [text for text in firing() if "points" in text])
            since = f"{datetime.fromtimestamp(start, UTC):%H:%M} UTC"
            words = rf"`x0` is 0 in (.*)% of the records of \S+ since {since}, adding about (.*) points of error\."
            share, points = map(float, re.fullmatch(words, summary).groups())
            assert (share, points) == (pytest.approx(30, abs=6), pytest.approx(5.5, abs=2.5))
            stream.minutes(monitor, 1, 300)
            monitor.wait(lambda: not firing())


def test_wrong_labeled_audits_raise_the_alarm_behind_a_backlog_of_20000(kafka_broker, loans_snapshot, tmp_path):
    config, topics, connection = connect(kafka_broker, tmp_path, policy={"audit_rate": 1, "max_error": 0.05})
    loans_snapshot.save(tmp_path / "fitted")
    with connection as transport, Process(tmp_path, config) as monitor:
        subprocess.run([COMMAND, "snapshots", "publish", tmp_path / "fitted", "--config", monitor.config], check=True)
        stream = Stream(transport, topics, tmp_path)
        oldest = [
            verdict for verdict in stream.minutes(monitor.wait_ready(), 1, 700) if verdict["decision"] == "accept"
        ]
        stream.minutes(monitor, 32, 700)
        monitor.wait(lambda: monitor.metric("review_queue_records") == len(stream.sent))
        stream.recording.expect_alert("TooFewLabels")
        stream.recording.expect_alert("ErrorAboveTarget", firing=False)
        other = {"yes": "no", "no": "yes"}
        labels = [
            {"id": v["id"], "label": other[v["prediction"]] if at % 2 else v["prediction"]}
            for at, v in enumerate(oldest)
        ]
        send(stream.sink, topics.labels, labels[:600])
        monitor.wait(lambda: monitor.metric("error_target_broken") == 1)
        stream.minutes(monitor, 7, 100)
        stream.recording.expect_alert("ErrorAboveTarget")
    stream.recording.verify()
