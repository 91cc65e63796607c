from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.columns import FAULTS, World, false_faults, records_to_find

KINDS = {"sentinel": "stuck", "× 100": "unit", "÷ 100": "unit", "zero embedding": "zero", "stuck text": "stuck"}


@pytest.mark.parametrize("share", [0.2, 1.0])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_dated_and_sized_and_ends_with_its_repair(fault, share):
    world = World()
    watch = world.watch()
    world.feed(watch, world.draw(2030))
    world.feed(watch, world.broken(300, fault, share))
    (found,) = watch.running
    assert (set(found.features), found.kind) == (set(FAULTS[fault][0]), KINDS.get(fault, fault))
    assert found.start == pytest.approx(2030, abs=40)
    suspected = world.feed(watch, world.broken(2000, fault, share)).max(axis=0) > 0.5
    assert np.mean(suspected == world.hit) > (0.88 if fault in ("× 100", "swapped") else 0.95)  # their ranges overlap
    world.feed(watch, world.draw(400))
    assert (watch.running, found.end, found.share) == ([], pytest.approx(4330, abs=60), pytest.approx(share, rel=0.15))
    assert not world.feed(watch, world.draw(6000)).any()
    assert list(watch.found) == [found]


@pytest.mark.parametrize("fault", ["missing", "zero", "sentinel", "offset", "renamed"])
def test_a_fault_in_2_percent_is_named_within_5000_records(fault):
    assert records_to_find(fault, 0.02, seed=0) <= 5000


@pytest.mark.parametrize(("columns", "records"), [(10, 100_000), (500, 20_000)])
def test_clean_records_raise_no_fault(columns, records):
    assert false_faults(columns, records, seed=0) == []


def test_smooth_drift_and_a_changing_mix_are_no_fault():
    world = World()
    watch = world.watch()
    for step in range(30):
        rows = world.draw(500)
        rows["score"] += step / 15
        rows["amount"] *= 1 + step / 20
        rows["visits"] = world.rng.poisson(3 + step / 10, 500).astype(float)
        rows["flag"] = (world.rng.random(500) < 0.05 + step / 100).astype(float)
        rows["job"][: 3 * step] = "driver"
        world.feed(watch, rows)
    assert [fault.describe() for fault in watch.found] == []


def test_a_level_that_holds_for_a_while_and_fewer_digits_are_no_fault():
    world = World()
    watch, rows = world.watch(), world.draw(8000)
    rows["score"] = np.repeat(rows["score"], world.rng.geometric(0.05, 8000))[:8000]
    rows["age"] = (rows["age"] / 3).round() * 3 + 0.5
    world.feed(watch, rows)
    assert [fault.describe() for fault in watch.found] == []


def test_one_category_renamed_is_told_from_a_new_value_that_takes_from_all():
    for victims, kind in ((["driver"], "renamed"), (["nurse", "driver", "clerk", "cook", "pilot"], "unknown_value")):
        world = World()
        watch, rows = world.watch(), world.draw(3000)
        rows["job"][np.isin(rows["job"], victims) & (world.rng.random(3000) < 0.15 * 5 / len(victims))] = "other"
        world.feed(watch, rows)
        assert [fault.kind for fault in watch.running] == [kind]


def test_a_fault_that_shrinks_or_grows_is_one_incident():
    world = World()
    watch = world.watch()
    for share in (0.6, 0.1, 0.4):
        world.feed(watch, world.broken(2000, "zero", share))
        assert [fault.recent_share for fault in watch.running] == [pytest.approx(share, rel=0.3)]
    assert len(watch.found) <= 2


def test_a_fault_outlives_a_new_baseline_unless_that_makes_it_normal():
    world = World()
    watch = world.watch()
    world.feed(watch, world.broken(1000, "× 100", 1))
    watch.compare_with(world.baseline())
    world.feed(watch, world.broken(500, "× 100", 1))
    assert len(watch.running) == 1
    watch.compare_with(world.baseline().with_newer(world.batch(world.broken(200, "× 100", 1)), world.schema))
    world.feed(watch, world.broken(6000, "× 100", 1))
    assert (watch.running, len(watch.found)) == ([], 1)


@settings(max_examples=10)
@given(st.lists(st.integers(1, 1199), max_size=6, unique=True))
def test_the_size_of_a_batch_changes_nothing(cuts):
    world = World()
    baseline, rows = world.baseline(), world.broken(1200, "× 100", 0.2)
    whole, in_parts = world.watch(), world.watch()
    for watch in (whole, in_parts):
        watch.compare_with(baseline)
    edges = [0, *sorted(cuts), 1200]
    parts = [world.feed(in_parts, {name: own[a:b] for name, own in rows.items()}) for a, b in pairwise(edges)]
    assert np.hstack(parts).tolist() == world.feed(whole, rows).tolist()
