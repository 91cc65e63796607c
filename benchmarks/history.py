"""The history's commands at two sizes. docs/benchmarks.md has the method and the figures.

python -m benchmarks.history [--records 10000000]
"""

import argparse
import json
import tempfile
from datetime import timedelta
from pathlib import Path

import duckdb

from benchmarks.commands import measured
from benchmarks.speed.world import World, fitted
from harness.histories import Remembering
from monitor.history.archive import new_name, today

DAYS, REAL = 30, 50_000


def real_rows(folder: Path) -> Path:
    """What a worker writes for some records of 32 features."""
    fit = fitted(World(2_000, 32), folder)
    with Remembering(folder, fit.snapshot).running("worker") as run:
        run.remember(fit.world.records(REAL, seed=2))
    return run.settings.state.path / "history/v1/verdicts/*/*.parquet"


def fill(run: Remembering, real: Path, records: int) -> Path:
    """Copies of those rows with new ids and times, a merged file for each day. Returns a file of their outcomes."""
    db, each, root = duckdb.connect(), records // DAYS, Path(run.settings.history.url)
    rows = f"read_parquet('{real}', hive_partitioning = false)"
    db.execute(f"CREATE TABLE real AS SELECT *, row_number() OVER () - 1 AS place FROM {rows}")
    for day in range(DAYS):
        when = today() - timedelta(DAYS - day)
        (path := root / new_name("verdicts", when, merged=True)).parent.mkdir(parents=True)
        db.execute(
            f"""COPY (SELECT * EXCLUDE (place, n) REPLACE (md5((n + {day * each})::TEXT)::UUID::TEXT AS id,
                             '{when} 00:00:00+00'::TIMESTAMPTZ + to_microseconds(n * 86400000000 // {each}) AS time)
                      FROM range({each}) AS places(n) JOIN real ON place = (n + {day * each}) % {REAL} ORDER BY id)
                TO '{path}' (COMPRESSION zstd, COMPRESSION_LEVEL 1, ROW_GROUP_SIZE 30720)"""
        )
    db.execute(
        f"""COPY (SELECT id, if(hash(id) % 1000 < 1000 * risk, neighbours[-1].label, prediction) AS label
                  FROM '{root}/v1/verdicts/*/*.parquet') TO '{run.folder}/outcomes.parquet'"""
    )
    return run.folder / "outcomes.parquet"


def measure(folder: Path, real: Path, records: int) -> dict[str, float]:
    folder.mkdir()
    run, seconds = Remembering(folder), {}
    outcomes = fill(run, real, records)
    ((name,),) = duckdb.sql(f"SELECT id FROM '{outcomes}' LIMIT 1 OFFSET {records // 2}").fetchall()
    for title, arguments, check in (
        ("import", ("outcomes", "import", outcomes), lambda said: said["new"] == records // DAYS * DAYS),
        ("report", ("report",), lambda said: said["overall"]["labeled"] == records // DAYS * DAYS),
        ("explain", ("explain", name), lambda said: said["label"] and len(said["verdicts"]) == 1),
    ):
        seconds[title], peak, printed = measured(*arguments, "--json", "--config", run.config)
        assert check(json.loads(printed)), printed
        print(f"{records:,} records, {title}: {seconds[title]:.1f} s, {peak:,.0f} MiB", flush=True)
    print(f"{sum(part.size for part in run.archive.parts('verdicts')) / records:.0f} bytes a record")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--records", type=int, default=10_000_000)
    records = parser.parse_args().records
    with tempfile.TemporaryDirectory() as scratch:
        real = real_rows(Path(scratch))
        small, large = (measure(Path(scratch, str(size)), real, size) for size in (records // 10, records))
    print("Ten times the records take", ", ".join(f"{large[name] / small[name]:.1f} × to {name}" for name in large))


if __name__ == "__main__":
    main()
