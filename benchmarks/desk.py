"""How soon the review site answers with a million stored records. docs/benchmarks.md has the figures.

python -m benchmarks.desk [--records 1000000]
"""

import argparse
import json
import random
import sqlite3
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import httpx
import numpy as np
from msgspec.structs import replace

from harness.monitors import InMemory
from harness.reviews import Seat
from harness.traffic import traffic, write_reference
from monitor.labels.sqlite import FILE
from monitor.settings import Settings
from monitor.snapshots.workers import HOURS_KEPT, MINUTES_KEPT, WorkerLog
from reference.core import Options
from reference.data.tables.files import read_table
from reference.fitting.fit import fit_table

DAYS, REVIEWERS, REQUESTS, GOAL_MILLISECONDS = 80, 20, 200, 100


def fill(path: Path, bodies: list[dict], count: int) -> list[str]:
    """Copies of a worker's review messages, with new ids and times. A tenth are audits, and half are labeled."""
    rng, now = random.Random(0), time.time()
    ids = [str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(count)]
    texts = [json.dumps(body | {"id": "@", "digest": "#"}, separators=(",", ":")).encode() for body in bodies]

    def body(at: int, name: str, digest: int) -> bytes:
        return texts[at % len(texts)].replace(b"@", name.encode()).replace(b"#", b"%016x" % digest)

    def rows():
        for at, name in enumerate(ids):
            audit, labeled, risk, when = at % 20 < 2, at % 2, rng.random(), now - DAYS * 86_400 * (1 - at / count)
            label = ("yes" if risk < 0.7 else "no") if labeled else None
            yield at + 1, name, rng.getrandbits(63), when, audit, risk, rng.random() if audit else None, label

    with closing(sqlite3.connect(path)) as db, db:
        db.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = -1000000")
        db.create_function("body_of", 3, body)
        db.executemany(
            """INSERT INTO records (seq, id, digest, time, scored_at, audit, accepted, by_ticket, by_risk, urgency,
                                    ticket, block, label, waiting, asked, labeled_at, word)
               VALUES (?1, ?2, ?3, ?4, ?4, ?5, ?5, ?5, NOT ?5, ?6, ?7, ?1 / 1000, ?8, ?8 IS NULL, ?5 AND ?8 NOT NULL,
                       iif(?8 IS NULL, NULL, ?4), iif(?8 IS NULL, NULL, ?1))""",
            rows(),
        )
        db.executescript(
            f"""INSERT INTO predictions SELECT seq, seq, id, digest, '', 'yes', iif(audit, 'accept', 'review'), urgency,
                                               body_of(seq, id, digest) FROM records;
                INSERT INTO blocks SELECT block, min(time), max(time), total(audit), total(NOT audit), 0
                    FROM records GROUP BY block;
                INSERT INTO label_log (seq, record, id, digest, kind, label, reviewer, at, received, via, key, seconds)
                    SELECT seq, seq, id, digest, 'label', label, 'reviewer-' || (seq / 2 % {REVIEWERS}), time, time,
                           'queue', id, 9 FROM records WHERE NOT waiting"""
        )
    return ids


def add_workers(settings: Settings, count: int) -> None:
    """Copies of the worker's report, each with a week of traffic."""
    workers, now = WorkerLog(settings.snapshots), time.time()
    (report,) = workers.read().values()
    minutes = {int(now // 60) - back: max(report.minutes.values(), key=repr) for back in range(MINUTES_KEPT)}
    hours = {int(now // 3_600) - back: max(report.hours.values(), key=repr) for back in range(HOURS_KEPT)}
    for at in range(count):
        workers.write(str(at), replace(report, at=now, stopped=False, minutes=minutes, hours=hours))


def timed(ask: Callable[[], httpx.Response], expected: str, count: int) -> np.ndarray:
    milliseconds = []
    for _ in range(count):
        started = time.perf_counter()
        reply = ask()
        milliseconds.append(1000 * (time.perf_counter() - started))
        assert expected in reply.raise_for_status().text, reply.text
        time.sleep(0.05)  # so that the requests meet the curator's own upkeep
    return np.percentile(milliseconds, [50, 95, 100])


def measure(address: object, ids: list[str]) -> dict[str, np.ndarray]:
    seat, client = Seat(address), httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=120)
    held = seat.record()["id"]

    def label() -> httpx.Response:
        nonlocal held
        held = (reply := seat.post("label", id=held, label="yes")).json()["record"]["id"]
        return reply

    def filtered() -> httpx.Response:
        until, reviewer = date.today() - timedelta(random.randrange(DAYS - 10)), random.randrange(REVIEWERS)
        return client.get("/history", params={"reviewer": f"reviewer-{reviewer}", "label": "no", "until": until})

    row = 'href="record?'
    return {
        "label, and the next record": timed(label, '"sent":true', REQUESTS),
        "history": timed(lambda: client.get("/history"), row, REQUESTS),
        "history, filtered": timed(filtered, row, REQUESTS),
        "search": timed(lambda: client.get("/history", params={"id": random.choice(ids)[:3]}), row, REQUESTS),
        "a record's page": timed(lambda: client.get("/record", params={"id": random.choice(ids)}), "<h1>", REQUESTS),
        "the model's side of it": timed(
            lambda: client.get("/explain", params={"id": random.choice(ids)}), "Risk", REQUESTS
        ),
        "status": timed(lambda: client.get("/status"), "Waiting for review", REQUESTS),
        "team page": timed(lambda: client.get("/team"), "reviewer-7", REQUESTS // 10),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--records", type=int, default=1_000_000)
    count = parser.parse_args().records
    with tempfile.TemporaryDirectory() as scratch:
        folder, limits = Path(scratch), {"max_records": count, "max_megabytes": 10_000}
        snapshot = fit_table(read_table(write_reference(folder / "reference.csv", rows=2_000)), Options())[0]
        with InMemory(folder, snapshot).running("worker") as run:
            run.process(traffic(5_000, seed=1)[0])
        with InMemory(folder).running("curator"):
            pass
        ids = fill(path := folder / "state" / FILE, run.read(run.topics.review), count)
        print(f"{count:,} records in {path.stat().st_size / 1e6:,.0f} MB", flush=True)
        add_workers(run.settings, count=20)
        with InMemory(folder, state=limits).running("curator") as run:
            found = measure(run.service.api_address, ids)
    print(f"{'milliseconds':30}{'median':>8}{'95%':>8}{'most':>8}")
    for name, figures in found.items():
        print(f"{name:30}{''.join(f'{one:8.0f}' for one in figures)}")
    if missed := [name for name, figures in found.items() if figures[0] > GOAL_MILLISECONDS and name != "team page"]:
        raise SystemExit(f"missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
