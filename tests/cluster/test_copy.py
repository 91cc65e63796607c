"""`database copy`."""

import json
import shutil
from contextlib import closing

import pytest
from pydantic import SecretStr

from harness.histories import Remembering
from harness.monitors import sql
from harness.programs import ROOT
from harness.reviews import enqueue, review
from monitor.labels import copying
from monitor.labels.copying import copy_database
from monitor.labels.curators import Membership
from monitor.labels.database import Database
from monitor.labels.schema import metadata
from reference import InputError

pytestmark = pytest.mark.slow
RELEASED = ROOT / "tests/samples/release-2"


def contents(folder):
    with closing(Database(folder)) as database:
        return {name: set(sql(database, f"SELECT * FROM {name}")) for name in metadata.tables}


def test_a_released_database_goes_to_postgresql_and_back_whole_and_its_curator_goes_on(tmp_path, postgres):
    shutil.copytree(RELEASED / "state", tmp_path / "state")
    url, before = postgres.new_database(), contents(tmp_path / "state")
    assert "and checked them" in Remembering(tmp_path).text("database", "copy", "--to", url)
    run = Remembering(tmp_path, state={"url": url})
    run.text("database", "copy", "--to", tmp_path / "back")
    assert contents(tmp_path / "back") == before
    assert len(before["label_log"]) > 5

    (tmp_path / "state/curator.sqlite").unlink()
    with run.running("curator"):
        enqueue(run, [review(f"new{at}") for at in range(60)])  # past the offsets of the sample's topic
        run.text("labels", "export", "--out", tmp_path / "labels.jsonl")
    exported = {
        row["id"]: row["label"] for row in map(json.loads, (tmp_path / "labels.jsonl").read_text().splitlines())
    }
    assert exported == json.loads((RELEASED / "expected.json").read_text())["labels"]


def test_it_copies_nothing_over_rows_beside_a_curator_or_with_a_fault(tmp_path, postgres, monkeypatch):
    shutil.copytree(RELEASED / "state", source := tmp_path / "state")
    url, checksum = SecretStr(postgres.new_database()), copying._checksum
    with monkeypatch.context() as patch, pytest.raises(InputError, match="does not read back"):
        calls = iter(range(999))
        patch.setattr(copying, "_checksum", lambda rows: checksum(rows) + (next(calls) == 5))
        copy_database(source, url)
    assert copy_database(source, url)["records"] > 0
    with pytest.raises(InputError, match="is not empty"):
        copy_database(source, url)
    with closing(Database(url)) as database:
        Membership("loans").renew(database)
    with pytest.raises(InputError, match="Stop them all first"):
        copy_database(url, tmp_path / "back")
