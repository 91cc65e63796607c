"""The curator's work on the history, in a thread of its own: it exchanges labels with the log, and tidies files."""

import logging
import threading
import time
from collections.abc import Callable

import msgspec
import pyarrow as pa

from monitor.history import upkeep
from monitor.history.archive import Query, today
from monitor.history.canary import comparisons
from monitor.history.outcome_metrics import Counted, OutcomeMetrics
from monitor.history.realised import Window, labeled_in, realised
from monitor.history.views import ALL_TIME, Views, known_classes, label_rows, open_history
from monitor.labels import labeled
from monitor.labels import log as label_log
from monitor.labels.database import Database
from monitor.labels.erasure import erased_among, erased_digests
from monitor.labels.log import Entry
from monitor.labels.metrics import VersionMetrics
from monitor.labels.outbox import mark_archived, unarchived
from monitor.labels.records import newest_number
from monitor.labels.rule import OUTCOMES
from monitor.labels.schema import in_parts, note_change, set_facts
from monitor.labels.versions import gone_versions, live_versions
from monitor.loops import Periodic
from monitor.messages.record import RecordKey
from monitor.metrics import HistoryMetrics
from monitor.settings import Settings
from monitor.snapshots.fencing import Fence, fenced
from reference.stats import Mistakes

log = logging.getLogger(__name__)

QUICK_SECONDS, TIDY_SECONDS = 3.0, 30.0
_LABELS_IN_A_FILE, _RECENT = 200_000, 20_000


