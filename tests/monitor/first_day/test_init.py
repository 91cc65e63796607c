"""`init` says what a topic holds, and writes settings that read it."""

import json
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

from harness.traffic import NUMBERS, send, split_traffic
from monitor.cli import app
from monitor.formats import make_format
from monitor.settings import load_settings
from monitor.snapshots.owner import claim_places
from monitor.snapshots.refresh.bootstrap import describe_traffic
from monitor.transport.base import Outgoing
from monitor.transport.memory import MemoryTransport
from reference import InputError

RECORDS = split_traffic(200, seed=1, share=0.1)[0]


@pytest.fixture
def transport(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (transport := MemoryTransport()).create_topic("loans")
    monkeypatch.setattr("monitor.transport.kafka.KafkaTransport", lambda _: transport)
    return transport


def init(*flags, topic="loans"):
    return CliRunner().invoke(app, ["init", "--broker", "kafka:9092", "--topic", topic, *flags], catch_exceptions=False)


def as_run_reads_it(transport):
    settings = load_settings(Path("monitor.toml"))
    decoded = make_format(settings, transport).decode(transport.latest(settings.topics.consumed, 1000))
    assert decoded.unreadable == []
    return decoded.records, describe_traffic(decoded.records, settings.fit_options, "loans")


def test_it_says_what_it_found_and_writes_little(transport):
    send(transport.sink(), "loans", [*RECORDS, b"not JSON"])
    result = init()
    for said in (
        "200 records in the newest 201 messages",
        "x0, x1, x2",
        "job",
        "yes (",
        "v1 (9",
        "run --config monitor.toml",
    ):
        assert said in result.stdout
    assert "1 messages cannot be read" in result.stderr
    assert tomllib.loads(Path("monitor.toml").read_text()) == {
        "kafka": {"bootstrap_servers": "kafka:9092"},
        "topics": {"input": "loans"},
        "reference": {"bootstrap": True},
        "policy": {"review_rate": 0.1},
        "history": {"keep_days": 400},
    }
    with pytest.raises(InputError, match="exists already"):
        init()


LAYOUTS = {
    "flat": lambda r: (
        r["features"]
        | {"request_id": r["id"], "y_pred": r["prediction"], "proba": r["probabilities"], "version": r["model_version"]}
    ),
    "nested": lambda r: {
        "requestId": r["id"],
        "request": {"instances": [r["features"]]},
        "response": {"predictions": [r["prediction"]], "scores": [list(r["probabilities"].values())[::-1]]},
        "meta": {"modelVersion": r["model_version"]},
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_it_finds_the_parts_of_another_layout(transport, layout):
    send(transport.sink(), "loans", [LAYOUTS[layout](record) for record in RECORDS])
    init()
    records, described = as_run_reads_it(transport)
    parts = ("id", "prediction", "probabilities", "model_version")
    assert [[getattr(one, part) for part in parts] for one in records] == [
        [one[part] for part in parts] for one in RECORDS
    ]
    assert (described.roles.schema.names, len(described.rows)) == ([*NUMBERS, "job"], 200)


def test_it_finds_a_model_servers_log_on_one_topic_or_two(transport):
    requests = [{"instances": [list(one["features"].values())]} for one in RECORDS]
    responses = [{"predictions": [one["prediction"]]} for one in RECORDS]

    def log(topic, bodies):
        transport.sink().deliver(
            [Outgoing(topic, b"%d" % at, json.dumps(one).encode()) for at, one in enumerate(bodies)]
        )

    log("loans", requests)
    with pytest.raises(InputError, match=r"holds only requests.*--responses"):
        init()
    transport.create_topic("answers")
    log("answers", responses)
    assert "picked at random" in init("--responses", "answers").stderr
    assert len(as_run_reads_it(transport)[0]) == 200
    Path("monitor.toml").unlink()
    log("loans", responses)
    assert "kserve" in init().stdout
    assert len(as_run_reads_it(transport)[0]) == 200


def test_prose_is_free_text_and_odd_names_stay_text_in_the_file(transport):
    name = 'what "they"\nsaid\x7f 💬'
    send(
        transport.sink(),
        "loans",
        [one | {"features": {name: f"my card {at} is lost", "n": at % 7}} for at, one in enumerate(RECORDS)],
    )
    assert "\x7f" not in init().stdout
    assert as_run_reads_it(transport)[1].roles.schema.free_texts == [name]


@pytest.mark.parametrize(("body", "said"), [(b"\0\0\0\0\7avro", "pass --registry-url"), (b"a,b", "not JSON")])
def test_what_it_cannot_read_is_named_and_nothing_is_written(transport, body, said):
    send(transport.sink(), "loans", [body] * 5)
    with pytest.raises(InputError, match=said):
        init()
    assert not Path("monitor.toml").exists()


def test_a_second_monitor_in_the_folder_gets_its_own_state_and_no_secret_is_written(transport, monkeypatch):
    login = {
        "SECURITY_PROTOCOL": "SASL_SSL",
        "SASL_MECHANISM": "PLAIN",
        "SASL_USERNAME": "me",
        "SASL_PASSWORD": "sesame",
    }
    for key, value in login.items():
        monkeypatch.setenv(f"HARDNESS_KAFKA__{key}", value)
    assert "loans is empty" in init().stderr
    claim_places(load_settings(Path("monitor.toml")), writes_store=True)
    transport.create_topic("cards")
    init("--out", "cards.toml", "--reference", "monitor.toml", topic="cards")
    claim_places(second := load_settings(Path("cards.toml")), writes_store=True)
    assert (second.reference.bootstrap, "sesame" in Path("cards.toml").read_text()) == (False, False)
