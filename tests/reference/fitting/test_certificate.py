from dataclasses import replace

import numpy as np
import pytest

from harness.certified_worlds import SCENARIOS, SHORT_OF_LABELS, follow_advice, simulate
from reference.core.options import Policy
from reference.fitting.certificate import certify
from reference.scoring.decision import Doubts
from tests.reference.samples import fitted, loans, warned


def walk(rows, errors_at=(), far=(), rare=(), **policy):
    """Calibration rows in order of risk, so that the candidate q accepts the first q of them."""
    risk, places = (np.arange(rows) + 1) / (rows + 1), np.arange(rows)
    doubts = Doubts(risk, np.isin(places, far) * 9.0, np.zeros(rows, bool), np.zeros(rows, bool), np.zeros(rows))
    labels = np.where(np.isin(places, rare), "rare", "common").astype(object)
    return certify(risk, doubts, 1.0, np.isin(places, errors_at), labels, Policy(**policy))[1]


def test_a_start_passes_at_a_quarter_of_the_level():
    # Of 1,000 rows at 5%, P(at most 34 errors) = 0.0093 and P(at most 35) = 0.0142, against 0.0125.
    later = range(1000, 5000)
    assert walk(5000, [*range(34), *later], max_error=0.05).accepted.model_dump() == {"rows": 1000, "errors": 34}
    assert walk(5000, [*range(35), *later], max_error=0.05).accepted is None


def test_the_level_is_carried_on_until_a_candidate_fails():
    # Of 4,100 rows, P(at most 181 errors) = 0.044: it passes only with the shares of all four starts.
    late, rest = range(4000, 4100), range(4100, 5000)
    assert walk(5000, [*range(3000, 3081), *late, *rest], max_error=0.05).accepted.rows == 4100
    assert walk(5000, [*range(81), *late, *rest], max_error=0.05).accepted.rows == 4000


def test_a_later_start_recovers_from_confident_errors():
    assert walk(5000, range(100), max_error=0.05).accepted.model_dump() == {"rows": 5000, "errors": 100}


def test_starts_move_looser_until_they_have_enough_rows():
    # 1% asks for 1.25 × 437 rows at a start, and 552 is the first candidate past that.
    assert walk(600, range(552, 600), max_error=0.01).accepted.rows == 552
    assert walk(600, range(480, 600), max_error=0.01).accepted is None


def test_rows_past_the_distance_gate_are_not_counted_as_accepted():
    assert walk(1000, range(300), far=range(300), max_error=0.05).accepted.model_dump() == {"rows": 700, "errors": 0}


def test_a_candidate_must_pass_every_target():
    rare, errors = range(0, 5000, 50), range(3000, 5000, 50)
    assert walk(5000, errors, rare=rare, max_error=0.05).per_class["rare"].errors == 40
    both = walk(5000, errors, rare=rare, max_error=0.05, max_miss={"rare": 0.1})
    assert both.per_class["rare"].model_dump() == {"rows": 100, "errors": 4}


def test_a_refusal_names_the_target_that_failed():
    few = walk(1000, rare=range(10), max_error=0.05, max_miss={"rare": 0.1})
    assert few.reason.startswith('max_miss of "rare" = 0.1 is not proven: 0 of 10 calibration rows err')
    assert f"about {few.labels_needed:,} randomly sampled" in few.reason
    hopeless = walk(1000, range(0, 1000, 5), max_error=0.05)
    assert "no number of labels" in hopeless.reason
    assert hopeless.labels_needed is None
    assert "no calibration row tests it" in walk(1000, max_miss={"rare": 0.1}).reason


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name.startswith("barely missed")])
@pytest.mark.slow
def test_certificates_are_seldom_false_where_observed_error_often_is(name):
    outcome = simulate(replace(SCENARIOS[name], rows=500), trials=120)
    assert outcome.false <= 0.05
    assert outcome.plain_false > 0.3


@pytest.mark.parametrize("name", ["tied scores", "confident errors", "both targets"])
def test_a_reachable_target_is_certified(name):
    assert simulate(SCENARIOS[name], trials=20).certified >= 0.9


def test_the_advised_number_of_labels_is_usually_enough():
    advised, success, _ = follow_advice(SHORT_OF_LABELS["2% of a rising error"], trials=20)
    assert success >= 0.75
    assert np.median(advised) < 6000


def test_a_certified_snapshot_counts_its_own_verdicts_and_holds_on_traffic():
    frame = loans(2000).assign(id=range(2000), customer=range(2000))
    snapshot = fitted(frame, group="customer", max_error=0.04, max_miss={"yes": 0.05})
    manifest, certificate = snapshot.manifest, snapshot.manifest.certificate
    assert manifest.certified
    calibration = frame[~frame.id.isin(snapshot.scorer.row_names.astype(int))]
    accepted = calibration[snapshot.score(calibration).accepted]
    assert (len(calibration), len(accepted)) == (certificate.calibration_rows, certificate.accepted.rows)
    assert (accepted.prediction != accepted.label).sum() == certificate.accepted.errors

    traffic = loans(10_000, seed=1)
    verdicts, wrong = snapshot.score(traffic), (traffic.prediction != traffic.label).to_numpy()
    assert (verdicts.certified == ~verdicts.reasons["out_of_distribution"]).all()
    assert wrong[verdicts.accepted].mean() <= 0.04 < wrong.mean()
    assert (wrong & verdicts.accepted)[traffic.label == "yes"].mean() <= 0.05


@pytest.mark.parametrize("setting", ["review_rate", "review_all"])
def test_an_uncertified_snapshot_says_why_and_falls_back(setting):
    snapshot = fitted(loans(400), max_error=0.01, when_uncertified=setting)
    verdicts = snapshot.score(traffic := loans(5000, seed=1))
    assert "Not certified. max_error = 0.01 is not proven" in warned(snapshot)
    assert not snapshot.manifest.certified
    assert not verdicts.certified.any()
    assert verdicts.accepted.any() == (setting == "review_rate")
    assert (traffic.prediction != traffic.label)[verdicts.accepted].sum() <= 0.015 * verdicts.accepted.sum()


def test_groups_count_once_towards_a_certificate():
    frame = loans(1000).assign(customer=np.arange(1000) % 40)
    assert fitted(frame, max_error=0.05, ignore=["customer"]).manifest.certified
    certificate = fitted(frame, max_error=0.05, group="customer").manifest.certificate
    assert certificate.calibration_rows < 40
    assert certificate.reason.endswith("nearly copies, count as one row.")


def test_weights_shape_the_estimates_and_rule_out_a_certificate():
    frame = loans(600).assign(w=lambda frame: np.where(frame.prediction == frame.label, 5, 1))
    manifest = fitted(frame, max_error=0.2, weight="w").manifest
    assert not manifest.certified
    assert "weighted reference" in manifest.certificate.reason
    assert manifest.rows == 600
    assert manifest.expected.error == pytest.approx(np.average(frame.w == 1, weights=frame.w), abs=1e-6)
    assert manifest.expected.review_rate == pytest.approx(0.1, abs=0.01)


def test_max_error_warns_that_it_says_nothing_of_a_rare_class():
    frame = loans(500, "prediction").assign(prediction="no", label=["yes"] * 10 + ["no"] * 490)
    assert 'nothing of the rare class "yes"' in warned(fitted(frame, max_error=0.02))
    assert "rare class" not in warned(fitted(frame, max_error=0.02, max_miss={"yes": 0.5}))
    assert "rare class" not in warned(fitted(frame, max_error=0.01))
