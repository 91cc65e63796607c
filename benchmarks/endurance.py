"""Do memory, file descriptors and series stay flat? docs/benchmarks.md has the method and the figures.

python -m benchmarks.endurance [--minutes 30] [--rate 500] [--outage 120]

A real worker and a real curator with training rows, learning, the history and cases, on a private Apache Kafka.
They are watched through /proc, so it needs Linux.
"""

import argparse
import itertools
import json
import random
import re
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pandas as pd

from harness.kafka_fixtures import KafkaUnderTest
from harness.monitors import Process, tables
from harness.traffic import send, split_traffic, write_reference, write_two_versions
from monitor.settings import Settings
from monitor.transport.kafka import KafkaTransport

REFERENCE_ROWS, MOST_ROWS, TRAINING_ROWS = 1_000, 2_000, 20_000
LABELED_EVERY, MISTAKES = 10, 0.05  # of the reviews, and of the labels
LOTS_OF_IDS = 100  # seconds, after which an id comes again
BACKLOG = 100_000
STRETCHES, MOST_GROWTH = 6, 1.1


class Traffic:
    """Two versions' records, whose ids come again, and reviewers who answer some of the reviews and sometimes err."""

    def __init__(self, transport: KafkaTransport, settings: Settings) -> None:
        self._topics, self._sink = settings.topics, transport.sink()
        self._reviews = transport.reader([settings.topics.review], {})
        self._truth: dict[tuple[str, float], str] = {}
        self._lots, self.sent = itertools.count(1), 0

    def send(self, count: int) -> None:
        records, truth = split_traffic(count, lot := next(self._lots), share=0.3, prefix=f"r{lot % LOTS_OF_IDS}-")
        send(self._sink, self._topics.input, records)
        self._truth |= {(one["id"], one["features"]["x1"]): truth[one["id"]] for one in records}
        self.sent += count

    def label(self) -> None:
        reviews = [json.loads(message.value) for message in self._reviews.poll(0.05)[::LABELED_EVERY]]
        send(self._sink, self._topics.labels, list(map(self._answer, reviews)))

    def _answer(self, review: dict) -> dict:
        is_yes = (self._truth[review["id"], review["features"]["x1"]] == "yes") != (random.random() < MISTAKES)
        said = {"label": "yes" if is_yes else "no", "reviewer": f"reviewer-{random.randrange(5)}"}
        return {"id": review["id"], "digest": review["digest"]} | said


def reading(process: Process) -> dict[str, float]:
    home, page = Path(f"/proc/{process.process.pid}"), process.get("/metrics").text
    status = (home / "status").read_text()
    return {
        "memory, MiB": int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024,
        "descriptors": len(list((home / "fd").iterdir())),
        "threads": int(re.search(r"Threads:\s+(\d+)", status)[1]),
        "series": sum(not line.startswith("#") for line in page.splitlines()),
    }


def soak(traffic: Traffic, roles: dict[str, Process], seconds: int, rate: int) -> Iterator[dict]:
    started = time.monotonic()
    for tick in itertools.count():
        time.sleep(max(0, started + tick - time.monotonic()))
        if (stretch := int((time.monotonic() - started) * STRETCHES / seconds)) >= STRETCHES:
            return
        traffic.send(rate)
        traffic.label()
        for role, process in roles.items() if tick % 5 == 0 else ():
            yield {"role": role, "stretch": stretch + 1} | reading(process)


def outage(traffic: Traffic, broker: KafkaUnderTest, worker: Process, seconds: int) -> list[float]:
    """The broker dies under a worker that is deep in a backlog. Returns its memory in each second."""
    worker.process.send_signal(signal.SIGSTOP)
    traffic.send(BACKLOG)
    worker.process.send_signal(signal.SIGCONT)
    worker.wait(lambda: worker.metric("records_total") > traffic.sent - 0.8 * BACKLOG)
    broker.kill()
    readings = [time.sleep(1) or reading(worker)["memory, MiB"] for _ in range(seconds)]
    broker.start()
    worker.wait(lambda: time.sleep(0.5) or worker.metric("records_total") >= traffic.sent, seconds=600)
    return readings


def measure(traffic: Traffic, broker: KafkaUnderTest, roles: dict[str, Process], given: argparse.Namespace) -> None:
    readings = pd.DataFrame(soak(traffic, roles, 60 * given.minutes, given.rate))
    medians = readings.groupby(["role", "stretch"]).median().stack().unstack("stretch")
    medians["last ÷ second"] = medians[STRETCHES] / medians[2]
    print(medians.to_string(float_format="{:.2f}".format))
    refreshes, labels = (roles["curator"].metric(name) for name in ("refreshes_total", "labels_total"))
    swaps = roles["worker"].log.count("Using snapshot")
    print(f"{traffic.sent:,} records, {labels:,.0f} labels, {refreshes:.0f} refreshes, {swaps} swaps", flush=True)
    memory = outage(traffic, broker, roles["worker"], given.outage)
    print(f"highest in the outage ÷ last stretch: {max(memory) / medians[STRETCHES]['worker', 'memory, MiB']:.2f}")
    print(f"end of the outage ÷ a quarter of the way in: {memory[-1] / memory[len(memory) // 4]:.2f}")
    if medians["last ÷ second"].max() > MOST_GROWTH:
        raise SystemExit("missed: something grows")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--rate", type=int, default=500, help="records a second")
    parser.add_argument("--outage", type=int, default=120, help="seconds")
    given = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the broker and the monitor are ended
    with tempfile.TemporaryDirectory(prefix="endurance-") as name, KafkaUnderTest(Path(name) / "kafka") as broker:
        folder, topic = Path(name), broker.create_topic(partitions=3)
        path = write_two_versions(folder / "reference.csv", REFERENCE_ROWS)
        training = write_reference(folder / "training.csv", TRAINING_ROWS, seed=1)
        reference = {"path": path, "training": training, "refresh_seconds": 30, "max_rows": MOST_ROWS}
        others = {"history": {"keep_days": 1}, "cases": {"deadline_seconds": 60}}
        sections = tables(folder, broker.bootstrap_servers, topic, reference=reference, **others)
        del sections["topics"]["verdicts"]
        settings = Settings(**sections)
        with (
            Process(folder, sections, "curator", "curator", show_log=False) as curator,
            Process(folder, sections, "worker", "worker", show_log=False) as worker,
            closing(KafkaTransport(settings.kafka)) as transport,
        ):
            roles = {"worker": worker.wait_ready(), "curator": curator.wait_ready()}
            measure(Traffic(transport, settings), broker, roles, given)


if __name__ == "__main__":
    main()
