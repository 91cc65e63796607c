"""Does a worker's memory stay flat? docs/reliability.md has the method and the figures.

python -m benchmarks.endurance [--records 2000000] [--refreshes 10] [--outage 120]

One real worker with default settings, on a private Apache Kafka. Resident memory is read from /proc, so it needs Linux.
"""

import argparse
import json
import re
import signal
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from monitor.settings import Settings
from monitor.store import Store
from monitor.transport.base import Outgoing
from monitor.transport.kafka import KafkaTransport
from reference.core.options import Options
from reference.fitting.fit import fit_table
from reference.tables.files import read_table
from tests.kafka_fixtures import KafkaUnderTest
from tests.monitors import Process, tables
from tests.traffic import traffic, write_reference

REFERENCE_ROWS = 5_000
LOT = 20_000  # records sent at a time
OUTAGE_LOTS = 5


class Trial:
    def __init__(self, folder, broker, settings, sink, worker):
        self._folder, self._broker, self._settings, self._sink, self._worker = folder, broker, settings, sink, worker
        records, _ = traffic(LOT, seed=1)
        self._bodies = [json.dumps({k: v for k, v in one.items() if k != "id"}).encode()[1:] for one in records]
        self._sent = self._snapshots = 0

    def refresh(self):
        """Fit and publish as the curator would, and wait for the worker to swap."""
        self._snapshots += 1
        path = write_reference(self._folder / "reference.csv", REFERENCE_ROWS, seed=100 + self._snapshots)
        snapshot = fit_table(read_table(path), Options())[0]
        Store(self._settings.snapshots).publish(snapshot)
        self._worker.wait(lambda: self._worker.snapshot == snapshot.manifest.id)

    def stream(self, records):
        """Returns the memory after each lot. The worker always has a backlog, so its batches are full."""
        readings = []
        for _ in range(-(-records // LOT)):
            self._send_lot()
            self._await_scored(self._sent - LOT)
            readings.append(self.megabytes())
        self._await_scored(self._sent)
        return readings

    def outage(self, seconds):
        """The broker dies under a worker that is deep in a backlog. Returns the memory in each second."""
        self._worker.process.send_signal(signal.SIGSTOP)
        for _ in range(OUTAGE_LOTS):
            self._send_lot()
        self._worker.process.send_signal(signal.SIGCONT)
        self._await_scored(self._sent - OUTAGE_LOTS * LOT + LOT // 2)
        self._broker.kill()
        readings = [time.sleep(1) or self.megabytes() for _ in range(seconds)]
        print(f"failed sends during the outage: {self._worker.metric('delivery_failures_total'):,.0f}")
        self._broker.start()
        self._await_scored(self._sent)
        return readings

    def megabytes(self):
        status = Path(f"/proc/{self._worker.process.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024

    def _send_lot(self):
        topic, numbered = self._settings.topics.input, enumerate(self._bodies, start=self._sent)
        failures = self._sink.deliver([Outgoing(topic, None, b'{"id": "r%d", %s' % pair) for pair in numbered])
        if failures:
            raise SystemExit(f"Could not feed the worker: {failures[0].cause}")
        self._sent += LOT

    def _await_scored(self, count):
        self._worker.wait(lambda: time.sleep(0.1) or self._worker.metric("records_total") >= count, seconds=600)


def measure(trial, options):
    trial.refresh()
    stretches = []
    for number in range(1, options.refreshes + 1):
        trial.refresh()
        stretches.append(trial.stream(options.records // options.refreshes))
        level, first = statistics.median(stretches[-1]), statistics.median(stretches[0])
        print(f"after refresh {number:2}: {level:4.0f} MiB, {level / first:.3f} × the first stretch", flush=True)
    print(f"highest reading: {max(map(max, stretches)) / first:.3f} × the first stretch")
    readings = trial.outage(options.outage)
    print(f"highest reading in the outage: {max(readings) / level:.3f} × the last stretch")
    print(f"end of the outage: {readings[-1] / readings[len(readings) // 4]:.3f} × a quarter of the way in")
    print(f"after catching up: {trial.megabytes() / level:.3f} × the last stretch")


def main():
    parser = argparse.ArgumentParser(description="A worker's memory over a long run, and during a broker outage.")
    parser.add_argument("--records", type=int, default=2_000_000)
    parser.add_argument("--refreshes", type=int, default=10)
    parser.add_argument("--outage", type=int, default=120, help="seconds")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the broker and the worker are ended
    with tempfile.TemporaryDirectory(prefix="endurance-") as name, KafkaUnderTest(Path(name) / "kafka") as broker:
        folder = Path(name)
        sections = tables(folder, broker.bootstrap_servers, broker.create_topic(partitions=3))
        del sections["topics"]["verdicts"]
        settings = Settings(**sections)
        worker = Process(folder, sections, "worker")
        try:
            with closing(KafkaTransport(settings.kafka)) as transport:
                measure(Trial(folder, broker, settings, transport.sink(), worker), options)
        finally:
            worker.process.kill()
            worker.process.wait()


if __name__ == "__main__":
    main()
