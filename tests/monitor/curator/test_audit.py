import numpy as np
import pytest
from scipy.stats import binomtest

from reference.stats.audit import Audits
from tests.monitors import InMemory
from tests.traffic import traffic

RARELY = 1_000_000


def all_labeled(wrong):
    return Audits(np.ones(len(wrong), bool), wrong)


def test_the_interval_is_clopper_pearson_and_widens_for_unlabeled_audits():
    wrong = np.arange(200) < 10
    exact = binomtest(10, 200).proportion_ci()
    assert all_labeled(wrong).interval() == pytest.approx(exact)
    assert Audits(np.arange(200) < 150, wrong).interval() == pytest.approx(
        (exact.low, binomtest(60, 200).proportion_ci().high)
    )
    assert all_labeled(np.zeros(0, bool)).interval() == (0, 1)


def test_an_error_of_three_times_the_target_trips_within_500_audits_after_10000_healthy_ones():
    rng = np.random.default_rng(0)
    for _ in range(100):
        wrong = np.concatenate([rng.random(10_000) < 0.03, rng.random(500) < 0.15])
        assert not all_labeled(wrong[:10_000]).target_broken(0.05, RARELY)
        assert all_labeled(wrong).target_broken(0.05, RARELY)


def test_false_alarms_are_no_more_frequent_than_stated_even_at_the_target_itself():
    audits = all_labeled(np.random.default_rng(0).random(2_000_000) < 0.05)
    assert 200 < audits.alarms(0.05, 1_000).sum() <= 2_000
    assert audits.alarms(0.05, RARELY).sum() <= 2


def test_reviewers_who_label_only_the_errors_do_not_trip_it():
    wrong = np.random.default_rng(0).random(10_000) < 0.04
    assert not Audits(wrong, wrong).target_broken(0.05, RARELY)


def test_the_alarm_outlasts_unlabeled_audits_and_clears_after_healthy_ones():
    bad = np.random.default_rng(0).random(400) < 0.2
    wrong = np.concatenate([bad, np.zeros(3000, bool)])
    assert Audits(np.arange(3400) < 400, wrong).target_broken(0.05, RARELY)
    assert not all_labeled(wrong).target_broken(0.05, RARELY)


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
