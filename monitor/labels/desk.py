"""What a reviewer does: take a record, answer it, undo that, and correct a label later.

Each step is one transaction, so it outlives a restart. A label is stored first and sent after, by the `Sender`.
"""

import contextlib
import sqlite3
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from monitor.labels import answers, browsing, days, holds, second_opinions, transit
from monitor.labels.answers import Answer, Kind
from monitor.labels.database import Database
from monitor.labels.desk_metrics import DeskMetrics
from monitor.labels.dispatch import Conflict, Dispatch
from monitor.labels.queue import Queue
from monitor.messages.label import Label
from monitor.settings import Settings

_UNDO_SECONDS, _SKIP_SECONDS = 86_400, 12 * 3600


class Seat(NamedTuple):
    name: str  # made up by each open page
    reviewer: str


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
        self.database, self.queue, self.clock = database, Queue(database), clock
        self.dispatch = Dispatch(settings, self.queue, clock)
        self._second_rate, self._metrics = settings.review.second_opinion_rate, metrics

    def take(self, seat: Seat, before: str | None = None) -> str | None:
        """The record that the seat holds, or the one that it had `before` a reload, or else the next."""
        with self.database.transaction() as db:
            hold, skipped = holds.of_seat(db, seat.name), self._skipped(db, seat)
            if before and (before in skipped or not browsing.look_up(db, before).waiting):
                before = None
            record = hold.id if hold else before
            if record and self.dispatch.room(db, seat.name) != 0:
                with contextlib.suppress(Conflict):
                    return self.dispatch.claim(db, seat.name, record, seat.reviewer).id
            return self.dispatch.hand_out(db, seat.name, seat.reviewer, skipped)

    def keep(self, seat: Seat, record: str) -> None:
        """Renews the lease. A request that an answer has overtaken does nothing."""
        with self.database.transaction() as db:
            hold = holds.of_seat(db, seat.name)
            if hold.id == record if hold else record not in self._skipped(db, seat):
                self.dispatch.claim(db, seat.name, record, seat.reviewer)

    def leave(self, seat: Seat) -> None:
        with self.database.transaction() as db:
            holds.release(db, seat.name)

    def answer(self, seat: Seat, record: str, said: AnswerInput) -> None:
        """After a skip, others may have the record. After "cannot tell", it waits for a lead."""
        with self.database.transaction() as db:
            if _is_retry(db, seat, record, said):
                return
            hold = self.dispatch.claim(db, seat.name, record, seat.reviewer)
            answer = self._made(db, record, seat.reviewer, said)._replace(seconds=self.clock() - hold.since)
            self.write(db, answer._replace(kind="second") if hold.second and said.kind != "skip" else answer, True)
            holds.release(db, seat.name)

    def last_step(self, seat: Seat) -> Answer | None:
        with self.database.transaction() as db:
            return self._last_step(db, seat)

    def undo(self, seat: Seat, key: str | None = None) -> str:
        """Take back an answer, by default the reviewer's latest. The seat then holds that record again."""
        with self.database.transaction() as db:
            step = answers.by_key(db, key) if key else self._last_step(db, seat)
            if step is None or (step.reviewer, step.via) != (seat.reviewer, "queue") or step.kind == "withdrawal":
                raise Conflict("There is nothing to undo: its record is gone." if key else "There is nothing to undo.")
            if not step.undone:
                self._take_back(db, step)
        with self.database.transaction() as db:  # apart, since a skip stays undone though its record is gone
            second = second_opinions.is_wanted(db, step.id, seat.reviewer)
            if step.kind == "skip" and self.dispatch.room(db, seat.name) == 0:
                raise Conflict("Today's capacity is used up.")
            return self.dispatch.claim(db, seat.name, step.id, seat.reviewer, second=second).id

    def skips(self, seat: Seat) -> int:
        """How many of the records that the reviewer skipped still wait."""
        with self.database.transaction() as db:
            return sum(browsing.look_up(db, record).waiting for record in self._skipped(db, seat))

    def offer_skips_again(self, seat: Seat) -> None:
        with self.database.transaction() as db:
            answers.forget_skips(db, seat.reviewer)

    def correct(self, reviewer: str, record: str, said: AnswerInput, seen: int) -> None:
        """`seen` is the number of the record's standing answer when its page was opened; 0 if it had none."""
        with self.database.transaction() as db:
            if said.key and answers.by_key(db, said.key):
                return
            found = browsing.look_up(db, record)
            if not (found.stored or found.word):
                raise Conflict(f"{record} has been erased or forgotten.")
            if (found.word.seq if found.word else 0) != seen:
                raise Conflict("Its label has changed since you opened this page, so yours was not saved. Look again.")
            self.write(db, self._made(db, record, reviewer, said)._replace(via="record"), False)

    def write(self, db: sqlite3.Connection, answer: Answer, handed_out: bool) -> None:
        """Only the answer to a record that was `handed_out` uses capacity, or may be put to a second person."""
        answers.add(db, answer)
        if answer.kind in ("label", "withdrawal"):
            at = datetime.fromtimestamp(answer.at, UTC)
            label = Label(id=answer.id, label=answer.label, reviewer=answer.reviewer, labeled_at=at, note=answer.note)
            transit.add(db, transit.Parcel(str(answer.key), answer.id, msgspec.json.encode(label)))
        if answer.kind == "second":
            second_opinions.give(db, answer.id, answer.label, answer.reviewer, answer.at)
        if handed_out and answer.kind != "skip":
            days.tally(db, self.clock(), answered=1)
        if handed_out and answer.kind == "label":
            second_opinions.want(db, answer.id, str(answer.label), answer.reviewer, answer.at, self._second_rate)
        self._metrics.answers(answer.kind).inc()

    def _take_back(self, db: sqlite3.Connection, step: Answer) -> None:
        if step.kind in ("label", "cannot_tell") and not step.stands:
            raise Conflict(f"{step.id} has been relabeled since, so your answer no longer counts.")
        answers.mark_undone(db, step)
        if step.kind == "label":
            self.write(db, self._made(db, step.id, step.reviewer, AnswerInput("withdrawal")), False)
        if step.kind == "second":
            second_opinions.take_back(db, step.id)
        if step.kind != "skip":
            days.tally(db, step.at, answered=-1)
            holds.release_record(db, step.id)  # from someone who has it for a second opinion

    def _made(self, db: sqlite3.Connection, record: str, reviewer: str, said: AnswerInput) -> Answer:
        """To the millisecond, as Kafka's timestamps are, and after all that was said of the record before."""
        at = max([self.clock(), *(one.at + 0.001 for one in answers.of_record(db, record)[:1])])
        key = said.key or uuid.uuid4().hex
        return Answer(record, said.kind, said.label, reviewer, said.note, round(at, 3), "queue", key, novel=said.novel)

    def _last_step(self, db: sqlite3.Connection, seat: Seat) -> Answer | None:
        return answers.last_step(db, seat.reviewer, self.clock() - _UNDO_SECONDS)

    def _skipped(self, db: sqlite3.Connection, seat: Seat) -> set[str]:
        return answers.skipped(db, seat.reviewer, self.clock() - _SKIP_SECONDS)


def _is_retry(db: sqlite3.Connection, seat: Seat, record: str, said: AnswerInput) -> bool:
    if said.key and answers.by_key(db, said.key):
        return True
    word = answers.standing(db, record)
    return word is not None and (word.kind, word.label, word.reviewer) == (said.kind, said.label, seat.reviewer)
