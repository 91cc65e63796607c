"""A damaged database: scoring goes on, and a command brings the labels back."""

import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from harness.histories import Remembering
from harness.monitors import LABELED, sql
from harness.traffic import traffic
from monitor.labels import recovery
from monitor.labels.database import Database
from monitor.labels.retention import prune
from monitor.labels.sqlite import FILE
from monitor.settings import StateSettings
from reference import InputError


def zero_a_page(folder, holding):
    content = bytearray((folder / FILE).read_bytes())
    start = content.index(holding) // 4096 * 4096
    content[start : start + 4096] = bytes(4096)
    (folder / FILE).write_bytes(content)


def contents(folder):
    with closing(Database(folder)) as database:
        assert sql(database, "PRAGMA integrity_check") == [("ok",)]
        return {
            table: set(sql(database, f"SELECT * FROM {table}"))
            for table in ("records", "label_log", "erased", "offsets")
        }


@pytest.fixture
def folder(desk):
    desk.answer(*traffic(300, seed=1))
    desk.label({"id": "r7", "erase": True})
    desk.database.close()
    return desk.database.folder


def test_a_rebuild_keeps_every_row_but_those_of_the_zeroed_page(folder):
    before = contents(folder)
    zero_a_page(folder, b'"id": "r150"')
    with pytest.raises(InputError, match="database rebuild"):
        recovery.back_up(folder, folder / "backup")
    found, after = recovery.rebuild(folder, "the store's"), contents(folder)
    assert (found.losses, found.earlier.exists(), list(folder.glob("backup*"))) == (["predictions"], True, [])
    assert 1 <= len(before["records"] - after["records"]) <= 12
    assert {row[:15] for row in after["label_log"]} == {row[:15] for row in before["label_log"]}
    assert (after["erased"], after["offsets"]) == (before["erased"], set())


def test_a_rebuild_from_nothing_is_still_the_stores_curator(folder):
    zero_a_page(folder, b"SQLite format")
    assert recovery.rebuild(folder, "the store's").losses == ["all"]
    with closing(Database(folder)) as database:
        assert database.fact("curator_id") == "the store's"


def test_a_backup_is_restored_whole_and_anything_else_is_refused_with_nothing_lost(folder, tmp_path):
    before = contents(folder)
    recovery.back_up(folder, backup := tmp_path / "a backup?.sqlite")
    (tmp_path / "text").write_text("no database" * 100)
    sqlite3.connect(tmp_path / "empty").close()
    for wrong in ("text", "empty", "absent"):
        with pytest.raises(InputError, match="cannot be restored"):
            recovery.restore(folder, tmp_path / wrong, None)
    with pytest.raises(InputError, match="another curator's"):
        recovery.restore(folder, backup, "a stranger")
    assert contents(folder) == before
    zero_a_page(folder, b"SQLite format")
    assert recovery.restore(folder, backup, None)[:2] == (299, 299)
    assert contents(folder) == before


def test_a_restored_database_of_the_first_release_can_shrink(tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "samples/release-1/state", folder := tmp_path / "state")
    recovery.back_up(folder, tmp_path / "backup")
    recovery.restore(folder, tmp_path / "backup", None)
    with closing(Database(folder)) as database:
        assert sql(database, "PRAGMA auto_vacuum") == [(2,)]


def test_pruning_goes_in_small_steps_spares_what_is_labeled_meanwhile_and_frees_the_space(desk):
    desk.review(traffic(2000, seed=1)[0])
    desk.database.shrink(1)
    size, steps = (
        (desk.database.folder / FILE).stat().st_size,
        prune(desk.database, StateSettings(max_records=100), time.time()),
    )
    assert next(steps) == ("size", {"review": 200})
    desk.label({"id": "r500", "label": "no"})
    assert max(kinds.total() for _, kinds in steps) == 200
    assert (desk.labels, len(desk.waiting)) == (
        {"r500": "no"},
        100,
    )  # none makes way for a label that is yet to be sent
    assert sum(path.stat().st_size for path in desk.database.folder.glob(f"{FILE}*")) < size / 3


@pytest.mark.slow
@pytest.mark.parametrize("page", [b"SQLite format", b'"id":"r100"'])
def test_scoring_goes_on_and_the_curator_comes_back_by_itself_after_a_rebuild(tmp_path, loans_snapshot, page, caplog):
    run, (records, labels) = Remembering(tmp_path, loans_snapshot, policy={"audit_rate": 1}), traffic(200, seed=1)
    with run.running():
        run.process(records)
        run.wait(lambda: run.metric("review_queue_records") == 200)
        run.label(labels)
    zero_a_page(tmp_path / "state", page)
    with run.running():
        run.wait(
            lambda: run.metric("role_failures_total", role="curator") and run.metric("role_up", role="curator") == 0
        )
        assert (run.metric("review_queue_records"), "database rebuild" in caplog.text, "Traceback" in caplog.text) == (
            None,
            True,
            False,
        )
        run.process(traffic(50, seed=2, prefix="later")[0])
        assert "The curator adds the rest" in run.text("database", "rebuild")
        run.wait(lambda: run.metric("review_queue_records") == 50)
        stored = sql(run.service.pipeline.database, f"{LABELED} AND time")
        assert dict(stored) == labels
