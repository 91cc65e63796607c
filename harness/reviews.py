"""Review messages made to order, a client that asks as the review page does, and the desk without a server."""

import json
import time
from datetime import UTC, datetime, timedelta

import httpx
from prometheus_client import generate_latest

from harness.monitors import LABELED, sql, tables, total
from harness.traffic import send
from monitor.labels import cases, desk
from monitor.labels.database import Database
from monitor.labels.desk import Desk
from monitor.labels.intake import Intake
from monitor.labels.metrics import DeskMetrics
from monitor.labels.outbox import Sender
from monitor.messages.decision import Judgement
from monitor.messages.record import RecordKey, digest_text
from monitor.metrics import Registry
from monitor.settings import Settings
from monitor.transport.memory import MemoryTransport


def review(name, risk=0.5, audit=False, age=0, **fields):
    return {
        "id": name,
        "decision": "accept" if audit else "review",
        "reasons": [] if audit else ["low_confidence"],
        "audit": audit,
        "risk": risk,
        "snapshot": "earlier",
        "scored_at": (datetime.now(UTC) - timedelta(seconds=age)).isoformat(),
        "measures": {},
        "features": {"x0": 0.1, "x1": 0.2, "job": "nurse"},
        "prediction": "yes",
        "probabilities": {"yes": 0.6, "no": 0.4},
    } | fields


def enqueue(run, reviews):
    run.send(reviews, run.topics.review)
    run.wait(lambda: sql(run.service.pipeline.database, "SELECT 1 FROM records WHERE id = ?", reviews[-1]["id"]))


class Seat:
    def __init__(self, address, name="first", **headers):
        self._url, self._name, self._headers = f"http://{address}/review", name, headers

    def post(self, action, **order):
        order = {"seat": self._name, "reviewer": self._name} | order
        return _HTTP.post(f"{self._url}/{action}", json=order, headers=self._headers)

    def record(self, action="next", **order):
        return self.post(action, **order).raise_for_status().json()["record"]


class Room:
    """The desk on a real database. The test sets the clock, and says when labels are sent and read back."""

    def __init__(self, folder, **overrides):
        self.settings, self.now = Settings(**tables(folder, **overrides)), time.time() - 30 * 86_400
        self.topics, self.transport, self.database = (
            self.settings.topics,
            MemoryTransport(),
            Database(self.settings.state.place),
        )
        self.transport.ensure_topics([self.topics.review, self.topics.labels], create=True)
        self.sink, self._reader = (
            self.transport.sink(),
            self.transport.reader([self.topics.review, self.topics.labels], {}),
        )
        self.restart()

    def restart(self):
        self.registry = Registry("loans")
        self.metrics = DeskMetrics(self.registry)
        self.desk = Desk(self.settings, self.database, self.metrics, lambda: self.now)
        self.sender = Sender(self.database, self.sink, self.topics.labels)

    def arrive(self, *bodies):
        """They were scored now, by the room's clock."""
        at = datetime.fromtimestamp(self.now, UTC).isoformat()
        send(self.sink, self.topics.review, [body | {"scored_at": at} for body in bodies])
        self._read()

    def open_case(self, name, risk=0.5, stake=None, seconds=None, content=None):
        """Needs `[cases]`. Its fallback is "no"."""
        self.arrive(review(name, risk, digest=digest_text(7)))
        deadline = self.now + (seconds or self.settings.cases.deadline_seconds)
        judgement = Judgement(name, 7, "review", "no", self.now, False, deadline, stake or risk, content)
        with self.database.write() as db:
            cases.add(db, [judgement], self.now)
            cases.link(db, cases.unlinked(db), self.settings.cases)

    def decide(self, after=0, has_lead=False):
        """Returns the new decisions by id."""
        self.now += after
        with self.database.write() as db:
            found = cases.due(
                db, self.now, self.now, self.settings.cases.undo_seconds, ["yes", "no"], has_lead=has_lead
            )
            if found:
                cases.decide(db, found, self.now, self.settings.cases)
        return {one.id: (one.answer, one.decided_by, one.reason) for one in found}

    def label_elsewhere(self, **label):
        self.now += 1
        send(self.sink, self.topics.labels, [{"labeled_at": datetime.fromtimestamp(self.now, UTC).isoformat()} | label])
        self._read()

    def read_back(self):
        self.sender.send()
        self._read()

    def take(self, name, before=None):
        record = self.desk.take(desk.Seat(name, name), before and RecordKey(before))
        return record and record.id

    def say(self, name, record, kind="label", label="yes", **more):
        self.desk.answer(
            desk.Seat(name, name), RecordKey(record), desk.AnswerInput(kind, label if kind == "label" else None, **more)
        )

    def undo(self, name, key=None):
        return self.desk.undo(desk.Seat(name, name), key).id

    def keep(self, name, record):
        self.desk.keep(desk.Seat(name, name), RecordKey(record))

    def correct(self, name, record, label, seen, **more):
        self.desk.correct(name, RecordKey(record), desk.AnswerInput("label", label, **more), seen)

    def work_through(self, name, label="yes"):
        done = []
        while record := self.take(name):
            self.say(name, record, label=label)
            done.append(record)
        return done

    def labels(self):
        self.read_back()
        return dict(sql(self.database, LABELED))

    def sent(self):
        self.read_back()
        return [json.loads(message.value) for message in self.transport.messages(self.topics.labels)]

    def metric(self, name, **labels):
        self.desk.keep_up()
        return total(generate_latest(self.registry.prometheus).decode(), name, **labels)

    def close(self):
        self.database.close()

    def _read(self):
        while messages := self._reader.poll(0):
            Intake(self.database, self.topics.labels).write(messages)


_HTTP = httpx.Client(timeout=30, trust_env=False)
