"""How promptly cases are decided, what waiting requests cost, and what the queue's order saves. See docs/decisions.md.

python -m benchmarks.decisions [--only promptness|waiting|order]
"""

import argparse
import json
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
import pandas as pd

from deploy.kafka.broker import Broker
from harness.monitors import Process, tables
from harness.reviews import Seat
from harness.traffic import send, traffic, write_reference
from harness.waiting import compared, day
from monitor.settings import Settings
from monitor.snapshots.store import Store
from monitor.transport.kafka import KafkaTransport
from reference.core import Options
from reference.data.tables.files import read_table
from reference.fitting.fit import fit_table

OPEN, FALLBACKS, ANSWERS, WAITING, UNDO_SECONDS, SECONDS, ROUNDS = 10_000, 1_000, 200, 500, 2, 20, 5


class Running(NamedTuple):
    monitor: Process
    settings: Settings
    transport: KafkaTransport


def doubtful(count: int, prefix: str) -> list[dict]:
    records = traffic(count, len(prefix), prefix)[0]
    for record in records:
        record["features"]["x2"] = -1.5 - abs(record["features"]["x2"]) / 4
        record["features"] |= {name: record["features"][name] / 20 for name in ("x0", "x1")}
    return [one | {"prediction": "yes", "probabilities": {"yes": 0.51, "no": 0.49}} for one in records]


@contextmanager
def with_open_cases(folder: Path) -> Iterator[Running]:
    with ExitStack() as stack:
        broker = Broker(folder / "kafka")
        stack.callback(broker.kill)
        broker.start()
        cases = {"deadline_seconds": 3_600, "undo_seconds": UNDO_SECONDS}
        settings = Settings(
            **(own := tables(folder, broker.bootstrap_servers, cases=cases, policy={"max_review_rate": 1}))
        )
        Store(settings.snapshots).publish(fit_table(read_table(write_reference(folder / "rows.csv")), Options())[0])
        transport = stack.enter_context(closing(KafkaTransport(settings.kafka)))
        transport.ensure_topics([settings.topics.input], create=True)
        monitor = stack.enter_context(Process(folder, own, show_log=False)).wait_ready()
        _score(monitor, doubtful(OPEN + ANSWERS + 100, "open-"))
        monitor.wait(lambda: (monitor.metric("open_cases") or 0) >= OPEN + ANSWERS)
        time.sleep(5)
        yield Running(monitor, settings, transport)


def _score(monitor: Process, records: list[dict]) -> None:
    with httpx.Client(base_url=monitor.url("API"), trust_env=False, timeout=60) as http:
        for at in range(0, len(records), 200):
            http.post("v1/score", json=records[at : at + 200]).raise_for_status()


def promptness(run: Running) -> None:
    """Until a consumer of the decisions topic has it."""
    reader, seat = run.transport.reader([run.settings.topics.decisions], {}), Seat(run.monitor.url("API")[7:])
    start, brief = time.time() + 5, doubtful(FALLBACKS, "brief-")
    due = {one["id"]: start + SECONDS * at / FALLBACKS for at, one in enumerate(brief)}
    with closing(run.transport.sink()) as sink, closing(reader):
        timed = [one | {"deadline": datetime.fromtimestamp(due[one["id"]], UTC).isoformat()} for one in brief]
        send(sink, run.settings.topics.input, timed)
        late, answered = {"fallback": [], "reviewer": []}, 0
        while due:
            if answered < ANSWERS * min(1, (time.time() - start) / SECONDS):
                record, answered = seat.record(), answered + 1
                due[record["id"]] = min(time.time(), due.get(record["id"], np.inf)) + UNDO_SECONDS
                seat.post("label", id=record["id"], digest=record["digest"], label="no").raise_for_status()
            for decision in (json.loads(message.value) for message in reader.poll(0.02)):
                if (moment := due.pop(decision["id"], None)) and decision["decided_by"] in late:
                    late[decision["decided_by"]].append(time.time() - moment)
    for kind, own in late.items():
        print(
            f"{kind}: {len(own)} decisions, late by {np.median(own):.2f} s, and {np.quantile(own, 0.99):.2f} s at p99"
        )
    print(f"{run.monitor.metric('open_cases'):,.0f} cases are still open.")


def waiting(run: Running) -> None:
    url, ratios = httpx.URL(run.monitor.url("API")), []

    def seconds(requests: int, prefix: str) -> float:
        records = traffic(6_000, 1, prefix)[0]
        with ExitStack() as stack:
            for at in range(requests):
                held = stack.enter_context(socket.create_connection((url.host, url.port)))
                held.sendall(f"GET /v1/decisions/open-{at}?wait=60 HTTP/1.1\r\nHost: {url.host}\r\n\r\n".encode())
            time.sleep(4)
            started = time.perf_counter()
            _score(run.monitor, records)
            return time.perf_counter() - started

    seconds(0, "warm-")
    for turn in range(ROUNDS):
        took = {count: seconds(count, f"r{turn}-{count}-") for count in (0, WAITING)[:: (-1) ** turn]}
        ratios.append(took[WAITING] / took[0])
    print(f"With {WAITING} waiting requests, scoring takes {np.median(ratios):.2f} x as long: {np.round(ratios, 2)}")


def order(folder: Path) -> None:
    for amounts in (True, False):
        days = [compared(day(seed, amounts=amounts), folder / f"{amounts}-{seed}") for seed in range(3)]
        print(
            f"Share of the cost removed, with{'out' * (not amounts)} amounts:",
            pd.DataFrame(days).mean().round(3).to_dict(),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", action="append", choices=(parts := ("promptness", "waiting", "order")))
    wanted = parser.parse_args().only or parts
    with tempfile.TemporaryDirectory() as name:
        if live := [part for part in (promptness, waiting) if part.__name__ in wanted]:
            with with_open_cases(Path(name)) as run:
                for part in live:
                    part(run)
        if "order" in wanted:
            order(Path(name))


if __name__ == "__main__":
    main()
