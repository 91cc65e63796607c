"""What a reviewer does: take a record, answer it, undo that, and correct a label later.

Each step is one transaction, so it outlives a restart. A label counts as soon as it is stored, and is sent after.
"""

import contextlib
import time
import uuid
from collections.abc import Callable
from typing import NamedTuple

from sqlalchemy import Connection, bindparam

from monitor.labels import browsing, log, outbox, queue, records
from monitor.labels.database import Database
from monitor.labels.log import Entry, Kind, Via
from monitor.labels.metrics import DeskMetrics
from monitor.labels.queue import SKIP_SECONDS, Conflict, Queue, Seat
from monitor.labels.records import StoredRecord
from monitor.labels.rule import IMPORT
from monitor.labels.schema import label_log
from monitor.messages.record import RecordKey
from monitor.settings import Settings

UPKEEP_SECONDS, _UNDO_SECONDS, _NEW_NAMES = 2, 86_400, 1_000
_l = label_log.c
_RECENT = log.ENTRIES.where(_l.reviewer == bindparam("reviewer"), _l.at > bindparam("since"), ~log.is_undone)
_SKIPS = _RECENT.where(_l.kind == "skip")
_LAST_STEP = (
    _RECENT.where(_l.via == "queue", _l.kind != "withdrawal", log.stands | _l.kind.in_(["skip", "second"]))
    .order_by(_l.at.desc(), _l.seq.desc())
    .limit(1)
)


class AnswerInput(NamedTuple):
    kind: Kind
    label: str | None = None
    note: str | None = None
    key: str | None = None  # the same in a retry
    novel: bool = False


