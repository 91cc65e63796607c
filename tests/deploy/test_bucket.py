"""What a bucket does that a folder does not."""

import random

import pyarrow as pa
import pytest
from s3fs import S3FileSystem

from harness.monitors import tables
from monitor.cli.upkeep import erase_stored
from monitor.history.archive import Archive, today
from monitor.settings import Settings

pytestmark = pytest.mark.slow


def test_a_query_fetches_only_its_columns_and_erase_owns_up_to_kept_versions(s3_server, tmp_path, monkeypatch):
    history = {"keep_days": 1, "url": "s3://snapshots/history", "storage_options": s3_server.options}
    settings, bulk, fetched = Settings(**tables(tmp_path, history=history)), random.Random(0), []
    archive = Archive(settings.history)
    rows = pa.table(
        {"risk": [at / 2000 for at in range(2000)], "features": [bulk.randbytes(2000) for _ in range(2000)]}
    )
    archive.add("verdicts", today(), rows)
    (part,), call = archive.parts("verdicts"), S3FileSystem._call_s3

    async def counting(system, method, *arguments, **options):
        reply = await call(system, method, *arguments, **options)
        fetched.append(reply["ContentLength"] if method == "get_object" else 0)
        return reply

    monkeypatch.setattr(S3FileSystem, "_call_s3", counting)
    total = archive.query(lambda query: query.rows(f"SELECT sum(risk) FROM {query.source('verdicts', [part])}"))
    assert total == [(pytest.approx(999.5),)]
    assert 0 < sum(fetched) < part.size / 10

    archive.files.remove(part.name)
    warning = "  - earlier versions of files, if the bucket keeps them"
    assert warning in erase_stored(settings, ["r1"])
    assert warning not in erase_stored(Settings(**tables(tmp_path, history={"keep_days": 1})), ["r1"])
