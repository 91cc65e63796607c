"""Made-up verdicts and reviewers, in front of the curator's real database. No snapshot scores anything."""

import itertools
import json
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np

from harness.monitors import tables
from monitor.labels import audits
from monitor.labels.database import Database
from monitor.labels.desk import AnswerInput, Desk, Seat
from monitor.labels.figures import check_audits
from monitor.labels.intake import Intake
from monitor.labels.metrics import DeskMetrics
from monitor.labels.retention import drop_audits
from monitor.messages.review import Review
from monitor.messages.verdict import rfc3339
from monitor.metrics import Registry
from monitor.settings import PolicySettings, Settings
from monitor.snapshots.refresh.selection import select
from monitor.transport.memory import MemoryMessage
from monitor.worker.judged import Tallies
from reference.core.options import Options
from reference.data.rows import labeled_rows
from reference.data.tables.table import as_table
from reference.fitting.certificate import certificate_for, set_aside
from reference.fitting.plan import Thresholds
from reference.scoring.decision import Doubts
from reference.stats import DETECTOR_AUDITS


class Office:
    """The model always says "no". Use it in a `with` block."""

    def __init__(self, folder, seed=0, second_rate=0.05, state=()):
        self._seed = seed
        settings = Settings(
            **tables(folder, review={"second_opinion_rate": second_rate}, state={"path": folder} | dict(state))
        )
        self.database, self.rng, self.truth = Database(settings.state.place), np.random.default_rng(seed), {}
        self._intake, self._tallies, self._count = (
            Intake(self.database, "labels", second_rate),
            Tallies(),
            itertools.count(),
        )
        self.desk = Desk(settings, self.database, DeskMetrics(Registry("loans")))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.database.close()

    def serve(self, wrong, risk=0.05, decision="accept", audit_rate=1.0, age=0):
        """Returns the ids that went to review: of the audits, and of the others."""
        risk, decision = np.broadcast_to(risk, len(wrong)), np.broadcast_to(decision, len(wrong))
        audit = self.rng.random(len(wrong)) < audit_rate
        tallies = self._tallies.close_at(audit, SimpleNamespace(decision=decision, risk=risk))
        at, sent = rfc3339(datetime.fromtimestamp(time.time() - age, UTC)), []
        for row in np.flatnonzero(audit | (decision == "review")).tolist():
            name = f"{self._seed}-{len(self.truth)}"
            self.truth[name] = "yes" if wrong[row] else "no"
            fields = {"decision": str(decision[row]), "audit": bool(audit[row]), "risk": float(risk[row])}
            fields |= {"prediction": "no", "features": {"u": fields["risk"]}, "stands_for": tallies.get(row, {})}
            sent.append(Review(id=name, reasons=[], snapshot="s", scored_at=at, measures={}, **fields))
        self.write("review", map(msgspec.json.encode, sent))
        return [one.id for one in sent if one.audit], [one.id for one in sent if not one.audit]

    def audit(self, count, error, **options):
        return self.serve(self.rng.random(count) < error, **options)[0]

    def label(self, ids):
        self.write("labels", (json.dumps({"id": name, "label": self.truth[name]}).encode() for name in ids))

    def some(self, ids, share):
        return [name for name in ids if self.rng.random() < share]

    def work(self, count, skips=lambda name: False):
        """As the page hands the records out."""
        seat = Seat("first", "first")
        for _ in range(count):
            if (record := self.desk.take(seat)) is None:
                break
            said = AnswerInput("skip") if skips(record.id) else AnswerInput("label", self.truth[record.id])
            self.desk.answer(seat, record.key, said)

    def check(self, **policy):
        with self.database.read() as db:
            asked = audits.asked_audits(db, DETECTOR_AUDITS, classes := ["no", "yes"])
            return check_audits(db, asked, PolicySettings(**policy), classes)

    def drop_audits(self):
        return sum(drop_audits(self.database, time.time()))

    def write(self, topic, values):
        now = int(time.time() * 1000)
        self._intake.write([MemoryMessage(topic, 0, next(self._count), now, None, value) for value in values])


TARGET = 0.05


def answer(office: Office, ids: list[str], on_the_page: bool) -> None:
    """30% of them: as the page hands them out, or picked at random in another tool."""
    if on_the_page:
        office.work(round(0.3 * len(ids)))
    else:
        office.label(office.some(ids, 0.3))


def alarms(office: Office, error: float, on_the_page: bool, audits_per_false_alarm: int = 1_000_000) -> bool:
    """After 1,000 audits at the target, 2,000 at this error."""
    for own in (TARGET, error, error):
        answer(office, office.audit(1_000, own), on_the_page)
    return office.check(max_error=TARGET, audits_per_false_alarm=audits_per_false_alarm).state == "above_target"


def certifies(office: Office, error: float, skipped: float) -> tuple[bool, bool]:
    """With this share of the wrong audits skipped: as the product counts them, and if they were left out."""
    ids, _ = office.serve(office.rng.random(4_000) < error, office.rng.random(4_000))
    office.label(name for name in ids if office.truth[name] == "no" or office.rng.random() >= skipped)
    return certifies_as_stored(office, TARGET)


def certifies_as_stored(office: Office, target: float) -> tuple[bool, bool]:
    options = Options(max_error=target)
    file, roles = labeled_rows(as_table({"u": [0.1, 0.9], "prediction": ["no", "no"], "label": ["no", "yes"]}), options)
    chosen = select(file, roles.schema, office.database, 100_000, None).main

    def score_all(records):  # the risk is a feature that says nothing of the errors
        zeros, no = np.zeros(len(records)), np.zeros(len(records), bool)
        return Doubts(records.numbers[:, 0], zeros, no, no, zeros), records.predictions, {}

    found = []
    for counted in (chosen.skipped, None):
        fitted, calibration = set_aside(chosen.rows, roles.schema, options, counted)
        given = fitted.records.numbers[:, 0], calibration, Thresholds(1.0, 1.0, None), options
        found.append(certificate_for(SimpleNamespace(score_all=score_all), *given, counted)[0] is not None)
    return found[0], found[1]


def share(trial, runs: int, *arguments) -> np.ndarray:
    return np.mean(each_run(trial, runs, *arguments), axis=0)


def each_run(trial, runs: int, *arguments) -> list:
    results = []
    for seed in range(runs):
        with tempfile.TemporaryDirectory() as folder, Office(Path(folder), seed) as office:
            results.append(trial(office, *arguments))
    return results
