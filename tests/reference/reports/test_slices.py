import numpy as np
import pytest

from harness.slices import PLANTS, run
from reference.offline import find_slices
from reference.reports.pages.slices import about_slices
from reference.reports.slices import confirmation
from reference.reports.slices.conditions import Condition


def noise(rows, seed=0):
    random = np.random.default_rng(seed)
    columns = {name: random.normal(size=rows) for name in "abc"}
    return columns | {"shop": random.choice(np.array(["n", "s", "e", "w", None]), rows)}, random


@pytest.mark.parametrize("plant", PLANTS)
def test_a_planted_slice_is_found_once(plant):
    assert run(plant, 0.1, seed=0) == (True, 1)


def test_errors_at_random_give_no_slice_though_the_search_proposes_some(monkeypatch):
    monkeypatch.setattr("reference.reports.slices.search._LEAST_SCORE", -np.inf)
    monkeypatch.setattr("reference.reports.slices.search._STARTS", 2)
    results = [find_slices(own, random.random(2_000) < 0.1) for own, random in (noise(2_000, n) for n in range(30))]
    assert all(own.candidates for own in results)
    assert sum(bool(own.found) for own in results) <= 1


def test_figures_come_from_rows_that_the_search_did_not_see():
    columns, random = noise(4_000)
    searched, held = confirmation._split(np.arange(4_000))
    inside, wrong = columns["shop"] == "n", random.random(4_000) < 0.05
    wrong[searched] |= inside[searched]
    assert not find_slices(columns, wrong).found

    wrong[held] |= inside[held] & (random.random(2_000) < 0.3)
    (found,) = find_slices(columns, wrong).found
    assert found.conditions == [Condition(column="shop", values=["n"])]
    assert (found.rows, found.errors) == (inside[held].sum(), (inside & wrong)[held].sum())
    assert found.error_interval[0] < found.error == pytest.approx(found.errors / found.rows)
    assert found.error_elsewhere == pytest.approx(wrong[held][~inside[held]].mean())


def test_a_copy_of_a_column_adds_no_slice_and_a_second_cause_does():
    columns, random = noise(8_000)
    columns["twin"] = 2 * columns["a"] + random.normal(size=8_000) / 20
    risk = np.where(columns["a"] > 1, 0.6, np.where(np.equal(columns["shop"], None), 0.25, 0.03))
    first, second = find_slices(columns, random.random(8_000) < risk).found
    assert {own.column for own in first.conditions} <= {"a", "twin"}
    assert second.description == "shop is missing"


def test_one_unlucky_group_is_no_slice():
    groups = np.arange(6_000) // 100
    columns = {"kind": np.array(["x", "y", "z"], dtype=object)[groups % 3]}
    wrong = np.isin(groups, [0, 3])
    assert find_slices(columns, wrong).found
    grouped = find_slices(columns, wrong, groups=groups)
    assert not grouped.found
    assert grouped.too_few


def test_weights_undo_the_oversampling_of_errors():
    columns, random = noise(12_000)
    wrong = random.random(12_000) < 0.2
    thinned = (columns["shop"] == "n") & ~wrong
    kept = ~thinned | (random.random(12_000) < 0.25)
    columns = {name: own[kept] for name, own in columns.items()}
    assert find_slices(columns, wrong[kept]).found
    assert not find_slices(columns, wrong[kept], weights=np.where(thinned, 4.0, 1.0)[kept]).found


@pytest.mark.parametrize(
    ("columns", "wrong", "words"),
    [
        ({"a": np.empty(0)}, np.empty(0, bool), "not known: there are no"),
        ({"a": np.ones(1)}, np.ones(1, bool), "not known: no column"),
        ({"a": np.full(9_000, np.nan), "b": np.full(9_000, None)}, np.arange(9_000) % 5 == 0, "not known: no column"),
        ({"a": np.arange(300.0)}, np.arange(300) % 10 == 0, "30 errors in 300 labeled records are too few"),
        ({"a": np.r_[np.inf, -np.inf, 1e308, 3:9_000]}, np.arange(9_000) % 5 == 0, "No slice with clearly more"),
    ],
)
def test_none_found_is_said_only_with_grounds(columns, wrong, words):
    assert words in about_slices(find_slices(columns, wrong))
