"""When the child process runs."""

import pytest

from harness.monitors import InMemory
from harness.traffic import traffic, write_reference
from reference import InputError


@pytest.mark.slow
def test_a_restart_reuses_the_stored_snapshot_and_a_damaged_one_is_fitted_again(tmp_path):
    run = InMemory(tmp_path, reference={"path": write_reference(tmp_path / "reference.csv", rows=200)})
    with run.running():
        run.wait(lambda: run.service.pipeline.database.fact("fitted"))
    with run.running():
        run.wait(lambda: run.metric("refresh_success_timestamp_seconds"))
        assert run.metric("refreshes_total") == 0
    arrays = tmp_path / "state" / "snapshots" / run.store.active() / "arrays.npz"
    arrays.write_bytes(arrays.read_bytes()[:1000])
    with run.running():
        assert run.metric("snapshot_load_failures_total") > 0
        run.wait(lambda: run.metric("refreshes_total", outcome="promoted") == 1)


def test_with_nothing_to_fall_back_on_a_missing_reference_stops_the_service(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv cannot be read"):
        with InMemory(tmp_path, reference={"path": tmp_path / "absent.csv"}).running():
            pass


@pytest.mark.slow
def test_drift_in_the_audit_brings_the_refresh_forward_but_not_before_the_minimum(tmp_path, monkeypatch):
    path = write_reference(tmp_path / "reference.csv", rows=400)
    reference = {"path": path, "refresh_seconds": 1e6, "min_refresh_seconds": 1e5}
    with InMemory(tmp_path, reference=reference, policy={"audit_rate": 0.5}).running() as run:
        run.wait(lambda: run.metric("refreshes_total") == 1)
        first, refresher = run.store.active(), run.service.pipeline.curator.refresher
        records, labels = traffic(1000, seed=1, shift=2)
        run.process(records)
        run.wait(lambda: run.metric("review_queue_records") == len(run.transport.messages(run.topics.review)))
        run.label(dict(list(labels.items())[:50]))
        assert (refresher.busy, run.metric("refreshes_total")) == (False, 1)
        monkeypatch.setattr(refresher, "_fitted", refresher._fitted - 1e5)
        monkeypatch.setattr(refresher, "_checked", refresher._checked - 1e5)
        run.wait(lambda: run.metric("refreshes_total", outcome="promoted") == 2)
        assert run.store.active() != first
