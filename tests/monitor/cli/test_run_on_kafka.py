"""`hardness-monitor run` through the SASL_SSL listener, and the faults that end it."""

import os
import uuid
from contextlib import closing

import pytest

from harness.monitors import Process, Tap, tables
from harness.traffic import send, traffic
from monitor.settings import KafkaSettings, SnapshotSettings
from monitor.snapshots.store import Store
from monitor.transport.kafka import KafkaTransport


@pytest.fixture
def transport(kafka_broker):
    with closing(KafkaTransport(KafkaSettings(bootstrap_servers=kafka_broker.bootstrap_servers))) as transport:
        yield transport


@pytest.fixture
def topic(kafka_broker, tmp_path, loans_snapshot):
    """An input topic, for a monitor whose first snapshot is published."""
    Store(SnapshotSettings(url=str(tmp_path / "state" / "snapshots"))).publish(loans_snapshot)
    return kafka_broker.create_topic()


@pytest.fixture
def run_as(kafka_broker, kafka_security, tmp_path, topic):
    """Starts the role of that name as the SASL user of that name."""

    def run_as(role, environment=None, **secret):
        login = {"security_protocol": "SASL_SSL", "sasl_mechanism": "SCRAM-SHA-512", "sasl_username": role}
        login |= {"ssl_cafile": kafka_security.authority} | secret
        settings = tables(tmp_path, kafka_broker.address("SASL_SSL"), topic, kafka=login)
        return Process(tmp_path, settings, role, role, env=os.environ | (environment or {}))

    return run_as


@pytest.mark.slow
def test_both_roles_work_over_sasl_ssl_with_the_documented_acls_and_show_no_secret(
    kafka_broker, kafka_security, transport, tmp_path, topic, run_as
):
    review, dead, verdicts, labels = (f"{topic}.{name}" for name in ("review", "dead-letter", "verdicts", "labels"))
    kafka_broker.create_topic(review)  # a curator may start first, and this topic is not its output
    kafka_broker.allow(
        "worker",
        *[("READ", "GROUP", f"hardness-monitor.{topic}"), ("READ", "TOPIC", topic)],
        *[("WRITE", "TOPIC", name) for name in (review, dead, verdicts)],
        *[("CREATE", "TOPIC", name) for name in (dead, verdicts)],
    )
    kafka_broker.allow(
        "curator", ("READ", "TOPIC", review), *[(right, "TOPIC", labels) for right in ("READ", "WRITE", "CREATE")]
    )
    passwords = kafka_security.passwords
    (tmp_path / "password").write_text(passwords["worker"] + "\n")
    records, _ = traffic(200, seed=1)
    send(transport.sink(), topic, [*records, b"not JSON"])

    with (
        run_as("worker", sasl_password_file=tmp_path / "password") as worker,
        run_as("curator", {"HARDNESS_KAFKA__SASL_PASSWORD": passwords["curator"]}) as curator,
    ):
        worker.wait_ready().wait(lambda: worker.metric("records_total") == 201)
        curator.wait_ready()
        tap = Tap(transport, review, dead, verdicts)
        worker.wait(lambda: len(tap[verdicts]) == 200 and tap[dead])
        wanted = {one["id"] for one in tap[verdicts] if one["decision"] == "review" or one["audit"]}
        worker.wait(lambda: {one["id"] for one in tap[review]} == wanted)
        send(transport.sink(), labels, [{"id": min(wanted), "label": "yes"}])
        curator.wait(lambda: curator.metric("labels_total", outcome="labeled") == 1)
        curator.wait(lambda: curator.metric("review_queue_records") == len(wanted) - 1)

        shown = [one.get(path).text for one in (worker, curator) for path in ("/metrics", "/readyz", "/healthz")]
        for one in (worker, curator):
            one.process.terminate()
        assert [one.process.wait(60) for one in (worker, curator)] == [0, 0]
        shown += [worker.log, curator.log, str(tap.seen)]
    shown += [path.read_text("latin-1") for path in (tmp_path / "state").rglob("*") if path.is_file()]
    assert not [text for text in shown if passwords["worker"] in text or passwords["curator"] in text]
    assert kafka_broker.committed(f"hardness-monitor.{topic}") == {(topic, 0): 201}


def assert_exits_with(process, cause):
    assert process.process.wait(120) == 2
    assert cause in process.log.splitlines()[-1]
    assert "Traceback" not in process.log


def test_a_wrong_password_ends_the_run_with_the_cause_and_without_the_password(run_as):
    password = uuid.uuid4().hex
    with run_as("worker", {"HARDNESS_KAFKA__SASL_PASSWORD": password}) as worker:
        assert_exits_with(worker, "authentication failed")
        assert password not in worker.log


def test_a_missing_right_on_the_group_ends_the_run_with_the_cause(kafka_broker, kafka_security, topic, run_as):
    outputs = [kafka_broker.create_topic(f"{topic}.{name}") for name in ("review", "dead-letter", "verdicts")]
    kafka_broker.allow("worker", ("READ", "TOPIC", topic), *[("WRITE", "TOPIC", name) for name in outputs])
    with run_as("worker", {"HARDNESS_KAFKA__SASL_PASSWORD": kafka_security.passwords["worker"]}) as worker:
        assert_exits_with(worker, "GroupAuthorizationFailed")
        assert kafka_security.passwords["worker"] not in worker.log


def test_a_topic_too_small_for_any_review_ends_the_run_with_nothing_committed(kafka_broker, transport, tmp_path, topic):
    kafka_broker.create_topic(f"{topic}.review", configs={"max.message.bytes": "200"})
    send(transport.sink(), topic, traffic(1, seed=1)[0])
    settings = tables(tmp_path, kafka_broker.bootstrap_servers, topic, policy={"audit_rate": 1})
    with Process(tmp_path, settings, "worker") as worker:
        assert_exits_with(worker, "raise the topic's max.message.bytes")
    assert kafka_broker.committed(f"hardness-monitor.{topic}") == {}
