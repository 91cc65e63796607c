"""`--time`, `backtest --learn`, and the comparison with the model's confidence."""

import numpy as np
import pandas as pd
import pytest

import reference
from harness.logs import backtest, command, customers, fitted, wrong
from reference.core import Options
from reference.data.splits import folds
from reference.data.tables.table import as_table
from reference.offline import labeled_rows


def with_a_storm(rows, start, stop):
    """The drivers in it all default, whatever their features say."""
    hit = (rows.index >= start) & (rows.index < stop) & (rows["job"] == "driver")
    return rows.assign(label=rows["label"].mask(hit, "yes")), hit


@pytest.fixture(scope="module")
def snapshot():
    return fitted(customers(2_000, 0), time="time")


@pytest.mark.slow
def test_a_storm_shows_in_the_risk_while_it_lasts(tmp_path, snapshot):
    rows, hit = with_a_storm(customers(16_000, 1), 2_000, 7_000)
    (frozen, before), (learned, after) = (backtest(tmp_path, snapshot, rows, *own) for own in ([], ["--learn", 200]))
    during, later = hit & (rows.index > 4_000), rows.index > 14_000
    assert after["risk"][during].mean() > before["risk"][during].mean() + 0.15
    assert after["risk"][later].mean() == pytest.approx(wrong(rows)[later].mean(), abs=0.1)  # it lingers for a while
    assert learned["overall"]["errors_caught"] > 1.15 * learned["overall"]["errors_caught_by_confidence"]
    assert learned["overall"]["review_rate"] == pytest.approx(0.1, abs=0.015)
    assert (after["snapshot_risk"][1_000:] - before["risk"][1_000:]).abs().max() < 1e-6
    assert (after["correction"][:200].isna().all(), after["correction"][1_000:].notna().all()) == (True, True)
    assert (after["risk"] <= snapshot.manifest.threshold)[after["decision"] == "accept"].all()
    assert frozen["overall"]["unreviewed"] < learned["overall"]["unreviewed"] == sum(after["decision"] == "unreviewed")


def test_reviewers_who_err_do_not_wreck_the_ranking(tmp_path, snapshot):
    rows = customers(8_000, 1)
    slips = np.random.default_rng(0).random(len(rows)) < 0.1
    noisy = rows.assign(label=rows["label"].mask(slips, rows["label"].map({"yes": "no", "no": "yes"})))
    frozen, learned = (backtest(tmp_path, snapshot, noisy, *own)[1] for own in ([], ["--learn", 0]))
    precision = [wrong(rows)[own["decision"] == "review"].mean() for own in (frozen, learned)]
    assert precision[1] > 0.9 * precision[0]


def test_it_learns_with_costs(tmp_path):
    snapshot, (rows, hit) = fitted(customers(2_000, 0), costs={"yes": 5}), with_a_storm(customers(6_000, 1), 0, 6_000)
    frozen, learned = (backtest(tmp_path, snapshot, rows, *own)[1] for own in ([], ["--learn", 100]))
    missed = hit & wrong(rows) & (rows.index > 3_000)
    assert learned["expected_cost"][missed].mean() > 1.5 * frozen["expected_cost"][missed].mean()
    assert learned["expected_cost"].max() <= 5


def test_it_learns_which_of_many_classes_has_gone_wrong(tmp_path):
    def served(count, seed):
        rng = np.random.default_rng(seed)
        predicted, confidence = rng.integers(12, size=count), rng.uniform(0.6, 1, count)
        label = np.where(rng.random(count) < confidence, predicted, (predicted + 1) % 12)
        columns = {"x": rng.normal(size=count), "prediction": predicted, "confidence": confidence}
        return pd.DataFrame(columns | {"label": label, "time": 2e9 + np.arange(count)})

    rows = served(8_000, 1)
    hit = rows["prediction"] == 11
    verdicts = backtest(
        tmp_path, fitted(served(1_500, 0)), rows.assign(label=rows["label"].mask(hit, 0)), "--learn", 50
    )[1]
    assert verdicts["risk"][hit][-200:].mean() > 0.6 > 0.4 > verdicts["risk"][~hit][-2_000:].mean()


