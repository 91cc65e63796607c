"""The bodies that model servers write: KServe's v1 and v2, Seldon's protobuf, and one probability a row."""

import base64
import json

import pytest

from harness.pairs import TYPE, binary_body, field, half, joined, oip, packed, proto_tensor, request, response, tensor

ROWS = {"inputs": [tensor("x", [2, 1], [1, 2])]}
SCORED = [("yes", {"no": 0.25, "yes": 0.75}), ("no", {"no": 0.875, "yes": 0.125})]
PROTO_ANSWER = proto_tensor("predict", "BYTES", [1], field(8, "yes"))


def answers(decoded):
    assert not decoded.unreadable
    return [(record.prediction, record.probabilities) for record in decoded.records]


@pytest.mark.parametrize(
    ("body", "features"),
    [
        ({"instances": [[1, 2], [3, None]]}, [[1, 2], [3, None]]),
        ({"inputs": [[1, 2], [3, 4]]}, [[1, 2], [3, 4]]),
        ({"instances": ["good", "bad"]}, [["good"], ["bad"]]),
        ({"instances": [{"age": 41}, {"age": 20}]}, [{"age": 41}, {"age": 20}]),
        ({"instances": [{"age": [41]}, {"age": [20]}]}, [{"age": 41}, {"age": 20}]),
        ({"instances": [{"age": [41, 20]}]}, [{"age": 41}, {"age": 20}]),
        ({"instances": [[{"age": 41}, {"age": 20}]]}, [{"age": 41}, {"age": 20}]),
        ({"instances": [{"vector": [1, 2]}, {"vector": [3, 4]}]}, [{"vector": [1, 2]}, {"vector": [3, 4]}]),
    ],
)
def test_each_v1_instance_is_a_row(body, features):
    records = joined(body, {"predictions": ["no", "yes"]}).records
    assert [(r.id, r.features, r.prediction) for r in records] == [
        ("a:0", features[0], "no"),
        ("a:1", features[1], "yes"),
    ]


@pytest.mark.parametrize(
    "predictions",
    [
        [0.75, 0.125],
        [[0.75], [0.125]],
        [[0.25, 0.75], [0.875, 0.125]],
        [{"yes": 0.75, "no": 0.25}, {"yes": 0.125, "no": 0.875}],
        [{"predict": "yes", "predict_proba": [0.25, 0.75]}, {"predict": "no", "predict_proba": [0.875, 0.125]}],
    ],
)
def test_v1_predictions_may_be_probabilities(predictions):
    assert answers(joined({"instances": [[1], [2]]}, {"predictions": predictions})) == SCORED


@pytest.mark.parametrize("name", ["predict", "predict_proba", "output-0", "dense_3"])
@pytest.mark.parametrize(
    ("shape", "data"), [([2], [0.75, 0.125]), ([2, 1], [0.75, 0.125]), ([2, 2], [0.25, 0.75, 0.875, 0.125])]
)
def test_a_v2_output_of_any_name_may_be_probabilities(name, shape, data):
    assert answers(joined(ROWS, {"outputs": [tensor(name, shape, data)]})) == SCORED


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        ([0, 1], {"classes": [0, 1]}, [(0, None), (1, None)]),
        ([0.0, 1.0], {"classes": [0, 1]}, [(0, None), (1, None)]),
        ([2.0, 1.0], {"classes": []}, [(2, None), (1, None)]),
        ([0.5, 1.0], {"classes": [0.5, 1, 1.5]}, [(0.5, None), (1, None)]),
        ([0.5, 1.0], {"classes": [0, 1]}, [("0", {"0": 0.5, "1": 0.5}), ("1", {"0": 0, "1": 1})]),
        ([0, 1], {"classes": [0, 1], "probabilities": "predict"}, [("0", {"0": 1, "1": 0}), ("1", {"0": 0, "1": 1})]),
        ([0.0, 1.0], {}, [("no", {"no": 1, "yes": 0}), ("yes", {"no": 0, "yes": 1})]),
        ([0.99, 0.25], {"classes": []}, [(None, 0.99), (None, 0.25)]),
    ],
)
def test_one_number_a_row_is_a_class_only_if_it_can_be(data, options, expected):
    assert answers(joined(ROWS, {"outputs": [tensor("output-0", [2], data)]}, **options)) == expected


