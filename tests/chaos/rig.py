"""A curator and some workers, as real processes on a private Apache Kafka, with the means to feed and watch them."""

import contextlib
import itertools
import json
import os
import signal
import sqlite3
import time
from pathlib import Path

import psycopg
import pyarrow.parquet as pq
from kafka.admin import ACL, ACLFilter, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

from harness.monitors import LABELED, Process, tables, total
from harness.traffic import send, split_traffic, write_reference, write_two_versions
from monitor.labels.sqlite import FILE
from monitor.settings import KafkaSettings, Settings
from monitor.snapshots.store import Store
from monitor.transport.base import Outgoing
from monitor.transport.kafka import KafkaTransport
from reference.core.options import Options
from reference.data.tables.files import read_table
from reference.fitting.fit import fit_table
from tests.chaos.cluster import Cluster, answered
from tests.chaos.ledger import BROKEN, Ledger

PARTITIONS = 6
REFERENCE_ROWS, CANARY_SHARE = 600, 0.3
REVIEW_BYTES = 60_000  # the review topic's max.message.bytes
PATIENCE_SECONDS = 180  # without progress. It only keeps a failing test from hanging.


@contextlib.contextmanager
def running_rig(folder, *, workers, records_per_failure, rng, refreshing=True, brokers=1, **settings):
    """Unless it is `refreshing`, the curator only stores reviews, which saves a fit."""
    with contextlib.ExitStack() as stack:
        broker = stack.enter_context(Cluster(folder, brokers))
        yield Rig(folder, broker, stack, workers, records_per_failure, rng, refreshing, settings)


