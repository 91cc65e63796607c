"""Fifty reviewers on a large PostgreSQL, and what taking records in costs. docs/benchmarks.md has the figures.

python -m benchmarks.cluster [--records 10000000]
"""

import argparse
import json
import random
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
from pydantic import SecretStr
from sqlalchemy import text

from benchmarks.commands import cpu_seconds
from deploy.kafka.broker import Broker
from harness.monitors import InMemory, Process, tables
from harness.postgres_fixtures import Postgres
from harness.reviews import Seat
from harness.traffic import traffic, write_reference
from monitor.labels.database import Database
from monitor.labels.intake import Intake
from monitor.labels.schema import metadata
from monitor.transport.memory import MemoryMessage
from reference.core import Options
from reference.offline import fit_table, read_table

REVIEWERS, READING_SECONDS, SECONDS, TAKEN_IN, GOAL_MILLISECONDS = 50, 5, 120, 20_000, 100
# As in benchmarks/desk.py: 80 days, a tenth audits, and half labeled.
FILL = """
    INSERT INTO records (seq, id, digest, time, scored_at, audit, accepted, by_ticket, by_risk, urgency, ticket, block,
                         label, waiting, asked, labeled_at, word)
    SELECT n, md5(n::text), n << 32, at, at, audit, audit, audit, NOT audit, random(),
           CASE WHEN audit THEN random() END, n / 1000, CASE WHEN labeled THEN 'yes' END, NOT labeled,
           audit AND labeled, CASE WHEN labeled THEN at END, CASE WHEN labeled THEN n END
    FROM (SELECT n, n % 20 < 2 AS audit, n % 2 = 1 AS labeled, :now - 80 * 86400 * (1 - n::float / :count) AS at
          FROM generate_series(1::bigint, :count) AS n) AS made;
    INSERT INTO predictions
    SELECT seq, seq, id, digest, '', 'yes', CASE WHEN audit THEN 'accept' ELSE 'review' END, urgency,
           convert_to(replace(replace(:body, '@', id), '#', lpad(to_hex(digest), 16, '0')), 'UTF8') FROM records;
    INSERT INTO blocks SELECT block, min(time), max(time), sum(audit::int), sum(1 - audit::int), 0
    FROM records GROUP BY block;
    INSERT INTO label_log (seq, record, id, digest, kind, label, reviewer, at, received, via, key, seconds)
    SELECT seq, seq, id, digest, 'label', label, 'reviewer-' || seq / 2 % 20, time, time, 'queue', id, 9
    FROM records WHERE NOT waiting"""


def fill(database: Database, body: dict, count: int) -> None:
    values = {"now": time.time(), "count": count, "body": json.dumps(body | {"id": "@", "digest": "#"})}
    indexes = [index for table in metadata.tables.values() for index in table.indexes]
    with database.write() as db:
        for index in indexes:
            index.drop(db)
        for statement in FILL.split(";"):
            db.execute(text(statement), values)
        for index in indexes:
            index.create(db)
        database.backend.mark_current(db)

    with database.backend._connect() as server:  # as the server would have done by itself, over the 80 days
        server.autocommit = True
        server.execute("VACUUM ANALYZE")
        server.execute("CHECKPOINT")


def intake_rates(database: Database, bodies: list[dict]) -> dict[str, float]:
    """Review messages for each second. The server's background processes are not counted."""
    with database.read() as db:  # the pool hands out the same connection again
        server = db.exec_driver_sql("SELECT pg_backend_pid()").scalar()

    def clocks() -> np.ndarray:
        return np.array([time.process_time(), cpu_seconds(server), time.perf_counter()])

    values = (json.dumps(bodies[at % len(bodies)] | {"id": uuid.uuid4().hex}).encode() for at in range(TAKEN_IN))
    messages = [MemoryMessage("earlier", 0, at, 0, None, value) for at, value in enumerate(values)]
    intake, before = Intake(database, "labels"), clocks()
    for start in range(0, TAKEN_IN, 500):
        intake.write(messages[start : start + 500])
    names = "of the curator's CPU", "of the database's CPU", "on the clock"
    return dict(zip(names, TAKEN_IN / (clocks() - before), strict=True))


def review(address: object, name: str) -> list[float]:
    """The milliseconds from each label until the next record is there."""
    time.sleep(random.uniform(0, READING_SECONDS))
    seat, until, waits = Seat(address, name), time.monotonic() + SECONDS, []
    record = seat.record()
    while time.monotonic() < until:
        time.sleep(random.uniform(0.5, 1.5) * READING_SECONDS)
        started = time.perf_counter()
        record = seat.record("label", id=record["id"], digest=record["digest"], label="yes")
        waits.append(1000 * (time.perf_counter() - started))
    return waits


def waits_on(folder: Path, state: dict) -> list[float]:
    """Of all reviewers, at a curator in a process of its own, on Apache Kafka."""
    with Broker(folder / "kafka") as broker:
        settings = tables(folder, broker.bootstrap_servers, state=state)
        with Process(folder, settings, "curator", show_log=False) as curator, ThreadPoolExecutor(REVIEWERS) as pool:
            address = curator.wait_ready().url("API").removeprefix("http://")
            each = pool.map(lambda at: review(address, f"reviewer-{at}"), range(REVIEWERS))
            return [wait for waits in each for wait in waits]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--records", type=int, default=10_000_000)
    count = parser.parse_args().records
    with tempfile.TemporaryDirectory() as scratch, Postgres(durable=True) as server:
        folder, state = Path(scratch), {"url": server.new_database(), "max_records": 2 * count}
        snapshot = fit_table(read_table(write_reference(folder / "reference.csv", rows=2_000)), Options())[0]
        with InMemory(folder, snapshot).running("worker") as run:
            run.process(traffic(5_000, seed=1)[0])
        with closing(Database(SecretStr(state["url"]))) as database:
            fill(database, (bodies := run.read(run.topics.review))[0], count)
            print(f"{count:,} records are stored.", flush=True)
            for name, rate in intake_rates(database, bodies).items():
                print(f"{rate:8,.0f} review messages for each second {name}", flush=True)
        median, high, most = np.percentile(waits_on(folder, state), [50, 95, 100])
    print(f"A label and the next record: {median:.0f} ms at the median, {high:.0f} at 95%, and {most:.0f} at most.")
    if median > GOAL_MILLISECONDS:
        raise SystemExit("missed: the next record")


if __name__ == "__main__":
    main()