@pytest.mark.parametrize(
    ("asked", "answered", "cause"),
    [
        ({"instances": [[1]]}, {"predictions": [0, 1]}, "1 instance(s), but the response has 2"),
        ({"instances": [[1]]}, {"explanations": []}, '"predictions" is missing'),
        ({"instances": {}}, {"predictions": [0]}, "must be an array, not an object"),
        ({"instances": [1] * 1001}, {"predictions": [0] * 1001}, "1 to 1,000"),
        ({"instances": [1, 2]}, {"predictions": [{"a": 1}, {"b": 1}]}, "the same keys"),
        ({"instances": [1, 2]}, {"predictions": [[0.5, 0.5], [1.0]]}, "differ in length"),
        ({"instances": [1]}, {"predictions": [[-2.5, 3.5]]}, "neither classes nor probabilities"),
        (proto_tensor("x", "FP32", [1, 1]) + field(7, b"abc"), PROTO_ANSWER, "no whole number of FP32"),
        (proto_tensor("x", "FP8", [1, 1]) + field(7, b"a"), PROTO_ANSWER, "no known datatype"),
        (proto_tensor("x", "BYTES", [1]) + field(7, b"\xff\xff\xff\xffa"), PROTO_ANSWER, "end inside a value"),
        (proto_tensor("x", "BYTES", [1], field(8, b"\xff")), PROTO_ANSWER, "not UTF-8"),
        (proto_tensor("x", "FP32", [2**31, 2**31]), PROTO_ANSWER, "and 0 values"),
        (binary_body("inputs", "x", "INT8", [2], b"ab")[:-1], PROTO_ANSWER, "does not fit the bytes"),
        (binary_body("inputs", "x", "INT8", [2], b"ab") + b"c", PROTO_ANSWER, "belong to no tensor"),
        (b"\nneither", PROTO_ANSWER, "not JSON"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(asked, answered, cause):
    decoded = joined(asked, answered)
    assert not decoded.records
    assert cause in str(decoded.unreadable[0].error)


@pytest.mark.parametrize(
    ("datatype", "raw", "features"),
    [
        ("BOOL", b"\1\0", [True, False]),
        ("UINT8", b"\xff\1", [255, 1]),
        ("INT16", packed([-2, 300], "<i2"), [-2, 300]),
        ("UINT64", packed([2**64 - 1, 0], "<u8"), [2**64 - 1, 0]),
        ("FP16", packed([1.5, -2], "<f2"), [1.5, -2]),
        ("BF16", b"\xc0\x3f\x00\xc0", [1.5, -2]),
        ("FP32", packed([0.1, float("nan")], "<f4"), [0.1, None]),
        ("FP64", packed([0.1, 1e300], "<f8"), [0.1, 1e300]),
        ("BYTES", b"\2\0\0\0\xc3\xa9\0\0\0\0", ["é", ""]),
    ],
)
def test_raw_contents_of_every_datatype(datatype, raw, features):
    described, asked_for = proto_tensor("x", datatype, [1, 2]), field(6, field(1, "predict"))
    for asked in (
        field(1, "m" * ord("{")) + described + asked_for + field(7, raw),  # begins like JSON: a new line and a brace
        described + field(6, raw),  # another model's response, which Seldon passes on as it is
        binary_body("inputs", "x", datatype, [1, 2], raw),
    ):
        [record] = joined(asked, PROTO_ANSWER).records
        assert (record.features, record.prediction) == (features, "yes")


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    "halves",
    [
        [request(None, key=b"k"), response("made-up", key=b"k")],
        [request("own", key=b"k"), response("made-up", key=b"k", headers=[("x-seldon-route", b":m_1:")])],
        [request("own", key=b"k", headers=[("seldon-model", b"m")]), response("made-up", key=b"k")],
        [
            half("in", field(3, "own") + proto_tensor("x", "INT8", [1]) + field(7, b"a"), key=b"k"),
            half("out", field(3, "made-up") + PROTO_ANSWER, key=b"k"),
        ],
    ],
)
def test_seldon_keeps_the_key_and_makes_up_the_responses_id(halves, step):
    assert [record.id for record in oip().decode(halves[::step]).records] == ["k"]


def test_a_shared_key_does_not_pair_messages_that_have_ids_of_their_own():
    messages = [request("a", 0, key=b"7"), request("7", 1, key=b"8"), response("b", 0, key=b"7")]
    assert [record.origin[0].offset for record in oip().decode([*messages, response("7", 1, key=b"8")]).records] == [1]


def event(mode, side, body, offset):
    attributes = {"specversion": "1.0", "id": "a", "type": TYPE + side}
    if mode == "binary":
        return half("in", body, offset, headers=[(f"ce_{name}", text.encode()) for name, text in attributes.items()])
    text = json.dumps(body)
    data = {
        "object": {"data": body},
        "text": {"data": text},
        "base64": {"data_base64": base64.b64encode(text.encode()).decode()},
    }
    return half("in", attributes | data[mode], offset)


@pytest.mark.parametrize("mode", ["binary", "object", "text", "base64"])
def test_knative_writes_both_halves_to_one_topic_with_no_key(mode):
    messages = [event(mode, "response", {"predictions": ["yes"]}, 0), event(mode, "request", {"instances": [[1]]}, 1)]
    [record] = oip(format="kserve", responses=None).decode(messages).records
    assert (record.id, record.features, record.prediction, record.origin[0].offset) == ("a", [1], "yes", 1)


def test_on_one_topic_the_body_tells_a_request_from_a_response():
    asked = half("in", {"id": "a", "outputs": [{"name": "predict"}]} | ROWS, 0)
    answered = response("a", 1, [tensor("predict", [2], [0, 1])], topic="in")
    decoded = oip(responses="in").decode([asked, answered, half("in", PROTO_ANSWER, 2, key=b"b")])
    assert [record.id for record in decoded.records] == ["a:0", "a:1"]
    assert "use two topics" in str(decoded.unreadable[0].error)


@pytest.mark.parametrize("empty", [b"", None])
def test_a_logged_health_check_is_skipped_whether_or_not_it_was_answered(empty):
    reader, asked = oip(responses="in"), event("binary", "request", b"", 0)._replace(value=empty)
    decoded = reader.decode([asked, event("binary", "response", {"name": "m", "ready": True}, 1)])
    assert (decoded.records, decoded.unreadable, decoded.tombstones) == ([], [], 2)
    decoded = reader.decode([asked._replace(offset=2), request("later", 3, seconds=60)])
    assert (decoded.unreadable, decoded.tombstones) == ([], 1)
