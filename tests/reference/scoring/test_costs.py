import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import reference
from reference.core import InputError
from reference.data.tables.table import as_table
from reference.offline import batch_of
from reference.serving import Arrivals, Stream
from reference.stats.risk_coverage import Curve
from tests.reference.samples import assert_same, fitted, warned

COSTS = {"costs": {"fraud": 20}, "cost_scale": {"fraud": "amount"}, "ignore": ["amount"], "review_rate": 0.05}


def payments(rows, seed, bias=0.0):
    """`bias` is what rebalancing adds to the model's log-odds. No feature is needed to correct it."""
    random = np.random.default_rng(seed)
    odds = 1.5 * random.normal(size=rows) - 3
    stated, is_fraud = expit(odds + bias), random.random(rows) < expit(odds)
    frame = pd.DataFrame({"amount": random.lognormal(-1.5, 1, rows), "proba_fraud": stated})
    return frame.assign(label=np.where(is_fraud, "fraud", "fine"), prediction=np.where(stated > 0.5, "fraud", "fine"))


def if_wrong(frame):
    return np.where(frame.prediction == "fine", 20 * frame.amount, 1)


def incurred(frame):
    return if_wrong(frame) * (frame.label != frame.prediction).to_numpy()


@pytest.fixture(scope="module")
def snapshot():
    return fitted(payments(4_000, 0), **COSTS)


def test_reviews_go_where_the_cost_is_at_the_planned_rate_and_the_risk_stays(snapshot):
    traffic = payments(20_000, 1)
    by_cost, by_risk = (
        snapshot.score(traffic),
        fitted(payments(4_000, 0), ignore=["amount"], review_rate=0.05).score(traffic),
    )
    assert by_cost.reasons["high_stakes"].mean() == pytest.approx(0.05, abs=0.01)
    assert incurred(traffic)[~by_cost.accepted].sum() > 1.4 * incurred(traffic)[~by_risk.accepted].sum()
    np.testing.assert_equal(by_cost.risk, by_risk.risk)
    assert by_risk.expected_cost is None
    assert "high_stakes" not in by_risk.reasons


def test_a_rebalanced_model_does_not_fool_the_expected_cost():
    traffic = payments(20_000, 1, bias=2.5)
    expected, real = fitted(payments(4_000, 0, bias=2.5), **COSTS).score(traffic).expected_cost, incurred(traffic)
    stated = np.minimum(traffic.proba_fraud, 1 - traffic.proba_fraud).to_numpy() * if_wrong(traffic)
    for served in (traffic.prediction == name for name in ("fine", "fraud")):
        assert expected[served].sum() == pytest.approx(real[served].sum(), rel=0.25)
    ours, theirs = (Curve.of(score, real, np.ones(len(real))).caught(0.2) for score in (expected, stated))
    assert ours > 1.3 * theirs


def test_among_many_classes_the_probability_of_the_costly_one_decides():
    random = np.random.default_rng(0)
    shares = random.dirichlet([2, 0.5, 0.5], 3_000)
    labels = np.array(list("abc"))[(random.random((3_000, 1)) > shares.cumsum(axis=1)).sum(axis=1)]
    with pytest.warns(UserWarning, match="no feature|most probable"):
        snapshot = reference.fit(None, labels, probabilities=shares, classes=list("abc"), costs={"c": 100})
    asked = [{"a": 0.7, "b": 0.29, "c": 0.01}, {"a": 0.7, "b": 0.01, "c": 0.29}, {"a": 0.6, "b": 0.2}]
    harmless, costly, left_out = snapshot.score({"id": [1, 2, 3]}, probabilities=asked).expected_cost
    assert harmless < 4
    assert (costly, left_out) == pytest.approx((29, 20), rel=0.25)


@pytest.mark.parametrize("served", ["fine", "fraud"])
def test_a_missing_or_negative_amount_is_reviewed(snapshot, served):
    sure = {"prediction": served, "proba_fraud": 0.001 if served == "fine" else 0.999}
    verdicts = snapshot.score(pd.DataFrame({"amount": [0, None, -5, "lots", np.inf]}).assign(**sure))
    assert verdicts.decision.tolist() == ["accept"] + ["review"] * 4
    assert verdicts.reasons["high_stakes"][1:].all()
    assert np.isnan(verdicts.expected_cost[1:]).all()


def test_a_huge_amount_has_a_finite_cost_and_an_unknown_class_is_never_accepted(snapshot):
    records = {"amount": [1e308, 0], "probabilities": [{"fraud": 0.4}, {"refund": 1}]}
    verdicts = snapshot.score(records)
    assert np.isfinite(verdicts.expected_cost).all()
    assert verdicts.decision.tolist() == ["review", "review"]


def test_costs_are_stored(snapshot, tmp_path):
    snapshot.save(tmp_path)
    assert_same(reference.load(tmp_path).score(payments(50, 1)), snapshot.score(payments(50, 1)))


def test_a_certificate_counts_only_what_both_thresholds_accept():
    known = payments(4_000, 0).rename_axis("id").reset_index()
    snapshot = fitted(known, max_error=0.06, **COSTS)
    calibration = known[~known.id.astype(str).isin(snapshot.row_names())]
    verdicts, counted = snapshot.score(calibration), snapshot.manifest.certificate.accepted
    assert (verdicts.reasons["high_stakes"] & ~verdicts.reasons["low_confidence"]).any()
    assert (verdicts.reasons["low_confidence"] & ~verdicts.reasons["high_stakes"]).any()
    wrong = (calibration.label != calibration.prediction).to_numpy()
    assert (counted.rows, counted.errors) == (verdicts.accepted.sum(), wrong[verdicts.accepted].sum())
    assert snapshot.manifest.threshold_range is None


def test_a_stream_keeps_its_review_rate_when_amounts_grow(snapshot):
    traffic = payments(6_000, 1).assign(amount=lambda rows: 1.5 * rows.amount)
    batch = batch_of(as_table(traffic), snapshot.manifest.inputs)
    fixed, paced = snapshot.score(traffic), Stream().judge(snapshot, batch, batch.valid, Arrivals(np.zeros(6_000)))[0]
    assert (~fixed.accepted).mean() > 0.07
    assert np.mean(paced.decision[3_000:] == "review") == pytest.approx(0.05, abs=0.015)


def test_gaps_in_the_references_amounts_are_warned_of():
    known = payments(300, 0).assign(amount=lambda rows: rows.amount.mask(rows.index < 9))
    assert 'In 9 of 300 rows, the amount "amount" is missing or negative' in warned(fitted(known, **COSTS))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": {"Fraud": 2}}, 'A cost names "Fraud"'),
        ({"costs": {"fraud": -1}}, "costs.fraud"),
        ({"costs": {"fraud": float("nan")}}, "costs.fraud"),
        ({"cost_scale": {"fraud": "sum"}}, 'no column "sum".*scales a cost'),
        ({"cost_scale": {"fraud": "label"}}, "a column of numbers"),
        ({"cost_scale": {"fraud": "refund"}}, "no row of the reference has a number from 0 up"),
        ({"costs": {"fraud": 2}, "support_vector_rule": True}, "cannot be combined with costs"),
    ],
)
def test_unusable_costs_are_refused_with_the_cause(options, message):
    with pytest.raises(InputError, match=message):
        fitted(payments(200, 0).assign(refund=-1.0), **options)