def test_labels_only_add_to_what_a_certified_rule_doubts(tmp_path):
    snapshot = fitted(customers(4_000, 0), max_error=0.08)
    rows = with_a_storm(customers(8_000, 1), 4_000, 8_000)[0]
    rows["label"] = rows["label"].mask(rows.index < 4_000, rows["prediction"])
    frozen, learned = (
        backtest(tmp_path, snapshot, rows, *own)[1]["decision"] == "accept" for own in ([], ["--learn", 0])
    )
    assert snapshot.manifest.certified
    assert (learned <= frozen).all()
    assert learned[6_000:].mean() < frozen[6_000:].mean() - 0.05


def test_a_record_that_is_judged_without_a_value_is_not_certified_even_if_the_change_is_harmless(tmp_path):
    snapshot, rows = fitted(customers(4_000, 0), max_error=0.12), customers(3_000, 2)
    rows["weight"] = rows["weight"].mask(rows.index % 3 == 0, 1_000 * rows["weight"])
    found, verdicts = backtest(tmp_path, snapshot, rows)
    assert (found["incidents"], [one["columns"] for one in found["changes"]]) == ([], [["weight"]])
    promised = (verdicts["certified"] & (verdicts["decision"] == "accept")).to_numpy()
    assert not (promised & ~snapshot.score(rows).accepted).any()
    assert promised.any()


def test_the_comparison_is_that_of_a_plain_threshold_and_says_when_we_add_nothing(tmp_path, snapshot):
    overall = backtest(tmp_path, snapshot, rows := customers(5_000, 1))[0]["overall"]
    least_sure = np.argsort(rows[["proba_no", "proba_yes"]].max(axis=1).to_numpy())[: overall["reviewed"]]
    assert overall["errors_caught_by_confidence"] == pytest.approx(
        wrong(rows)[least_sure].sum() / wrong(rows).sum(), abs=0.003
    )
    printed = command("backtest", tmp_path / "traffic.csv", "--snapshot", tmp_path / "snapshot")
    assert "the monitor adds nothing" in " ".join(printed.split())
    assert backtest(tmp_path, snapshot, rows.drop(columns="label"))[0]["overall"]["errors_caught_by_confidence"] is None
    with pytest.raises(reference.InputError, match="--learn needs the true classes"):
        backtest(tmp_path, snapshot, rows.drop(columns="label"), "--learn", 5)


@pytest.mark.parametrize("dated", [False, True])
def test_a_counter_is_left_out_and_takes_no_reviews(tmp_path, dated):
    counter = {"orders": lambda rows: (rows["time"] - 1.89e9) // (1_000 if dated else 50)}
    known = customers(1_000, 0, **counter)
    known = known.sample(frac=1, random_state=0) if dated else known.drop(columns="time")
    known.to_csv(tmp_path / "known.csv", index=False)
    command("fit", tmp_path / "known.csv", "--out", tmp_path / "fitted", *["--time", "time"] * dated)
    snapshot = reference.load(tmp_path / "fitted")
    assert not {"time", "orders"} & set(snapshot.manifest.inputs.names)
    later = customers(2_000, 1, time=lambda rows: rows["time"] + 1e7, **counter)
    assert np.mean(~snapshot.score(later).accepted) == pytest.approx(0.1, abs=0.04)


def test_with_times_each_fold_but_the_first_is_judged_by_earlier_rows_alone():
    rows, _ = labeled_rows(as_table(customers(500, 0).sample(frac=1, random_state=0)), Options(time="time"))
    first, *later = folds(rows, in_time=True)
    assert (first[0] == ~first[1]).all()
    assert all(rows.times[fit].max() < rows.times[judged].min() for fit, judged in later)


def test_a_time_that_cannot_be_read_is_refused_with_its_place():
    known = customers(100, 0).astype({"time": object})
    known.loc[7, "time"] = "soon"
    with pytest.raises(reference.InputError, match=r'row 8, column "time": "soon" is not a usable time'):
        fitted(known, time="time")
