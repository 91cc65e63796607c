import numpy as np
import pytest
from markupsafe import escape

import reference
from reference.core.options import Options
from reference.data.rows import labeled_rows
from reference.data.tables.table import as_table
from reference.pages import evaluation_page
from reference.reports.conclusion import compare
from reference.reports.evaluation import _consistent, evaluate_rows
from reference.reports.pages.page import labels
from reference.snapshot.manifest import Certificate
from reference.stats.risk_coverage import Curve, augrc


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
    assert "is not proven" in found.costs[-1].reason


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


def test_a_lead_at_other_review_rates_is_not_claimed_for_this_one():
    wrong = np.arange(1_000) < 100
    peer = np.where(np.arange(1_000) < 50, 1.0, 0.5 - wrong / 2)  # half of the errors first, and the rest last
    doubt = np.where(np.arange(1_000) >= 960, 1.0, wrong / 2)  # 40 correct rows first, and then every error
    early, late = (compare(doubt, peer, 1.0 * wrong, np.ones(1_000), rate) for rate in (0.05, 0.2))
    assert (early.gain, late.gain) == ("none", "clear")
    assert early.interval[0] < early.monitor - early.peer < early.interval[1] < 0


def test_of_two_equally_good_scores_one_is_seldom_called_clearly_better():
    random, clear = np.random.default_rng(0), 0
    for _ in range(40):
        wrong = random.random(300) < 0.15
        doubt, peer = wrong + random.normal(size=(2, 300))
        clear += compare(doubt, peer, 1.0 * wrong, np.ones(300), 0.1).gain == "clear"
    assert clear <= 3


@pytest.fixture(scope="module")
def rare():
    """The model always serves the common class, and nothing tells the rare one apart."""
    random = np.random.default_rng(0)
    truth = np.where(random.random(3_000) < 0.03, "rare", "common")
    return {"label": truth, "prediction": ["common"] * 3_000, "confidence": random.uniform(0.9, 1, 3_000)}


def test_a_badly_served_class_leads_the_conclusion_and_the_page(rare):
    found = evaluate(rare, review_rate=0.025)
    assert [own.badly_served for own in found.classes] == [True, False]
    assert found.conclusion.startswith("A class is badly served.")
    assert '"rare", 100% are predicted wrongly, and at 2.5% review' in found.conclusion
    assert "0.025" in found.scores["risk"].caught
    page = evaluation_page("rows.csv", found)
    assert 'class="lead bad"' in page
    assert 'class="lead clear"' in evaluation_page("rows.csv", found.model_copy(update={"gain": "clear"}))
    assert page.index("Each true class") < page.index("<h2>Errors caught")
    assert all(str(escape(target.reason)) in page for target in found.costs)


def test_a_stricter_target_never_needs_fewer_labels():
    estimates = [(160_000, False), (25_000, True), (400_000, True)]
    refusals = [
        (
            None,
            Certificate(calibration_rows=9, labels_needed=count, may_need_more=least, reason=f"about {count:,} rows"),
        )
        for count, least in estimates
    ]
    shown = [(own.labels_needed, own.reason) for _, own in _consistent(refusals)]
    assert shown == [(count, f"about {count:,} rows") for count in (160_000, 160_000, 400_000)]


def test_the_cost_removed_is_set_beside_that_of_sorting_by_probability_times_cost(rare):
    amounts = np.random.default_rng(1).lognormal(size=3_000)
    found = evaluate(rare | {"sum": amounts}, costs={"rare": 20}, cost_scale={"rare": "sum"}, ignore=["sum"])
    costs, order = 20 * amounts * (rare["label"] == "rare"), np.argsort((rare["confidence"] - 1) * amounts)
    compared = found.cost_removed.at_review_rate
    assert found.cost_removed.mean_cost == pytest.approx(costs.mean())
    assert compared.peer == pytest.approx(costs[order[:300]].sum() / costs.sum())
    assert compared.monitor > 0.2
    assert "Cost removed at 10% review" in evaluation_page("rows.csv", found)


def test_long_names_that_differ_only_in_the_middle_stay_apart_in_a_plot():
    assert len(set(labels([f"{'a' * 30}{middle}{'z' * 30}" for middle in "123"]))) == 3


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:This is an export")
def test_rows_that_were_picked_for_being_hard_do_not_raise_the_cost_of_a_certificate():
    columns = served(2_400, blind_spot=True)
    columns["audit"] = np.arange(2_400) < 1_200
    kept = columns["audit"] | (columns["confidence"] < 0.8)
    columns = {name: values[kept] for name, values in columns.items()}
    columns |= {"label_source": np.full(kept.sum(), "topic"), "labeled_at": np.full(kept.sum(), "2026-03-02")}
    cost = [cost for cost in evaluate(columns).costs if cost.certified][-1]
    manifest = reference.fit(columns, columns["label"], max_error=cost.max_error).manifest
    assert cost.certified == pytest.approx(manifest.expected.review_rate, abs=1e-6)
