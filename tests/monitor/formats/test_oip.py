import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.pairs import half, oip, request, response, tensor
from monitor.formats import join as progress
from monitor.transport.base import Partition
from reference.core.errors import InputError

REQUESTS, RESPONSES = Partition("in", 0), Partition("out", 0)


def pair(inputs=None, outputs=None, **options):
    return oip(**options).decode([request("a", 0, inputs), response("a", 0, outputs)])


@pytest.mark.parametrize("step", [1, -1])
def test_halves_are_joined_in_either_order(step):
    reader, halves = oip(), (request("a"), response("a"))
    assert reader.decode([halves[::step][0]]).records == []
    [record] = reader.decode([halves[::step][1]]).records
    assert (record.id, record.features, record.prediction, record.model_version) == ("a", [1, 2], "yes", "v1")
    assert record.origin == halves


@pytest.mark.parametrize("data", [[1, 2, 3, 4], [[1, 2], [3, 4]]])
def test_one_tensor_gives_an_array_a_row(data):
    outputs = [tensor("predict", [2], ["no", "no"]), tensor("predict_proba", [2, 2], [0.9, 0.1, 0.4, 0.6])]
    assert [
        (r.id, r.features, r.prediction, r.probabilities) for r in pair([tensor("x", [2, 2], data)], outputs).records
    ] == [
        ("a:0", [1, 2], "no", {"no": 0.9, "yes": 0.1}),
        ("a:1", [3, 4], "no", {"no": 0.4, "yes": 0.6}),
    ]


def test_a_tensor_a_column_gives_a_mapping_a_row():
    inputs = [tensor("age", [2], [41, None]), tensor("job", [2, 1], ["a", "b"]), tensor("text", [2, 2], [1, 2, 3, 4])]
    outputs = [tensor("class", [2, 1], [0, 1]), tensor("confidence", [2], [0.7, 0.8])]
    assert [(r.features, r.prediction, r.confidence) for r in pair(inputs, outputs, prediction="class").records] == [
        ({"age": 41, "job": "a", "text": [1, 2]}, 0, 0.7),
        ({"age": None, "job": "b", "text": [3, 4]}, 1, 0.8),
    ]


def test_a_data_frame_with_one_column_is_still_a_mapping():
    body = {"id": "a", "parameters": {"content_type": "pd"}, "inputs": [tensor("age", [1, 1], [41])]}
    assert oip().decode([half("in", body, 0), response("a")]).records[0].features == {"age": 41}


def test_probabilities_alone_serve_the_most_probable_class():
    [record] = pair([tensor("x", [3], [1, 2, 3])], [tensor("predict_proba", [2], [0.3, 0.7])]).records
    assert (record.features, record.prediction) == ([1, 2, 3], "yes")


@pytest.mark.parametrize(
    ("inputs", "outputs", "cause"),
    [
        ([tensor("x", [1, 3], [1, 2])], None, "shape [1, 3] and 2 values"),
        ([tensor("x", [2, 2], [1, 2, 3, 4])], None, "the response has 1 row"),
        ([tensor("x", [4], [1, 2, 3, 4])], [tensor("predict", [2], [0, 1])], "the response has 2 row"),
        ([tensor("x", [2, 2], [[1], [2, 3, 4]])], None, "differ in length"),
        ([tensor("x", [1], [1])] * 2, None, "same name"),
        ([{"name": "x"}], None, "the request is not Open Inference Protocol"),
        (None, [tensor("a", [1], [1]), tensor("b", [1], [1])], 'input.probabilities): got "a, b"'),
        (None, [tensor("predict", [1], [-1.3])], "neither classes nor probabilities"),
        (None, [tensor("predict", [1, 2], ["no", "yes"])], "not one class a row"),
        (None, [tensor("predict", [1001], [0] * 1001)], "1 to 1,000"),
        (None, [tensor("predict_proba", [1, 3], [0.2, 0.3, 0.5])], "input.classes names 2"),
        (None, [tensor("predict_proba", [1, 2], [None, 1])], "not a number"),
    ],
)
def test_both_halves_of_a_bad_pair_are_unreadable(inputs, outputs, cause):
    decoded = pair(inputs, outputs)
    assert [(u.message.topic, u.id) for u in decoded.unreadable] == [("in", "a"), ("out", "a")]
    assert cause in str(decoded.unreadable[0].error)


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        (request(None, key=b"a"), response(None, key=b"a"), {}),
        (request("a", key=b"customer"), response("a", key=b"other"), {}),
        (request(None, headers=[("ce_id", b"a")]), response("made-up", headers=[("Ce-Id", b"a")]), {}),
        (request("overridden", key=b"a", headers=[("mlserver-model", b"m")]), response("a"), {}),
        (request("a", headers=[("ce_id", b"1")]), response("a", headers=[("ce_id", b"2")]), {"join_by": "body"}),
    ],
)
def test_the_id_comes_from_a_header_the_body_or_the_key(first, second, options):
    assert [record.id for record in oip(**options).decode([first, second]).records] == ["a"]


def test_messages_that_cannot_be_joined_hold_nothing_back():
    reader = oip()
    decoded = reader.decode([request(None, 0), half("in", [], 1), request("a", 2)._replace(value=None)])
    assert (len(decoded.unreadable), decoded.tombstones) == (2, 1)
    assert reader.finished_offsets() == {REQUESTS: 3}


