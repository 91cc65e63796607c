"""Healthy traffic has rhythms, and raises no incident. A real fault does, at a price that holds."""

import numpy as np
import pytest

from harness.logs import MONDAY, backtest, broken, customers, fitted, served, wrong


def hour(rows):
    return (rows["time"] - MONDAY) // 3_600 % 24


def day(rows):
    return ((rows["time"] - MONDAY) // 86_400).astype(int)


def noise(rows):
    return np.random.default_rng(len(rows)).random(len(rows))


RHYTHMS = {  # the model leans on each `push`
    "weekday": {
        "weekday": lambda rows: (day(rows) % 7).map("MTWRFSU".__getitem__),
        "push": lambda rows: 3 * (day(rows) % 7 > 4),
    },
    "night": {"push": lambda rows: (hour(rows).between(7, 18) * (3 + noise(rows))).round(3)},
    "weekend": {"push": lambda rows: (day(rows) % 7 < 5) * (2 + (9 * noise(rows)).round() / 9)},
    "daily rate": {"push": lambda rows: (2 * np.sin(day(rows) * 12.9898)).round(4)},
    "hour and month": {"push": lambda rows: hour(rows) / 8, "month": lambda rows: 1 + day(rows) // 30},
    "nightly gap": {"wind": lambda rows: np.where(hour(rows) < 9, np.nan, noise(rows))},
}


@pytest.fixture(scope="module")
def snapshot():
    return fitted(customers(2_000, 0), training=customers(4_000, 1), costs={"yes": 500, "no": 100})


@pytest.mark.slow
@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize("rhythm", RHYTHMS)
def test_a_rhythm_is_healthy_at_any_volume(tmp_path, rhythm, dated):
    snapshot = fitted(customers(800, 0, 6_400, **RHYTHMS[rhythm]), **{"time": "time"} if dated else {})
    for seconds, days_later in ((250, 63), (40, 68.4), (1_500, 63)):
        later = {"time": lambda rows, days=days_later: rows["time"] + days * 86_400}
        found, verdicts = backtest(tmp_path, snapshot, rows := customers(4_000, 1, seconds, **later, **RHYTHMS[rhythm]))
        assert found["incidents"] == []
        assert not verdicts["suspect_features"].map(len).any()
        assert found["overall"]["estimated_error"] == pytest.approx(snapshot.score(rows).risk.mean(), abs=0.002)


@pytest.mark.slow
def test_a_batch_that_is_sorted_by_a_category_is_healthy(tmp_path, snapshot):
    rows = customers(3_000, 2).sort_values("job", kind="stable").drop(columns="time")
    assert backtest(tmp_path, snapshot, rows)[0]["incidents"] == []


@pytest.mark.parametrize("odd", [{}, {"income": 140.0}])
def test_a_clients_retries_are_healthy(tmp_path, snapshot, odd):
    rows = broken(customers(3_000, 2), 1_500, 1, **odd)
    found, verdicts = backtest(tmp_path, snapshot, rows.loc[np.insert(rows.index, 1_500, [1_500] * 150)])
    assert found["incidents"] == []
    assert (verdicts["risk"] <= snapshot.manifest.threshold)[verdicts["decision"] == "accept"].all()


@pytest.mark.parametrize("seed", range(3))
def test_customers_who_come_in_bursts_are_healthy(tmp_path, snapshot, seed):
    rows, lengths = customers(12_000, 2), np.random.default_rng(seed).zipf(1.9, 12_000).clip(max=200)
    own = rows.loc[np.repeat(rows.index, lengths)[: len(rows)], ["id", "age", "income", "gain", "job", "country"]]
    assert backtest(tmp_path, snapshot, served(rows.assign(**own.reset_index(drop=True))))[0]["incidents"] == []


def test_defaults_in_several_columns_are_an_incident_once_they_outlast_a_burst(tmp_path, snapshot):
    found, _ = backtest(tmp_path, snapshot, broken(customers(3_000, 2), 1_500, 1_000, age=49, income=50.0, job="clerk"))
    assert ["income"] in [own["columns"] for own in found["incidents"]]


def test_a_campaign_and_a_new_channel_are_changes(tmp_path, snapshot):
    def flooded(name, value, share):
        return lambda rows: rows[name].mask(
            (rows.index > 1_500) & (np.random.default_rng(len(name)).random(len(rows)) < share), value
        )

    found, _ = backtest(
        tmp_path,
        snapshot,
        customers(4_000, 2, job=flooded("job", "nurse", 0.7), country=flooded("country", "at", 0.08)),
    )
    assert (found["incidents"], {own["columns"][0] for own in found["changes"]}) == ([], {"job", "country"})


@pytest.mark.parametrize("labels", [False, True])
@pytest.mark.parametrize(
    ("count", "share", "values"),
    [
        (2_500, 1, {"gain": 0}),
        (80, 1, {"gain": 99_999}),
        (2_000, 0.3, {"income": 63.5}),
        (2_000, 1, {"income": np.nan}),
        (2_000, 0.3, {"income": 0}),
    ],
)
@pytest.mark.slow
def test_a_fault_is_an_incident_with_about_its_true_price(tmp_path, snapshot, count, share, values, labels):
    healthy = customers(5_000, 2)
    rows = broken(healthy, 1_510, count, share, **values)
    (incident,) = backtest(tmp_path, snapshot, rows if labels else rows.drop(columns="label"))[0]["incidents"]
    assert incident["columns"] == list(values)
    added = wrong(rows).astype(int) - wrong(healthy)
    for unit, truth in (("errors", added.sum()), ("cost", added @ np.where(rows["label"] == "yes", 500, 100))):
        low, high = incident[f"extra_{unit}_range"]
        assert low < truth < high
        assert incident[f"extra_{unit}"] == pytest.approx(truth, rel=0.5) or low < 0  # or chance outweighs it


def test_a_stuck_category_is_priced_by_what_its_errors_cost(tmp_path):
    def with_plans(count, seed):
        plans = np.random.default_rng([seed, 1]).choice(["basic", "gold", "trial"], count)
        return customers(count, seed, plan=plans, push=5 * (plans == "gold") - 2)

    snapshot = fitted(with_plans(2_000, 0).drop(columns="push"), costs={"yes": 500, "no": 100})
    healthy = with_plans(5_000, 2)
    rows = broken(healthy, 1_510, 2_000, plan="basic", push=-2)
    (incident,) = backtest(tmp_path, snapshot, rows.drop(columns=["push", "label"]))[0]["incidents"]
    truth = (wrong(rows).astype(int) - wrong(healthy)) @ np.where(rows["label"] == "yes", 500, 100)
    assert incident["columns"] == ["plan"]
    assert 1 / 1.5 < incident["extra_cost"] / truth < 1.5


def test_of_two_faults_the_one_that_matters_gets_the_blame(tmp_path, snapshot):
    healthy = customers(4_000, 2)
    rows = broken(broken(healthy, 1_000, 2_000, 0.5, gain=99_999), 1_000, 2_000, weight=np.nan)
    found, _ = backtest(tmp_path, snapshot, rows.drop(columns="label"))
    (incident,), (change,) = found["incidents"], found["changes"]
    assert (incident["columns"], change["columns"]) == (["gain"], ["weight"])
    assert incident["extra_errors"] == pytest.approx(wrong(rows).sum() - wrong(healthy).sum(), rel=0.3)
    assert abs(change["extra_errors"]) < 0.05 * incident["extra_errors"]


def test_no_fault_adds_more_errors_than_there_were(tmp_path, snapshot):
    rows = broken(customers(3_000, 2), 1_000, 2_000, income=0)
    (incident,) = backtest(tmp_path, snapshot, rows.assign(label=rows["prediction"]))[0]["incidents"]
    assert incident["extra_errors"] <= 0


def test_an_outage_does_not_become_normal_by_lasting(tmp_path, snapshot):
    found, verdicts = backtest(tmp_path, snapshot, broken(customers(16_000, 2), 1_000, 15_000, gain=0))
    assert [(own["columns"], own["end"]) for own in found["incidents"]] == [(["gain"], None)]
    assert verdicts["suspect_features"][2_000:].map(len).all()


def test_a_fault_shows_in_a_column_that_has_a_rhythm(tmp_path):
    night = RHYTHMS["night"]
    rows = customers(5_000, 1, **night)
    rows = served(rows.assign(push=rows["push"].mask(rows.index > 3_000, -99)))
    found, _ = backtest(tmp_path, fitted(customers(800, 0, 6_400, **night)), rows)
    assert [own["columns"] for own in found["incidents"]] == [["push"]]


def test_records_that_cannot_be_scored_are_an_incident_with_its_times(tmp_path, snapshot):
    rows = customers(3_000, 2).drop(columns="time").astype({"age": object})
    rows.loc[1_000:1_999, "age"] = rows.loc[[5, 2_900], "age"] = "unknown"
    (incident,) = backtest(tmp_path, snapshot, rows)[0]["incidents"]
    expected = {"columns": ["age"], "kind": "invalid", "start": 1_001, "end": 2_000, "share": 1, "extra_errors": None}
    assert incident.items() >= expected.items()