class Rig:
    def __init__(self, folder, broker, stack, workers, records_per_failure, rng, refreshing, settings):
        self.folder, self.broker, self.rng, self.records_per_failure = folder, broker, rng, records_per_failure
        self._stack, self._serial = stack, itertools.count()
        reference = write_two_versions(folder / "reference.csv", REFERENCE_ROWS)
        self._tables = tables(
            folder,
            broker.relayed_servers,
            # Small batches give a failure many moments to strike in, and short timeouts keep the suite quick.
            kafka={
                "consumer": {"max_poll_records": 100, "session_timeout_ms": 3_000, "heartbeat_interval_ms": 300},
                "producer": {"request_timeout_ms": 2_000, "delivery_timeout_ms": 2_500},
            },
            # A tight budget leaves some records unreviewed, and lets a second reading be decided differently.
            policy={"audit_rate": 0.02, "max_review_rate": 0.06},
            history={"keep_days": 2},
            **{"reference": {"path": reference, "refresh_seconds": 0.5} if refreshing else {}} | settings,
        )
        self.settings = Settings(**self._tables)
        self.topics, self.store = self.settings.topics, Store(self.settings.snapshots)
        self.processes, self.workers, self.curator = [], [], None
        self.ledger, self.labels, self.sent = Ledger(self.topics), {}, 0
        self._truth = {}

        broker.create_topic(self.topics.input, PARTITIONS)
        broker.create_topic(self.topics.review, 3, {"max.message.bytes": str(REVIEW_BYTES)})
        patient = KafkaSettings(bootstrap_servers=broker.bootstrap_servers, producer={"delivery_timeout_ms": 120_000})
        self.transport = stack.enter_context(contextlib.closing(KafkaTransport(patient)))
        self._watched = [self.topics.input, self.topics.verdicts, self.topics.review, self.topics.dead_letter]
        self._watched += filter(None, [self.topics.decisions, self.topics.cases])
        self.transport.ensure_topics([*self._watched, self.topics.labels], create=True)
        self.store.publish(fit_table(read_table(reference), Options())[0])
        self.start_curator()
        for _ in range(workers):
            self.start_worker()
        self._sink, self._reader = self.transport.sink(), self.transport.reader(self._watched, {})
        spare = write_reference(folder / "spare.csv", REFERENCE_ROWS, seed=1)
        self.spare_snapshot = fit_table(read_table(spare), Options())[0]  # never published whole
        self.await_group()
        if refreshing:
            self.await_refresh()

    def start_worker(self):
        self.workers.append(self._start("worker"))
        return self.workers[-1]

    def start_curator(self):
        # Under a limit on file size, some versions of Python leave truncated bytecode behind.
        self.curator = self._start("curator", env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})

    def _start(self, role, **popen):
        process = Process(self.folder, self._tables, role, f"{role}-{len(self.processes)}", **popen)
        self._stack.callback(process.process.wait)
        self._stack.callback(process.process.kill)
        self.processes.append(process)
        return process

    def end(self, process, how=signal.SIGKILL):
        """Returns the exit code."""
        self.workers = [worker for worker in self.workers if worker is not process]
        self.curator = None if process is self.curator else self.curator
        process.process.send_signal(how)
        return process.process.wait(PATIENCE_SECONDS)

    @contextlib.contextmanager
    def workers_paused(self):
        for worker in self.workers:
            worker.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            for worker in self.workers:
                worker.process.send_signal(signal.SIGCONT)

    @contextlib.contextmanager
    def reviews_refused(self):
        topic = ResourcePattern(ResourceType.TOPIC, self.topics.review)
        allow = ACL("User:ANONYMOUS", "*", ACLOperation.ALL, ACLPermissionType.ALLOW, topic)
        deny = ("User:ANONYMOUS", "*", ACLOperation.WRITE, ACLPermissionType.DENY, topic)
        assert not self.broker.administer(lambda admin: admin.create_acls([allow, ACL(*deny)]))["failed"]
        answered(self.broker.create_topic)  # metadata is applied in order, so the ACLs are in force after this
        try:
            yield
        finally:
            self.broker.administer(lambda admin: admin.delete_acls([ACLFilter(*deny)]))

    def feed(self, count=None, zeroed=0.0):
        """Mostly sound records. Of each hundred, one has no id, one has text for a number and one is not JSON."""
        count = count or self.records_per_failure
        records, truth = split_traffic(count, self.rng.getrandbits(32), CANARY_SHARE, f"r{next(self._serial)}-", zeroed)
        self._truth |= truth
        messages = []
        for at, record in enumerate(records):
            key, kind = record["id"].encode(), at % 100
            if kind == 97:
                key = None
                del record["id"]
            elif kind == 98:
                record["features"]["x0"] = "about 5"
            value = json.dumps(record).encode()
            key, value = (None, value[:40]) if kind == 99 else (key, value)
            headers = (BROKEN,) if kind >= 98 else ()
            messages.append(Outgoing(self.topics.input, key, value, headers, self.rng.randrange(PARTITIONS)))
        self._deliver(messages)

    def feed_these(self, records):
        self._deliver([Outgoing(self.topics.input, one["id"].encode(), json.dumps(one).encode()) for one in records])

    def _deliver(self, messages):
        self.sent += len(messages)
        assert self._sink.deliver(messages) == []

    def feed_and_catch_them_busy(self):
        """Returns as the workers get into a backlog."""
        with self.workers_paused():
            self.feed()
            self.wait(lambda: len(self.ledger.inputs) >= self.sent, "the inputs")
            backlog = len(self.ledger.owed())
        target = backlog * self.rng.uniform(0.7, 1)
        self.wait(lambda: len(self.ledger.owed()) < target, "the workers to resume")

    def label(self, count=20):
        """Answers that many reviews, which makes the curator fit again."""
        waiting = [name for name in self.ledger.reviews if name in self._truth and name not in self.labels]
        # No audits, since the gate keeps some of their labels out of the fit.
        waiting = (name for name in waiting if name not in self.ledger.audits)
        labels = {name: self._truth[name] for name in itertools.islice(waiting, count)}
        assert labels, "nothing to label"
        self.send_labels(labels.items())
        self.labels |= labels

    def send_labels(self, pairs):
        send(self._sink, self.topics.labels, [{"id": name, "label": label} for name, label in pairs])

    def change_reference(self):
        write_two_versions(self.settings.reference.path, REFERENCE_ROWS, seed=2 + next(self._serial))

    def wait(self, condition, what):
        """Keeps the ledger current meanwhile, and fails if a process ends that was not meant to."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            for message in (messages := self._reader.poll(0.05)):
                self.ledger.enter(message)
            if result := condition():
                return result
            for one in filter(None, [self.curator, *self.workers]):
                assert one.process.poll() is None, f"{one.config.stem} exited:\n{one.log[-3000:]}"
            if messages:
                deadline = time.monotonic() + PATIENCE_SECONDS
            assert time.monotonic() < deadline, f"Gave up waiting for {what}. The logs are in {self.folder}."

    def await_group(self):
        """Until the running workers, and no others, share the partitions."""

        def formed():
            shares = [worker.log.rpartition(" Reading ")[2].partition("\n")[0] for worker in self.workers]
            owned = [share.count(f"{self.topics.input}:") for share in shares]
            return all(owned) and sum(owned) == PARTITIONS

        self.wait(formed, "the workers to share the partitions")

    def await_refresh(self):
        """Until every worker uses a snapshot that holds every label, and the curator is at rest."""

        def refreshed():
            active = self.store.active()
            if active in (None, self.spare_snapshot.manifest.id):
                return False
            rows = [self.store.manifest(own).rows for own in self.store.versions().values()]
            complete = rows == [REFERENCE_ROWS + len(self.labels)] * 2
            return complete and all(worker.snapshot == active for worker in self.workers)

        checks = set()

        def at_rest():
            """It has twice succeeded with no fit in between, so it has found nothing new."""
            page = self.curator.get("/metrics").text
            fits = self.curator.log.count("Fitting a snapshot")
            if fits == total(page, "refreshes_total") and (when := total(page, "refresh_success_timestamp_seconds")):
                checks.add((fits, when))
            return sum(count == fits for count, _ in checks) > 1

        self.wait(lambda: time.sleep(0.1) or refreshed(), "a snapshot with every label")
        self.wait(lambda: time.sleep(0.1) or (at_rest() and refreshed()), "the curator to come to rest")

    def settle(self, thorough=True):
        """Wait until the group has committed every input, which is its word that all is delivered. Then check that.

        Unless `thorough`, only that no output is missing: the rest takes longer with every record that was sent.
        """
        self.wait(lambda: self.broker.is_in_sync() or time.sleep(0.5), "the brokers to catch up")
        ends = self.ends([self.topics.input])
        group = self.settings.kafka.group_id

        def committed():
            time.sleep(0.2)
            return ends.items() <= answered(lambda: self.broker.committed(group)).items()

        self.wait(committed, "the group to commit every input")
        ends = self.ends(self._watched)
        self.wait(lambda: all(self._reader.positions().get(key, 0) >= end for key, end in ends.items()), "the outputs")
        assert len(self.ledger.inputs) >= self.sent
        if not (thorough or self.ledger.owed()):
            return
        assert not (problems := self.ledger.problems(self._remembered("verdicts"))), "; ".join(problems)
        assert self.spare_snapshot.manifest.id not in self.ledger.snapshots, "a damaged snapshot was used"
        self.wait(self._curator_has_everything, "the curator to store every review and label")
        self.wait(lambda: self.labels.keys() <= self._remembered("labels"), "the history to hold every label")

    def _remembered(self, kind):
        """The ids in the history's files, read without the monitor's code."""
        while True:
            with contextlib.suppress(FileNotFoundError):  # the curator has merged it into a file that sorts later
                files = sorted(Path(self.settings.history.url).glob(f"v*/{kind}/*/*.parquet"))
                return {name for file in files for name in pq.ParquetFile(file).read(["id"])["id"].to_pylist()}

    def ends(self, topics):
        ranges = answered(lambda: [self.transport.offset_ranges(topic) for topic in topics])
        return {key: held.stop for own in ranges for key, held in own.items() if held.stop}

    def sql(self, query):
        if url := self.settings.state.url:
            with psycopg.connect(url.get_secret_value()) as server:
                return server.execute(query).fetchall()
        with contextlib.closing(sqlite3.connect(f"file:{self.settings.state.path / FILE}?mode=ro", uri=True)) as db:
            return db.execute(query).fetchall()

    def _curator_has_everything(self):
        reviews = {name for (name,) in self.sql("SELECT id FROM records WHERE time IS NOT NULL")}
        return reviews == self.ledger.reviews.keys() and dict(self.sql(LABELED)) == self.labels
