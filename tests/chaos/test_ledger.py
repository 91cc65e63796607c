"""The suite is worth only as much as its ledger's power to object."""

import json

import pytest

from monitor.settings import TopicSettings
from monitor.transport.memory import MemoryMessage
from tests.chaos.ledger import BROKEN, Ledger

TOPICS = TopicSettings(input="in", verdicts="verdicts", review="review", dead_letter="dead", decisions="final")


def output(topic, name, offset=None, **fields):
    source = {} if offset is None else {"source": {"partition": 0, "offset": offset}}
    body = {"id": name, "audit": False, "snapshot": "s"} | source | fields
    return MemoryMessage(topic, 0, 0, 0, name.encode(), json.dumps(body).encode())


ACCEPTED, DOUBTED = output("verdicts", "a", decision="accept"), output("verdicts", "b", decision="review")
REVIEW, LETTER = output("review", "b", 1), output("dead", "in:0:2", 2)
WHOLE = [ACCEPTED, DOUBTED, REVIEW, LETTER]
HISTORY = {"a", "b", "c", "in:0:2"}


def ledger_of(outputs):
    ledger = Ledger(TOPICS)
    for offset, (key, headers) in enumerate([(b"a", []), (b"b", []), (None, [BROKEN])]):
        ledger.enter(MemoryMessage("in", 0, offset, 0, key, b"", headers))
    for message in outputs:
        ledger.enter(message)
    return ledger


def test_duplicates_are_counted_and_are_no_problem():
    ledger = ledger_of([*WHOLE, REVIEW, REVIEW, ACCEPTED])
    assert ledger.problems(HISTORY) == []
    assert ledger.outcomes() == {"accepted": 1, "reviewed": 1, "dead-lettered": 1}
    assert ledger.duplicates() == {"verdicts": 1, "review": 2, "dead": 0}


@pytest.mark.parametrize("missing", WHOLE)
def test_any_missing_output_is_a_loss(missing):
    ledger = ledger_of(message for message in WHOLE if message is not missing)
    assert ledger.problems(HISTORY)
    assert ledger.outcomes()["lost"] == 1


@pytest.mark.parametrize(
    ("extra", "problem"),
    [
        (output("verdicts", "a", decision="accept", audit=True), "promised a review"),
        (output("verdicts", "c", decision="accept"), "an id that no input has"),
        (output("verdicts", "in:0:2", decision="accept"), "broken records got a verdict"),
        (output("dead", "a", 0), "sound records became dead letters"),
        (output("review", "a", 1), "under another id"),
        (REVIEW._replace(key=b"other"), "has the key"),
    ],
)
def test_a_wrong_output_is_named(extra, problem):
    [found] = ledger_of([*WHOLE, extra]).problems(HISTORY)
    assert problem in found


def test_a_verdict_that_the_history_lacks_is_named():
    assert ledger_of(WHOLE).problems({"a"}) == ["1 verdicts are not in the history, such as b"]


MODEL, ANSWER, FALLBACK = (
    output("final", name, decided_by=by, answer="no")
    for name, by in (("a", "model"), ("b", "reviewer"), ("b", "fallback"))
)


@pytest.mark.parametrize(
    ("decisions", "problems"),
    [
        ([MODEL, ANSWER, ANSWER], []),
        ([ANSWER], ["1 records have no decision, such as a"]),
        ([MODEL, ANSWER, FALLBACK], ["1 records have decisions that differ, such as b"]),
        ([MODEL, FALLBACK], ["1 answers that came in time were not the decision, such as b"]),
    ],
)
def test_a_missing_changed_or_overridden_decision_is_named(decisions, problems):
    assert ledger_of([*WHOLE, *decisions]).problems_with_decisions({"b": "no"}) == problems
