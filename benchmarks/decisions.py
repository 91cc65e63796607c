"""How promptly cases are decided, what waiting requests cost, and what the queue's order saves. See docs/benchmarks.md.

python -m benchmarks.decisions [--only promptness|waiting|order]
"""

import argparse
import json
import select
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

OPEN, BRIEF, ANSWERS, WAITING, UNDO_SECONDS, SECONDS, ROUNDS = 10_000, 2_500, 200, 500, 2, 20, 5


class Running(NamedTuple):
    monitor: Process
    settings: Settings
    transport: KafkaTransport
    held: list[str]  # the ids of the cases


@contextmanager
def with_open_cases(folder: Path) -> Iterator[Running]:
    with ExitStack() as stack:
        broker = Broker(folder / "kafka")
        stack.callback(broker.kill)
        broker.start()
        cases = {"deadline_seconds": 3_600, "undo_seconds": UNDO_SECONDS}
        settings = Settings(
            **(own := tables(folder, broker.bootstrap_servers, cases=cases, policy={"review_rate": 0.4}))
        )
        Store(settings.snapshots).publish(fit_table(read_table(write_reference(folder / "rows.csv")), Options())[0])
        transport = stack.enter_context(closing(KafkaTransport(settings.kafka)))
        transport.ensure_topics([settings.topics.input], create=True)
        monitor = stack.enter_context(Process(folder, own, show_log=False)).wait_ready()
        held = []
        while len(held) < OPEN + ANSWERS:
            held += _score(monitor, traffic(2_000, len(held), f"open-{len(held)}-")[0])
        monitor.wait(lambda: (monitor.metric("open_cases") or 0) >= len(held), 60)
        time.sleep(5)
        yield Running(monitor, settings, transport, held)


def _score(monitor: Process, records: list[dict]) -> list[str]:
    """Returns the ids that became cases."""
    with httpx.Client(base_url=monitor.url("API"), trust_env=False, timeout=60) as http:
        replies = [http.post("v1/score", json=records[at : at + 200]) for at in range(0, len(records), 200)]
    return [one["id"] for reply in replies for one in reply.raise_for_status().json() if one["decision"] == "review"]


def promptness(run: Running) -> None:
    """Until a consumer of the decisions topic has it."""
    reader, seat = run.transport.reader([run.settings.topics.decisions], {}), Seat(run.monitor.url("API")[7:])
    start, brief = time.time() + 5, traffic(BRIEF, 1, "brief-")[0]
    due = {one["id"]: start + SECONDS * at / BRIEF for at, one in enumerate(brief)}
    with closing(run.transport.sink()) as sink, closing(reader):
        timed = [one | {"deadline": datetime.fromtimestamp(due[one["id"]], UTC).isoformat()} for one in brief]
        send(sink, run.settings.topics.input, timed)
        late, answered = {"fallback": [], "reviewer": []}, 0
        while due or answered < ANSWERS:
            if answered < ANSWERS * min(1, (time.time() - start) / SECONDS):
                record, answered = seat.record(), answered + 1
                due[record["id"]] = min(time.time(), due.get(record["id"], np.inf)) + UNDO_SECONDS
                seat.post("label", id=record["id"], digest=record["digest"], label="no").raise_for_status()
            for decision in (json.loads(message.value) for message in reader.poll(0.02)):
                if (moment := due.pop(decision["id"], None)) and (
                    decision["reason"] == "deadline" or decision["decided_by"] == "reviewer"
                ):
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
            asking = [stack.enter_context(socket.create_connection((url.host, url.port))) for _ in range(requests)]
            for held, name in zip(asking, reversed(run.held), strict=False):
                held.sendall(f"GET /v1/decisions/{name}?wait=60 HTTP/1.1\r\nHost: {url.host}\r\n\r\n".encode())
            time.sleep(4)
            started = time.perf_counter()
            _score(run.monitor, records)
            took = time.perf_counter() - started
            if len(select.select(asking, [], [], 0)[0]) > requests // 20:
                raise SystemExit("The requests did not wait.")
            return took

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
