"""A real worker process on Apache Kafka: throughput, latency, start-up and memory."""

import http.client
import json
import re
import shutil
import subprocess
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.commands import cpu_seconds
from benchmarks.speed import peers
from benchmarks.speed.world import Fitted
from deploy.kafka.broker import Broker
from harness.monitors import COMMAND, Process, tables, write_config
from monitor.settings import Settings
from monitor.snapshots.store import Store
from monitor.transport.base import Outgoing
from monitor.transport.kafka import KafkaTransport
from reference.data.tables.table import as_table
from reference.data.traffic import batch_of
from reference.serving import MOST_LABELS, Labeled, Seen, learn

RECORDS, LATENCY_SECONDS, _MOST_READINGS = 400_000, 10, 24


class Rig:
    """One input topic, and workers with a stored snapshot to read it."""

    def __init__(self, broker: Broker, fit: Fitted, folder: Path) -> None:
        self.fit, self.folder, self.topic = fit, folder, f"speed-{uuid.uuid4().hex[:8]}"
        self.config = tables(folder, broker.bootstrap_servers, self.topic, snapshots={"poll_seconds": 1})
        del self.config["topics"]["verdicts"]
        self.settings = Settings(**self.config)
        publish = [
            COMMAND,
            "snapshots",
            "publish",
            fit.stored,
            "--config",
            write_config(folder / "s.toml", self.config),
        ]
        subprocess.run(publish, check=True, capture_output=True)
        self.transport = KafkaTransport(self.settings.kafka)
        self.transport.ensure_topics([self.topic, self.settings.topics.review], create=True)
        self.sink = self.transport.sink()
        self.records = fit.world.records(20_000, seed=2)
        self.messages = [Outgoing(self.topic, None, msgspec.json.encode(record)) for record in self.records]

    def fill(self, count: int) -> None:
        for start in range(0, count, 5_000):
            assert not self.sink.deliver(self.messages[start % len(self.messages) :][:5_000])

    def worker(self, role: str | None = "worker", **sections: dict) -> Process:
        kafka = self.config["kafka"] | {"group_id": uuid.uuid4().hex}
        return Process(self.folder, self.config | {"kafka": kafka} | sections, role, show_log=False)


@contextmanager
def rig(broker: Broker, fit: Fitted) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as folder:
        made = Rig(broker, fit, Path(folder))
        with closing(made.transport):
            yield made


def bare_rate(rig: Rig) -> float:
    return peers.bare_rate(rig.settings.kafka.bootstrap_servers, rig.topic, RECORDS)


def per_record_rate(rig: Rig) -> float:
    table = rig.fit.world.draw(rig.fit.world.rows, 0)
    return peers.per_record_rate(rig.settings.kafka.bootstrap_servers, rig.topic, table)


def worker_rate(rig: Rig, **sections: dict) -> tuple[float, float]:
    """Records a second, and the cores that it used."""
    with rig.worker(**sections) as process:
        readings = [(0.0, 0.0, 0.0)]
        while readings[-1][0] < RECORDS and len(readings) < _MOST_READINGS:
            time.sleep(0.5)
            if records := process.metric("records_total"):
                readings.append((records, time.perf_counter(), cpu_seconds(process.process.pid)))
        first, *_, last = np.array([reading for reading in readings if 0 < reading[0] < RECORDS])
        records, seconds, cpu = last - first
        return records / seconds, cpu / seconds


def teach(rig: Rig) -> None:
    """Stores what a curator would have learned from its latest labels."""
    snapshot, table = rig.fit.snapshot, rig.fit.world.draw(MOST_LABELS, 4)
    batch = batch_of(as_table(table), snapshot.manifest.inputs)
    verdicts, scores = snapshot.judge(batch, batch.valid)
    seen, wrong = (
        Seen.of(batch, verdicts.risk, scores.points, scores.predictions),
        table["prediction"] != table["label"],
    )
    labeled = Labeled(*seen, wrong.to_numpy(), batch.valid, np.full(len(table), time.time()))
    Store(rig.settings.snapshots).correct(snapshot.manifest.id, {None: learn(snapshot, labeled)})


def latency(rig: Rig, rate: float = 2_000) -> dict[str, float]:
    """In milliseconds."""
    path = Path(shutil.copy(rig.fit.path, rig.folder))
    reference = {"path": path.with_name("later.csv"), "refresh_seconds": 1}  # absent until the refresh is wanted
    with rig.worker(None, reference=reference) as process:
        process.wait_ready()
        _review_delays(rig, rate, _after(3))  # the group forms, and the producer finds its partitions
        quiet = _review_delays(rig, rate, _after(LATENCY_SECONDS))
        path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
        path.replace(reference["path"])
        refreshing = _review_delays(rig, rate, lambda: process.log.count("Using snapshot") > 1)
        replies = _reply_delays(rig, process)
    return {
        "produce to review, p50": np.median(quiet),
        "produce to review, p99": np.quantile(quiet, 0.99),
        "the same during a refresh, p99": np.quantile(refreshing, 0.99),
        "/v1/score, accepted, p50": np.median(replies),
    }


def footprint(rig: Rig) -> dict[str, float]:
    rig.fill(40_000)
    started = time.perf_counter()
    with rig.worker() as process:
        process.wait_ready()
        ready = time.perf_counter() - started
        process.wait(lambda: time.sleep(0.5) or process.metric("records_total") == 40_000)
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.process.pid}/status").read_text())[1]
    return {"ready after, s": ready, "peak memory, MiB": int(peak) / 1024}


def _after(seconds: float) -> Callable[[], bool]:
    end = time.monotonic() + seconds
    return lambda: time.monotonic() > end


def _review_delays(rig: Rig, rate: float, done: Callable[[], bool]) -> list[float]:
    """From each record's timestamp, which its producer sets, to the moment that a consumer holds its review."""
    topic, delays, stop = rig.settings.topics.review, [], threading.Event()
    ends = {partition: held.stop for partition, held in rig.transport.offset_ranges(topic).items()}

    def produce() -> None:
        started, sent = time.monotonic(), 0
        while not stop.wait(0.005):
            due = int((time.monotonic() - started) * rate)
            rig.sink.deliver([rig.messages[at % len(rig.messages)] for at in range(sent, due)])
            sent = due

    with closing(rig.transport.reader([topic], ends)) as reader:
        reader.poll(1)
        since, producer, patience = time.time() * 1000, threading.Thread(target=produce), _after(300)
        producer.start()
        while not (done() or patience()):
            messages, now = reader.poll(0.1), time.time() * 1000
            produced = (msgspec.json.decode(message.value)["source"]["timestamp"] for message in messages)
            delays += [now - at for at in produced if at >= since]
        stop.set()
        producer.join()
    return delays


def _reply_delays(rig: Rig, process: Process) -> list[float]:
    delays = []
    with closing(http.client.HTTPConnection(process.url("API").removeprefix("http://"))) as connection:
        for record in rig.records[:1000]:
            body, started = json.dumps(record).encode(), time.perf_counter()
            connection.request("POST", "/v1/score", body, {"content-type": "application/json"})
            reply, took = connection.getresponse().read(), time.perf_counter() - started
            verdict = json.loads(reply)
            if verdict["decision"] == "accept" and not verdict["audit"]:
                delays.append(took * 1000)
    return delays
