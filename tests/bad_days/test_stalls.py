"""Records that wait behind a schema registry are lag, on Apache Kafka too."""

import socket
from contextlib import closing

import pytest

from harness.monitors import InMemory
from harness.recordings import Recording
from monitor.transport.kafka import KafkaTransport


@pytest.fixture
def registry_that_is_down():
    with socket.socket() as unanswering:
        unanswering.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unanswering.getsockname()[1]}"


def test_records_stuck_behind_the_registry_are_lag_and_raise_the_alert(
    kafka_broker, registry_that_is_down, loans_snapshot, tmp_path
):
    servers, topic = kafka_broker.bootstrap_servers, kafka_broker.create_topic()
    avro, recording = {"format": "registry", "registry_url": registry_that_is_down}, Recording(tmp_path)
    run = InMemory(tmp_path, loans_snapshot, servers=servers, topic=topic, input=avro)
    with closing(KafkaTransport(run.settings.kafka)) as run.transport, run.running("worker"):
        for sent, total in ((10, 10), (4990, 5000)):
            run.send([b"\0\0\0\0\1record"] * sent)
            run.wait(lambda: run.metric("consumer_lag_records") == total)  # noqa: B023
        for _ in range(12):
            recording.add(run.page())
    recording.expect_alert("Stalled")
    recording.verify()
