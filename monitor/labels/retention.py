"""Keeps the database within its age and size, a little at a time, also on a full disk. A person's label stays."""

import logging
import os
import shutil
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, exists, func, select, update

from monitor.labels import cases
from monitor.labels.audits import in_line, out_of_reach, take_out_of_line
from monitor.labels.database import Database
from monitor.labels.errors import DatabaseUnavailable
from monitor.labels.metrics import CuratorMetrics
from monitor.labels.outbox import mark_archived
from monitor.labels.queue import sizes
from monitor.labels.records import forget
from monitor.labels.rule import OUTCOMES
from monitor.labels.schema import (
    AnyRow,
    AnySelect,
    blocks,
    has_label,
    in_parts,
    is_audit,
    is_stored,
    label_log,
    note_change,
    outbox,
    records,
    totals,
)
from monitor.labels.sqlite import FILE, RESERVE
from monitor.settings import Settings, StateSettings

log = logging.getLogger(__name__)

STEP, _SMALL_STEP = 200, 10  # records that are deleted in one transaction
_MOST_CHOSEN = 200_000
_QUEUE_ROOM = 0.1  # of the room, for each of the two queues. Labels that nobody gave by hand cannot take it.
_PRUNE_SECONDS, _WORK_SECONDS, _LONGEST_REST_SECONDS = 30, 0.5, 0.1
_LEAST_RESERVE, _MOST_RESERVE = 2**20, 32 * 2**20
_r, _l, _b = records.c, label_log.c, blocks.c
_is_sent = ~exists().where(_l.record == _r.seq, outbox.c.entry == _l.seq)
_is_signed = exists().where(_l.seq == _r.word, _l.reviewer != "")

_is_read = exists().where(_l.seq == _r.word, _l.via.not_in(OUTCOMES))
# Not an outcome, which the history has, nor a label that has neither a record nor a name under it.
_is_a_persons = has_label & _is_read & (is_stored | _is_signed)


def _in_order(which: ColumnElement[bool], *order: Any) -> AnySelect:
    return (
        select(_r.seq, _r.word)
        .where(which, ~_is_a_persons, _is_sent, _r.seat.is_(None), _r.priority.is_(None))
        .order_by(*order)
    )


# The last in line go first, so that what is left is still a random sample.
_WAITING_AUDITS = _in_order(in_line, _r.normal, _r.asked, _r.ticket.desc())
_WAITING_REVIEWS = _in_order(_r.waiting & ~_r.by_ticket, _r.seq)
# For room, what has left the queue goes first, and then the two queues down to their share. After those go labels with
# no record, the rest of the queues, and records whose label is an outcome: doubtful ones before audits.
_SET_ASIDE = _in_order(is_stored & ~(_r.by_risk | _r.by_ticket | _r.normal | has_label), _r.seq)
_AFTER_THE_QUEUES = (
    _in_order(~is_stored, _r.brought.is_not(None), _r.scored_at),
    _in_order(~has_label, _r.seq),
    _in_order(~_r.audit, _r.scored_at),
    _in_order(is_audit, _r.seq),
)

Forgotten = tuple[str, Counter[str]]  # the cause, "age" or "size", and how many of each kind


