"""Awkward records, from bytes on the input topic to what comes out."""

import json
import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
from harness.monitors import InMemory, strict_json, tables
from harness.traffic import NUMBERS, traffic
from monitor.formats.json import JsonFormat
from monitor.messages.record import STEM_BITS
from monitor.metrics import Registry
from monitor.settings import Settings
from monitor.snapshots.follower import InUse
from monitor.transport.memory import MemoryMessage
from monitor.worker.judge import Judge, audited
from monitor.worker.metrics import WorkerMetrics
from monitor.worker.routes import Routes
from monitor.worker.watch import StreamWatch
from tests.reference.samples import fitted, loans

RECORD = traffic(1, seed=5)[0][0]
FEATURES = RECORD["features"]


@pytest.fixture(scope="module")
def run(tmp_path_factory, loans_snapshot):
    with InMemory(tmp_path_factory.mktemp("records"), loans_snapshot).running("worker") as run:
        yield run


def verdict_of(run, **changes):
    run.process([RECORD | changes])
    return {
        name: value for name, value in run.read(run.topics.verdicts)[-1].items() if name not in ("scored_at", "digest")
    }


@pytest.mark.parametrize(
    "changes",
    [
        {
            "features": dict(reversed(FEATURES.items())),
            "probabilities": dict(reversed(RECORD["probabilities"].items())),
        },
        {"features": FEATURES | {"extra": [1, 2]}, "other": 1},
        {"features": {name: f" {value} " for name, value in FEATURES.items()}},
        {"features": list(FEATURES.values())},
        {"probabilities": {name: str(share) for name, share in RECORD["probabilities"].items()}},
    ],
    ids=["key order", "extra keys", "numbers as text", "an array", "probabilities as text"],
)
def test_another_spelling_gives_the_same_verdict(run, changes):
    assert verdict_of(run, **changes) == verdict_of(run)


def test_null_absent_and_nan_are_all_missing_and_counted(run):
    before = run.metric("missing_values_total", feature="x0")
    absent = verdict_of(run, features={name: value for name, value in FEATURES.items() if name != "x0"})
    assert absent["decision"] != "invalid"
    assert absent != verdict_of(run)
    for gap in (None, math.nan, "", "n/a"):
        assert verdict_of(run, features=FEATURES | {"x0": gap}) == absent
    assert run.metric("missing_values_total", feature="x0") == before + 5


def test_an_unseen_category_is_scored_and_counted(run):
    before = run.metric("unseen_categories_total", feature="job")
    pilot = verdict_of(run, features=FEATURES | {"job": "pilot"})
    assert pilot == verdict_of(run, features=FEATURES | {"job": "<script>"})
    assert pilot["decision"] != "invalid"
    assert run.metric("unseen_categories_total", feature="job") == before + 2


@pytest.mark.parametrize("value", [1e39, -1e200, 1000, math.inf, 10**400])
def test_a_wild_value_is_out_of_distribution_with_finite_scores(run, value):
    verdict = verdict_of(run, features=FEATURES | {"x3": value})
    assert (verdict["decision"], "out_of_distribution" in verdict["reasons"]) == ("review", True)
    assert all(math.isfinite(number) for number in [verdict["risk"], *verdict["measures"].values()])
    assert run.read(run.topics.review)[-1]["risk"] == verdict["risk"]
    assert 0 < run.metric("measure_sum") < math.inf


def test_predicting_a_class_that_the_reference_lacks_is_maximally_doubtful(run):
    verdict = verdict_of(run, prediction="maybe", probabilities={"maybe": 0.99, "no": 0.01})
    assert (verdict["decision"], verdict["risk"]) == ("review", 1)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"features": {"other": 1}}, "none of the features"),
        ({"features": [1, 2]}, "array of 7"),
        ({"features": FEATURES | {"x2": "about 5"}}, '"x2" must be a number'),
        ({"features": FEATURES | {"x2": [1]}}, '"x2" must be a number'),
        ({"features": FEATURES | {"job": {"a": 1}}}, '"job" must be a single value'),
        ({"probabilities": {"yes": 1.2, "no": -0.2}}, "from 0 to 1"),
        ({"probabilities": {"yes": 1, "no": 1, "maybe": 1}}, "sum to 1"),
        ({"probabilities": None, "confidence": 0.9}, "probabilities are missing"),
        ({"probabilities": "high"}, "must be an object"),
        ({"probabilities": {"1": 0.5, "1.0": 0.5}}, "named twice"),
        ({"prediction": "maybe"}, "no entry in probabilities"),
    ],
)
def test_an_invalid_record_is_dead_lettered_with_the_cause(run, changes, cause):
    verdict = verdict_of(run, **changes)
    assert (verdict["decision"], verdict["risk"], verdict["audit"]) == ("invalid", None, False)
    letter = run.read(run.topics.dead_letter)[-1]
    assert cause in letter["error"] == verdict["error"]
    assert json.loads(letter["value"]) == RECORD | changes


@pytest.mark.parametrize(
    "value", [b"not JSON", b'"\xff"', b"[" * 10_000 + b"]" * 10_000, b"x" * (2**20 - 10), b""], ids=len
)
def test_unreadable_bytes_are_dead_lettered_and_the_next_record_is_scored(run, value):
    offset, verdicts = len(run.transport.messages(run.topics.input)), len(run.read(run.topics.verdicts))
    run.process([value, RECORD])
    assert run.read(run.topics.dead_letter)[-1]["source"]["offset"] == offset
    assert len(run.read(run.topics.verdicts)) == verdicts + 1


