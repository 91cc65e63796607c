import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reference.stream.novelty import Novelty
from reference.stream.pacing import Pacer, Plan

OWN = 0.45  # normal risk is uniform up to 0.5, and a tenth is reviewed


def paced(risk, sizes=(2048,), seconds=60.0, other=None):
    """The thresholds, and which records are reviewed. They come so many seconds apart."""
    pacer, found, start = Pacer(Plan(0.1, OWN, 2000)), [], 0
    times, other = seconds * np.arange(len(risk)), np.zeros(len(risk), bool) if other is None else other
    while start < len(risk):
        part = slice(start, start + sizes[len(found) % len(sizes)])
        found.append(pacer.pace(risk[part], other[part], times[part]))
        start = part.stop
    return tuple(map(np.concatenate, zip(*found, strict=True)))


def uniform(count, top, seed=0):
    return top * np.random.default_rng(seed).random(count)


def test_calm_traffic_meets_the_snapshots_own_threshold():
    thresholds, reviewed = paced(risk := uniform(200_000, 0.5))
    assert np.mean((thresholds == OWN) & (reviewed == (risk > OWN))) > 0.995


@pytest.mark.parametrize("top", [0.01, 0.46, 0.53, 0.7, 1.0])
def test_the_rate_keeps_to_its_plan_and_the_threshold_never_rises(top):
    thresholds, reviewed = paced(np.append(uniform(30_000, top), uniform(20_000, 0.5, seed=1)))
    assert reviewed[:30_000].mean() == pytest.approx(0.1, abs=0.02)
    assert 0.03 < reviewed[31_000:33_000].mean() < 0.25
    assert (thresholds.max(), np.median(thresholds[-2000:])) == (OWN, OWN)


def test_retries_of_a_risky_record_get_no_other_one_accepted():
    risk = np.concatenate([uniform(1000, 0.5), np.full(150, 0.8), np.full(10, 0.69)])
    assert paced(risk)[0].max() == OWN


def test_a_hard_hour_takes_more_than_its_share_of_a_busy_day():
    risk = uniform(3 * 86_400, 0.5)
    risk[(hard := slice(200_000, 203_600))] *= 1.4
    reviewed = paced(risk, seconds=1.0)[1]
    assert reviewed[hard].mean() > 0.3
    assert reviewed.mean() == pytest.approx(0.1, abs=0.005)


def test_a_flood_takes_four_times_its_share_at_most():
    risk = np.append(uniform(200_000, 0.5), 0.6 + uniform(5000, 0.3))
    assert paced(risk, seconds=1.0)[1][-4500:].mean() == pytest.approx(0.4, abs=0.03)


def test_records_that_are_doubted_for_other_reasons_take_half_of_the_plan():
    other = uniform(20_000, 1, seed=2) < 0.4
    reviewed = paced(risk := uniform(20_000, 0.5), other=other)[1]
    assert reviewed[2000:].mean() == pytest.approx(0.1, abs=0.015)
    assert reviewed[2000:][risk[2000:] > 0.49].all()


@given(st.lists(st.integers(1, 700), min_size=1, max_size=4))
def test_the_size_of_a_batch_changes_nothing(sizes):
    risk, other = np.append(uniform(600, 0.7), uniform(600, 0.5)), uniform(1200, 1, seed=2) < 0.2
    assert np.array_equal(paced(risk, [*sizes, 300], other=other), paced(risk, other=other))


def are_new(distances, points=None):
    """Normal distances are uniform up to 1, which is the gate."""
    novelty, points = Novelty(), uniform(len(distances), 1, seed=5)[:, None] if points is None else points
    parts = np.array_split(np.arange(len(distances)), 7)
    return distances > np.concatenate(
        [novelty.gates(distances[own], points[own], 1.0, uniform(500, 1)) for own in parts]
    )


@pytest.mark.parametrize("share", [0.002, 0.02, 0.1])
def test_far_records_among_familiar_ones_are_new(share):
    far = uniform(20_000, 1, seed=1) < share
    assert are_new(uniform(20_000, 1) + 2 * far)[far].mean() > (0.999 if share < 0.1 else 0.95)


def test_traffic_that_has_moved_is_not_new_but_an_absurd_value_in_it_is():
    distances = uniform(20_000, 1) + np.linspace(0, 50, 20_000)
    distances[absurd := np.arange(1000, 20_000, 1000)] *= 10
    found = are_new(distances)
    assert found[absurd].all()
    assert found.mean() < 0.005


def test_retries_of_a_far_record_do_not_make_it_familiar():
    distances, points = np.append(uniform(500, 1), np.full(400, 3)), np.append(uniform(500, 1), np.full(400, 7))
    assert are_new(distances, points[:, None])[500:].all()
