import numpy as np
import pytest

from reference.stats.estimate import Stratum, corrected_error


@pytest.mark.parametrize(
    ("error", "labels", "bias"), [(0.25, 200, 0.5), (0.02, 100, 1), (0.01, 60, 0), (0.005, 500, 4)]
)
def test_the_interval_covers_however_few_the_errors_and_however_bad_the_risk(error, labels, bias):
    rng, covered, estimates = np.random.default_rng(0), 0, []
    for _ in range(1000):
        chance = 3 * error * rng.random(labels) ** 2
        weights = rng.choice([1.0, 3.0], labels)
        sample = np.ones(labels, bool), rng.random(labels) < chance, bias * chance, weights
        found = corrected_error([Stratum(1e6, 1e6 * bias * error, *sample)])
        covered += found.lower <= error <= found.upper
        estimates.append(found.estimate)
    assert covered >= 930
    assert np.mean(estimates) == pytest.approx(error, rel=0.12)


def test_a_part_of_the_traffic_without_labels_could_hold_any_error():
    known = Stratum(80, 0, np.ones(80, bool), np.zeros(80, bool), np.zeros(80), np.ones(80), census=True)
    unknown = Stratum(20, 2, *[np.zeros(0, bool)] * 2, *[np.zeros(0)] * 2)
    assert corrected_error([known, unknown]) == pytest.approx((0, 0.02, 0.2))
