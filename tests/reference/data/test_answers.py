"""A model's outputs are read alike in a message, a table and the library."""

import json
import math

import numpy as np
import pytest

from harness.platform_logs import CLASSES, FEATURES, best_first, completion, label_scores, predictions
from monitor.formats import Paths, to_record
from monitor.messages.batching import batch_of_records
from reference import InputError
from reference.core import NO_CLASS, Options
from reference.data.answers import AnswerReader
from reference.data.tables.outputs import with_columns, with_outputs
from reference.data.tables.table import as_table
from reference.offline import labeled_rows
from reference.serving import Layout

ROWS = list(predictions(60))
X = {name: [one["features"][name] for one in ROWS] for name in FEATURES}
LABELS, SERVED = ([one[key] for one in ROWS] for key in ("label", "prediction"))
CONFIDENCE = [best_first(one)[0][1] for one in ROWS]
INTENTS = AnswerReader(["card_lost", "card_late", "no", "not sure"])


def logs(one, plus=0.0):
    return {name: math.log(share) + plus for name, share in one["shares"].items()}


SHAPES = {
    "labels and scores": label_scores,
    "the best only": lambda one: label_scores(one)[0],
    "side by side": lambda one: dict(
        zip(("labels", "scores"), map(list, zip(*best_first(one), strict=True)), strict=True)
    ),
    "logits": lambda one: {"logits": logs(one, 5)},
    "log-probabilities": lambda one: {"logprobs": logs(one)},
    "chat": lambda one: completion(one["prediction"].upper(), dict(best_first(one))),
    "top tokens": lambda one: [{"token": f" {name}", "logprob": own} for name, own in logs(one).items()],
}


def check(batch):
    assert batch.predictions.tolist() == SERVED
    np.testing.assert_allclose(batch.confidence, CONFIDENCE, atol=1e-3)


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_the_same_everywhere(shape):
    answers = list(map(SHAPES[shape], ROWS))
    for table in (
        with_columns(with_outputs(as_table(X), None, answers, None, None), label=LABELS),
        as_table(X | {"label": LABELS, "probabilities": answers}),
        as_table(X | {"label": LABELS, "whatever": list(map(json.dumps, answers))}),
    ):
        rows, roles = labeled_rows(table, Options())
        assert (roles.schema.names, roles.schema.outputs) == (FEATURES, "probabilities")
        check(rows.records)
    paths = Paths(Layout(), CLASSES)
    sent = [one | {"prediction": None, "probabilities": own} for one, own in zip(ROWS, answers, strict=True)]
    check(batch_of_records([to_record(one, "", paths) for one in sent], roles.schema))


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (lambda one: {f"logit_{name}": own for name, own in logs(one, -3).items()}, {}),
        (lambda one: {f"logit_{name}": own for name, own in logs(one, 2).items()}, {"probability_prefix": "logit_"}),
        (lambda one: {f"{name.upper()} LogProb": own for name, own in logs(one).items()}, {}),
        (lambda one: {"logit_leave": logs(one)["leave"] - logs(one)["stay"]}, {}),
        (lambda one: {"logits": json.dumps(logs(one, 1))}, {}),
        (lambda one: {"prediction": one["prediction"], "logprob": logs(one)[one["prediction"]]}, {}),
    ],
)
def test_a_columns_name_says_that_it_holds_logits_or_log_probabilities(columns, options):
    each = list(map(columns, ROWS))
    table = as_table(X | {"label": LABELS} | {name: [one[name] for one in each] for name in each[0]})
    rows, roles = labeled_rows(table, Options(**options))
    assert roles.schema.names == FEATURES
    check(rows.records)


def test_the_library_takes_an_array_of_logits():
    logits = np.array([list(logs(one, 7).values()) for one in ROWS])
    table = with_columns(with_outputs(as_table(X), None, {"logits": logits}, CLASSES, None), label=LABELS)
    check(labeled_rows(table, Options())[0].records)


@pytest.mark.parametrize(
    ("answer", "served", "expected"),
    [
        (
            completion("Card lost", {"Card": 0.6, " card": 0.2, "no": 0.2}, {" lost": 0.5, " la": 0.5}),
            "card_lost",
            [0.4, 0.4, 0.2, 0],
        ),
        (completion("No.", {"No": 0.5, "Not": 0.1, "I": 0.2}, {".": 1.0}), "no", [0.05, 0.05, 0.55, 0.15]),
        (
            completion(
                '{"no": "not sure"}', {'{"': 1}, {"no": 1}, {'": "': 1}, {"not": 0.7, "no": 0.3}, {" sure": 0.9}
            ),
            "not sure",
            [0, 0, 0.3, 0.7],
        ),
        (
            {
                "choices": [
                    {
                        "text": " no",
                        "logprobs": {"tokens": [" no"], "token_logprobs": [0.0], "top_logprobs": [{" no": 0.0}]},
                    }
                ]
            },
            "no",
            [0, 0, 1, 0],
        ),
    ],
)
def test_tokens_give_their_chance_to_the_classes_that_they_begin(answer, served, expected):
    found, rest = INTENTS.read(answer), (1 - sum(expected)) / 4
    assert found.prediction == served
    shares = [found.probabilities[name] for name in ("card_lost", "card_late", "no", "not sure")]
    assert shares == pytest.approx([share + rest for share in expected])


@pytest.mark.parametrize(
    "answer",
    [
        completion(None, refusal="No."),
        completion("Nobody can say", {"No": 0.9}, {"body": 0.9}),
        completion(""),
        {"choices": []},
        "x" * 5_000,
        "card",
    ],
)
def test_a_refusal_or_other_words_are_no_class(answer):
    assert INTENTS.read(answer) == (NO_CLASS, None, None)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"labels": ["no"], "scores": [0.5, 0.5]}, "1 labels and 2 scores"),
        ([{"label": "no", "score": 0.5}] * 2, "twice"),
        ([{"name": "no"}, {"name": "yes"}], "needs a"),
        ({"logits": [1, 2]}, "input.classes names 4"),
        ({"logits": {"no": "high"}}, "must be numbers"),
        (completion("no", {"no": 3.0}), "up to 0"),
        ({"error": "timed out"}, "no class and no probabilities"),
    ],
)
def test_a_damaged_answer_is_refused_with_the_cause(answer, cause):
    with pytest.raises(InputError, match=cause):
        INTENTS.read(answer)


def test_classes_that_are_named_like_an_answers_keys_stay_classes():
    shares = {"label": 0.2, "score": 0.3, "message": 0.4, "logits": 0.1}
    assert AnswerReader().read(shares) == (None, shares, None)