def prune(database: Database, settings: StateSettings, now: float, step: int = STEP) -> Iterator[Forgotten]:
    """A short transaction for each `next`. What goes is chosen before it, so that the page never waits long."""

    def chosen(query: AnySelect, most: int) -> Sequence[AnyRow]:
        with database.read() as db:
            return db.execute(query.limit(min(most, _MOST_CHOSEN))).all() if most > 0 else []

    def drop(cause: str, rows: Sequence[AnyRow]) -> Iterator[Forgotten]:
        for part in in_parts(rows, step):
            with database.write() as db:
                kinds = _forget(db, {row.seq: row.word for row in part}, even_if_held=cause == "age")
            yield cause, kinds

    def make_room(query: AnySelect) -> Iterator[Forgotten]:
        while rows := chosen(query, _room(database, settings)[1]):
            yield from drop("size", rows)

    oldest, is_lasting = now - settings.retention_days * 86_400, _is_a_persons | (has_label & _r.brought.is_not(None))
    is_old = ~is_lasting & (_r.scored_at < oldest) & (func.coalesce(_r.labeled_at, 0) < oldest)
    if settings.label_retention_days:
        is_old |= has_label & (_r.labeled_at < now - settings.label_retention_days * 86_400)
    aged = select(_r.seq, _r.word).where(is_old, _is_sent)
    while rows := chosen(aged, _MOST_CHOSEN):
        yield from drop("age", rows)
    while True:
        with database.write() as db:
            if not cases.prune(db, oldest, settings.max_records):
                break
        yield "age", Counter()
    if _room(database, settings)[1] > 0:
        yield from make_room(_SET_ASIDE)
        while rows := [row for query, most in _longer_queues(database, settings) for row in chosen(query, most)]:
            yield from drop("size", rows)
        for query in _AFTER_THE_QUEUES:
            yield from make_room(query)
    with database.write() as db:
        oldest_blocks = (select(func.min(_r.block)).where(own) for own in (_r.asked, _r.audit & ~_r.asked))
        kept = [db.scalar(query) for query in (*oldest_blocks, select(func.max(_b.number)))]
        first = min((number for number in kept if number is not None), default=0)
        db.execute(delete(blocks).where(_b.number < first))
        db.execute(delete(totals).where(totals.c.block < first))
    while database.shrink(step):  # the write-ahead log may also still hold what was erased
        yield "size", Counter()


def drop_audits(database: Database, now: float, step: int = STEP) -> Iterator[int]:
    """Drops from the queue the audits that nobody will reach, in short transactions as `prune` does."""
    while True:
        with database.read() as db:
            numbers = out_of_reach(db, now, _MOST_CHOSEN)
        if not numbers:
            return
        for part in in_parts(numbers, step):
            with database.write() as db:
                count = take_out_of_line(db, part)
            yield count


