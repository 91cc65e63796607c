"""Confluent's client against a stand-in for the registry, which can fail and has contexts and GUIDs."""

import base64
import datetime
import decimal
import io
import json
import uuid
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import fastavro
import pytest
from confluent_kafka.schema_registry import header_schema_id_serializer
from confluent_kafka.schema_registry.common.serde import SchemaId
from confluent_kafka.serialization import SerializationContext
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from harness.protobufs import FEATURES_FILE, LOAN, LOAN_AS_READ, RECORD_FILE
from harness.stand_ins import stand_in
from monitor.formats import make_format
from monitor.settings import Settings
from monitor.transport.base import Partition, TransportError
from monitor.transport.memory import MemoryMessage, MemoryTransport


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


FEATURES = record(
    "Features",
    age=["null", "int"],
    born={"type": "int", "logicalType": "date"},
    debt={"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2},
)
UNITS = ("millis", "micros")
SCHEMAS = {
    1: record("First", id="long", features={"type": "map", "values": "double"}, prediction="string"),
    2: record("Second", id="string", features=FEATURES),
    3: record("Chain", next=["null", "Chain"]),
    4: record(
        "Dated",
        features=record("Times", **{name: {"type": "long", "logicalType": f"timestamp-{name}"} for name in UNITS}),
        until={"type": "int", "logicalType": "date"},
    ),
}
ROUTES = {
    "/schemas/ids/1": {"schema": json.dumps(SCHEMAS[1])},
    "/schemas/ids/2": {
        "schema": json.dumps(record("Second", id="string", features="Features")),
        "references": [{"name": "Features", "subject": "features", "version": 1}],
    },
    "/schemas/ids/3": {"schema": json.dumps(SCHEMAS[3])},
    "/subjects/features/versions/1": {"id": 9, "subject": "features", "version": 1, "schema": json.dumps(FEATURES)},
}
FIRST = {"id": 7, "features": {"age": 41.0}, "prediction": "yes"}
SECOND = {"id": "b", "features": {"age": None, "born": datetime.date(1990, 1, 2), "debt": decimal.Decimal("1.50")}}


def compiled(file, **rest):
    return {"schemaType": "PROTOBUF", "schema": base64.b64encode(file.SerializeToString()).decode()} | rest


GUID = uuid.UUID(int=7)
ROUTES |= {
    "/schemas/ids/4": {"schema": json.dumps(SCHEMAS[4])},
    "/schemas/ids/10": {
        "schema": '["null", "Second"]',
        "references": [{"name": "Second", "subject": "s", "version": 1}],
    },
    "/subjects/s/versions/1": ROUTES["/schemas/ids/2"] | {"id": 2, "subject": "s", "version": 1},
    "/schemas/ids/5": {"schemaType": "JSON", "schema": '{"type": "object"}'},
    "/schemas/ids/6": compiled(RECORD_FILE, references=[{"name": "features.proto", "subject": "proto", "version": 1}]),
    "/schemas/ids/7": {"schemaType": "PROTOBUF", "schema": 'syntax = "proto3"; message A {}'},
    "/subjects/proto/versions/1": compiled(FEATURES_FILE, id=8, subject="proto", version=1),
    f"/schemas/guids/{GUID}": ROUTES["/schemas/ids/1"],
}


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setattr("monitor.formats.registry.format.RETRY_SECONDS", 0)
    state = SimpleNamespace(fault=None, by_subject={})

    def answer(request, body):
        url = urlsplit(request.path)
        query = {name: value for name, [value] in parse_qs(url.query).items()}
        if state.fault:
            return None if state.fault == "hang up" else (state.fault, b"<html>")
        if request.headers["Authorization"] != f"Basic {base64.b64encode(b'user:hunter2').decode()}":
            return 401, {"error_code": 401, "message": "Unauthorized"}
        if found := state.by_subject.get(query.get("subject"), ROUTES).get(url.path):
            as_text = found.get("schemaType") == "PROTOBUF" and query.get("format") != "serialized"
            return 200, found | {"schema": 'syntax = "proto3";'} if as_text else found
        is_plain = "/guids/" in url.path or int(url.path.rpartition("/")[2]) >= 2**31
        return 404, {"error_code": 404 if is_plain else 40403, "message": "Not found"}

    with stand_in(answer) as state.url:
        yield state


def connect(registry, password="hunter2"):
    options = {
        "format": "registry",
        "registry_url": registry.url,
        "registry_username": "user",
        "registry_password": password,
    }
    settings = Settings(kafka={"bootstrap_servers": "x:1"}, topics={"input": "in"}, input=options)
    return make_format(settings, MemoryTransport())


def framed(schema, document):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, SCHEMAS[schema], document)
    return schema.to_bytes(5) + body.getvalue()


def messages(*values, partition=0):
    return [MemoryMessage("in", partition, offset, 0, None, value) for offset, value in enumerate(values)]


def test_each_message_is_read_by_its_own_schema(registry):
    decoded = connect(registry).decode(messages(framed(1, FIRST), None, framed(2, SECOND)))
    assert [(r.id, r.features, r.prediction) for r in decoded.records] == [
        ("7", {"age": 41.0}, "yes"),
        ("b", {"age": None, "born": "1990-01-02", "debt": "1.50"}, None),
    ]
    assert decoded.tombstones == 1


