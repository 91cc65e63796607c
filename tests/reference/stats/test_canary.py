import numpy as np
import pytest

from harness.canaries import VERSIONS, answers, labeled, looks
from reference.core import objects
from reference.stats import ModelVersion, compare_versions
from reference.stats.canary import difference_interval

LABELS_STATED = {None: 700, 0.5: 2_000, 0.1: 9_000}  # in docs/guides/new-versions.md, at an error of a tenth


@pytest.mark.slow
@pytest.mark.parametrize("share", LABELS_STATED)
def test_twice_the_error_is_called_worse_within_the_stated_labels(share):
    runs = (looks(answers(1_000 + seed, LABELS_STATED[share], (0.1, 0.2), share), 8) for seed in range(100))
    assert sum(any(one.verdict == "worse" for one in run) for run in runs) >= 95


@pytest.mark.slow
def test_an_equal_canary_is_hardly_ever_called_anything_however_often_one_looks():
    runs = (looks(answers(1_000 + seed, 3_000, (0.1, 0.1), [None, 0.5, 0.1][seed % 3]), 25) for seed in range(100))
    assert sum(any(one.verdict != "too early" for one in run) for run in runs) <= 5


def test_a_canary_that_took_more_traffic_on_the_hard_days_is_not_blamed_for_them():
    rng = np.random.default_rng(0)
    times = rng.uniform(0, 4 * 86_400, 20_000)
    is_hard = times > 2 * 86_400
    is_new, wrong = rng.random(20_000) < np.where(is_hard, 0.5, 0.05), rng.random(20_000) < np.where(is_hard, 0.3, 0.05)
    assert wrong[is_new].mean() > wrong[~is_new].mean() + 0.1
    (found,) = compare_versions(
        VERSIONS, labeled(np.arange(20_000), objects(["v1", "v2"])[is_new * 1], times, times, wrong)
    )
    assert (found.verdict, found.error.lower < 0 < found.error.upper < 0.05) == ("too early", True)


def test_versions_that_never_ran_in_the_same_hours_are_not_compared():
    versions, times = np.repeat(objects(["v1", "v2"]), 500), np.repeat([0.0, 86_400], 500)
    (found,) = compare_versions(VERSIONS, labeled(np.arange(1_000), versions, times, times, versions == "v2"))
    assert (found.verdict, found.error.difference, found.error.lower, found.error.upper) == ("too early", None, -1, 1)


def test_with_costs_the_cost_has_the_last_word():
    found, cheap = answers(0, 4_000, (0, 0)), np.tile(np.arange(4_000) % 5 > 0, 2)
    errs = np.tile(np.arange(4_000) // 5 % 4 == 0, 2) & (cheap == (found.version == "v2"))
    costs = np.where(cheap, 1.0, 20.0)
    (compared,) = compare_versions(
        VERSIONS, found._replace(wrong=errs, cost=costs, stake=np.full(8_000, 20.0)), priced=True
    )
    assert (compared.error.verdict, compared.verdict, compared.paired, compared.matched) == (
        "worse",
        "better",
        4_000,
        0,
    )
    assert (compared.error.difference, compared.cost.difference) == pytest.approx((0.15, -0.8))


@pytest.mark.parametrize(
    ("versions", "canary"),
    [
        ([("b", 0, 5), ("a", 9_000, 900)], "a"),
        ([("stable", 3, 900), ("canary", 0, 100)], "canary"),
        ([("v10", 0, 520), ("v9", 3, 480)], "v10"),
    ],
)
def test_the_canary_is_the_later_then_the_smaller_then_the_higher_numbered(versions, canary):
    (found,) = compare_versions([ModelVersion(*one) for one in versions], answers(0, 10, (0, 0)))
    assert found.canary == canary


def test_the_interval_covers_a_skewed_mean_at_every_look():
    draws = np.random.default_rng(0).choice([-1.0, 0.0, 30.0], (20, 2_000), p=[0.2, 0.79, 0.01])
    ends = np.array([[difference_interval(run[:count], 30, 0.05) for count in (10, 200, 2_000)] for run in draws])
    assert ((ends[..., 0] < 0.1) & (ends[..., 1] > 0.1)).all()
    assert np.ptp(ends[:, -1], axis=1).max() < 0.7
