"""What any release stored opens whole in this one."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness.monitors import InMemory, sql
from harness.traffic import write_reference
from monitor.labels import schema
from monitor.labels.database import Database
from monitor.labels.sqlite import FILE
from monitor.settings import SnapshotSettings
from monitor.snapshots.changes import ChangeLog
from monitor.snapshots.refresh.selection import select
from monitor.snapshots.workers import WorkerLog
from reference.core.options import Options
from reference.data.rows import labeled_rows
from reference.data.tables.files import read_table
from reference.snapshot.manifest import FORMAT

SAMPLES = sorted(path.parent for path in Path(__file__).parents[1].glob("samples/*/state"))


@pytest.fixture(params=SAMPLES, ids=lambda path: path.name)
def expected(request, tmp_path):
    shutil.copytree(request.param / "state", tmp_path / "state")
    return json.loads((request.param / "expected.json").read_text())


def test_a_stored_snapshot_gives_the_verdicts_that_it_gave_then(expected, tmp_path):
    with InMemory(tmp_path, policy={"audit_rate": 0.3}).running("worker") as run:
        run.process(expected["records"])
    for now, then in zip(run.read(run.topics.verdicts), expected["verdicts"], strict=True):
        assert now["measures"] == pytest.approx(then.pop("measures"), abs=1e-4)
        assert {name: now[name] for name in then} == then | {
            "risk": pytest.approx(then["risk"], abs=1e-4),
            "scored_at": now["scored_at"],
            "audit": now["audit"],  # earlier releases drew it by the id alone
            "certified": then["certified"] and "out_of_distribution" not in then["reasons"],  # and claimed far records
        }


def test_a_stored_database_keeps_its_labels_offsets_and_erasures(expected, tmp_path):
    file, layout = labeled_rows(read_table(write_reference(tmp_path / "reference.csv", rows=20)), Options())
    with closing(Database(tmp_path / "state")) as database:
        rows = select(file, layout.schema, database, 1000, None).main.rows[20:]
        assert dict(zip(rows.ids, rows.labels, strict=True)) == expected["labels"]
        assert sql(database, "SELECT count(*) FROM offsets UNION ALL SELECT count(*) FROM erased") == [(2,), (1,)]
        InMemory(tmp_path).store.claim(database.fact("curator_id"))


def layout(folder):
    with closing(sqlite3.connect(folder / FILE)) as db:
        parts = db.execute("SELECT name, sql FROM sqlite_master WHERE tbl_name NOT LIKE 'alembic%'")
        revision = db.execute("SELECT * FROM alembic_version, pragma_user_version").fetchall()
        return revision, {name: re.sub(r"\s", "", text or "") for name, text in parts}


def test_a_migrated_database_has_the_tables_of_a_new_one(expected, tmp_path):
    for name in ("state", "fresh"):
        Database(tmp_path / name).close()
    assert layout(tmp_path / "state") == layout(tmp_path / "fresh")


def test_the_current_formats_have_a_sample_with_the_current_tables(tmp_path):
    shutil.copytree(SAMPLES[-1] / "state", tmp_path / "sample")
    Database(tmp_path / "fresh").close()
    assert layout(tmp_path / "sample") == layout(tmp_path / "fresh")
    assert layout(tmp_path / "sample")[0] == [(str(schema.FORMAT), schema.FORMAT)]
    assert json.loads(next(SAMPLES[-1].glob("state/snapshots/*/manifest.json")).read_text())["format"] == FORMAT


@pytest.mark.parametrize("sample", sorted(SAMPLES[0].parent.glob("*/store")), ids=lambda path: path.parent.name)
def test_a_store_keeps_its_corrections_and_its_changes(sample, tmp_path):
    shutil.copytree(sample, tmp_path / "state" / "snapshots")
    expected = json.loads(sample.with_suffix(".json").read_text())
    reports = WorkerLog(SnapshotSettings(url=str(sample))).read().values()
    assert sum(hour.records for one in reports for hour in one.hours.values()) == expected["scored"]
    with InMemory(tmp_path).running("worker") as run:
        run.process(expected["records"])
    for now, then in zip(run.read(run.topics.verdicts), expected["verdicts"], strict=True):
        assert (now["correction"], now["risk"]) == (then["correction"], pytest.approx(then["risk"], abs=1e-4))
    for known, then in zip(ChangeLog(run.settings.snapshots).known(), expected["changes"], strict=True):
        assert known.listed().model_dump(mode="json", include=set(then)) == then
