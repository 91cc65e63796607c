import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from reference.offline import OTHER_VALUES, Counts, Grades, make_report, report_tables, timeline_conclusion
from reference.pages import report_page
from reference.reports.pages.canary import about_canary
from reference.reports.pages.timeline import _facts
from reference.stats.canary import Comparison, Difference

DAY, START = 86_400, 1_772_323_200  # 2026-03-01
CLASSES = ["<script>x</script>", "$ok$", "fraud"]


def records(count=6_000, classes=CLASSES, days=6):
    random = np.random.default_rng(0)
    label = random.choice(classes, count)
    frame = pd.DataFrame(
        {
            "day": START + DAY * (np.arange(count) * days // count),
            "shop": random.choice(np.array(["north", "north", None, OTHER_VALUES]), count),
            "decision": random.choice(["accept", "review", "unreviewed", "invalid"], count, p=[0.7, 0.15, 0.1, 0.05]),
            "prediction": np.where(random.random(count) < 0.15, random.choice(classes, count), label),
            "label": label,
            "amount": np.where(random.random(count) < 0.1, np.nan, 10.0),
        }
    )
    return frame.assign(risk=np.where(frame.decision == "invalid", np.nan, 0.1))


def counted(frame, key):
    wrong = frame.label.notna() & (frame.label != frame.prediction) & (frame.decision != "invalid")
    each = frame.assign(records=1, drifting=0, cost=frame.amount * wrong, unpriced=wrong & frame.amount.isna())
    keys, summed = [key, "decision", "prediction", "label"], list(Counts._fields[4:])
    sums = each.groupby(keys, dropna=False)[summed].sum().reset_index()
    return Counts(*(sums[own].to_numpy(object, na_value=None) for own in keys), *sums[summed].to_numpy(float).T)


def report(frame, **changes):
    given = {"by": ("shop", counted(frame, "shop")), "snapshot": "s", "judges": "model", "incidents": []}
    given |= {"changes": [], "grades": Grades(*np.empty((4, 0)))}
    given |= {"unknown_labels": 0, "presumed_labels": 0, "has_costs": True, "slices": None, "warnings": []}
    return make_report(counted(frame, "day"), DAY, **given | changes)


def said(found):
    return " ".join(timeline_conclusion(found).paragraphs)


def test_figures_are_scikit_learns_overall_and_in_each_period():
    frame = records()
    frame.loc[:20, "label"], frame.loc[30:50, "prediction"] = "never predicted", "never true"
    found, valid = report(frame), frame[frame.decision != "invalid"]
    assert found.overall.error == (valid.label != valid.prediction).mean()
    assert found.overall.estimated_error == pytest.approx(0.1)
    for figures, own in ((found, valid), (found.periods[2], valid[valid.day == START + 2 * DAY])):
        precision, recall, _, support = precision_recall_fscore_support(own.label, own.prediction, zero_division=np.nan)
        ours = np.array([(one.precision, one.recall, one.labeled) for one in figures.classes], dtype=float)
        np.testing.assert_array_equal(ours.T, [precision, recall, support])
    names, cells = [own.name for own in found.classes], {(c.label, c.prediction): c.records for c in found.confusion}
    matrix = [[cells.get((label, prediction), 0) for prediction in names] for label in names]
    assert matrix == confusion_matrix(valid.label, valid.prediction).tolist()


def test_a_record_over_the_budget_is_neither_reviewed_nor_caught():
    frame = records()
    found, wrong = report(frame), frame[frame.label != frame.prediction]
    errors, costs = wrong.groupby("decision").size(), wrong.groupby("decision").amount.sum()
    assert found.overall.reviewed == (frame.decision == "review").sum()
    assert found.overall.errors_caught == errors.review / errors.drop("invalid").sum()
    assert (found.caught.errors, found.caught.cost) == (errors.review, costs.review)
    assert (found.over_budget.errors, found.over_budget.cost) == (errors.unreviewed, costs.unreviewed)
    assert found.let_through.errors == errors.accept + errors.unreviewed
    assert found.let_through.unpriced == found.let_through.errors - found.let_through.cost / 10
    assert "went to review" in said(found)
    assert "would" not in report_page("Report", found)


def test_values_are_listed_by_size_with_the_missing_and_the_others_apart():
    frame = records()
    by = report(frame).by
    assert [own.value for own in by.groups] == ["north", None]
    assert by.others.records == (frame.shop == OTHER_VALUES).sum()


def test_late_outcomes_give_the_true_error_of_the_periods_that_they_cover():
    frame = records()
    frame.loc[(frame.day >= START + 4 * DAY) & (frame.decision != "review"), "label"] = None
    found, early = report(frame, presumed_labels=1_234), frame[:4_000].query("decision != 'invalid'")
    assert found.overall.error is None
    assert found.complete.error == (early.label != early.prediction).mean()
    assert all(words in said(found) for words in ("until 2026-03-05 00:00", f"{found.complete.error:.1%}", "1,234"))
    assert timeline_conclusion(found).tone == "unclear"
    assert "True error from 2026-03-01 00:00 until 2026-03-05 00:00" in dict(_facts(found))
    *partial, by_shop, _ = report_tables(found)
    assert all("that have a label" in table.note for table in (*partial, by_shop))
    worst = max(one.labeled_error for one in found.by.groups)
    assert (by_shop.header[-1], by_shop.rows[0][-1]) == ("error in labeled", f"{worst:.1%}")


def test_without_labels_no_error_is_counted_as_zero():
    found = report(records().assign(label=None))
    assert (found.complete, found.classes) == (None, [])
    assert all(tuple(row[-2:]) == ("not known", "not known") for row in report_tables(found)[0].rows)


def test_an_empty_history_says_that_nothing_is_known():
    found = report(records()[:0])
    assert "Nothing is known" in report_page("Report", found)
    assert report_tables(found) == []
    assert json.loads(found.model_dump_json(), parse_constant=pytest.fail)["overall"]["error"] is None


def test_names_stay_text_on_the_page():
    page = report_page("<b>", report(records()))
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert "Precision and recall over time" in page


def test_a_thousand_classes_make_small_tables():
    found = report(records(classes=[f"class {at}" for at in range(1_000)]))
    assert len(found.classes) > 900
    assert all(len(table.rows) <= 15 and len(table.header) <= 8 for table in report_tables(found))


def test_a_verdict_that_cost_decided_says_so():
    error = Difference(canary=0.205, baseline=0.144, difference=0.061, lower=0.02, upper=0.1, verdict="worse")
    cost = Difference(canary=16, baseline=200, difference=-184, lower=-300, upper=-70, verdict="better")
    found = Comparison(canary="v2", baseline="v1", verdict="better", paired=900, matched=0, error=error, cost=cost)
    assert "Cost decided that, and not the number of errors. Its errors cost 184 less a record" in about_canary(found)
