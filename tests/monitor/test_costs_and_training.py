"""Costs and training rows, through the worker and the curator."""

import pytest

from harness.monitors import InMemory
from harness.recordings import Recording
from harness.reviews import Seat
from harness.traffic import traffic, write_reference, write_table
from monitor.snapshots.refresh.refit import refit
from reference import InputError
from reference.fitting import training
from tests.deploy import dashboard

COSTS = {"costs": {"yes": 20}, "cost_scale": {"yes": "amount"}}


def with_amounts(count, seed):
    records, labels = traffic(count, seed, prefix=f"{seed}-")
    for at, record in enumerate(records):
        record["features"]["amount"] = at * 37 % 101
    return records, labels


@pytest.mark.slow
def test_reviews_go_by_expected_cost_and_an_unknown_amount_comes_first(tmp_path):
    path, recording = write_table(tmp_path / "reference.csv", *with_amounts(1000, 0)), Recording(tmp_path)
    with InMemory(tmp_path, reference={"path": path}, policy=COSTS | {"audit_rate": 0}).running() as run:
        for seed in (1, 2, 3):
            records, _ = with_amounts(500, seed)
            records[7]["features"]["amount"] = -1
            run.process(records)
            recording.add(run.page())
        verdicts, reviews = run.read(run.topics.verdicts), run.read(run.topics.review)
        accepted = [verdict["expected_cost"] for verdict in verdicts if verdict["decision"] == "accept"]
        assert run.metric("expected_cost_total", decision="accept") == pytest.approx(sum(accepted))
        assert (run.metric("unknown_cost_records_total"), max(accepted) <= run.metric("cost_threshold")) == (3, True)
        assert (
            run.metric("snapshot_doubts_total") == len(reviews) > run.metric("reviews_total", reason="high_stakes") / 2
        )
        run.wait(lambda: run.metric("review_queue_records") == len(reviews))
        handed = [Seat(run.service.api_address, str(seat)).record()["id"] for seat in range(4)]
    assert set(handed[:3]) == {"1-7", "2-7", "3-7"}
    assert handed[3] == max(reviews, key=lambda review: review["expected_cost"] or 0)["id"]
    costs = [query for query in dashboard.queries() if "_cost_" in query]
    for query in costs:
        recording.expect(query.replace("$monitor", "loans").replace("$__rate_interval", "5m"))
    assert len(costs) == 4
    recording.verify()


@pytest.mark.slow
def test_under_a_budget_the_costliest_get_the_reviews(tmp_path):
    path = write_table(tmp_path / "reference.csv", *with_amounts(1000, 0))
    policy = COSTS | {"review_rate": 0.3, "max_review_rate": 0.05, "audit_rate": 0}
    with InMemory(tmp_path, reference={"path": path}, policy=policy).running() as run:
        run.process(with_amounts(6000, 1)[0])
        cost, count = (
            {decision: run.metric(name, decision=decision) for decision in ("review", "unreviewed")}
            for name in ("expected_cost_total", "records_total")
        )
    assert cost["review"] / count["review"] > 2 * cost["unreviewed"] / count["unreviewed"]


@pytest.mark.slow
def test_training_rows_are_fitted_once_until_their_file_changes_or_one_is_erased(desk, tmp_path, monkeypatch):
    path, rows = write_reference(tmp_path / "reference.csv", rows=200), write_reference(tmp_path / "train.csv", 400, 7)
    run, fits = InMemory(tmp_path, reference={"path": path, "training": rows}), []
    monkeypatch.setattr(
        training, "fit_training", lambda *given, fit=training.fit_training: fits.append(1) or fit(*given)
    )

    def refreshed():
        return run.store.manifest(refit(run.settings, path).snapshot).training_rows, len(fits)

    assert refreshed() == (400, 1)
    desk.answer(*traffic(20, seed=1))
    assert refreshed() == (400, 1)
    desk.label({"id": "ref7-3", "erase": True})
    assert refreshed() == (399, 2)
    write_reference(rows, 500, 8)
    assert refreshed() == (500, 3)


@pytest.mark.slow
def test_a_new_training_file_starts_a_refresh_and_a_missing_one_is_named(tmp_path):
    path, rows = write_reference(tmp_path / "reference.csv", rows=200), tmp_path / "train.csv"
    run = InMemory(tmp_path, reference={"path": path, "training": rows, "refresh_seconds": 0.1})
    with (
        pytest.raises(InputError, match=r"reference\.training .*train\.csv cannot be read: no such file"),
        run.running(),
    ):
        pass
    write_reference(rows, 300, 7)
    with run.running():
        assert run.store.manifest(run.refresh(lambda: write_reference(rows, 400, 8)).id).training_rows == 400
        run.process(traffic(100, seed=1)[0])
        neighbours = run.wait(Seat(run.service.api_address).record)["features"][0]["neighbours"]
        assert all(neighbours)
