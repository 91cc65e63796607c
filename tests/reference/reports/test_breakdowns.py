"""Sums over periods and values give the figures that the records themselves give."""

from datetime import UTC, datetime

import numpy as np
import pytest
from scipy.stats import binomtest

from reference.core.arrays import chunks
from reference.core.values import objects
from reference.reports import breakdowns
from reference.reports.breakdowns import MOST_PERIODS, Groups, Periods
from reference.reports.figures import Figures, terms
from reference.reports.pages.timeline_text import timeline_conclusion
from reference.reports.timeline import Timeline


def records(count, labeled_share=1.0, risk_scale=1.0):
    rng = np.random.default_rng(0)
    risk = rng.random(count) ** 3
    decision, wrong = np.where(risk > 0.5, "review", "accept").astype(object), rng.random(count) < risk
    return decision, risk_scale * risk, np.arange(count) < labeled_share * count, wrong


def figures(*columns):
    return Figures.of(terms(*columns).sum(axis=0))


def test_figures_are_those_of_the_valid_records():
    decision, risk, labeled, wrong = records(1000)
    decision[:100], risk[:100] = "invalid", np.nan
    found, accepted = figures(decision, risk, labeled, wrong), decision == "accept"
    assert (found.records, found.invalid, found.labeled, found.errors) == (1000, 100, 900, wrong[100:].sum())
    assert found.review_rate == pytest.approx((decision[100:] == "review").mean())
    assert (found.error, found.estimated_error) == pytest.approx((wrong[100:].mean(), risk[100:].mean()))
    assert found.accepted_error == pytest.approx(wrong[accepted].mean())
    assert found.estimated_accepted_error == pytest.approx(risk[accepted].mean())
    assert found.errors_caught == pytest.approx(wrong[decision == "review"].sum() / wrong[100:].sum())
    assert found.error_interval == pytest.approx(tuple(binomtest(found.errors, 900).proportion_ci()))


@pytest.mark.parametrize(("count", "share"), [(1000, 0), (29, 1), (1000, 0.9)], ids=["none", "few", "some"])
def test_the_true_error_is_not_known_without_labels_for_nearly_all(count, share):
    found = figures(*records(count, share))
    assert (found.error, found.error_interval, found.accepted_error, found.errors_caught) == (None,) * 4
    assert (found.labeled_error is not None) == (share == 0.9)


def test_the_interval_allows_for_each_unlabeled_record_being_wrong():
    decision, risk, labeled, wrong = records(100_000, 0.992)
    found = figures(decision, risk, labeled, wrong & False)
    assert found.error == 0
    assert found.error_interval[1] > 0.008


def periods_of(times, each, size, axis="time"):
    periods = Periods(axis)
    for part in chunks(len(times), size):
        periods.add(times[part], each[part])
    return periods.finish()


@pytest.mark.parametrize("days", [0.01, 30, 50_000])
def test_periods_are_few_and_exact_whatever_the_span_the_order_and_the_batches(days):
    columns = records(20_000)
    times = 1e9 + np.random.default_rng(1).random(20_000) * days * 86_400
    each, order = terms(*columns), times.argsort()
    found = periods_of(times, each, 777)
    assert 5 <= len(found) <= MOST_PERIODS
    assert [own.start for own in found] == [own.start for own in periods_of(times[order], each[order], 2048)]
    assert sum(own.records for own in found) == 20_000
    for own in found:
        within = (times >= own.start.timestamp()) & (times < own.end.timestamp())
        assert (own.records, own.errors) == (within.sum(), columns[3][within].sum())


def test_weeks_begin_on_monday_and_rows_at_one():
    each, start = terms(*records(5000)), datetime(2030, 1, 2, 15, tzinfo=UTC).timestamp()
    assert {f"{own.start:%a %H:%M}" for own in periods_of(start + 3600.0 * np.arange(5000), each, 999)} == {"Mon 00:00"}
    assert [own.start for own in periods_of(1.0 + np.arange(5000), each, 999, "row")] == list(range(1, 5000, 100))


def test_values_past_the_bounds_are_pooled_and_none_is_lost(monkeypatch):
    monkeypatch.setattr(breakdowns, "MOST_VALUES", 20)
    monkeypatch.setattr(breakdowns, "VALUES_LISTED", 2)
    groups = Groups("city")
    groups.add(objects(["rare", *[None] * 29, *["Bern"] * 40, *map(str, range(30))]), terms(*records(100)))
    found = groups.finish()
    assert [(own.value, own.records) for own in found.groups] == [("Bern", 40), (None, 29)]
    assert (found.others.records, found.complete) == (31, False)


@pytest.mark.parametrize(
    ("columns", "changes", "tone", "words"),
    [
        (records(5000), {}, "clear", "No broken column"),
        (records(5000, 0), {}, "unclear", "true error is not known"),
        (records(5000, 0.5), {}, "unclear", "only 2,500 records"),
        (records(20), {}, "unclear", "it takes 30 labels"),
        (records(5000, 1, 0.5), {}, "bad", "estimate is too low"),
        ((*records(5000), True), {}, "unclear", "had drifted"),
        (records(5000), {"incidents": None}, "unclear", "no column watch"),
        (records(200), {}, "unclear", "too few to tell"),
        (records(0), {}, "bad", "Nothing is known"),
    ],
)
def test_the_conclusion_is_green_only_when_all_is_known_and_well(columns, changes, tone, words):
    usual = {"snapshot": "s", "judges": "model", "unknown_labels": 0, "incidents": [], "axis": "row", "by": None}
    found = Timeline(overall=dict(figures(*columns)), period_width=1, periods=[], warnings=[], **usual | changes)
    concluded = timeline_conclusion(found)
    assert concluded.tone == tone
    assert words in " ".join(concluded.paragraphs)
