"""Runs the demo: the service on one side of a transport, and the model's traffic on the other."""

import itertools
import sys
import tempfile
import threading
import uuid
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from monitor.demo.report import print_report
from monitor.demo.scenario import Scenario
from monitor.service import Service
from monitor.settings import Settings
from monitor.transport.base import Outgoing, Sink, Transport, TransportError
from monitor.transport.kafka import KafkaTransport
from monitor.transport.memory import MemoryTransport

RECORDS_PER_SECOND = 10


def show(bootstrap_servers: str | None, keep_running: bool, stop: threading.Event) -> None:
    _say("Training a model, and fitting a snapshot on its held-out predictions...")
    scenario = Scenario.train()
    with tempfile.TemporaryDirectory() as folder:
        settings = _settings(Path(folder), bootstrap_servers, keep_running)
        scenario.write_reference(Path(folder) / "reference.csv")
        transport: Transport = (
            KafkaTransport(settings.kafka) if bootstrap_servers else MemoryTransport(retention=20_000)
        )
        with closing(transport):
            transport.ensure_topics([settings.topics.input], create=True)
            with Service(settings, transport) as service:

                def stopped(seconds: float = 0) -> bool:
                    return service.health.stopping.wait(seconds) or stop.is_set()

                sink = transport.sink()
                _send(sink, settings.topics.input, [record for record, _ in scenario.traffic])
                seen: dict[str, dict[str, Any]] = {f"{settings.name}.verdicts": {}, settings.topics.review: {}}
                verdicts, reviews = seen.values()
                with closing(transport.reader(list(seen), {})) as reader:
                    while len(verdicts) < len(scenario.traffic) or _awaited(verdicts) - reviews.keys():
                        if stopped():
                            return
                        for message in reader.poll(0.2):
                            body = msgspec.json.decode(message.value or b"")
                            seen[message.topic][body["id"]] = body
                print_report(scenario, verdicts, reviews)
                if not keep_running:
                    return
                _say(
                    f"\nReview page: http://{service.api_address}/\nMetrics:     http://{service.metrics_address}/metrics"
                )
                _say("The same patches keep arriving under new ids. Ctrl-C stops.")
                for number, (record, _) in enumerate(itertools.cycle(scenario.traffic)):
                    if stopped(1 / RECORDS_PER_SECOND):
                        return
                    _send(sink, settings.topics.input, [record | {"id": f"live-{number}"}])


def _settings(folder: Path, bootstrap_servers: str | None, keep_running: bool) -> Settings:
    name = f"demo-{uuid.uuid4().hex[:8]}" if bootstrap_servers else "demo"  # a broker keeps the topics of earlier runs
    listen = {} if keep_running else {"listen": "127.0.0.1:0"}
    tables: dict[str, Any] = {
        "kafka": {"bootstrap_servers": bootstrap_servers or "memory:0"},
        "topics": {"input": name, "verdicts": f"{name}.verdicts"},
        "reference": {"path": folder / "reference.csv", "refresh_seconds": 30},
        "policy": {"audit_rate": 0.03},
        "state": {"path": folder, "max_records": 10_000},
        "metrics": listen,
        "api": listen,
    }
    return Settings(**tables)


def _awaited(verdicts: dict[str, Any]) -> set[str]:
    return {name for name, verdict in verdicts.items() if verdict["decision"] == "review"}


def _send(sink: Sink, topic: str, records: Sequence[dict[str, Any]]) -> None:
    messages = [Outgoing(topic, record["id"].encode(), msgspec.json.encode(record)) for record in records]
    if failures := sink.deliver(messages):
        raise TransportError(f"The demo's records were not delivered: {failures[0].cause}")


def _say(text: str) -> None:
    sys.stdout.flush()
    print(text, file=sys.stderr)
