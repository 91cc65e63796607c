"""A bad snapshot is held, a bad fit is named, and a lost store shows at once."""

import os
import shutil
import signal
from unittest.mock import Mock

import pytest

from harness.monitors import InMemory
from harness.traffic import traffic, write_reference
from monitor.snapshots.refresh import refit
from monitor.snapshots.refresh import refresher as child
from monitor.snapshots.refresh.promotion import wild_change

pytestmark = pytest.mark.slow


def test_a_reference_cut_at_a_line_end_is_held_and_stays_so_after_a_restart(refreshing):
    run = refreshing(2000)
    with run.running():
        first, cut = run.store.active(), "".join(run.path.read_text().splitlines(keepends=True)[:41])
        (partial := run.path.with_suffix(".partial")).write_text(cut)
        note = run.refresh(lambda: partial.replace(run.path))
        assert note.held_back == f"it has 40 labeled rows, where {first} has 2,000"
        assert (run.store.active(), run.metric("refresh_held")) == (first, 1)
    with run.running():
        assert run.metric("refresh_held") == 1
        run.store.activate(note.id, pin=False)
        run.wait(lambda: run.metric("refresh_held") == 0)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"labeled_rows": 1100, "judged_rows": 1100, "threshold": 0.2}, None),
        ({"classes": ["no", "yes", "maybe"]}, None),
        ({"classes": ["no", "maybe"]}, "lacks 1 of the classes"),
        ({"classes": ["no", "yes", *"abc"]}, "has 5 classes"),
        ({"judged_rows": 134}, "134 rows with outputs"),
        ({"judged_rows": 134, "model_version": "v2"}, None),
        ({"judges": "surrogate"}, "judges a surrogate"),
        ({"threshold": 0.004}, "its threshold is 0.004"),
    ],
)
def test_a_wild_change_is_named(loans_snapshot, change, reason):
    found = wild_change(loans_snapshot.manifest.model_copy(update=change), loans_snapshot.manifest)
    assert found is None if reason is None else reason in found


def test_a_file_without_a_version_keeps_its_outputs_when_records_name_one(refreshing):
    with refreshing(1500, policy={"audit_rate": 1}).running() as run:
        records, labels = traffic(240, seed=1, version="v1")
        run.process(records)
        note = run.refresh(lambda: run.label(labels))
        manifest = run.store.manifest(note.id)
        assert (note.held_back, manifest.judged_rows, manifest.model_version) == (None, 1660, None)
        assert "set reference.model_version" in manifest.warnings[0]


@pytest.mark.parametrize("lost", ["arrays.npz", "manifest.json", ".."])
def test_manual_promotion_holds_when_the_active_snapshot_is_damaged_or_gone(refreshing, tmp_path, lost):
    run = refreshing(200, snapshots={"promotion": "manual"})
    with run.running():
        first = run.refresh().id
    folder = tmp_path / "state" / "snapshots"
    shutil.rmtree(folder) if lost == ".." else (folder / first / lost).write_text("{")
    outcome = refit.refit(run.settings, write_reference(run.path, rows=200, seed=1))
    assert outcome.held_back == "promotion is manual"
    assert refit.refit(run.settings, write_reference(run.path, rows=200)).held_back is None  # the same one again
    assert run.store.load(run.store.active()).manifest.id == first


def test_a_deleted_store_shows_at_once_and_brings_the_refresh_forward(refreshing, tmp_path, caplog):
    with refreshing(200, {"refresh_seconds": 1e6}).running() as run:
        first = run.refresh().id
        shutil.rmtree(tmp_path / "state" / "snapshots")
        run.wait(lambda: run.metric("snapshot_load_failures_total"))
        assert "Was it deleted?" in caplog.text
        run.wait(lambda: run.store.active() == first)


def test_a_worker_notices_that_the_files_of_its_snapshot_are_gone(tmp_path, loans_snapshot):
    with InMemory(tmp_path, loans_snapshot).running("worker") as run:
        shutil.rmtree(tmp_path / "state" / "snapshots" / run.store.active())
        run.wait(lambda: run.metric("snapshot_load_failures_total"))


def test_a_fit_that_hangs_is_stopped_and_tried_again(refreshing, monkeypatch, caplog):
    with refreshing(200).running() as run:
        run.refresh()
        refresher = run.service.pipeline.curator.refresher
        write_reference(run.path, rows=200, seed=1)
        os.kill(run.wait(lambda: refresher._fit).process.pid, signal.SIGSTOP)
        monkeypatch.setattr(refresher, "_checked", refresher._checked - 3600)
        run.wait(lambda: run.metric("refreshes_total", outcome="promoted") == 2)
        assert run.metric("refreshes_total", outcome="failed") == 1
    assert "stopped after reference.max_fit_seconds" in caplog.text


@pytest.mark.parametrize(("error", "said"), [(KeyError("x"), "raised KeyError"), (MemoryError(), "ran out of memory")])
def test_an_exception_in_a_fit_is_reported_as_what_it_is(monkeypatch, error, said):
    for name in ("signal", "os", "threading"):  # which would change this process
        monkeypatch.setattr(child, name, Mock(environ={}))
    monkeypatch.setattr(child, "refit", Mock(side_effect=error))
    child.refit_in_child(None, None, parent := Mock(), scoring=False)
    (outcome,) = parent.send.call_args.args
    assert said in outcome.error
    assert ("memory" in outcome.error.splitlines()[0]) == isinstance(error, MemoryError)