class HistoryUpkeep:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        metrics: HistoryMetrics,
        outcomes: OutcomeMetrics,
        versions: VersionMetrics,
        report_loss: Callable[[str], None] = lambda _: None,
        mistakes: Callable[[], Mistakes | None] = lambda: None,
        fence: Fence | None = None,
    ) -> None:
        self._report_loss, self._mistakes = report_loss, mistakes
        self._settings, self._database, self._outcomes, self._versions = settings, database, outcomes, versions
        self._archive = open_history(settings, in_curator=True)
        self._archive.files = fenced(self._archive.files, fence)
        self._counted = msgspec.convert(database.fact("outcomes_counted") or {}, Counted)
        self._read_from: object = None
        self._working, self._is_closed = threading.Lock(), False
        self._tasks = [
            Periodic(
                f"Work on the history ({name})", work, rest, multiple=multiple, failed=metrics.failures("upkeep").inc
            )
            for name, work, rest, multiple in (
                ("recognising", self.recognise, QUICK_SECONDS, 0),
                ("labels", self.hand_labels_over, QUICK_SECONDS, 0),
                ("erasing", self.erase, QUICK_SECONDS, 1),
                ("merging", self._tidy, TIDY_SECONDS, 0),
                ("outcomes", self.read_outcomes, QUICK_SECONDS, 10),
            )
        ]
        outcomes.show_counts(self._counted)

    def step(self) -> None:
        with self._working:
            for task in self._tasks:
                if not self._is_closed:
                    task()

    def close(self) -> None:
        """A process cannot end cleanly in the middle of a query. What is cut short is done again at the next start."""
        self._is_closed = True
        for task in self._tasks:
            task.silence()
        self._archive.close()
        self._working.acquire(timeout=5)

    def recognise(self) -> None:
        """Workers make a folder that has vanished again, so a mark in it tells whether it is still the same."""
        known, found = self._database.fact("history_mark"), self._archive.mark()
        if found != known:
            if known:
                log.error("The history %s is not the one that it was: its earlier records are gone.", self._archive)
                self._report_loss("history")
            self._database.set_facts(history_mark=found)

    def hand_labels_over(self) -> None:
        while True:
            with self._database.read() as db:
                if not (entries := unarchived(db, _LABELS_IN_A_FILE)):
                    return
            self._archive.add("labels", today(), label_rows(entries))
            with self._database.write() as db:
                mark_archived(db, entries)

    def erase(self) -> None:
        """Rows that arrive later go when their files are merged."""
        if len(erased := self._erased()) != (self._database.fact("erased_in_history") or 0):
            log.info("%d records and labels were erased from the history.", upkeep.erase(self._archive, erased))
            self._database.set_facts(erased_in_history=len(erased))

    def read_outcomes(self) -> None:
        after = self._settings.reference.retire_after_seconds
        with self._database.read() as db:
            live, gone, newest = live_versions(db, after), gone_versions(db, after), newest_number(db)
        labels, verdicts = self._archive.parts("labels"), self._archive.parts("verdicts")
        undone = self._archive.undone()
        compares = len(live) > 1 or self._settings.policy.shadow  # which sends no message to know the versions by
        if (state := (labels, verdicts, gone, compares, newest, undone, self._mistakes() is None)) == self._read_from:
            return
        if not compares:
            self._versions.show_comparisons([])

        with self._database.write() as db:
            label_log.forget_imports(db, undone)

        def work(query: Query) -> None:
            views = Views(query, known_classes(self._settings))
            self._tell_the_log(views)
            self._count(views)
            if compares:
                self._versions.show_comparisons(comparisons(views, ALL_TIME, gone, self._mistakes())[0])

        if labels or compares or self._read_from:
            self._archive.query(work)
            self._read_from = state

    def _tell_the_log(self, views: Views) -> None:
        """What only the history knows of the stored records: their outcomes, and other records with their ids."""
        query, text, whole, seconds = views.query, pa.string(), pa.int64(), pa.float64()
        has_outcomes = bool(query.rows(f"FROM said WHERE via IN {OUTCOMES} LIMIT 1"))
        with self._database.read() as db:
            query.register("by_id", labeled.labeled_by_id(db), id=text, digest=whole, known=seconds)
            query.register("stored", labeled.stored_keys(db) if has_outcomes else (), id=text, digest=whole)
            query.register("logged", labeled.known_outcomes(db), id=text, digest=whole, second=seconds)
        rivals = query.rows(
            """SELECT DISTINCT id, digest, rival FROM kin JOIN by_id USING (id, digest)
               WHERE rival < coalesce(known, 'infinity')"""
        )
        outcomes = query.rows(
            f"""SELECT DISTINCT id, digest, label, epoch(labeled_at) AS moment, received, via
                FROM said SEMI JOIN (FROM stored UNION SELECT id, 0 FROM stored) USING (id, digest)
                ANTI JOIN logged ON logged.id = said.id AND logged.digest = said.digest
                                    AND abs(second - epoch(labeled_at)) < 0.001
                WHERE via IN {OUTCOMES} ORDER BY moment"""
        )
        for part in in_parts(rivals):
            with self._database.write() as db:
                label_log.lower_rivals(db, [(RecordKey(name, digest), rival) for name, digest, rival in part])
        for part in in_parts(outcomes):
            with self._database.write() as db:
                gone = erased_among(db, [row[0] for row in part])
                new = [Entry(name, digest, "label", label, "", None, *rest) for name, digest, label, *rest in part]
                label_log.append(db, [entry for entry in new if entry.id not in gone])

    def _count(self, views: Views) -> None:
        reference = self._settings.reference
        found = realised(views, reference.max_rows)
        self._counted.add(found.cells)
        ambiguous, counted = views.ambiguous(), self._database.fact("ambiguous_in_history") or 0
        before = msgspec.convert(self._database.fact("outcome_window") or {}, Window)
        with self._database.write() as db:
            if found.window.signature != before.signature or ambiguous != counted:
                note_change(db)
            set_facts(db, outcomes_counted=self._counted, outcome_window=found.window, ambiguous_in_history=ambiguous)
        rows, is_measured = labeled_in(views, found.window, _RECENT), self._mistakes() is not None
        headline = self._outcomes.show_errors(
            rows, reference.segments, self._settings.privacy, outcomes_only=is_measured
        )
        self._database.set_facts(realised=headline and headline.model_dump(mode="json"))
        self._outcomes.show_counts(self._counted)

    def _tidy(self) -> None:
        upkeep.expire(self._archive, time.time())
        upkeep.merge(self._archive, time.time(), self._erased())

    def _erased(self) -> set[bytes]:
        with self._database.read() as db:
            return erased_digests(db)
