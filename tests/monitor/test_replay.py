import json
import time
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import typer
from typer.testing import CliRunner

from harness.histories import rows
from harness.monitors import tables, write_config
from harness.polling import drain
from harness.traffic import traffic
from monitor.cli.running import replay
from monitor.cli.upkeep import erase_stored
from monitor.history.archive import Archive
from monitor.messages.dead_letter import Unreadable, dead_letter
from monitor.service.replay import Replay, Selection, Tally
from monitor.settings import Settings
from monitor.snapshots.store import Store
from monitor.transport.base import Outgoing
from monitor.transport.kafka import KafkaTransport
from monitor.transport.memory import MemoryMessage, MemoryTransport
from monitor.worker.routes import Routes
from reference.core import Problem
from reference.core.errors import InputError


@pytest.fixture(params=["memory", pytest.param("kafka", marks=pytest.mark.kafka)])
def monitor(request, tmp_path, loans_snapshot):
    broker = request.getfixturevalue("kafka_broker") if request.param == "kafka" else None
    topic = uuid.uuid4().hex
    sections = tables(tmp_path, broker.bootstrap_servers if broker else "x:1", topic, history={"keep_days": 9})
    settings, config = Settings(**sections), write_config(tmp_path / "monitor.toml", sections)
    Store(settings.snapshots).publish(loans_snapshot)
    transport = KafkaTransport(settings.kafka) if broker else MemoryTransport()
    for name in (topic, *Routes(settings).topics):
        (broker or transport).create_topic(name, 2)
    sink, reader, complaints = transport.sink(), transport.reader([topic], {}), []

    def send(messages):
        assert sink.deliver(messages) == []
        return drain(reader, len(messages))

    def judged(count):
        with closing(transport.reader([settings.topics.verdicts], {})) as verdicts:
            return [json.loads(message.value)["id"] for message in drain(verdicts, count)]

    def held(name):
        return sum(map(len, transport.offset_ranges(name).values()))

    def bury(messages, reason="invalid", **options):
        assert (
            sink.deliver([dead_letter(Unreadable(m, Problem("bad"), reason), settings, **options) for m in messages])
            == []
        )

    def run(dry_run=False, **selection):
        return Replay(settings, transport, Selection(**selection), complaints.append).run(dry_run=dry_run)

    yield SimpleNamespace(**locals())
    transport.close()


def records(topic, count, partition=None):
    return [Outgoing(topic, None, json.dumps(one).encode(), partition=partition) for one in traffic(count, 1)[0]]


@pytest.mark.parametrize("pointer_only", [False, True])
def test_only_the_monitor_sees_a_message_again_and_it_keeps_its_id_and_its_time(monitor, pointer_only):
    named, nameless = traffic(2, 1)[0]
    del nameless["id"]
    originals = monitor.send(
        [
            Outgoing(monitor.topic, b"\xff", json.dumps(one).encode(), (("trace", b"\xfe"),), 1, 1_700_000_000_000)
            for one in (named, nameless)
        ]
    )
    monitor.bury(originals, pointer_only=pointer_only)
    assert monitor.run() == Tally(replayed=2)
    assert sorted(monitor.judged(2)) == sorted(["r0", f"{monitor.topic}:1:1"])
    assert monitor.held(monitor.topic) == 2
    assert [row["time"].year for row in rows(Archive(monitor.settings.history))] == [2023, 2023]


def test_pointers_are_found_far_apart_and_out_of_order(monitor):
    originals = monitor.send(records(monitor.topic, 9_000, partition=0))
    monitor.bury([originals[n] for n in (8_999, 0, 4_500, 1)], pointer_only=True)
    assert monitor.run() == Tally(replayed=4)
    assert sorted(monitor.judged(4)) == ["r0", "r1", "r4500", "r8999"]


def test_a_message_with_several_letters_is_judged_once(monitor):
    monitor.bury(monitor.send(records(monitor.topic, 1)) * 2)
    assert monitor.run() == Tally(replayed=1, repeated=1)


def test_a_message_that_fails_again_is_named_and_gets_no_further_letter(monitor):
    bodies = b"{", json.dumps(traffic(1, 1)[0][0] | {"features": {"x0": "about 5"}}).encode()
    monitor.bury(monitor.send([Outgoing(monitor.topic, None, body) for body in bodies]))
    assert monitor.run() == Tally(failed=2)
    assert sum('"x0" must be a number' in line for line in monitor.complaints) == 1
    assert monitor.held(monitor.settings.topics.dead_letter) == 2