def _longer_queues(database: Database, settings: StateSettings) -> Iterator[tuple[AnySelect, int]]:
    """How many to give up of each. The longer queue gives way first, so that neither pushes the other out."""
    room, excess = _room(database, settings)
    with database.read() as db:
        counts = {is_audits: count for is_audits, count, _ in sizes(db)}
    left = sum(counts.values()) - max(0, excess)
    for is_audits, query in ((True, _WAITING_AUDITS), (False, _WAITING_REVIEWS)):
        kept = max(left - counts.get(not is_audits, 0), (left + is_audits) // 2, int(_QUEUE_ROOM * room))
        yield query, counts.get(is_audits, 0) - kept


def _room(database: Database, settings: StateSettings) -> tuple[int, int]:
    """About how many records fit, and how many are too many. None makes way for one that only waits to be sent."""
    with database.read() as db:
        count = db.execute(select(func.count()).select_from(records)).scalar_one()
        unsent = db.execute(
            select(func.count(_l.record.distinct())).where(_l.seq.in_(select(outbox.c.entry)))
        ).scalar_one()
    room = settings.max_records
    if size := database.size():
        room = min(room, int(count * settings.max_megabytes * 1e6 / size))
    return room, count - unsent - room


def _forget(db: Connection, words: dict[int, int | None], *, even_if_held: bool) -> Counter[str]:
    """One that was taken up or answered since it was chosen stays."""
    found = db.execute(select(records).where(_r.seq.in_(list(words)), _is_sent))
    rows = [row for row in found if row.word == words[row.seq] and (even_if_held or row.seat is None)]
    # A skipped audit goes on counting against its block, or forgetting it would flatter the certificate.
    if skipped := [{"own": row.block} for row in rows if row.asked and row.label is None]:
        db.execute(update(blocks).where(_b.number == bindparam("own")).values(forgotten=_b.forgotten + 1), skipped)
    forget(db, _r.seq.in_([row.seq for row in rows]))
    if any(row.label for row in rows):
        note_change(db)
    return Counter(filter(None, map(_kind, rows)))


def _kind(row: AnyRow) -> str | None:
    if row.time is None:
        return ("bulk_label" if row.brought else "unmatched_label") if row.label else None
    return ("audit" if row.audit else "review") + "_label" * (row.label is not None)


class Pruner:
    def __init__(self, settings: Settings, database: Database, metrics: CuratorMetrics) -> None:
        self._settings, self._database, self._metrics = settings, database, metrics
        self._steps: Iterator[None] | None = None
        self._due, self._is_cramped = 0.0, False

    @property
    def needs_all_room(self) -> bool:
        """While it works on a nearly full disk, whose last room new messages would use up."""
        return self._is_cramped and self._steps is not None

    def work(self) -> bool:
        """For up to half a second, if there is any. True when a round has ended."""
        started = time.monotonic()
        if self._steps is None and started < self._due:
            return False
        reserve = self._database.folder and self._database.folder / RESERVE
        if self._steps is None:
            self._is_cramped = bool(reserve and shutil.disk_usage(reserve.parent).free < _MOST_RESERVE)
            self._steps = self._round()
        try:
            began = started
            for _ in self._steps:
                # Twice as long as the step took, so that the requests that wait for the database get their turn.
                time.sleep(min(2 * (time.monotonic() - began), _LONGEST_REST_SECONDS))
                if (began := time.monotonic()) > started + _WORK_SECONDS:
                    return False
        except DatabaseUnavailable:
            if not (self._is_cramped and reserve and reserve.exists()):
                self._end_round()
                raise
            reserve.unlink()  # even deleting writes to the log
            self._steps = self._round()
            return False
        self._end_round()
        return True

    def _round(self) -> Iterator[None]:
        """When cramped, the log is emptied after each step."""
        step, dropped, forgotten = (
            _SMALL_STEP if self._is_cramped else STEP,
            0,
            {"age": Counter[str](), "size": Counter[str]()},
        )
        if not self._settings.history.keep_days:
            with self._database.write() as db:
                mark_archived(db, None)
        for cause, kinds in prune(self._database, self._settings.state, time.time(), step):
            if self._settings.history.keep_days:  # which holds those
                del kinds["unmatched_label"]
            for kind, count in kinds.items():
                self._metrics.forgotten(kind, cause).inc(count)
            forgotten[cause] += kinds
            if self._is_cramped:
                self._database.shrink(2 * step)
            yield
        _log(forgotten)
        for count in drop_audits(self._database, time.time(), step // 2):
            self._metrics.dropped.inc(count)
            dropped += count
            yield
        if dropped:
            log.info("%d audits, picked at random, leave the queue, since reviewers would not reach them.", dropped)

    def _end_round(self) -> None:
        """The reserve is an eighth of the database's size, within bounds, or as much of that as there is room for."""
        self._steps, self._due, folder = None, time.monotonic() + _PRUNE_SECONDS, self._database.folder
        if folder is None:
            return
        with suppress(OSError), (folder / RESERVE).open("ab", buffering=0) as file:
            wanted = min(max((folder / FILE).stat().st_size // 8, _LEAST_RESERVE), _MOST_RESERVE)
            file.write(os.urandom(max(0, wanted - file.tell())))  # which no file system can compress


def _log(forgotten: dict[str, Counter[str]]) -> None:
    for cause, level, limit in (
        ("age", logging.INFO, "retention_days"),
        ("size", logging.WARNING, "max_records or max_megabytes"),
    ):
        if listed := ", ".join(f"{count:,} × {kind}" for kind, count in forgotten[cause].items()):
            log.log(level, "Forgotten, to stay within state.%s: %s.", limit, listed)
