"""Keeps a few tasks open in Label Studio, and follows what happens to them.

Few, so that each record is picked as late as on the page, and an urgent one does not queue behind the day's first.
Every round reads before it sends. So a task that was sent just before a crash is found there, and not sent again.
"""

import contextlib

from monitor.labels import records, tasks
from monitor.labels.database import Database
from monitor.labels.desk import Desk
from monitor.labels.erasure import erased_among
from monitor.labels.errors import DatabaseUnavailable
from monitor.labels.metrics import DeskMetrics
from monitor.loops import Periodic
from monitor.messages.record import RecordKey, read_digest
from monitor.settings import Settings
from monitor.web.cards import CardBuilder
from monitor.web.classes import Classes
from monitor.web.label_studio.client import LabelStudio, StudioError, StudioTask
from monitor.web.label_studio.layout import CLASS_CONTROL, LAYOUT, take_in, task_data
from reference.core import MAX_NAME_LENGTH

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
        self._cards, self._classes, self._metrics = cards, classes, metrics
        self._is_prepared, self._sent_at = False, 0.0
        self._try = Periodic("The exchange with Label Studio", self.exchange, 0)

    @property
    def problem(self) -> str | None:
        return self._try.problem

    def step(self) -> None:
        self._try()
        self._is_prepared &= self.problem is None
        self._metrics.bridge_up.set({(): self.problem is None})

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
            with self._database.write() as db:
                tasks.start_over(db, project)
        self._is_prepared = True

    def _read_changes(self) -> None:
        """By Label Studio's own clock. The mark moves only when all is read, and never past what was there at first."""
        mark = self._database.fact(_READ_UNTIL) or 0
        newest, started = mark, self._desk.clock()
        for task in self._studio.changed_since(max(0, mark - _OVERLAP_SECONDS)):
            self._follow(task)
            newest = max(newest, task.updated_at.timestamp())
        if (newest := newest - (self._desk.clock() - started)) > mark + 1:
            self._database.set_facts(**{_READ_UNTIL: newest})

    def _follow(self, task: StudioTask) -> None:
        name = task.data.get("record_id")
        if task.data.get("monitor") != self._monitor or not isinstance(name, str):
            return
        names = {one.id: self._studio.name_of(one.completed_by)[:MAX_NAME_LENGTH] for one in task.annotations}
        with self._database.write() as db:
            known, unwanted = tasks.numbered(db, task.id), bool(erased_among(db, [name]))
            key = RecordKey(name, read_digest(task.data.get("digest")))
            record = records.numbered(db, known.record) if known else records.find(db, key)
            if record and record.stored:
                own = tasks.of_record(db, record)
                if own and own.task not in (None, task.id):  # an import that was thought lost came through after all
                    unwanted = not task.annotations
                elif not known:
                    tasks.add(db, record, task.id)
                take_in(self._desk, db, record, task, names)
        if unwanted:
            self._studio.delete(task.id)

    def _check_open_tasks(self) -> None:
        """One that was deleted there goes back to the page. One that is no longer needed is deleted there."""
        with self._database.read() as db:
            still_open = tasks.still_open(db)
        there = {task.id: task for task in self._studio.numbered([one.task for one in still_open if one.task])}
        for seq, number, _ in still_open:
            if number in there:
                self._follow(there[number]) if seq else self._studio.delete(number)
            with self._database.write() as db:
                if seq is None:
                    tasks.forget_recalled(db, number)
                elif number and number not in there:
                    tasks.close(db, seq)
                elif (
                    (one := records.numbered(db, seq)) and one.label and (own := tasks.of_record(db, one)) and own.open
                ):
                    tasks.recall(db, seq)

    def _send(self) -> None:
        if not self._classes.known():  # no snapshot yet
            return
        with self._database.write() as db:
            still_open = tasks.still_open(db)
            # An import that has not shown up may still be at work.
            is_due = self._desk.clock() >= self._sent_at + _IMPORT_SECONDS
            chosen = [records.numbered(db, one.record) for one in still_open if one.task is None and is_due]
            chosen += [tasks.pick(db, self._desk.queue) for _ in range(self._settings.open_tasks - len(still_open))]
        classes, cards = self._classes.offered(), (self._cards.card(record.key) for record in chosen if record)
        if data := [task_data(self._monitor, card, classes) for card in cards if card]:
            self._sent_at = self._desk.clock()
            self._studio.add(data)


def retire(database: Database) -> None:
    """With the bridge switched off, the records of its open tasks go back to the page."""
    if database.fact(_PROJECT) is not None:
        with contextlib.suppress(DatabaseUnavailable), database.write() as db:  # on a full disk, the next start does it
            tasks.start_over(db, None)
