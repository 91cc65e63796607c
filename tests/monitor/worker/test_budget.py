from types import SimpleNamespace

import numpy as np
import pytest

from monitor.worker.judge import Budget


def flood(budget, count, batch, doubtful=0.8, audit_rate=0.0, tick=lambda: None):
    """Columns for each record: doubtful, granted a review, risk, far, audit."""
    rng = np.random.default_rng(0)
    risk, far, audit = rng.random(count), rng.random(count) < 0.03, rng.random(count) < audit_rate
    doubted = (risk > 1 - doubtful) | far
    granted = doubted.copy()
    for start in range(0, count, batch):
        part = slice(start, start + batch)
        decision = np.where(doubted[part], "review", "accept").astype(object)
        verdicts = SimpleNamespace(decision=decision, risk=risk[part], expected_cost=None)
        granted[start + budget.refused(verdicts, audit[part])] = False
        tick()
    return doubted, granted, risk, far, audit


@pytest.mark.parametrize("batch", [1, 70, 4000])
def test_a_flood_is_held_to_the_rate_and_the_most_urgent_get_through(batch):
    doubted, granted, risk, far, audit = flood(Budget(0.25, None), 12_000, batch, audit_rate=0.05)
    shares = np.convolve(granted, np.ones(5000) / 5000, "valid")
    assert 0.24 < shares.min() <= shares.max() < 0.27
    assert granted[doubted & audit].all()
    assert granted[risk > 0.92].mean() > 0.97
    assert granted[doubted & (risk < 0.6) & ~audit].mean() < 0.01
    assert granted[far & (risk < 0.6) & ~audit].mean() < 0.02, "mere distance goes after risk"


def test_ordinary_traffic_loses_no_review():
    doubted, granted, *_ = flood(Budget(0.25, None), 5000, 50, doubtful=0.08)
    assert (granted == doubted).all()


def test_no_minute_has_more_than_the_cap():
    now = [0]
    budget = Budget(None, 30, clock=lambda: now[0])
    _, granted, risk, *_ = flood(budget, 6000, 10, tick=lambda: now.__setitem__(0, now[0] + 1))
    per_minute = np.convolve(granted.reshape(-1, 10).sum(axis=1), np.ones(60), "valid")
    assert per_minute.max() == 30
    assert per_minute.mean() > 0.75 * 30
    assert np.median(risk[600:][granted[600:]]) > 0.95


def test_a_rate_of_zero_leaves_only_the_audit():
    doubted, granted, *_, audit = flood(Budget(0.0, None), 1000, 100, audit_rate=0.05)
    assert (granted == (doubted & audit)).all()
