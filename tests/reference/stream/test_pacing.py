import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reference.scoring.decision import Doubts
from reference.stream.pacing import Pacer

OWN, BOUNDS = 0.45, (0.4, 0.8)  # normal risk is uniform up to 0.5, and a tenth is reviewed


def thresholds(risk, sizes=(2048,)):
    pacer, found, start = Pacer(0.1, OWN, (1.0, 4.0), BOUNDS, 2000), [], 0
    while start < len(risk):
        part = risk[start : start + sizes[len(found) % len(sizes)]]
        zeros, no = np.zeros(len(part)), np.zeros(len(part), bool)
        found.append(pacer.thresholds(Doubts(part, zeros, no, no, zeros), ~np.isnan(part))[0])
        start += len(part)
    return np.concatenate(found)


def uniform(count, top, seed=0):
    return top * np.random.default_rng(seed).random(count)


def test_calm_traffic_meets_the_snapshots_own_threshold():
    assert np.mean(thresholds(uniform(200_000, 0.5)) == OWN) > 0.995


@pytest.mark.parametrize("top", [0.46, 0.53, 0.7])
def test_the_rate_keeps_to_its_plan_and_the_threshold_comes_back(top):
    risk = np.append(uniform(30_000, top), uniform(3000, 0.5, seed=1))
    found = thresholds(risk)
    assert np.mean(risk[:30_000] > found[:30_000]) == pytest.approx(0.1, abs=0.02)
    assert np.mean(risk[30_000:31_000] > found[30_000:31_000]) == pytest.approx(0.1, abs=0.05)
    assert set(found[-1000:]) == {OWN}


@pytest.mark.parametrize(("top", "bound"), [(0.01, 0.4), (1.0, 0.8)])
def test_it_stops_at_its_bounds(top, bound):
    assert set(thresholds(uniform(3000, top))[200:]) == {bound}


@given(st.lists(st.integers(1, 700), min_size=1, max_size=4))
def test_batch_sizes_and_invalid_records_change_nothing(sizes):
    risk = np.append(uniform(600, 0.7), uniform(600, 0.5))
    with_invalid = np.insert(risk, np.arange(0, 1200, 7), np.nan)
    assert thresholds(with_invalid, [*sizes, 300])[~np.isnan(with_invalid)].tolist() == thresholds(risk).tolist()


@pytest.mark.parametrize(("farther", "expected"), [(2, 0.1), (100, 1.0)])
def test_the_gate_widens_for_traffic_that_is_a_little_far_and_never_for_that_very_far(farther, expected):
    risk, distance, no = uniform(10_000, 0.5), farther * (0.5 + uniform(10_000, 0.5, seed=1)), np.zeros(10_000, bool)
    doubts = Doubts(risk, distance, no, no, 0 * risk)
    accepted = doubts.accepted(*Pacer(0.1, OWN, (1.0, 4.0), BOUNDS, 2000).thresholds(doubts, ~no))
    assert 1 - accepted.mean() == pytest.approx(expected, abs=0.02)
    assert not accepted[distance > np.quantile(distance, 0.98)].any()
