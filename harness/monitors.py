"""Running monitors in tests: inside the test's process on the in-memory transport, or as the real command."""

import contextlib
import json
import re
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import httpx
import numpy as np
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from harness.polling import until
from harness.traffic import send
from monitor.labels.sqlite import FILE
from monitor.service.service import Service
from monitor.settings import Settings
from monitor.snapshots.store import Store
from monitor.transport.base import Outgoing
from monitor.transport.memory import MemoryTransport

COMMAND = Path(sys.executable).with_name("hardness-monitor")


def tables(folder, servers="memory:0", topic="loans", **overrides):
    """Settings on free ports, with quick timers and a verdict topic."""
    base = {
        "kafka": {"bootstrap_servers": servers},
        "topics": {"input": topic, "verdicts": f"{topic}.verdicts"},
        "snapshots": {"poll_seconds": 0.1},
        "state": {"path": str(folder / "state")},
        "metrics": {"listen": "127.0.0.1:0"},
        "api": {"listen": "127.0.0.1:0"},
    }
    return {name: base.get(name, {}) | overrides.get(name, {}) for name in base | overrides}


def total(text, name, **labels):
    """The sum of the matching samples in a /metrics page; None if there is none."""
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    values = [s.value for s in samples if s.name == f"hardness_{name}" and labels.items() <= s.labels.items()]
    return sum(values) if values else None


def sql(database, query, *parameters):
    """Asks the curator's database, without the monitor's code."""
    if database.folder is None:
        with database.backend._connect() as server:
            found = server.execute(query.replace("%", "%%").replace("?", "%s"), parameters)
            return found.fetchall() if found.description else []
    with contextlib.closing(sqlite3.connect(database.folder / FILE, 30, isolation_level=None)) as file:
        return file.execute(query, parameters).fetchall()


LABELED = (
    "SELECT id, label FROM records WHERE seq IN (SELECT record FROM label_log WHERE kind IN ('label', 'withdrawal'))"
)


class InMemory:
    """A service and its topics. `snapshot`, if given, is published first, which saves a fit."""

    def __init__(self, folder, snapshot=None, transport=None, **overrides):
        self.settings = Settings(**tables(folder, **overrides))
        self.topics, self.transport = self.settings.topics, transport or MemoryTransport()
        self.transport.create_topic(self.topics.input)
        self.store = Store(self.settings.snapshots)
        if snapshot:
            self.store.publish(snapshot)

    @contextlib.contextmanager
    def running(self, role=None):
        with Service([self.settings], self.connect, role) as self.service:
            until(lambda: self.service.pipeline.follower.current or self.service.stopping.is_set(), 120)
            yield self

    def connect(self, _):
        return contextlib.nullcontext(self.transport)

    def send(self, bodies, topic=None):
        send(self.transport.sink(), topic or self.topics.input, bodies)

    def process(self, bodies):
        """Send, and wait until all are counted."""
        done = self.metric("records_total") + self.metric("tombstones_total") + len(bodies)
        self.send(bodies)
        self.wait(lambda: self.metric("records_total") + self.metric("tombstones_total") >= done)

    def process_over(self, records, minutes, ago=0):
        """As a backlog that came at random over so many minutes, until some minutes `ago`."""
        times = time.time() - 60 * (ago + np.sort(np.random.default_rng(0).uniform(0, minutes, len(records)))[::-1])
        done, pairs = self.metric("records_total") + len(records), zip(records, times.tolist(), strict=True)
        messages = [
            Outgoing(self.topics.input, None, json.dumps(one).encode(), timestamp=round(1e3 * at)) for one, at in pairs
        ]
        assert self.transport.sink().deliver(messages) == []
        self.wait(lambda: self.metric("records_total") >= done)

    def wait(self, condition, seconds=120):
        return until(lambda: time.sleep(0.02) or condition(), seconds)

    def read(self, topic):
        return [strict_json(message.value) for message in self.transport.messages(topic)]

    def page(self):
        return generate_latest(self.service.collector).decode()

    def metric(self, name, **labels):
        return total(self.page(), name, **labels)

    def label(self, labels):
        """Send labels by id, and wait until the curator has written them down."""
        done = self.metric("labels_total") + len(labels)
        self.send([{"id": name, "label": label} for name, label in labels.items()], self.topics.labels)
        self.wait(lambda: self.metric("labels_total") >= done)

    def refresh(self, change=lambda: None):
        """Make a change, and wait for a refresh that began after it. Needs a short `reference.refresh_seconds`."""
        change()
        refresher = self.service.pipeline.curator.refresher
        self.wait(lambda: self.service.pipeline.database.fact("fitted") == refresher._fingerprint())
        return self.store.published()[0]


class Process:
    """`run`, of one monitor or a list. Leaving the `with` block kills it, and prints its log for a failing test."""

    def __init__(self, folder, settings, role=None, name="monitor", show_log=True, **popen):
        self._show_log = show_log
        self.config, self._log = folder / f"{name}.toml", folder / f"{name}.log"
        command = [COMMAND, "run", *(["--role", role] if role else [])]
        for at, own in enumerate(settings if isinstance(settings, list) else [settings]):
            command += ["--config", write_config(folder / f"{name}-{at}.toml" if at else self.config, own)]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **popen)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        if self._show_log or any(exception):
            print(f"--- {self._log.name}\n{self.log[-3000:]}")

    @property
    def log(self):
        return self._log.read_text()

    def url(self, listener="Metrics"):
        """Of the "Metrics" or the "API" listener."""
        return self.wait(lambda: re.search(rf"{listener} at (http://[\d.:]+)", self.log))[1]

    def wait(self, condition, seconds=180):
        def check():
            time.sleep(0.05)
            result = condition()
            assert result or self.process.poll() is None, self.log
            return result

        return until(check, seconds)

    def get(self, path):
        return _HTTP.get(self.url() + path)

    def wait_ready(self):
        self.wait(lambda: self.get("/readyz").status_code == 200)
        return self

    def metric(self, name, **labels):
        return total(self.get("/metrics").text, name, **labels)

    @property
    def snapshot(self):
        return (re.search(r'hardness_snapshot_info\{.*snapshot="(\w+)"', self.get("/metrics").text) or [None, None])[1]


class Tap:
    """Everything on some Kafka topics, parsed, from their start."""

    def __init__(self, transport, *topics):
        transport.ensure_topics(topics, create=True)
        self._reader, self.seen = transport.reader(topics, {}), {topic: [] for topic in topics}

    def __getitem__(self, topic):
        while messages := self._reader.poll(0.05):
            for message in messages:
                self.seen[message.topic].append(strict_json(message.value))
        return self.seen[topic]

    def await_count(self, topic, count):
        until(lambda: len(self[topic]) >= count)
        return self[topic]


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def write_config(path, sections):
    path.write_text("".join(f"[{section}]\n" * bool(section) + _toml(keys) for section, keys in sections.items()))
    return path


def _toml(keys):
    def value(item):
        if isinstance(item, dict):
            return "{" + ", ".join(f"{json.dumps(key)} = {value(part)}" for key, part in item.items()) + "}"
        return json.dumps(item, default=str)

    return "".join(f"{key} = {value(item)}\n" for key, item in keys.items())


# No connection is kept: the server may close an idle one just as a request is sent on it.
_HTTP = httpx.Client(timeout=30, trust_env=False, limits=httpx.Limits(max_keepalive_connections=0))
