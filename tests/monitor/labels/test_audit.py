"""The live check, on the real database, with made-up reviewers."""

import numpy as np
import pytest
from scipy.stats import binomtest

from harness.audits import Office, certifies, share
from harness.monitors import InMemory
from harness.traffic import traffic

DAY = 86_400


@pytest.fixture
def office(tmp_path, state):
    with Office(tmp_path, state=state) as office:
        yield office


def state_of(office):
    return office.check(max_error=0.05).state


def test_with_no_labels_nothing_is_known(office):
    for _ in range(2):
        check = office.check(max_error=0.05)
        assert (check.state, check.audited, check.corrected) == ("too_few_labels", {"lower": 0, "upper": 1}, {})
        office.audit(500, 0.0)


def test_the_interval_is_clopper_pearson_and_skipped_audits_widen_it(office):
    ids, _ = office.serve(np.arange(200) % 20 == 0)
    office.label(name for at, name in enumerate(ids) if at % 20 != 1)
    bounds = office.check().audited
    assert bounds["lower"] == pytest.approx(binomtest(10, 200).proportion_ci().low, abs=1e-3)
    assert bounds["upper"] == pytest.approx(binomtest(20, 200).proportion_ci().high, abs=0.011)
    office.label(ids)
    assert office.check().audited["upper"] == pytest.approx(binomtest(10, 200).proportion_ci().high)


@pytest.mark.parametrize(("error", "expected"), [(0.01, "within_target"), (0.05, "unproven"), (0.15, "above_target")])
def test_the_state_is_green_only_with_proof(office, error, expected):
    office.label(office.audit(1000, error))
    assert (state_of(office), office.check().state) == (expected, "measured")


def test_a_backlog_neither_mutes_an_alarm_nor_leaves_good_news_standing(tmp_path):
    for error, expected in ((0.5, "above_target"), (0.0, "too_few_labels")):
        with Office(tmp_path / expected) as office:
            office.label(office.audit(600, error))
            office.label(office.audit(20_000, 0.0)[-1:])
            check = office.check(max_error=0.05)
            assert (check.state, check.corrected, check.audited["upper"]) == (expected, {}, 1)


def test_labels_that_stopped_days_ago_say_nothing_of_today(office):
    office.label(office.audit(2000, 0.0, age=4 * DAY))
    assert state_of(office) == "within_target"
    office.audit(30, 0.0)
    assert state_of(office) == "too_few_labels"


def test_the_alarm_ends_after_1000_healthy_labels(office):
    office.label(office.audit(400, 0.2))
    office.label(office.audit(800, 0.0))
    assert state_of(office) == "above_target"
    office.label(office.audit(1200, 0.0))
    assert state_of(office) == "within_target"


@pytest.mark.parametrize("seed", range(5))
def test_three_times_the_target_alarms_with_30_percent_labeled_at_random(tmp_path, seed):
    with Office(tmp_path, seed) as office:
        office.label(office.some(office.audit(2000, 0.05), 0.3))
        assert state_of(office) == "unproven"
        office.label(office.some(office.audit(2000, 0.15), 0.3))
        assert state_of(office) == "above_target"


def test_reviewers_who_label_only_the_errors_or_the_riskiest_raise_no_alarm(tmp_path):
    risk = np.random.default_rng(1).random(8000) ** 4 / 4  # 5% on average
    for name in ("errors", "riskiest"):
        with Office(tmp_path / name) as office:
            wrong = office.rng.random(len(risk)) < risk
            ids, _ = office.serve(wrong, risk)
            office.label(np.array(ids)[wrong if name == "errors" else risk > np.quantile(risk, 0.7)].tolist())
            assert state_of(office) == "unproven"


def test_a_misspelt_label_is_no_evidence_either_way(office):
    ids = office.audit(500, 0.0)
    office.truth |= dict.fromkeys(ids[::4], "NO")
    office.label(ids)
    check = office.check(max_error=0.05)
    assert (check.state, check.audited["observed"], check.labeled) == ("unproven", 0, 375)


@pytest.mark.slow
def test_slow_reviewers_on_the_page_answer_a_random_sample_of_all_traffic(office):
    for _ in range(10):
        office.audit(1000, 0.01)
        office.work(30)
    check = office.check(max_error=0.05)
    assert (check.state, check.labeled) == ("within_target", 300)
    office.audit(8000, 0.4)
    office.work(200)
    check = office.check(max_error=0.05)
    assert check.state == "above_target"
    assert check.corrected["all"].lower < (100 + 3200) / 18_000 < check.corrected["all"].upper


def test_dropping_audits_needs_a_pace_and_a_dropped_one_can_still_be_labeled(office):
    ids = office.audit(1500, 0.0, age=3 * DAY)
    assert office.drop_audits() == 0
    office.work(10)
    assert office.drop_audits() == 1490
    office.label(ids[1::2])
    assert office.check().audited["upper"] > 0.45  # that tool passed over the other half


def test_unanswered_reviews_cannot_bias_the_estimate_and_complete_ones_narrow_it(office):
    risk = office.rng.random(40_000) ** 3 / 2
    wrong = office.rng.random(len(risk)) < 2 * risk  # the risk is off by a factor of two
    audits, reviews = office.serve(wrong, risk, np.where(risk > 0.25, "review", "accept"), audit_rate=0.04)
    office.label(audits)
    alone = office.check().corrected
    office.label(name for name in reviews if office.truth[name] == "yes")
    assert office.check().corrected == alone
    office.label(reviews)
    found = office.check().corrected
    assert found["all"].lower < wrong.mean() < found["all"].upper
    assert found["accepted"].lower < wrong[risk <= 0.25].mean() < found["accepted"].upper
    assert found["all"].upper - found["all"].lower < 0.95 * (alone["all"].upper - alone["all"].lower)


@pytest.mark.slow
def test_labels_that_turn_against_unchanged_features_raise_the_metric(tmp_path, loans_snapshot):
    records, _ = traffic(12_500, seed=1)
    rng = np.random.default_rng(0)
    with InMemory(tmp_path, loans_snapshot, policy={"audit_rate": 1, "max_error": 0.05}).running() as run:
        run.process(records)
        accepted = [verdict for verdict in run.read(run.topics.verdicts) if verdict["decision"] == "accept"]

        def answer(verdicts, error):
            labels = [{"id": v["id"], "label": "other" if rng.random() < error else v["prediction"]} for v in verdicts]
            run.send(labels, run.topics.labels)

        answer(accepted[:10_000], 0.04)
        run.wait(lambda: run.metric("review_queue_records") == 2_500)
        run.wait(lambda: run.metric("audited_accepted_records", state="unlabeled") == len(accepted) - 10_000)
        assert (run.metric("error_target_broken"), run.metric("drift")) == (0, 0)
        answer(accepted[10_000:10_500], 0.15)
        run.wait(lambda: run.metric("error_target_broken") == 1)
        assert run.metric("audited_error_ratio", bound="lower") < run.metric("audited_error_ratio", bound="upper")


@pytest.mark.slow
def test_skipping_half_of_the_wrong_audits_certifies_only_if_skips_are_left_out():
    counted, left_out = share(certifies, 5, 0.07, 0.5)
    assert (counted, left_out > 0.5) == (0, True)
