import numpy as np
import pytest

import reference
from reference.data.tables.table import as_table
from reference.data.traffic import batch_of
from reference.scoring.baseline import watched
from reference.stream.drift import DriftWatch

FEATURES = 12


def world(count, seed, shift=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, FEATURES))
    y = X[:, 0] + X[:, 5] + rng.normal(size=count) > 0
    X[:, -FEATURES // 3 :] += shift
    return X, y


@pytest.fixture(scope="module")
def snapshot():
    return reference.fit(*world(2000, seed=0))


def first_alarm(snapshot, watch, X, batch):
    """How many records it took, or None."""
    for start in range(0, len(X), 10_000):
        scores = snapshot.scorer.score(batch_of(as_table(X[start : start + 10_000]), snapshot.manifest.inputs))
        signals = watched(scores.doubts, scores.measures)
        for at in range(0, len(scores.points), batch):
            part = slice(at, at + batch)
            watch.update({name: values[part] for name, values in signals.items()}, scores.points[part])
            if watch.drifting:
                return start + at + batch
    return None


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("healthy", [0, 5000], ids=["before start-up", "later"])
def test_one_deviation_in_a_third_of_the_features_alarms_within_1000_records(snapshot, healthy, seed):
    watch = DriftWatch(snapshot)
    assert first_alarm(snapshot, watch, world(healthy, seed)[0], 100) is None
    assert first_alarm(snapshot, watch, world(1000, seed + 10, shift=1)[0], 10) <= 1000
    assert set(list(watch.moved_features())[:4]) == {"x8", "x9", "x10", "x11"}


@pytest.mark.parametrize("shift", [0, 0.01])
@pytest.mark.long
def test_a_million_quiet_records_raise_no_alarm(snapshot, shift):
    assert first_alarm(snapshot, DriftWatch(snapshot), world(1_000_000, seed=4)[0] + shift, 250) is None


def test_a_sudden_large_shift_shows_in_the_distance_within_a_hundred_records(snapshot):
    watch = DriftWatch(snapshot)
    assert first_alarm(snapshot, watch, world(2000, seed=1)[0], 100) is None
    assert first_alarm(snapshot, watch, world(1000, seed=2)[0] * 2, 10) <= 100
    assert "distance" in watch.drifting


def test_a_fall_in_risk_is_drift_too_and_the_alarm_ends_with_it(snapshot):
    X, _ = world(6000, seed=5)
    watch = DriftWatch(snapshot)
    assert first_alarm(snapshot, watch, X[abs(X[:, 0] + X[:, 5]) > 1.5], 500) == 500
    assert watch.distributions["risk"].drifting
    assert watch.distributions["risk"].shift < 0
    assert first_alarm(snapshot, watch, X[:1000], 1000) is None