def test_an_erased_record_is_not_brought_back(monitor):
    monitor.bury(monitor.send(records(monitor.topic, 2)))
    erase_stored(monitor.settings, ["r0"])
    monitor.run()
    assert (monitor.judged(1), monitor.held(monitor.settings.topics.verdicts)) == (["r1"], 1)
    assert [row["id"] for row in rows(Archive(monitor.settings.history))] == ["r1"]


def test_letters_are_selected_by_reason_and_time_and_a_dry_run_sends_nothing(monitor):
    first, *others = monitor.send(records(monitor.topic, 3))
    monitor.bury([first], "expired")
    monitor.bury(others)
    earlier, later = (datetime.now(UTC) + timedelta(hours=hours) for hours in (-1, 1))
    assert monitor.run(True, reasons=["expired"], since=earlier, until=later) == Tally(replayed=1, not_selected=2)
    assert monitor.run(since=later) == monitor.run(until=earlier) == Tally(not_selected=3)
    assert monitor.held(monitor.settings.topics.verdicts) == 0


def test_what_cannot_be_replayed_is_reported_and_the_rest_is_sent(monitor):
    [good] = monitor.send(records(monitor.topic, 1, partition=0))
    monitor.bury([good._replace(offset=99), good._replace(timestamp=1)], pointer_only=True)
    monitor.bury([good._replace(topic="payments"), good])
    monitor.sink.deliver([Outgoing(monitor.settings.topics.dead_letter, b"k", value) for value in (b"{", b"{}")])
    assert monitor.run() == Tally(replayed=1, failed=5)
    for cause, count in {
        "no longer there": 2,
        "not a topic that this monitor reads": 1,
        "not a dead letter": 1,
    }.items():
        assert sum(cause in line for line in monitor.complaints) == count


def test_letters_written_during_the_replay_are_left_for_the_next(monitor):
    monitor.sink.deliver([Outgoing(monitor.settings.topics.dead_letter, b"k", b"{", partition=0)])
    late = [MemoryMessage(monitor.topic, 0, n, int(time.time()), None, b"x") for n in range(10)]
    tally = Replay(monitor.settings, monitor.transport, Selection(), lambda _: monitor.bury(late)).run()
    assert tally == Tally(failed=1)


def invoke(*arguments):
    app = typer.Typer()
    app.command()(replay)
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.mark.parametrize("monitor", [pytest.param("kafka", marks=pytest.mark.kafka)], indirect=True)
def test_the_command_prints_its_tally_and_fails_if_a_letter_did(monitor):
    config, [original] = monitor.config, monitor.send(records(monitor.topic, 1))
    monitor.bury([original])
    monitor.bury([original._replace(offset=5)], "expired", pointer_only=True)
    result = invoke("--config", str(config), "--reason", "invalid", "--since", "2020-01-01", "--dry-run")
    assert (result.exit_code, result.stdout) == (0, "Would replay 1; repeats 0; not selected 1; failed 0.\n")
    result = invoke("--config", str(config))
    assert (result.exit_code, result.stdout) == (1, "Replayed 1; repeats 0; not selected 0; failed 1.\n")
    assert "no longer there" in result.stderr


def test_the_command_reads_times_as_report_does(monkeypatch, tmp_path):
    (config := tmp_path / "monitor.toml").write_text('kafka.bootstrap_servers = "a:1"\ntopics.input = "t"')
    replay = Mock(**{"return_value.run.return_value": Tally()})
    monkeypatch.setattr("monitor.transport.kafka.KafkaTransport", Mock())
    monkeypatch.setattr("monitor.service.replay.Replay", replay)
    invoke("--config", str(config), "--since", "7d", "--until", "2999-01-01T00:00")
    chosen = replay.call_args.args[2]
    assert (datetime.now(UTC) - chosen.since).days == 7
    assert chosen.until == datetime(2999, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize("option", ["--reason", "--since", "--until"])
def test_the_command_refuses_a_bad_filter(option):
    with pytest.raises(InputError, match=option):
        invoke(option, "yesterday")
