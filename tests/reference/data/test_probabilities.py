import json

import numpy as np
import pandas as pd
import pytest

import reference
from reference.core import InputError, Schema
from reference.data.tables.table import as_table
from reference.offline import batch_of
from tests.reference.samples import FEATURES, assert_same, fitted, loans, warned

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def read(classes, probabilities, prediction=None):
    schema = Schema(features=(), positions=(), outputs="probabilities", classes=classes)
    batch = batch_of(as_table({"probabilities": [probabilities, {"a": 1}], "prediction": [prediction, None]}), schema)
    return str(batch.errors[0]) if batch.errors[0] else (batch.predictions[0], batch.confidence[0], batch.rival[0])


@pytest.mark.parametrize(
    ("classes", "given", "prediction", "expected"),
    [
        ("abcd", {"a": 0.5, "c": 0.2}, None, ("a", 0.5, 0.2)),
        ("abcd", {"a": 0.5, "b": 0, "c": 0.2, "d": 0}, None, ("a", 0.5, 0.2)),
        ("abcd", {"b": 0.75}, None, ("b", 0.75, 0.25)),
        ("abcd", json.dumps({"b": 0.25}), None, ("b", 0.25, 0.25)),
        ("ab", {"b": 0.25}, None, ("a", 0.75, 0.25)),
        ("ab", {"b": 0.25}, "b", ("b", 0.25, 0.75)),
        ("ab", {"b": 0}, "a", ("a", 1, 0)),
    ],
)
def test_classes_may_be_left_out(classes, given, prediction, expected):
    assert read(tuple(classes), given, prediction) == expected


@pytest.mark.parametrize(
    ("classes", "given", "prediction", "cause"),
    [
        ("abcd", {"a": 0.7, "b": 0.6}, None, "must sum to 1: got 1.3"),
        ("abcd", {"a": 0, "b": 0}, None, "must sum to 1: got 0"),
        ("abc", {"a": 0.2, "b": 0.2, "c": 0.1}, None, "must sum to 1: got 0.5"),
        ("ab", {"a": 0.3, "b": 0.3}, None, "must sum to 1: got 0.6"),
        ("", {"a": 0.5}, None, "must sum to 1: got 0.5"),  # as in a snapshot of format 1
        ("ab", {"b": 1.5}, None, "from 0 to 1"),
        ("abcd", {"a": 0.5}, "d", "no entry in probabilities"),
        ("abcd", "{broken", None, "not an object of classes"),
        ("abcd", {}, "a", "probabilities are missing"),
    ],
)
def test_probabilities_that_cannot_be_are_invalid(classes, given, prediction, cause):
    assert cause in read(tuple(classes), given, prediction)


def test_one_score_gives_the_verdicts_of_both_in_every_form():
    known, traffic = loans(), loans(30, seed=1)
    expected, features = fitted(known).score(traffic), traffic[FEATURES]
    snapshot = reference.fit(known[FEATURES], known.label, probabilities=known.proba_yes, classes=["no", "yes"])
    for verdicts in (
        snapshot.score(traffic.drop(columns="proba_yes")),
        snapshot.score(features, probabilities=traffic.proba_yes.to_numpy(), classes=["no", "yes"]),
        snapshot.score(features, probabilities=[{"yes": share} for share in traffic.proba_yes]),
    ):
        np.testing.assert_allclose(verdicts.risk, expected.risk, atol=1e-6)


def test_outputs_and_labels_alone_give_calibrated_confidence(tmp_path):
    def logged(seed):
        """An overconfident model, whose few distinct confidences make most rows identical."""
        random = np.random.default_rng(seed)
        confidence = random.choice([0.8, 0.9, 0.99], 3_000)
        wrong, served = random.random(3_000) < 2 * (1 - confidence), random.integers(2, size=3_000)
        return pd.DataFrame({"prediction": served, "confidence": confidence, "label": served ^ wrong})

    snapshot, traffic = fitted(logged(0), max_error=0.15), logged(1)
    manifest, verdicts = snapshot.manifest, snapshot.score(traffic)
    assert (manifest.risk_model, manifest.labeled_rows, manifest.certified) == ("confidence", 3_000, True)
    assert "There is no feature" in warned(snapshot)
    np.testing.assert_allclose(verdicts.risk, 2 * (1 - traffic.confidence), atol=0.04)
    assert verdicts.measures == {}
    snapshot.save(tmp_path)
    assert_same(reference.load(tmp_path).score(traffic), verdicts)
    with pytest.raises(InputError, match="no usable feature column"):
        fitted(traffic.drop(columns="confidence"))
    with pytest.raises(InputError, match="no usable feature column"):
        fitted(traffic.assign(features=[["a"]] * len(traffic)))
