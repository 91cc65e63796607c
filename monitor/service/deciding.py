"""The curator's work on cases: deciding those that are due, and getting every decision to its topic."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

import msgspec
import numpy as np

from monitor.labels import cases
from monitor.labels.database import Database, Transaction
from monitor.labels.erasure import erased_among
from monitor.labels.errors import DatabaseUnavailable
from monitor.labels.metrics import CaseMetrics
from monitor.labels.schema import AnyRow
from monitor.loops import Periodic
from monitor.messages.decision import Decision
from monitor.service.reading import Reading
from monitor.settings import Settings
from monitor.transport.base import Outgoing, Partition, Sink, Transport, TransportError

log = logging.getLogger(__name__)

LEAD_SECONDS = 600  # after the team page was opened, for which a lead is taken to be there
_PASS_SECONDS, _TOLD_SECONDS, _RECALLED = 0.2, 5, 1_000_000


class ReadUntil:
    """The moment up to which all of a topic is in the database. Lag cannot say, since an outage shows none."""

    def __init__(self, topic: str) -> None:
        self.moment = self.wanted = 0.0
        self._topic = topic
        self._mark: tuple[float, dict[Partition, int]] | None = None

    def update(self, reader: Reading) -> None:
        if self._mark is None and self.wanted > self.moment:
            asked = time.time()
            self._mark = (asked, ends) if (ends := reader.ends(self._topic)) else None
        if self._mark:
            written = reader.positions()
            if all(written.get(key, 0) >= end for key, end in self._mark[1].items()):
                self.moment, self._mark = self._mark[0], None


class Decider:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        transport: Transport,
        metrics: CaseMetrics,
        classes: Callable[[], Collection[str]],
        *,
        leads: bool,
    ) -> None:
        """Unless it `leads`, it only passes on what the leader has decided."""
        self._leads, self._told = leads, set[str]()
        self.cases_read, self._labels_read = ReadUntil(settings.topics.cases), ReadUntil(settings.topics.labels)
        self._reviews_read = ReadUntil(settings.topics.review)
        self.tell: Callable[[Collection[str]], None] = lambda _: None  # the ids that have just been decided
        self._settings, self._database, self._transport = settings, database, transport
        self._metrics, self._classes, self._due = metrics, classes, 0.0
        self.open_cases: int | None = None  # as the leader last counted them
        self._recall: _Recall | None = None
        self.is_ready = bool(database.fact("decisions_recalled"))

    def recall(self) -> None:
        """A step towards `is_ready`. Until then, nothing may be taken in."""
        if not self._leads:
            time.sleep(_PASS_SECONDS)
            self.is_ready = bool(self._database.fact("decisions_recalled"))
            return
        self._recall = self._recall or _Recall(self._transport, self._settings.topics.decisions, self._database)
        self.is_ready = self._recall.step()

    def step(self, reader: Reading) -> None:
        self.cases_read.update(reader)
        if (now := time.time()) < self._due:
            return
        self._due, settings = now + _PASS_SECONDS, self._settings.cases
        if not self._leads:
            with self._database.read() as db:
                decided = cases.decided_since(db, now - _TOLD_SECONDS)
            self.tell(decided - self._told)
            self._told = decided
            return
        with self._database.read() as db:
            unlinked, is_overdue = cases.unlinked(db), cases.is_any_overdue(db, now)
            self.open_cases = count = cases.count_open(db)
        self._metrics.open.set({(): count})
        if unlinked:
            with self._database.write() as db:
                cases.link(db, cases.unlinked(db), settings)
        # A label answers a case only through its review message, so those must have been read and linked too.
        read_until = min(self._labels_read.moment, self._reviews_read.moment) * (len(unlinked) < cases.AT_ONCE)
        has_lead = now - (self._database.fact("lead_seen") or 0) < LEAD_SECONDS
        self._decide(
            lambda db: cases.due(db, now, read_until, settings.undo_seconds, self._classes(), has_lead=has_lead)
        )
        for read in (self._labels_read, self._reviews_read):
            read.wanted = now if is_overdue else read.wanted
            read.update(reader)

    def _decide(self, due: Callable[[Transaction], list[cases.Due]]) -> None:
        with self._database.read() as db:
            if not due(db):
                return
        with self._database.write() as db:  # again, as an answer or an Undo may have come between
            if found := due(db):
                cases.decide(db, found, now := time.time(), self._settings.cases)
        self.tell({one.id for one in found})
        self._metrics.seconds.observe({"wait": np.array([now - one.time for one in found if one.is_case]).clip(0)})


class _Recall:
    """Reads the end of the decisions topic into a database that is new, or was put in place of another."""

    def __init__(self, transport: Transport, topic: str, database: Database) -> None:
        self._database, held = database, transport.offset_ranges(topic)
        self._wanted = {key: offsets[-_RECALLED // len(held) :] for key, offsets in held.items() if offsets}
        self._cut = {key for key, offsets in self._wanted.items() if len(offsets) < len(held[key])}
        self._reader = transport.reader([topic], {key: offsets.start for key, offsets in self._wanted.items()})
        self._horizon = 0.0  # what was judged before it has a decision that is not read

    def step(self) -> bool:
        messages, sent = self._reader.poll(0.2) if self._wanted else [], []
        for message in messages:
            if (key := Partition(message.topic, message.partition)) in self._cut:
                self._cut.remove(key)
                self._horizon = max(self._horizon, message.timestamp / 1000)
            with suppress(msgspec.DecodeError):
                sent.append(msgspec.json.decode(message.value or b"", type=Decision))
        positions = self._reader.positions()
        is_done = all(positions.get(key, -1) >= offsets.stop for key, offsets in self._wanted.items())
        try:
            with self._database.write() as db:
                cases.adopt(db, sent)
        except DatabaseUnavailable:
            for message in reversed(messages):
                self._reader.seek(Partition(message.topic, message.partition), message.offset)
            raise
        if is_done:
            self._database.set_facts(decisions_recalled=True, decided_before=self._horizon)
            self._reader.close()
        return is_done


class DecisionSender:
    def __init__(self, database: Database, sink: Sink, topic: str, metrics: CaseMetrics) -> None:
        self._database, self._sink, self._topic, self._metrics = database, sink, topic, metrics
        self.step = Periodic("Sending the decisions, which are kept,", self.send, 0)

    def send(self) -> None:
        while rows := self._unsent():
            bodies = (msgspec.json.encode(cases.as_message(row)) for row in rows)
            failures = self._sink.deliver(
                [Outgoing(self._topic, row.id.encode(), body) for row, body in zip(rows, bodies, strict=True)]
            )
            failed = {failure.position for failure in failures}
            sent = [row for at, row in enumerate(rows) if at not in failed]
            with self._database.write() as db:
                cases.mark_sent(db, [row.seq for row in sent])
                cases.close_for_erasure(db, list(erased_among(db, {row.id for row in sent})), time.time())
            for key, count in Counter((row.decided_by, row.reason or "") for row in sent).items():
                self._metrics.sent(*key).inc(count)
            if failures:
                raise TransportError(failures[0].cause)

    def _unsent(self) -> Sequence[AnyRow]:
        with self._database.read() as db:
            return cases.unsent(db) if self._database.fact("decisions_recalled") else []
