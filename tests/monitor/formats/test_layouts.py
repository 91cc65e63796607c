"""Expressions, batches, and what is past their limits."""

import base64
import json

import pytest
from pydantic import ValidationError

from harness.platform_logs import LOGS, predictions
from monitor.formats import make_format
from monitor.messages.record import has_own_id
from monitor.settings import InputSettings, Settings
from monitor.transport.base import Partition
from monitor.transport.memory import MemoryMessage, MemoryTransport

ROWS = list(predictions(40))


def reader(**layout):
    (transport := MemoryTransport()).create_topic("in")
    return make_format(Settings(kafka={"bootstrap_servers": "x:1"}, topics={"input": "in"}, input=layout), transport)


def messages(*values):
    return [MemoryMessage("in", 0, at, 0, None, json.dumps(value).encode(), ()) for at, value in enumerate(values)]


def decode(*values, **layout):
    return reader(**layout).decode(messages(*values))


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ("x-y.user name.@v.0", {"x-y": {"user name": {"@v": [{"a": 1}]}}}),
        ("0.1", {"0": [None, {"a": 1}]}),
        ('"a.b"', {"a.b": {"a": 1}}),
        ("from_json(body).x", {"body": '{"x": {"a": 1}}'}),
        ("from_json(from_base64(body))", {"body": base64.b64encode(b'{"a": 1}').decode()}),
        ("from_csv(body) | to_object([0], [1])", {"body": "a\r\n1\r\n"}),
        ("from_text(body)[1]", {"body": '{"a": 0}\n{"a": 1}\n'}),
        ("parts[?kind == 'x'] | [0].value", {"parts": [{"kind": "y"}, {"kind": "x", "value": {"a": 1}}]}),
    ],
)
def test_a_place_is_a_dotted_path_or_jmespath(place, message):
    assert [record.features for record in decode(message, features=place).records] == [{"a": 1}]


@pytest.mark.parametrize(
    "rows",
    [[{"a": 1}, {"a": 2}], {"a": [1, 2]}, {"columns": ["a"], "index": [0, 1], "data": [[1], [2]]}],
)
@pytest.mark.parametrize(
    "answer",
    [
        [[0.75, 0.25], [0.25, 0.75]],
        {"no": [0.75, 0.25], "yes": [0.25, 0.75]},
        {"labels": ["yes", "no"], "scores": [[0.25, 0.75], [0.75, 0.25]]},
        {"labels": [["no", "yes"], ["yes", "no"]], "scores": [[0.75, 0.25], [0.75, 0.25]]},
        [{"0": 0.75, "1": 0.25}, {"0": 0.25, "1": 0.75}],
    ],
)
def test_each_row_of_a_batch_gets_its_own_answer(rows, answer):
    records = decode({"id": 7, "x": rows, "y": answer}, rows="x", answer="y", classes=["no", "yes"]).records
    assert [(one.id, one.features, one.probabilities["yes"]) for one in records] == [
        ("7:0", {"a": 1}, 0.25),
        ("7:1", {"a": 2}, 0.75),
    ]


def test_rows_take_their_own_ids_or_else_the_messages_place():
    batch = {"x": [[1], [2]], "prediction": ["a", "b"]}
    records = decode(batch | {"id": ["p", 9]}, batch, rows="x").records
    assert [(one.id, has_own_id(one)) for one in records] == [
        ("p", True),
        ("9", True),
        ("in:0:1:0", False),
        ("in:0:1:1", False),
    ]


def test_a_path_that_reads_only_a_batchs_first_row_says_so_once(caplog):
    assert len(decode({"x": [[1]]}, {"x": [[1], [2]]}, {"x": [[1], [2]]}, features="x.0").records) == 3
    assert caplog.text.count("use input.rows") == 1


