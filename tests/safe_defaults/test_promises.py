"""No promise beyond the evidence."""

import numpy as np
import pandas as pd
import pytest

from harness.customers import customers, fitted, is_falsely_certified
from harness.monitors import InMemory
from harness.traffic import traffic, write_reference
from reference.core.options import Options
from reference.data.rows import labeled_rows
from reference.data.tables.files import read_table
from reference.data.tables.table import as_table
from reference.fitting import near_copies
from reference.fitting.fit import fit_table


def snapshot_for(folder, rows, **options):
    return fit_table(read_table(write_reference(folder / "reference.csv", rows)), Options(**options))[0]


def test_a_target_that_cannot_be_certified_still_decides_what_is_accepted(tmp_path):
    snapshot = snapshot_for(tmp_path, 1_000, max_error=0.005)
    assert not snapshot.manifest.certified
    records, truth = traffic(10_000, seed=1)
    with InMemory(tmp_path, snapshot).running("worker") as monitor:
        for start in range(0, len(records), 2_000):
            monitor.process(records[start : start + 2_000])
    verdicts = pd.DataFrame(monitor.read(monitor.topics.verdicts))
    accepted = verdicts[verdicts.decision == "accept"]
    assert len(accepted) > 2_000
    assert (accepted.prediction != accepted.id.map(truth)).mean() < 0.0075
    assert (verdicts.decision == "review").mean() == pytest.approx(0.1, abs=0.03)  # the rest is unreviewed


def test_so_does_a_limit_on_the_misses_of_a_class(tmp_path):
    manifest = snapshot_for(tmp_path, 400, max_miss={"yes": 0.01}).manifest
    assert not manifest.certified
    assert manifest.expected.miss["yes"] <= 0.02 < snapshot_for(tmp_path, 400).manifest.expected.miss["yes"]


@pytest.fixture(scope="module")
def certified(tmp_path_factory):
    snapshot = snapshot_for(tmp_path_factory.mktemp("certified"), 2_000, max_error=0.1)
    assert snapshot.manifest.certified
    return snapshot


def share_certified(monitor, records):
    monitor.process(records)
    return np.mean([one["certified"] for one in monitor.read(monitor.topics.verdicts)[-len(records) :]])


def test_the_certificate_covers_neither_a_far_record_nor_traffic_that_has_drifted(tmp_path, certified):
    with InMemory(tmp_path, certified).running("worker") as monitor:
        assert share_certified(monitor, traffic(500, 1)[0]) > 0.97
        [far] = traffic(1, 2, "far")[0]
        assert share_certified(monitor, [far | {"features": far["features"] | {"x5": 40}}]) == 0
        for part in range(10):
            share = share_certified(monitor, traffic(300, part, f"moved{part}-", shift=1)[0])
        assert (share, monitor.metric("drift") > 0) == (0, True)


def test_nor_anything_while_the_audits_show_that_the_target_is_broken(tmp_path, certified):
    with InMemory(tmp_path, certified, policy={"max_error": 0.1, "audit_rate": 1}).running() as monitor:
        records, _ = traffic(200, 1)
        assert share_certified(monitor, records) > 0.97
        monitor.label({one["id"]: {"yes": "no", "no": "yes"}[one["prediction"]] for one in records})
        monitor.wait(lambda: monitor.service.pipeline.follower.in_use.bulletin.target_broken)
        assert share_certified(monitor, traffic(50, 2, "later")[0]) == 0


@pytest.mark.parametrize("world", [{}, {"jitter": 0}, {"jitter": 0.15}, {"features": 2, "jitter": 0.005}])
@pytest.mark.slow
def test_a_customers_rows_are_one_trial(world):
    manifest = fitted(customers(200, 10, seed=0, **world)).manifest
    assert not manifest.certified
    assert manifest.certificate.calibration_rows < 200


@pytest.mark.long
def test_returning_customers_rarely_earn_a_false_certificate():
    assert sum(is_falsely_certified(seed, error=0.055) for seed in range(20)) <= 1


@pytest.mark.parametrize("features", [1, 2, 6, 40])
def test_separate_records_stay_separate_trials(features):
    rows, roles = labeled_rows(as_table(customers(2_000, 1, 0, jitter=0, features=features)), Options())
    assert near_copies.with_clumps_as_groups(rows, roles.schema, Options()).groups.astype(bool).mean() < 0.03


def test_clumps_are_found_in_a_table_that_is_searched_in_parts(monkeypatch):
    monkeypatch.setattr(near_copies, "_SEARCHED_TOGETHER", 500)
    rows, roles = labeled_rows(as_table(customers(400, 10, 0)), Options())
    groups = near_copies.with_clumps_as_groups(rows, roles.schema, Options()).groups
    assert len(set(groups)) + (~groups.astype(bool)).sum() < 600


def few_categories(rows, seed):
    """The common combinations are easy, and the rare ones hard."""
    random = np.random.default_rng(seed)
    plan, region = (random.choice(list("abcd"), rows, p=[0.7, 0.15, 0.1, 0.05]) for _ in range(2))
    wrong = random.random(rows) < np.where((plan == "a") | (region == "a"), 0.03, 0.6)
    served = plan == "a"
    classes = {"prediction": np.where(served, "yes", "no"), "label": np.where(served != wrong, "yes", "no")}
    return pd.DataFrame({"plan": plan, "region": region} | classes)


def test_identical_rows_without_ids_keep_their_frequency():
    table, later = few_categories(3_000, 0), few_categories(5_000, 1)
    snapshot = fit_table(as_table(table), Options())[0]
    assert snapshot.manifest.expected.error == pytest.approx((table.prediction != table.label).mean(), abs=1e-5)
    assert 0.05 < 1 - snapshot.score(later).accepted.mean() < 0.12
    manifest = fitted(table).manifest
    assert (manifest.certified, manifest.certificate.calibration_rows > 1_400) == (True, True)
