"""How soon the review site answers with a million stored records. docs/team.md has the figures.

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

from harness.monitors import InMemory
from harness.reviews import Seat
from harness.traffic import traffic, write_reference
from monitor.labels.database import FILE
from reference.core import Options
from reference.data.tables.files import read_table
from reference.fitting.fit import fit_table

DAYS, REVIEWERS, REQUESTS, GOAL_MILLISECONDS = 80, 20, 200, 100


def fill(path: Path, bodies: list[dict], count: int) -> list[str]:
    """Copies of a worker's review messages, with new ids and times. A tenth are audits, and half are labeled."""
    rng, now = random.Random(0), time.time()
    ids = [str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(count)]
    texts = [json.dumps(body | {"id": "@"}, separators=(",", ":")).encode() for body in bodies]

    def records():
        for at, name in enumerate(ids):
            audit, labeled, risk = at % 20 < 2, at % 2, rng.random()
            body = texts[at % len(texts)].replace(b"@", name.encode())
            verdict = audit, audit, risk, risk, "accept" if audit else "review", rng.random() if audit else None
            yield (
                name,
                now - DAYS * 86_400 * (1 - at / count),
                *verdict,
                not labeled,
                audit and labeled,
                at // 1000,
                body,
            )

    with closing(sqlite3.connect(path)) as db, db:
        db.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = -1000000")
        db.executemany(
            """INSERT INTO records (id, scored_at, audit, accepted, urgency, risk, decision, ticket, waiting, asked,
                                    stretch, body, prediction) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'yes')""",
            records(),
        )
        db.executescript(
            f"""INSERT INTO stretches (number, audits, reviews, last_audit_at)
                    SELECT stretch, total(audit), total(NOT audit), max(scored_at) FROM records GROUP BY stretch;
                INSERT INTO labels SELECT id, iif(risk < 0.7, 'yes', 'no'), 'reviewer-' || (seq / 2 % {REVIEWERS}),
                                          scored_at, '', NULL FROM records WHERE NOT waiting;
                INSERT INTO answers (id, kind, label, reviewer, at, via, key, seconds, stands)
                    SELECT id, 'label', label, reviewer, labeled_at, 'queue', id, 9, 1 FROM labels
                    ORDER BY labeled_at"""
        )
    return ids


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
        with InMemory(folder, state=limits).running("curator") as run:
            found = measure(run.service.api_address, ids)
    print(f"{'milliseconds':30}{'median':>8}{'95%':>8}{'most':>8}")
    for name, figures in found.items():
        print(f"{name:30}{''.join(f'{one:8.0f}' for one in figures)}")
    if missed := [name for name, figures in found.items() if figures[0] > GOAL_MILLISECONDS and name != "team page"]:
        raise SystemExit(f"missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
