import itertools
import json
import time
from collections import Counter
from contextlib import closing

import pytest

from harness.monitors import LABELED, sql
from monitor.labels.database import Database
from monitor.labels.intake import Intake
from monitor.labels.outbox import mark_archived
from monitor.labels.retention import prune
from monitor.settings import StateSettings
from monitor.transport.memory import MemoryMessage


class Desk:
    """A database, and the two topics' messages written straight into it."""

    def __init__(self, database):
        self.database, self.intake = database, Intake(database, "labels")
        self._offsets = itertools.count()

    def message(self, topic, body):
        value = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        return MemoryMessage(topic, 0, next(self._offsets), int(time.time() * 1000), None, value)

    def review_message(self, record, **verdict):
        usual = {"decision": "review", "reasons": [], "audit": False, "risk": 0.5, "snapshot": "s", "measures": {}}
        return self.message("review", usual | {"scored_at": time.strftime("%FT%TZ", time.gmtime())} | record | verdict)

    def review(self, records, **verdict):
        return self.intake.write([self.review_message(record, **verdict) for record in records])

    def label(self, *bodies):
        return self.intake.write([self.message("labels", body) for body in bodies]).labels

    def answer(self, records, labels, **verdict):
        self.review(records, **verdict)
        self.label(*({"id": record["id"], "label": labels[record["id"]]} for record in records))

    def prune(self, **limits):
        with self.database.write() as db:
            mark_archived(db, None)
        forgotten = {"age": Counter(), "size": Counter()}
        for cause, kinds in prune(self.database, StateSettings(**limits), time.time()):
            forgotten[cause] += kinds
        return forgotten

    @property
    def labels(self):
        return dict(sql(self.database, LABELED))

    @property
    def waiting(self):
        return {name for (name,) in sql(self.database, "SELECT id FROM records WHERE waiting")}


@pytest.fixture
def desk(tmp_path):
    with closing(Database(tmp_path / "state")) as database:
        yield Desk(database)
