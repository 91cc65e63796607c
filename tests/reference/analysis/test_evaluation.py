import numpy as np
import pytest

import reference
from reference.analysis.evaluation import evaluate_rows
from reference.core.options import Options
from reference.data.rows import labeled_rows
from reference.stats.risk_coverage import Curve, augrc
from reference.tables.table import as_table


def served(rows=1_200, *, blind_spot):
    """A model that knows the true probability, except in its blind spot, where it is confidently wrong."""
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, rows))
    share = 1 / (1 + np.exp(-4 * a))
    label = ((random.random(rows) < share) ^ (blind_spot & (b > 1.2))).astype(int)
    return {"a": a, "b": b, "label": label, "prediction": (share > 0.5) * 1, "confidence": np.maximum(share, 1 - share)}


def evaluate(columns, **options):
    options = Options(**options)
    return evaluate_rows(*labeled_rows(as_table(columns), options), options)


@pytest.fixture(scope="module")
def found():
    return evaluate(served(blind_spot=True))


def test_a_gain_over_the_models_confidence_is_reported(found):
    assert found.gain == "clear"
    assert found.scores["risk"].caught["0.1"] > found.scores["model_confidence"].caught["0.1"] + 0.1


def test_the_confidences_figures_are_those_of_sorting_by_it(found):
    columns = served(blind_spot=True)
    wrong = (columns["label"] != columns["prediction"])[np.argsort(columns["confidence"])]
    assert found.error == pytest.approx(wrong.mean())
    assert found.scores["model_confidence"].caught["0.05"] == pytest.approx(wrong[:60].sum() / wrong.sum())
    assert found.scores["model_confidence"].accepted_error[49] == pytest.approx(wrong[600:].mean(), abs=1e-6)


def test_calibration_exposes_an_overconfident_model(found):
    assert found.calibration["risk"].gap < 0.03 < 0.06 < found.calibration["model_confidence"].gap


def test_the_classes_add_up_to_the_review_rate(found):
    assert sum(own.rows * own.reviewed for own in found.classes) / found.rows == pytest.approx(0.1, abs=0.002)
    assert all(0 < own.miss < own.error for own in found.classes)


def test_the_cost_of_a_certificate_is_what_fit_gives(found):
    columns = served(blind_spot=True)
    cost = [cost for cost in found.costs if cost.certified][-1]
    manifest = reference.fit(columns, columns["label"], max_error=cost.max_error).manifest
    assert manifest.certified
    assert cost.observed < cost.certified == pytest.approx(manifest.expected.review_rate, abs=1e-6)
    assert found.costs[-1].certified is None
    assert "is not shown" in found.costs[-1].reason


def test_it_says_plainly_when_the_monitor_adds_nothing():
    found = evaluate(served(blind_spot=False))
    assert found.gain == "none"
    assert "adds nothing over the model's confidence" in found.conclusion


def test_no_score_finds_errors_that_fall_at_random():
    columns = served(blind_spot=False)
    wrong = np.random.default_rng(1).random(1_200) < 0.15
    prediction = (columns["a"] > 0) * 1
    found = evaluate({"a": columns["a"], "b": columns["b"], "prediction": prediction, "label": prediction ^ wrong})
    assert found.gain == "unknown"
    for name, score in found.scores.items():
        assert score.augrc > 0.88 * found.error / 2, f"{name} has seen the labels"


def test_labels_alone_judge_the_surrogate_and_say_so():
    found = evaluate({name: served(300, blind_spot=False)[name] for name in ("a", "b", "label")})
    assert (found.judges, found.gain) == ("surrogate", "unknown")
    assert "says nothing of your model" in found.conclusion


def test_weights_count_in_the_figures_and_rule_out_a_certificate():
    columns = served(300, blind_spot=False)
    wrong = columns["label"] != columns["prediction"]
    found = evaluate(columns | {"stands_for": 1 + 2 * wrong}, weight="stands_for")
    assert found.error == pytest.approx(np.average(wrong, weights=1 + 2 * wrong))
    assert {(cost.certified, "weighted" in cost.reason) for cost in found.costs} == {(None, True)}


def test_the_curve_encloses_the_augrc_even_with_ties_and_weights():
    random = np.random.default_rng(0)
    doubt, wrong, weights = random.integers(0, 5, 99) / 5, random.random(99) < 0.3, random.random(99)
    curve = Curve.of(doubt, wrong, weights)
    assert np.trapezoid(curve.slipped, curve.coverage) == pytest.approx(augrc(doubt, wrong, weights))