def test_a_topic_of_several_types_has_a_union_of_references(registry):
    [record] = connect(registry).decode(messages((10).to_bytes(5) + b"\2" + framed(2, SECOND)[5:])).records
    assert record.features["born"] == "1990-01-02"


def test_json_schema_and_protobuf_share_a_topic_with_avro(registry):
    nested_in_the_second = SchemaId("PROTOBUF", 6, None, [1, 0]).id_to_bytes()
    values = (5).to_bytes(5) + json.dumps(FIRST).encode(), nested_in_the_second + LOAN.SerializeToString()
    as_json, as_protobuf = connect(registry).decode(messages(*values)).records
    assert (as_json.id, as_json.features) == ("7", {"age": 41.0})
    assert {name: getattr(as_protobuf, name) for name in LOAN_AS_READ} == LOAN_AS_READ


def test_the_schema_may_be_named_by_a_guid_in_a_header_or_before_the_record(registry):
    body, context = framed(1, FIRST)[5:], SerializationContext("in", "value", [])
    name = SchemaId("AVRO", None, str(GUID))
    first, second = messages(header_schema_id_serializer(body, context, name), name.guid_to_bytes() + body)
    assert [r.id for r in connect(registry).decode([first._replace(headers=context.headers), second]).records] == [
        "7"
    ] * 2


def test_an_id_is_looked_up_in_the_context_of_the_topics_subject_and_then_without_it(registry):
    registry.by_subject["in-value"] = {"/schemas/ids/2": ROUTES["/schemas/ids/1"]}
    decoded = connect(registry).decode(messages((2).to_bytes(5) + framed(1, FIRST)[5:], framed(1, FIRST)))
    assert [r.features for r in decoded.records] == [{"age": 41.0}] * 2


@pytest.mark.parametrize("never", [2**63 - 1, -(2**63)])
def test_a_time_past_the_calendar_stays_a_number(registry, never):
    value = framed(4, {"features": {"millis": never, "micros": 0}, "until": 2**31 - 1})
    [record] = connect(registry).decode(messages(value)).records
    assert record.features == {"millis": never, "micros": "1970-01-01T00:00:00Z"}


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (b'{"features": [1]}', "Confluent's framing"),
        (b"\0", "Confluent's framing"),
        ((99).to_bytes(5) + b"\0", "does not have schema 99"),
        (framed(1, FIRST)[:-2], "does not fit Avro schema 1"),
        ((3).to_bytes(5) + b"\2" * 40 + b"\0", "refers to itself"),
        ((3).to_bytes(5) + b"\2" * 500_000 + b"\0", "refers to itself"),
        (b"\0\xff\0\0\1junk", "past the largest id"),
        (b"\1" + bytes(16) + b"junk", "does not have schema 00000000-"),
        ((5).to_bytes(5) + b"{", "not JSON"),
        ((6).to_bytes(5) + b"\2\x12", "a type that its Protobuf schema does not have"),
        ((6).to_bytes(5) + b"\4\2\0\xff", "does not fit Protobuf schema 6"),
        ((7).to_bytes(5) + b"\0", "as text only"),
    ],
    ids=range(12),
)
def test_a_bad_message_is_unreadable_and_the_next_is_read(registry, value, cause):
    decoded = connect(registry).decode(messages(value, framed(1, FIRST)))
    assert cause in str(decoded.unreadable[0].error)
    assert len(decoded.records) == 1


@pytest.mark.parametrize("fault", ["hang up", 503, 429, 404, 200])
def test_messages_wait_out_a_registry_outage_uncommitted(registry, fault):
    reader = connect(registry)
    known, new, later = messages(framed(1, FIRST), framed(2, SECOND), framed(1, FIRST))
    reader.decode([known])
    registry.fault = fault
    decoded = reader.decode([new, later])
    assert decoded.records == decoded.unreadable == []
    assert reader.finished_offsets() == {Partition("in", 0): 1}
    assert reader.partitions_to_pause() == {Partition("in", 0)}

    registry.fault = None
    assert [r.id for r in reader.decode([]).records] == ["b", "7"]
    assert reader.finished_offsets() == {Partition("in", 0): 3}
    assert reader.partitions_to_pause() == set()


def test_held_messages_are_dropped_with_their_partition(registry):
    reader = connect(registry)
    registry.fault = 503
    reader.decode(messages(framed(1, FIRST)) + messages(framed(2, SECOND), partition=1))
    reader.forget({Partition("in", 0)})
    registry.fault = None
    assert [r.id for r in reader.decode([]).records] == ["b"]


def test_a_wrong_password_is_an_error_and_no_dead_letter(registry):
    with pytest.raises(TransportError, match="denies access") as caught:
        connect(registry, "hunter3").decode(messages(framed(1, FIRST)))
    assert "hunter" not in str(caught.value)


def test_any_bytes_give_a_record_or_an_unreadable(registry):
    reader = connect(registry)

    @hypothesis_settings(suppress_health_check=list(HealthCheck))
    @given(
        st.sampled_from([b"", framed(1, FIRST)[:5], framed(1, FIRST)[:9], framed(2, SECOND)[:8], b"\0\0\0\0\6\4\2\0"]),
        st.binary(),
    )
    def check(start, rest):
        decoded = reader.decode(messages(start + rest))
        assert len(decoded.records) + len(decoded.unreadable) == 1

    check()
