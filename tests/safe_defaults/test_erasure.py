"""What is erased stays erased."""

import contextlib
import shutil

import pytest

from harness.histories import Remembering, command, rows
from harness.monitors import sql
from harness.traffic import traffic, write_reference
from monitor.cli.upkeep import erase_stored
from monitor.labels.database import Database
from reference.core import InputError

AUDIT_ALL = {"audit_rate": 1}


def in_database(monitor, name):
    with contextlib.closing(Database(monitor.settings.state.path)) as database:
        query = "SELECT count(*) FROM predictions WHERE instr(body, CAST(? AS BLOB))"
        return sql(database, query, f'"{name}"')[0][0]


def in_history(monitor, name):
    return sum(f"'{name}'" in repr(row) for kind in ("verdicts", "labels") for row in rows(monitor.archive, kind))


def order_to_erase(monitor, *names):
    monitor.send([{"id": name, "erase": True} for name in names], monitor.topics.labels)
    monitor.wait(lambda: len(monitor.service.pipeline.follower.in_use.erased.digests) == len(names))


@pytest.mark.slow
def test_through_a_restore_a_rebuild_an_import_and_records_that_come_again(tmp_path, loans_snapshot):
    monitor, (records, truth) = Remembering(tmp_path, loans_snapshot, policy=AUDIT_ALL), traffic(100, 1)
    with monitor.running():
        monitor.remember(records)
        monitor.label(truth)
        monitor.wait(lambda: in_database(monitor, "r99"))
        gone = "r7", monitor.read(monitor.topics.review)[0]["neighbours"][0]["id"]
        assert all(in_database(monitor, name) and in_history(monitor, name) for name in gone)
        monitor.text("database", "backup", tmp_path / "backup")
        order_to_erase(monitor, *gone)
        monitor.wait(lambda: not any(in_database(monitor, name) or in_history(monitor, name) for name in gone))
        monitor.remember(records)
        assert not any(in_history(monitor, name) for name in gone)
        assert gone[1] not in {
            near["id"] for one in monitor.read(monitor.topics.review)[100:] for near in one["neighbours"]
        }

    monitor.text("database", "restore", tmp_path / "backup")
    assert [in_database(monitor, name) for name in (*gone, "r8")] == [0, 0, 1]
    for path in monitor.settings.state.path.glob("curator.sqlite*"):
        path.unlink()
    monitor.take(truth)
    assert not in_history(monitor, "r7")
    monitor.text("database", "rebuild")
    with monitor.running():  # the review topic still has them
        monitor.wait(lambda: in_database(monitor, "r99") and not any(in_database(monitor, name) for name in gone))


@pytest.mark.slow
def test_in_shadow_mode_it_needs_no_topic_and_reaches_the_next_snapshot(tmp_path):
    reference = {"path": write_reference(tmp_path / "reference.csv", 300), "refresh_seconds": 0.2}
    with Remembering(tmp_path, reference=reference, policy={"shadow": True}).running() as monitor:
        assert "ref0-7" in monitor.service.pipeline.follower.current.row_names()
        assert "in use until the next promotion" in monitor.text("erase", "ref0-7")
        monitor.wait(lambda: "ref0-7" not in monitor.service.pipeline.follower.current.row_names())
        monitor.wait(lambda: len(monitor.store.published()) == 1)


def test_an_erasure_that_missed_something_is_an_error(tmp_path, loans_snapshot):
    monitor = Remembering(tmp_path, loans_snapshot, policy={"shadow": True})
    with monitor.running():
        monitor.remember(traffic(10, 1)[0])
    erase_stored(monitor.settings, ["r1"])
    with pytest.raises(InputError, match=r"(?s)not complete.*in use until"):  # nothing here will fit another
        erase_stored(monitor.settings, ["ref0-7"])
    monitor.text("database", "rebuild")
    with pytest.raises(InputError, match=r"replaced-\S+: delete it"):
        erase_stored(monitor.settings, ["r2"])
    shutil.rmtree(monitor.settings.state.path)
    with pytest.raises(InputError, match="Run this where the monitor runs"):
        command(monitor.config, "erase", "r3")