def test_a_tombstone_is_skipped_and_counted(run):
    before = run.metric("records_total"), run.metric("tombstones_total")
    run.process([None])
    assert (run.metric("records_total"), run.metric("tombstones_total")) == (before[0], before[1] + 1)


def test_without_an_id_a_record_is_named_by_its_position(run):
    offset = len(run.transport.messages(run.topics.input))
    assert verdict_of(run, id=None)["id"] == f"loans:0:{offset}"


def test_the_audit_is_a_fair_sample_even_of_stems_that_count_up():
    picked = audited(stems := np.arange(200_000) << STEM_BITS, 0.01)
    assert picked.mean() == pytest.approx(0.01, abs=0.001)
    assert all(0.007 < picked[digit::10].mean() < 0.013 for digit in range(10))
    assert (audited(stems, 0).any(), audited(stems, 1).all()) == (False, True)


def outputs(snapshot, values, tmp_path):
    """The strict JSON that the worker would send for one batch, by topic."""
    settings = Settings(**tables(tmp_path))
    messages = [MemoryMessage("loans", 0, offset, 0, None, value) for offset, value in enumerate(values)]
    decoded, routes = JsonFormat(settings.input).decode(messages), Routes(settings)
    sent = routes.for_unreadable(decoded.unreadable)
    if decoded.records:
        metrics = WorkerMetrics(Registry("loans"))
        judge = Judge(settings.policy, StreamWatch("loans", tmp_path, metrics), metrics)
        judged = judge.decide(InUse.of(snapshot), decoded.records)
        sent += routes.for_judged(judged)
        judge.account(judged)
    topics = {
        "verdicts": settings.topics.verdicts,
        "dead": settings.topics.dead_letter,
        "reviews": settings.topics.review,
    }
    bodies = [(message.topic, strict_json(message.value) | {"scored_at": None}) for message in sent]
    return SimpleNamespace(**{name: [body for at, body in bodies if at == topic] for name, topic in topics.items()})


def test_an_embedding_is_a_list_valued_feature(tmp_path):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(200, 8)) + np.repeat([[2], [-2]], 100, axis=0)
    snapshot = reference.fit(pd.DataFrame({"text": list(vectors)}), np.repeat(["a", "b"], 100))
    vector = vectors[0].tolist()
    bodies = [{"text": vector}, {"text": [10 * number for number in vector]}, vector, {"text": vector[:-1]}]
    named, longer, bare, short = outputs(
        snapshot, [json.dumps({"id": "e", "features": b}).encode() for b in bodies], tmp_path
    ).verdicts
    assert (named["prediction"], named) == ("a", bare)
    assert longer["risk"] == pytest.approx(named["risk"], rel=1e-4)
    assert "list of 8" in short["error"]


ANYTHING = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers()
    | st.text(max_size=5)
    | st.sampled_from(["yes", "no", "1e5"]),
    lambda inner: st.lists(inner, max_size=8) | st.dictionaries(st.sampled_from(["yes", "no", "", "x0"]), inner),
    max_leaves=8,
)
DAMAGED = st.builds(
    lambda features, fields: json.dumps(RECORD | {"features": FEATURES | features} | fields).encode(),
    st.dictionaries(st.sampled_from([*NUMBERS, "job"]), ANYTHING, max_size=2),
    st.dictionaries(st.sampled_from([*RECORD, "confidence", "model_version", "context"]), ANYTHING, max_size=1),
)


@given(st.lists(DAMAGED | st.binary(max_size=30), min_size=1, max_size=6))
def test_any_bytes_give_a_verdict_or_a_dead_letter_whatever_else_is_in_the_batch(
    loans_snapshot, tmp_path_factory, values
):
    folder = tmp_path_factory.getbasetemp()
    together = outputs(loans_snapshot, values, folder)
    valid = [verdict for verdict in together.verdicts if verdict["decision"] != "invalid"]
    assert len(valid) + len(together.dead) == len(values)
    for verdict in valid:
        assert all(math.isfinite(number) for number in [verdict["risk"], *verdict["measures"].values()])
        assert verdict["decision"] == "review" or verdict["risk"] <= verdict["threshold"]
    alone = [verdict for value in values for verdict in outputs(loans_snapshot, [value], folder).verdicts]
    parts = ("decision", "risk", "measures")
    assert [[v[part] for part in parts] for v in alone] == [[v[part] for part in parts] for v in together.verdicts]


def test_one_score_gives_the_verdict_of_both(run):
    one, both = verdict_of(run, probabilities={"yes": RECORD["probabilities"]["yes"]}), verdict_of(run)
    assert (one["decision"], one["risk"]) == (both["decision"], pytest.approx(both["risk"], abs=1e-6))
    assert "expected_cost" not in one


def test_an_amount_comes_from_the_features_or_the_context_even_with_no_feature_to_score(tmp_path):
    known = loans(300).drop(columns=["age", "city"])
    snapshot = fitted(known, ignore=["income"], cost_scale={"yes": "income"})
    record = {"features": {}, "probabilities": {"no": 0.9}}
    sent = [{"context": {"income": 1}}, {"features": {"income": 1}}, {"context": {"income": 1e9}}, {"context": "text"}]
    with InMemory(tmp_path, snapshot).running("worker") as run:
        run.process([record | {"id": str(at)} | changes for at, changes in enumerate(sent)])
        verdicts, reviews = run.read(run.topics.verdicts), run.read(run.topics.review)
    assert [verdict["reasons"] for verdict in verdicts] == [[], [], ["high_stakes"], ["high_stakes"]]
    assert verdicts[0]["expected_cost"] == verdicts[1]["expected_cost"] < 1
    assert {review["id"]: review["expected_cost"] for review in reviews}["3"] is None
