import json
import math

import msgspec
import pytest
from hypothesis import example, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from monitor.formats import make_format, to_record
from monitor.messages.dead_letter import dead_letter
from monitor.messages.parsing import MAX_MESSAGE_BYTES, MAX_NESTING, parse_json
from monitor.settings import Settings
from monitor.transport.base import Partition
from monitor.transport.memory import MemoryMessage, MemoryTransport
from reference.core.errors import InputError
from reference.core.limits import MAX_FEATURES


def settings(**layout):
    return Settings(kafka={"bootstrap_servers": "unused:1"}, topics={"input": "in"}, input=layout)


def message(value, offset=0, partition=0, headers=()):
    data = value if value is None or isinstance(value, bytes) else json.dumps(value).encode()
    return MemoryMessage("in", partition, offset, 0, None, data, headers)


def decode(*values, **layout):
    messages = [message(value, offset) for offset, value in enumerate(values)]
    return make_format(settings(**layout), MemoryTransport()).decode(messages)


def test_every_field_of_the_standard_layout_is_read():
    fields = {
        "id": "a1",
        "features": {"age": 41, "job": "nurse"},
        "prediction": "yes",
        "probabilities": {"yes": 0.6, "no": 0.4},
        "confidence": 0.6,
        "model_version": "7",
        "context": {"url": "<script>"},
        "deadline": "2027-03-01T12:00:00Z",
    }
    sent = fields | {"origin": "ignored", "extra": 1}
    [record] = decode(sent).records
    assert msgspec.structs.asdict(record) == fields | {"origin": (message(sent),)}


@pytest.mark.parametrize(
    ("given_id", "expected"),
    [(12, "12"), (12.0, "12"), (2**70, str(2**70)), ("007", "007"), (None, "in:0:0"), ("", "in:0:0")],
)
def test_an_id_is_text_and_defaults_to_the_position(given_id, expected):
    assert decode({"id": given_id, "features": [1]}).records[0].id == expected


def test_what_python_writes_for_special_numbers_is_read():
    [record] = decode(b'\xef\xbb\xbf{"features": [NaN, Infinity, -Infinity, 1e999, "NaN"]}').records
    assert record.features == [None, math.inf, -math.inf, math.inf, "NaN"]


def test_other_layouts_are_read_by_dotted_path():
    sent = {"meta": {"uid": 5}, "request": {"instances": [[1, 2]]}, "out": [{"class": 1, "scores": [0.2, 0.8]}]}
    paths = {"id": "meta.uid", "features": "request.instances.0", "prediction": "out.0.class", "context": "out.9"}
    [record] = decode(sent, **paths, probabilities="out.0.scores", classes=[0, 1]).records
    assert (record.id, record.features, record.prediction, record.context) == ("5", [1, 2], 1, None)
    assert record.probabilities == {"0": 0.2, "1": 0.8}


def test_a_flat_message_can_be_its_own_features():
    [record] = decode({"age": 3, "prediction": "no"}, features=".").records
    assert (record.features["age"], record.prediction) == (3, "no")


def nested(depth):
    return b'{"features": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


BAD = {
    "not JSON": [b"", b"{", b"hello", b'{"features": [1]} x', '{"features": [1]}'.encode("utf-16-le")],
    "not UTF-8": [b'{"features": ["\xe9"]}', b"\xff\xfe"],
    "surrogate": [rb'{"features": ["\ud800"]}', rb'{"features": {"\udc00": NaN}}'],
    "thousands of digits": [b'{"features": [' + b"9" * 5_000 + b"]}"],
    "levels deep": [nested(MAX_NESTING + 1), nested(10_000), b"[NaN," + b"[" * 100_000],
    "the limit is": [b" " * (MAX_MESSAGE_BYTES + 1), {"features": [0] * (MAX_FEATURES + 1)}],
    "must be a JSON object": [b"null", b"3", b'"text"'],
    '"features" is missing': [{}, [], {"features": None}],
    '"features" must be an object or an array': [{"features": "1,2"}],
    '"id" must be text or a number': [{"id": True, "features": []}, {"id": {}, "features": []}],
    '"id" is longer': [{"id": "x" * 257, "features": []}, {"id": 10**300, "features": []}],
    '"model_version" must be': [{"model_version": [1], "features": []}],
    "input.classes": [{"features": [], "probabilities": [0.5, 0.5]}],
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_message_is_unreadable_with_its_cause_and_the_next_is_read(cause):
    decoded = decode(*BAD[cause], {"features": [1]})
    assert [cause in str(unreadable.error) for unreadable in decoded.unreadable] == [True] * len(BAD[cause])
    assert len(decoded.records) == 1


def test_messages_at_the_limits_are_read():
    many_shallow = {"features": {str(n): [n] for n in range(100)}, "context": "{[" * 100}
    assert (
        len(decode(nested(MAX_NESTING), many_shallow, {"id": "x" * 256, "features": [0] * MAX_FEATURES}).records) == 3
    )


def test_an_unreadable_message_keeps_its_own_id():
    assert [unreadable.id for unreadable in decode({"id": 5}, {"id": []}, b"{").unreadable] == ["5", None, None]


def test_offsets_follow_every_kind_of_message_until_the_partition_is_forgotten():
    reader = make_format(settings(), MemoryTransport())
    decoded = reader.decode([message({"features": []}, 4), message(None, 5), message(b"{", 9, partition=1)])
    assert decoded.tombstones == 1
    assert reader.finished_offsets() == {Partition("in", 0): 6, Partition("in", 1): 10}
    reader.forget([Partition("in", 0)])
    assert reader.finished_offsets() == {Partition("in", 1): 10}


def test_parsed_json_becomes_a_record_with_the_callers_default_id():
    record = to_record(parse_json(b'{"features": [1]}'), "http:1")
    assert (record.id, record.origin) == ("http:1", ())
    with pytest.raises(InputError, match="features"):
        to_record({}, "http:2")


texts = st.text(st.characters(), max_size=8) | st.just("\ud800")
values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers(-(10**400), 10**400) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
optional = dict.fromkeys(["id", "prediction", "probabilities", "model_version", "context"], values)
documents = st.fixed_dictionaries({"features": st.lists(values, max_size=3) | values}, optional=optional)
encoded = documents.map(lambda document: json.dumps(document).encode())
damaged = st.builds(lambda data, at, junk: data[:at] + junk + data[at + 1 :], encoded, st.integers(0, 60), st.binary())


@hypothesis_settings(max_examples=300)
@given(st.none() | st.binary() | encoded | damaged)
@example(b'{"features":[],"\x80":null}')
def test_any_bytes_give_a_record_an_unreadable_or_a_tombstone(value):
    decoded = decode(value)
    assert len(decoded.records) + len(decoded.unreadable) + decoded.tombstones == 1
    for record in decoded.records:
        assert 0 < len(record.id) <= 256
        assert json.loads(msgspec.json.encode(record), parse_constant=pytest.fail)["id"] == record.id
        general = to_record(parse_json(value), "in:0:0")
        assert msgspec.structs.astuple(record)[:-1] == msgspec.structs.astuple(general)[:-1]
    for unreadable in decoded.unreadable:
        assert json.loads(dead_letter(unreadable, settings()).value, parse_constant=pytest.fail)["error"]


@pytest.mark.parametrize("score", [0.3, [0.3]])
def test_one_score_is_that_of_the_second_of_two_classes(score):
    [record] = decode({"features": [1], "probabilities": score}, classes=["no", "yes"]).records
    assert record.probabilities == {"yes": 0.3}
