import numpy as np

from reference.stats.audit import alarms

RARELY = 1_000_000


def test_an_error_of_three_times_the_target_trips_within_500_audits_after_10000_healthy_ones():
    rng = np.random.default_rng(0)
    for _ in range(100):
        raised = alarms(np.concatenate([rng.random(10_000) < 0.03, rng.random(500) < 0.15]), 0.05, RARELY)
        assert (raised[:10_000].any(), raised.any()) == (False, True)


def test_false_alarms_are_no_more_frequent_than_stated_even_at_the_target_itself():
    wrong = np.random.default_rng(0).random(2_000_000) < 0.05
    assert 200 < alarms(wrong, 0.05, 1_000).sum() <= 2_000
    assert alarms(wrong, 0.05, RARELY).sum() <= 2