class Desk:
    def __init__(
        self, settings: Settings, database: Database, metrics: DeskMetrics, clock: Callable[[], float] = time.time
    ) -> None:
        self.database, self.queue, self.clock = database, Queue(settings, clock), clock
        self._second_rate, self._metrics = settings.review.second_opinion_rate, metrics
        self._spellings: dict[str, str] = {}

    def take(self, seat: Seat, before: RecordKey | None = None) -> StoredRecord | None:
        """The record that the seat holds, or the one that it had `before` a reload, or else the next."""
        with self.database.write() as db:
            return self._take(db, seat, before)

    def keep(self, seat: Seat, key: RecordKey) -> None:
        """Renews the lease. A request that an answer has overtaken does nothing."""
        with self.database.write() as db:
            if (held := queue.held_by(db, seat.name)) and held != records.find(db, key):
                return
            if held or not self.queue.was_skipped(db, seat, _stored(db, key)):
                self.queue.claim(db, seat, _stored(db, key))

    def leave(self, seat: Seat) -> None:
        with self.database.write() as db:
            queue.release(db, seat.name)

    def answer(self, seat: Seat, key: RecordKey, said: AnswerInput, *, go_on: bool = False) -> StoredRecord | None:
        """After a skip, others may have the record. After "cannot tell", it waits for a lead.

        With `go_on`, it takes the next record in the same turn to write.
        """
        with self.database.write() as db:
            self._answer(db, seat, key, said)
            return self._take(db, seat, None) if go_on else None

    def last_step(self, seat: Seat) -> Entry | None:
        with self.database.read() as db:
            return self._last_step(db, seat)

    def undo(self, seat: Seat, key: str | None = None) -> StoredRecord:
        """Take back an answer, by default the reviewer's latest. The seat then holds that record again."""
        with self.database.write() as db:
            step = log.by_key(db, key) if key else self._last_step(db, seat)
            is_theirs = step and (step.reviewer, step.via) == (seat.reviewer, "queue") and step.kind != "withdrawal"
            if not (step and is_theirs and (record := records.numbered(db, step.record))):
                raise Conflict("There is nothing to undo: its record is gone." if key else "There is nothing to undo.")
            if not step.undone:
                self._take_back(db, step, record)
        with self.database.write() as db:  # apart, since a skip stays undone though another has its record
            if step.kind == "skip" and self.queue.room(db, seat.name) == 0:
                raise Conflict("Today's capacity is used up.")
            return self.queue.claim(db, seat, _stored(db, record.key), second=True)

    def skips(self, seat: Seat) -> int:
        """How many of the records that the reviewer skipped still wait."""
        with self.database.read() as db:
            return sum(record.waiting for record in {record for _, record in self._skips(db, seat)})

    def offer_skips_again(self, seat: Seat) -> None:
        with self.database.write() as db:
            for step, record in self._skips(db, seat):
                self._take_back(db, step, record)

    def correct(self, reviewer: str, key: RecordKey, said: AnswerInput, seen: int) -> None:
        """`seen` is the number of the record's last word when its page was opened; 0 if it had none."""
        with self.database.write() as db:
            if log.by_key(db, said.key):
                return
            if (record := records.find(db, key)) is None:
                raise Conflict(f"{key.id} has been erased or forgotten.")
            if (record.word or 0) != seen:
                raise Conflict("Its label has changed since you opened this page, so yours was not saved. Look again.")
            if (word := log.word_on(db, record)) and word.via == IMPORT:
                raise Conflict(
                    "Its label is an imported outcome, which outranks a reading. Import another to change it."
                )
            self.write(db, self.entry(db, record, reviewer, said, "record"), handed_out=False)

    def put_back(self, lead: str, key: RecordKey) -> None:
        """A record whose class a reviewer could not tell goes into the queue again."""
        with self.database.write() as db:
            record, word = _undecided(db, key)
            log.append(db, [self.entry(db, record, lead, AnswerInput("undo"), "record")._replace(about=word.seq)])
            queue.count(db, word.at, answered=-1)

    def dismiss(self, lead: str, key: RecordKey) -> None:
        """It stays without a label, and no longer waits for a lead."""
        with self.database.write() as db:
            record, word = _undecided(db, key)
            log.append(db, [self.entry(db, record, lead, AnswerInput("dismissal"), "record")._replace(about=word.seq)])

    def spelled(self, reviewer: str) -> str:
        """As the log has that name, whatever its capitals."""
        if reviewer and reviewer.casefold() not in self._spellings:
            with self.database.read() as db:
                logged = {one.casefold(): one for one in browsing.names(db, "reviewer")[::-1]}
            new = [pair for pair in self._spellings.items() if pair[0] not in logged][-_NEW_NAMES:]
            self._spellings = dict([*new, (reviewer.casefold(), reviewer)]) | logged
        return self._spellings.get(reviewer.casefold(), reviewer)

    def entry(
        self, db: Connection, record: StoredRecord, reviewer: str, said: AnswerInput, via: Via = "queue"
    ) -> Entry:
        """To the millisecond, as Kafka's timestamps are, and after all that was said of the record before."""
        at = round(max([self.clock(), *(one.at + 0.001 for one in log.of_record(db, record)[:1])]), 3)
        key = said.key or uuid.uuid4().hex
        return Entry(*record.key, said.kind, said.label, reviewer, said.note, at, at, via, key, novel=said.novel)

    def write(self, db: Connection, entry: Entry, *, handed_out: bool) -> None:
        """Only the answer to a record that was `handed_out` uses capacity, or may be put to a second person."""
        if handed_out and entry.kind != "skip":
            queue.count(db, self.clock(), answered=1)
        is_drawn = log.is_drawn(RecordKey(entry.id, entry.digest), self._second_rate)
        log.append(db, [entry._replace(reread=handed_out and entry.kind == "label" and is_drawn)])
        if entry.kind != "undo":
            self._metrics.answers(entry.kind).inc()

    def recount(self) -> None:
        with self.database.read() as db:
            self.queue.recount(db)

    def keep_up(self) -> None:
        """What it does unasked: it lets old reviews expire, and keeps its gauges current."""
        self._metrics.unsent.set(outbox.unsent(self.database))
        with self.database.read() as db:
            self._metrics.disputed.set(browsing.disputed(db))
            if capacity := self.queue.capacity:
                self._metrics.capacity.set({("day",): capacity, ("left",): self.queue.room(db) or 0})
        with self.database.write() as db:
            expired = self.queue.tidy(db)
        self._metrics.expired.inc(expired)

    def _take(self, db: Connection, seat: Seat, before: RecordKey | None) -> StoredRecord | None:
        record = queue.held_by(db, seat.name)
        if record is None and before and (found := records.find(db, before)) and found.waiting:
            record = None if self.queue.was_skipped(db, seat, found) else found
        if record and self.queue.room(db, seat.name) != 0:
            with contextlib.suppress(Conflict):
                return self.queue.claim(db, seat, record)
        return self.queue.hand_out(db, seat)

    def _answer(self, db: Connection, seat: Seat, key: RecordKey, said: AnswerInput) -> None:
        if log.by_key(db, said.key):
            return
        word = log.word_on(db, record := _stored(db, key))
        if word and (word.kind, word.label, word.reviewer) == (said.kind, said.label, seat.reviewer):
            return
        held = self.queue.claim(db, seat, record)
        entry = self.entry(db, record, seat.reviewer, said)._replace(seconds=self.clock() - held.held_since)
        self.queue.answer_seconds.append(self.clock() - held.held_since)
        if held.held_for_second and said.kind != "skip":
            entry = entry._replace(kind="second", about=record.word)
        self.write(db, entry, handed_out=True)
        queue.release(db, seat.name)

    def _take_back(self, db: Connection, step: Entry, record: StoredRecord) -> None:
        if step.kind in ("label", "cannot_tell") and not step.stands:
            raise Conflict(f"{step.id} has been relabeled since, so your answer no longer counts.")
        said = AnswerInput("withdrawal" if step.kind == "label" else "undo")
        self.write(db, self.entry(db, record, step.reviewer, said)._replace(about=step.seq), handed_out=False)
        if step.kind != "skip":
            queue.count(db, step.at, answered=-1)
            queue.release(db, record.seat or "")  # someone who has it for a second reading

    def _last_step(self, db: Connection, seat: Seat) -> Entry | None:
        """The latest answer that this reviewer gave in the queue, and that nothing has overtaken."""
        return next(iter(log.read(db, _LAST_STEP, reviewer=seat.reviewer, since=self.clock() - _UNDO_SECONDS)), None)

    def _skips(self, db: Connection, seat: Seat) -> list[tuple[Entry, StoredRecord]]:
        steps = log.read(db, _SKIPS, reviewer=seat.reviewer, since=self.clock() - SKIP_SECONDS)
        return [(step, record) for step in steps if (record := records.numbered(db, step.record))]


def _undecided(db: Connection, key: RecordKey) -> tuple[StoredRecord, Entry]:
    if not ((record := _stored(db, key)).undecided and (word := log.word_on(db, record))):
        raise Conflict(f"{key.id} no longer stands at “cannot tell”.")
    return record, word


def _stored(db: Connection, key: RecordKey) -> StoredRecord:
    if (record := records.find(db, key)) is None or not record.stored:
        raise Conflict(f"{key.id} is no longer in the queue: it was erased or forgotten.")
    return record
