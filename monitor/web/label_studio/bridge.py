"""Keeps a few tasks open in Label Studio, and follows what happens to them.

Few, so that each record is picked as late as on the page, and an urgent one does not queue behind the day's first.
Every round reads before it sends. So a task that was sent just before a crash is found there, and not sent again.
"""

import contextlib
import logging
import math
import sqlite3
from collections.abc import Iterator
from itertools import islice

from monitor.labels import browsing, holds, tasks
from monitor.labels.database import Database
from monitor.labels.desk import Desk
from monitor.labels.desk_metrics import DeskMetrics
from monitor.labels.marks import is_erased
from monitor.settings import Settings
from monitor.web.cards import CardBuilder
from monitor.web.classes import Classes
from monitor.web.label_studio.client import LabelStudio, StudioError, StudioTask
from monitor.web.label_studio.layout import CLASS_CONTROL, LAYOUT, take_in, task_data
from reference.core import MAX_NAME_LENGTH

log = logging.getLogger(__name__)

ROUND_SECONDS = 3
_OVERLAP_SECONDS = 60  # a change may be stored a little after the time that it bears
_IMPORT_SECONDS = 60
_PROJECT, _READ_UNTIL = "label_studio_project", "label_studio_read_until"


class Bridge:
    def __init__(
        self,
        settings: Settings,
        studio: LabelStudio,
        desk: Desk,
        cards: CardBuilder,
        classes: Classes,
        metrics: DeskMetrics,
    ) -> None:
        self._monitor, self._settings = settings.name, settings.review.label_studio
        self._studio, self._desk, self._database = studio, desk, desk.database
        self._showcase, self._classes, self._metrics = cards, classes, metrics
        self._is_prepared, self._sent_at, self._came_back = False, 0.0, set[str]()
        self.problem: str | None = None

    def step(self) -> None:
        try:
            self.exchange()
            problem = None
        except (StudioError, sqlite3.OperationalError) as error:
            problem, self._is_prepared = f"The exchange with Label Studio fails, and is tried again: {error}.", False
        if problem != self.problem:
            log.log(logging.ERROR if problem else logging.INFO, "%s", problem or "Label Studio answers again.")
        self.problem = problem
        self._metrics.bridge_up.set({(): problem is None})

    def exchange(self) -> None:
        if not self._is_prepared:
            self._prepare()
        self._read_changes()
        self._check_open_tasks()
        self._send()

    def _prepare(self) -> None:
        controls = self._studio.project().parsed_label_config
        if not controls:
            self._studio.set_layout(LAYOUT)
        elif controls.get(CLASS_CONTROL, {}).get("type") != "Choices":
            raise StudioError(f'its project needs <Choices name="{CLASS_CONTROL}">, or an empty labeling setup')
        if self._database.fact(_PROJECT) != (project := f"{self._settings.url} {self._settings.project}"):
            _start_over(self._database, project)
        self._is_prepared = True

    def _read_changes(self) -> None:
        """By Label Studio's own clock. The mark moves only when all is read, and never past what was there at first."""
        mark = self._database.fact(_READ_UNTIL) or 0
        newest, started = mark, self._desk.clock()
        for task in self._studio.changed_since(max(0, mark - _OVERLAP_SECONDS)):
            self._follow(task)
            newest = max(newest, task.updated_at.timestamp())
        if (newest := newest - (self._desk.clock() - started)) > mark + 1:
            self._database.set_fact(_READ_UNTIL, newest)

    def _follow(self, task: StudioTask) -> None:
        record = task.data.get("record_id")
        if task.data.get("monitor") != self._monitor or not isinstance(record, str):
            return
        names = {one.id: self._studio.name_of(one.completed_by)[:MAX_NAME_LENGTH] for one in task.annotations}
        with self._database.transaction() as db:
            own, unwanted = tasks.of_record(db, record), is_erased(db, record)
            if own and own.task not in (None, task.id):  # an import that was thought lost came through after all
                unwanted = not task.annotations
            elif browsing.look_up(db, record).stored and not (own and own.task) and not tasks.is_recalled(db, task.id):
                self._note(db, record, task.id)
            if tasks.of_record(db, record):
                take_in(self._desk, db, record, task, names)
        if unwanted:
            self._studio.delete(task.id)

    def _check_open_tasks(self) -> None:
        """One that was deleted there goes back to the page. One that is no longer needed is deleted there."""
        with self._database.transaction() as db:
            still_open = tasks.still_open(db)
        there = {task.id: task for task in self._studio.numbered([one.task for one in still_open if one.task])}
        for record, number, _ in still_open:
            if record is None:
                if number in there:
                    self._studio.delete(number)
                with self._database.transaction() as db:
                    tasks.forget_recalled(db, number)
                continue
            if number in there:
                self._follow(there[number])
            with self._database.transaction() as db:
                found, own = browsing.look_up(db, record), tasks.of_record(db, record)
                if number and number not in there:
                    tasks.close(db, record)
                elif own and own.open and (not found.stored or (found.word and found.word.label)):
                    tasks.recall(db, record)

    def _send(self) -> None:
        if not self._classes.known():  # no snapshot yet
            return
        with self._database.transaction() as db:
            still_open = tasks.still_open(db)
            # An import that has not shown up may still be at work.
            is_due = self._desk.clock() >= self._sent_at + _IMPORT_SECONDS
            records = [one.id for one in still_open if one.id and one.task is None and is_due]
            records += islice(self._picked(db), max(0, self._settings.open_tasks - len(still_open)))
        classes = self._classes.offered()
        if data := [task_data(self._monitor, card, classes) for card in map(self._showcase.card, records) if card]:
            self._sent_at = self._desk.clock()
            self._studio.add(data)

    def _picked(self, db: sqlite3.Connection) -> Iterator[str]:
        """A record that was skipped, withdrawn or deleted there is left to the page, since a task goes out once."""
        while record := self._desk.dispatch.first_in_line(db, self._came_back):
            if tasks.of_record(db, record):
                self._came_back.add(record)
            else:
                self._note(db, record, None)
                yield record

    def _note(self, db: sqlite3.Connection, record: str, task: int | None) -> None:
        tasks.add(db, record, task)
        holds.put(db, holds.Hold(tasks.seat(record), record, self._desk.clock(), math.inf))


def retire(database: Database) -> None:
    """With the bridge switched off, the records of its open tasks go back to the page."""
    if database.fact(_PROJECT) is not None:
        with contextlib.suppress(sqlite3.OperationalError):  # on a full disk, the next start does it
            _start_over(database, None)


def _start_over(database: Database, project: str | None) -> None:
    """The project is then read from its beginning, and this monitor's tasks in it are taken up again."""
    with database.transaction() as db:
        tasks.forget_all(db)
        database.set_fact(_PROJECT, project)
        database.set_fact(_READ_UNTIL, 0)