def test_deletions_and_failed_requests_are_skipped_and_counted():
    change, call = LOGS["debezium"](ROWS)[0], LOGS["databricks"](ROWS)[0]
    wrapped = {"schema": {}, "payload": change}
    for decoded in (
        decode(wrapped, change | {"op": "d", "after": None}, layout="debezium"),
        decode(call, call | {"status_code": 400, "response": "Bad request"}, layout="databricks"),
    ):
        assert ([one.id for one in decoded.records], decoded.tombstones, decoded.unreadable) == (["c0"], 1, [])


def test_a_request_is_committed_only_with_its_response():
    pairs, log = reader(layout="azure-ml"), messages(*LOGS["azure-ml"](ROWS)[:4])
    assert len(pairs.decode(log[:3]).records) == 1
    assert pairs.finished_offsets() == {Partition("in", 0): 2}
    [record] = pairs.decode(log[3:]).records
    assert (record.origin, pairs.finished_offsets()) == (tuple(log[2:]), {Partition("in", 0): 4})


@pytest.mark.parametrize(
    ("layout", "message", "cause"),
    [
        ({"rows": "x"}, {"x": [[1]] * 1001}, "1 to 1,000"),
        ({"rows": "x"}, {"x": [[1], [2]], "prediction": "a"}, "2 row(s) and 1 answers"),
        ({"rows": "x"}, {"x": [[1]], "prediction": ["a", "b"]}, "1 row(s) and 2 answers"),
        ({"rows": "x"}, {"x": {"columns": ["a"], "data": [[1, 2]]}}, "its 1 columns"),
        ({"rows": "x", "answer": "y"}, {"x": [[1]]}, "answer is missing"),
        ({"rows": "x"}, {"x": [[1]] * 1000, "context": "a" * 10**5}, "what the rows share"),
        ({"rows": "from_csv(x)"}, {"x": "1\n" * 10**6}, "1,000 lines"),
        ({"rows": "from_csv(x)"}, {"x": "1," * 10**6}, "cells of CSV"),
        ({"rows": "from_csv(x)"}, {"x": '"secret'}, "not CSV"),
        ({"features": "from_base64(x)"}, {"x": "secret!"}, "base64"),
        ({"features": "from_json(x)"}, {"x": "[" * 40 + "]" * 40}, "levels deep"),
        ({"features": "abs(x)"}, {"x": "secret"}, "abs() cannot take string"),
        ({"features": "x" + "|[@,@]" * 28}, {"x": 1}, "steps, the limit"),
        ({"features": "x" + "|[@,@][]" * 28}, {"x": [1]}, "steps, the limit"),
        ({"features": "x[*].[@]"}, {"x": [0] * 400_000}, "steps, the limit"),
        ({"features": "join(x, y)"}, {"x": "a" * 10**5, "y": ["b"] * 10**5}, "characters, the limit"),
    ],
)
def test_what_does_not_suit_the_layout_or_the_limits_is_a_dead_letter(layout, message, cause):
    [letter] = decode(message, **layout).unreadable
    assert cause in letter.error.cause
    assert "secret" not in letter.error.cause


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"features": "a[" + "0" * 2000 + "]"}, "the limit is 2,000"),
        ({"features": "[" * 900 + "a" + "]" * 900}, "levels deep"),
        ({"features": "a[?"}, "is not JMESPath"),
        ({"features": "P(yes)"}, "unknown function"),
        ({"features": "[&a]"}, "outside of a function"),
        ({"features": "a..b"}, "dotted path"),
        ({"layout": "sage"}, "one of sagemaker"),
        ({"join_id": "a"}, "go together"),
        ({"format": "kserve", "rows": "a"}, "has its own layout"),
    ],
)
def test_a_bad_place_is_refused_with_the_settings(keys, cause):
    with pytest.raises(ValidationError, match=cause):
        InputSettings(**keys)


def test_reviewers_are_not_shown_outputs_that_an_expression_takes_from_the_features():
    settings = InputSettings(features="row", prediction="row.y", probabilities='{a: row."p a", b: row.p[1], c: other}')
    assert settings.outputs_among_features == {"y", "p a", "p"}
