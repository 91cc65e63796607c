"""Nothing is lost in silence."""

import contextlib
import json
import shutil
import signal

import httpx
import pytest

from harness.histories import Remembering, command
from harness.monitors import Process, Tap, tables
from harness.polling import drain, numbered, until
from harness.traffic import send, traffic
from monitor.labels.database import Database
from monitor.labels.erasure import erased_among
from monitor.settings import KafkaSettings, Settings
from monitor.snapshots.store import Store
from monitor.transport.base import Partition
from monitor.transport.kafka import KafkaTransport
from reference.core import InputError
from tests.monitor.web.test_events import BATCH, KSERVE, events_of

QUICK = {"metadata_max_age_ms": 500, "session_timeout_ms": 6_000, "heartbeat_interval_ms": 300}


def connected(broker, **settings):
    return contextlib.closing(KafkaTransport(KafkaSettings(bootstrap_servers=broker.bootstrap_servers, **settings)))


@contextlib.contextmanager
def stopped(monitor):
    monitor.process.terminate()
    monitor.process.wait()
    yield


@contextlib.contextmanager
def paused(monitor):
    monitor.process.send_signal(signal.SIGSTOP)
    yield
    monitor.process.send_signal(signal.SIGCONT)


@pytest.mark.slow
@pytest.mark.parametrize("away", [stopped, paused, "moved"])
def test_topics_that_are_others_now_are_read_from_their_start_and_reported(
    kafka_broker, private_kafka, tmp_path, loans_snapshot, away
):
    topic, broker = kafka_broker.create_topic(partitions=2), kafka_broker
    sections = tables(tmp_path, broker.bootstrap_servers, topic, kafka={"consumer": QUICK})
    settings = Settings(**sections)
    Store(settings.snapshots).publish(loans_snapshot)
    with contextlib.ExitStack() as stack:
        monitor = stack.enter_context(Process(tmp_path, sections)).wait_ready()
        sink = stack.enter_context(connected(broker)).sink()
        send(sink, topic, traffic(100, 1, "old")[0])
        send(sink, settings.topics.labels, [{"id": f"old{n}", "label": "yes"} for n in range(50)])
        monitor.wait(lambda: (monitor.metric("records_total"), monitor.metric("labels_total")) == (100, 50))
        assert monitor.metric("replaced_timestamp_seconds") is None

        with (stopped if away == "moved" else away)(monitor):
            if away == "moved":
                broker = private_kafka()
                for name in (topic, settings.topics.labels):
                    broker.create_topic(name, 2)
            else:
                broker.make_again(topic, 2)
                broker.make_again(settings.topics.labels)
            transport = stack.enter_context(connected(broker))
            send(sink := transport.sink(), topic, traffic(400, 2, "new")[0])
            labels = [{"id": "old0", "erase": True}, *({"id": f"new{n}", "label": "no"} for n in range(200))]
            send(sink, settings.topics.labels, labels)
        if away is not paused:
            sections["kafka"] |= {"bootstrap_servers": broker.bootstrap_servers, "start_from": "latest"}
            monitor = stack.enter_context(Process(tmp_path, sections, name="again")).wait_ready()

        tap = Tap(transport, settings.topics.verdicts)
        monitor.wait(lambda: {one["id"] for one in tap[settings.topics.verdicts]} >= {f"new{n}" for n in range(400)})
        monitor.wait(lambda: monitor.metric("labels_total", outcome="labeled") == 200 + 50 * (away is paused))
        for name in (topic, settings.topics.labels):
            monitor.wait(lambda: monitor.metric("replaced_timestamp_seconds", what=name))  # noqa: B023
            assert f"ERROR The topic {name} was made again, or this is another cluster" in monitor.log
    with contextlib.closing(Database(settings.state.path)) as database, database.read() as db:
        assert erased_among(db, ["old0"])


def test_a_member_that_knows_nothing_trusts_only_commits_that_were_made_in_this_topic(kafka_broker):
    topic = kafka_broker.create_topic()
    with connected(kafka_broker, group_id=topic) as transport:
        assert transport.sink().deliver(numbered(topic, 10)) == []
        for identity, first in ((None, b"4"), ("that of a mirrored topic", b"0")):
            with contextlib.closing(transport.source([topic])) as source:
                drain(source, 1)
                if identity:
                    source._membership.owned[topic, 0].identity = identity
                source.commit({Partition(topic, 0): 4})
            with contextlib.closing(transport.source([topic])) as source:
                assert (drain(source, 1)[0].value, bool(source.take_remade())) == (first, bool(identity))


@pytest.mark.slow
def test_events_outlive_a_pause_of_the_broker_and_a_restart_without_it(private_kafka, tmp_path, loans_snapshot):
    broker, (records, _) = private_kafka(), traffic(90, 1)
    sections = {"": {"sidecar": True}} | tables(tmp_path, broker.bootstrap_servers, input=KSERVE)
    Store((settings := Settings(**tables(tmp_path))).snapshots).publish(loans_snapshot)

    def log(monitor, part):
        url = monitor.url("API") + "/v1/events"
        with httpx.Client(trust_env=False, timeout=30) as client:
            replies = [client.post(url, headers=BATCH, content=json.dumps(events_of(one))) for one in part]
        assert {reply.status_code for reply in replies} == {200}

    with Process(tmp_path, sections, "worker") as monitor:
        log(monitor, records[:30])
        monitor.wait(lambda: monitor.metric("records_total") == 30)
        broker.freeze()
        log(monitor, records[30:60])
    with Process(tmp_path, sections, "worker", "again") as monitor:
        log(monitor, records[60:])
        assert monitor.metric("events_waiting") == 120
        broker.thaw()
        with connected(broker) as transport:
            tap = Tap(transport, settings.topics.verdicts)
            monitor.wait(lambda: len({one["id"] for one in tap[settings.topics.verdicts]}) == 90)
        assert monitor.metric("events_waiting") == 0


@pytest.mark.slow
def test_a_history_that_has_vanished_is_reported(tmp_path, loans_snapshot, caplog):
    monitor = Remembering(tmp_path, loans_snapshot)
    with monitor.running():
        until(lambda: monitor.service.pipeline.database.fact("history_mark"))
    with monitor.running():
        monitor.remember(traffic(10, 1)[0])
        assert monitor.metric("replaced_timestamp_seconds") is None
    shutil.rmtree(monitor.settings.history.url)
    with monitor.running():
        monitor.wait(lambda: monitor.metric("replaced_timestamp_seconds", what="history"))
    assert "its earlier records are gone" in caplog.text


def test_no_second_curator_is_made_from_an_empty_folder(tmp_path, loans_snapshot):
    store = {"url": str(tmp_path / "store")}
    (tmp_path / "empty").mkdir()
    monitor, other = (
        Remembering(tmp_path, loans_snapshot, snapshots=store),
        Remembering(tmp_path / "empty", snapshots=store),
    )
    with monitor.running():
        until(lambda: monitor.store.bulletin().is_fresh)
        monitor.text("database", "backup", tmp_path / "backup")
        for words in (["rebuild"], ["restore", tmp_path / "backup"]):
            with pytest.raises(InputError, match="is at work, and not in"):
                command(other.config, "database", *words)
    assert "The database has 0 records" in other.text("database", "rebuild")
