"""Real processes on Apache Kafka are killed, and the history goes away. Every record and label must still be in it."""

import json

import pytest

from harness.histories import command, write_outcomes
from harness.monitors import Process
from harness.recordings import Recording
from harness.traffic import send, traffic
from tests.deploy import dashboard
from tests.history.test_outcomes import assert_equals_scikit_learn
from tests.monitor.test_on_kafka import connect

pytestmark = pytest.mark.slow


def test_nothing_is_lost_and_the_report_equals_scikit_learn(kafka_broker, loans_snapshot, tmp_path):
    (store := tmp_path / "store").mkdir()
    (link := tmp_path / "history").symlink_to(store)
    history, reference = {"keep_days": 30, "url": str(link)}, {"segments": ["job"]}
    config, topics, connection = connect(kafka_broker, tmp_path, history=history, reference=reference)
    config["kafka"] |= {"consumer": {"session_timeout_ms": 3000, "heartbeat_interval_ms": 300}}
    records, labels = traffic(6000, seed=1)
    sent_labels, recording = dict(list(labels.items())[:3000]), Recording(tmp_path)
    loans_snapshot.save(tmp_path / "fitted")

    def point(target):
        (new := tmp_path / "new").symlink_to(target)
        new.replace(link)

    with connection as transport:
        sink = transport.sink()
        with Process(tmp_path, config, name="first") as monitor:  # both roles, killed with a batch not yet stored
            command(monitor.config, "snapshots", "publish", tmp_path / "fitted")
            send(sink, topics.input, records[:2000])
            monitor.wait(lambda: monitor.metric("history_records_total"))
            send(sink, topics.input, records[2000:3000])
            monitor.wait(lambda: monitor.metric("records_total") == 3000)
        with Process(tmp_path, config, name="second") as monitor:  # killed while the history is away
            monitor.wait_ready()
            point(monitor.config)
            send(sink, topics.input, records[3000:5000])
            send(sink, topics.labels, [{"id": name, "label": label} for name, label in sent_labels.items()])
            monitor.wait(lambda: monitor.metric("records_total") >= 2000 and monitor.metric("labels_total") == 3000)
            monitor.wait(lambda: all(monitor.metric("history_failures_total", work=one) for one in ("write", "upkeep")))
        point(store)
        with Process(tmp_path, config, name="third") as monitor:
            send(sink, topics.input, records[5000:] + records[:100])
            monitor.wait(lambda: monitor.metric("records_total") >= 3100 and not monitor.metric("consumer_lag_records"))
            monitor.wait(
                lambda: not monitor.metric("history_waiting_records") and monitor.metric("outcomes_total") == 3000
            )
            rest = write_outcomes(tmp_path / "outcomes.csv", dict(list(labels.items())[3000:]))
            assert json.loads(command(monitor.config, "outcomes", "import", rest, "--json").stdout)["matched"] == 3000
            monitor.wait(lambda: monitor.metric("outcomes_total") == 6000)
            for _ in range(2):
                recording.add(monitor.get("/metrics").text)
    report = json.loads(command(monitor.config, "report", "--json").stdout)
    assert (report["overall"]["records"], report["overall"]["labeled"]) == (6000, 6000)
    assert_equals_scikit_learn(report, list(labels.values()), [record["prediction"] for record in records])
    for query in (one for one in dashboard.queries() if "_realised_error" in one or "_segment_" in one):
        recording.expect(query.replace("$monitor", topics.input).replace("$__rate_interval", "5m"))
    recording.verify()