def test_a_message_is_committed_only_with_its_partner():
    reader = oip()
    reader.decode([request("a", 0), request("b", 1), request("c", 2), response("a", 0), response("c", 1)])
    assert reader.finished_offsets() == {
        REQUESTS: 1,
        RESPONSES: 1,
    }  # b waits, so c's request stays, so its response does
    reader.decode([response("b", 2)])
    assert reader.finished_offsets() == {REQUESTS: 3, RESPONSES: 3}


@pytest.mark.parametrize("seed", range(20))
def test_a_restart_at_any_commit_loses_nothing_and_splits_no_pair(seed):
    rng = random.Random(seed)
    order = sorted(range(60), key=lambda n: n + rng.uniform(0, 4))
    logs = {
        REQUESTS: [request(f"r{n}", n) for n in range(60)],
        RESPONSES: [response(f"r{n}", offset) for offset, n in enumerate(order)],
    }
    reader, judged, read = oip(), set(), dict.fromkeys(logs, 0)
    while min(read.values()) < 60:
        side = rng.choice([REQUESTS, RESPONSES])
        batch = logs[side][read[side] : read[side] + rng.randint(1, 6)]
        read[side] += len(batch)
        judged |= {record.id for record in reader.decode(batch).records}
        committed = reader.finished_offsets()
        passed = [{json.loads(m.value)["id"] for m in logs[key][: committed.get(key, 0)]} for key in logs]
        assert passed[0] == passed[1] <= judged
    assert reader.finished_offsets() == {REQUESTS: 60, RESPONSES: 60}


def test_endless_overlap_does_not_stop_commits(monkeypatch):
    monkeypatch.setattr(progress, "MAX_COMMIT_TRAIL", 20)
    reader = oip()
    reader.decode([request("0", 0)])
    for n in range(0, 200, 2):  # each slow response comes after the quick one that follows the next slow request
        requests = [request(str(n + 2), n + 1), request(str(n + 1), n + 2)]
        reader.decode([*requests, response(str(n + 1), n), response(str(n), n + 1)])
        assert n - 25 < reader.finished_offsets()[REQUESTS] <= n + 1


def test_a_message_expires_when_the_other_topic_has_moved_past_it():
    reader = oip()
    assert not reader.decode([request("lost", 0), request("b", 1, seconds=9), response("b", 0, seconds=10)]).unreadable
    [expired] = reader.decode([request("c", 2, seconds=11), response("c", 1, seconds=11)]).unreadable
    assert (expired.id, expired.reason) == ("lost", "expired")
    assert "no response with this id came to out partition 0 within 10 s" in str(expired.error)
    assert reader.finished_offsets() == {REQUESTS: 3, RESPONSES: 2}


@pytest.mark.parametrize("halves", [(request, response), (response, request)])
def test_catching_up_expires_nothing_and_pauses_the_leader(halves):
    reader = oip(join_buffer_bytes=20_000)
    leading, trailing = ([make(str(n), n, seconds=3600 * n) for n in range(50)] for make in halves)
    assert not reader.decode(leading).unreadable
    assert reader.partitions_to_pause() == {Partition(leading[0].topic, 0)}
    assert sum(len(reader.decode([message]).records) for message in trailing) == 50
    assert reader.partitions_to_pause() == set()


def test_topics_that_never_match_stay_bounded_and_keep_moving():
    reader, held = oip(join_buffer_bytes=20_000), 0
    logs = {REQUESTS: (request(f"a{n}", n) for n in range(500)), RESPONSES: (response(f"b{n}", n) for n in range(500))}
    for _ in range(300):
        batch = [next(log) for key, log in logs.items() if key not in reader.partitions_to_pause()]
        held += len(batch) - len(reader.decode(batch).unreadable)
        assert batch
        assert held < 30


def test_a_retried_request_is_joined_with_each_of_its_responses():
    assert len(oip().decode([request("a", 0), request("a", 1), response("a", 0), response("a", 1)]).records) == 2


def test_a_recreated_topic_gives_up_what_waited():
    reader = oip()
    reader.decode([request("old", 0)])
    decoded = reader.decode([request("new", 0), response("new", 0)])
    assert ([u.id for u in decoded.unreadable], [r.id for r in decoded.records]) == (["old"], ["new"])


def test_buffers_are_dropped_with_their_partitions():
    reader = oip()
    reader.decode([request("a"), request("b", partition=1)])
    reader.forget([REQUESTS, RESPONSES])
    assert reader.finished_offsets() == {Partition("in", 1): 0}
    assert [record.id for record in reader.decode([response("a"), response("b", partition=1)]).records] == ["b"]


def test_topics_partitioned_differently_are_refused():
    with pytest.raises(InputError, match="in has 2 partitions and out has 3"):
        oip(partitions=(2, 3))


cells = st.recursive(
    st.none() | st.floats() | st.text(max_size=2), lambda inner: st.lists(inner, max_size=2), max_leaves=3
)
names = st.sampled_from(["predict", "predict_proba", "confidence"])
tensors = st.builds(tensor, names, st.lists(st.integers(-1, 2), max_size=3), st.lists(cells, max_size=4))


@given(st.lists(tensors, max_size=2), st.lists(tensors, max_size=3))
def test_any_tensors_give_records_or_two_unreadables(inputs, outputs):
    decoded = pair(inputs, outputs)
    assert len(decoded.unreadable) == (0 if decoded.records else 2)
