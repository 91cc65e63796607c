"""A whole monitor with a history and no threads: the test says when each part takes its turn."""

import itertools
import json
import re
import time
from contextlib import closing

from fastapi.testclient import TestClient
from prometheus_client import generate_latest

from harness.histories import Remembering
from harness.monitors import total
from harness.traffic import send
from monitor.formats import JsonFormat
from monitor.history.export import with_labeled
from monitor.history.keeper import HistoryUpkeep
from monitor.history.outcome_metrics import OutcomeMetrics
from monitor.history.report import report
from monitor.history.views import ALL_TIME, known_classes, open_history
from monitor.labels import records
from monitor.labels.database import Database
from monitor.labels.desk import AnswerInput, Desk
from monitor.labels.figures import Figures
from monitor.labels.intake import Intake
from monitor.labels.labeled import read_stored
from monitor.labels.metrics import CuratorMetrics, DeskMetrics, VersionMetrics
from monitor.labels.outbox import Sender
from monitor.messages.record import RecordKey, digest_text, read_digest
from monitor.metrics import HistoryMetrics, Registry
from monitor.snapshots.follower import InUse
from monitor.snapshots.refresh.outcomes import with_outcomes
from monitor.snapshots.refresh.stored_rows import Soundness
from monitor.transport.memory import MemoryMessage
from monitor.web.api import MonitorApp, api_app
from monitor.web.media import Media
from monitor.web.records import RecordPages
from monitor.worker.history_rows import history_rows
from monitor.worker.judge import Judge
from monitor.worker.metrics import WorkerMetrics
from monitor.worker.routes import Routes
from monitor.worker.watch import StreamWatch

CLASSES = ["no", "yes"]


class Home(Remembering):
    """A record is named by its id and its digest, as text."""

    def __init__(self, folder, snapshot, **overrides):
        overrides["policy"] = {"audit_rate": 1} | overrides.get("policy", {})
        super().__init__(folder, snapshot, **overrides)
        self.transport.ensure_topics([self.topics.review, self.topics.labels], create=True)
        self._in_use, self._offsets = InUse.of(snapshot)._replace(secret=b"secret"), itertools.count()
        metrics = WorkerMetrics(Registry("loans"))
        self._judge = Judge(self.settings.policy, StreamWatch("loans", None, metrics), metrics)
        self.open()

    def open(self):
        settings, self.registry, self.database = self.settings, Registry("loans"), Database(self.settings.state.place)
        database, versions = self.database, VersionMetrics(self.registry)
        self.desk = Desk(settings, database, DeskMetrics(self.registry))
        self.sender = Sender(database, self.transport.sink(), self.topics.labels)
        self._figures = Figures(settings, database, CuratorMetrics(self.registry), versions)
        metrics = HistoryMetrics(self.registry), OutcomeMetrics(self.registry), versions
        self.upkeep = HistoryUpkeep(settings, database, *metrics)
        served = MonitorApp("loans", None, [RecordPages(settings, database, Media(settings)).router()])
        self._site = TestClient(api_app(settings.api, [served]), "http://localhost")

    def close(self):
        self.database.close()

    def serve(self, bodies, *, age=0, reviewed=True):
        """Returns their verdicts. Unless they are `reviewed`, only the history learns of them."""
        at = int(1000 * (time.time() - age))
        messages = [
            MemoryMessage("loans", 0, next(self._offsets), at, None, json.dumps(one).encode()) for one in bodies
        ]
        verdicts = []
        for judged in self._judge.decide_all(self._in_use, JsonFormat(self.settings.input).decode(messages).records):
            self._judge.account(judged)
            table = history_rows(judged, self.settings.privacy)
            self.archive.add("verdicts", table["time"][0].as_py().date(), table)
            sent = Routes(self.settings).for_judged(judged)
            verdicts += [json.loads(one.value) for one in sent if one.topic == self.topics.verdicts]
            self.transport.sink().deliver([one for one in sent if one.topic == self.topics.review and reviewed])
        self.take_in()
        return verdicts

    def take_in(self):
        intake = Intake(self.database, self.topics.labels)
        with closing(self.transport.reader([self.topics.review, self.topics.labels], intake.offsets())) as reader:
            while messages := reader.poll(0):
                intake.write(messages)

    def tell(self, *labels):
        """As another tool does."""
        send(self.transport.sink(), self.topics.labels, labels)
        self.take_in()

    def correct(self, name, label):
        """As a lead does on the record's page. None withdraws the label."""
        key = RecordKey(name[0], read_digest(name[1]))
        with self.database.read() as db:
            seen = records.find(db, key).word or 0
        self.desk.correct("lead", key, AnswerInput("label" if label else "withdrawal", label), seen)

    def import_outcomes(self, outcomes, *flags):
        lines = "".join(f"{name},{digest or ''},{label}\n" for (name, digest), label in outcomes.items())
        (path := self.folder / "outcomes.csv").write_text(f"id,digest,label\n{lines}")
        return self.json("outcomes", "import", path, *flags)

    def on_the_site(self, name):
        page = self._site.get("/record", params={"id": name[0], "digest": name[1]}).raise_for_status().text
        return (re.search(r'<h1>\s*Labeled <span class="chip">(\w+)', page) or [None, None])[1]

    def exported(self):
        found = with_labeled(self.settings, None, list)
        labels = {(row["id"], row["digest"]): row["label"] for row in found}
        assert len({(row["id"], row["digest"], row["model_version"]) for row in found}) == len(found)
        return labels

    def fitted(self):
        with self.database.read() as db:
            stored = read_stored(db, 10_000, 20)
        found = with_outcomes(stored, self.settings, self.database, Soundness()).labeled
        assert len({row.name for row in found}) == len(found)
        return {(row.id, digest_text(row.predictions[0].digest)): row.label for row in found}

    def reported(self, by=None):
        return report(open_history(self.settings), known_classes(self.settings), ALL_TIME, by)

    def page(self):
        self._figures.show(self._in_use.main, CLASSES, {})
        return generate_latest(self.registry.prometheus).decode()

    def metrics(self):
        page = self.page()
        return lambda name, **labels: total(page, name, **labels)


def name_of(verdict):
    return verdict["id"], verdict["digest"]
