"""The curator's work on the history, in a thread of its own: it adds labels, tidies files and reads outcomes."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator

import msgspec
import pyarrow as pa

from monitor.history import upkeep
from monitor.history.archive import LABELS, Archive, Part, Query, today
from monitor.history.canary import comparisons
from monitor.history.outcome_metrics import Counted, OutcomeMetrics
from monitor.history.realised import labeled_in, realised
from monitor.history.views import Span, Views, known_classes
from monitor.labels.database import Database
from monitor.labels.marks import note_change
from monitor.labels.outbox import Sent, erased_digests, forget_labels, waiting_labels
from monitor.labels.version_metrics import VersionMetrics
from monitor.labels.versions import gone_versions, live_versions
from monitor.metrics import HistoryMetrics
from monitor.settings import Settings
from reference.core import InputError
from reference.stats import Comparison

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
    ) -> None:
        self._settings, self._database, self._metrics, self._outcomes = settings, database, metrics, outcomes
        self._versions = versions
        self._compared: object = None  # what the last comparison was made from
        self._archive = Archive(settings.history, threads=1, megabytes=600)
        self._counted = msgspec.json.decode(database.fact("outcomes_counted") or b"{}", type=Counted)
        self._listing: tuple[list[Part], list[Part]] | None = None
        self._due: dict[Callable[[], None], float] = {}
        self._working, self._is_closed = threading.Lock(), False
        outcomes.show_counts(self._counted)

    def step(self) -> None:
        with self._working:
            self._do_what_is_due()

    def close(self) -> None:
        """A process cannot end cleanly in the middle of a query. What is cut short is done again at the next start."""
        self._is_closed = True
        self._archive.close()
        self._working.acquire(timeout=5)

    def _do_what_is_due(self) -> None:
        """Each task rests for a time, or for a multiple of what it took. One that fails does not stop the others."""
        for task, rest, multiple in (
            (self._store_labels, QUICK_SECONDS, 0),
            (self._erase, QUICK_SECONDS, 1),
            (self._tidy, TIDY_SECONDS, 0),
            (self._count, QUICK_SECONDS, 10),
            (self._compare, QUICK_SECONDS, 10),
        ):
            if (started := time.monotonic()) >= self._due.get(task, 0):
                try:
                    task()
                except (OSError, InputError, sqlite3.OperationalError) as error:
                    if self._is_closed:
                        return
                    self._metrics.failures("upkeep").inc()
                    log.error("Work on the history failed, and is tried again: %s", error)
                    rest, multiple = 3 * rest, 0
                self._due[task] = time.monotonic() + max(rest, multiple * (time.monotonic() - started))

    def _store_labels(self) -> None:
        while sent := waiting_labels(self._database, _LABELS_IN_A_FILE):
            rows = [one._asdict() | {"source": "topic", "labeled_at": 1000 * at} for one, at in _in_turn(sent)]
            self._archive.add("labels", today(), pa.Table.from_pylist(rows, LABELS))
            forget_labels(self._database, sent[-1])

    def _erase(self) -> None:
        """Rows that arrive later go when their files are merged."""
        if len(erased := erased_digests(self._database)) != (self._database.fact("erased_in_history") or 0):
            log.info("%d records and labels were erased from the history.", upkeep.erase(self._archive, erased))
            self._database.set_fact("erased_in_history", len(erased))

    def _tidy(self) -> None:
        upkeep.expire(self._archive, time.time())
        upkeep.merge(self._archive, time.time(), erased_digests(self._database))

    def _count(self) -> None:
        listing = self._archive.parts("labels"), self._archive.parts("verdicts")
        if listing == self._listing or not (listing[0] or self._listing):
            return
        known, reference = known_classes(self._settings), self._settings.reference
        found = realised(self._archive, known, reference.max_rows)
        self._counted.add(found.cells)
        with self._database.transaction() as db:
            self._database.set_fact("outcomes_counted", msgspec.json.encode(self._counted))
            if found.window.signature != int(self._database.fact("outcome_signature") or 0):
                note_change(db)
            self._database.set_fact("outcome_signature", str(found.window.signature))
            self._database.set_fact("outcome_window", msgspec.json.encode(found.window))
        self._outcomes.show_errors(labeled_in(self._archive, found.window, known, _RECENT), reference.segments)
        self._outcomes.show_counts(self._counted)
        self._listing = listing

    def _compare(self) -> None:
        after = self._settings.reference.retire_after_seconds
        live, gone = live_versions(self._database, after), gone_versions(self._database, after)
        if len(live) < 2 and not self._settings.policy.shadow:  # which sends no message to know the versions by
            self._compared = None
            return self._versions.show_comparisons([])
        if (listing := (self._archive.parts("labels"), self._archive.parts("verdicts"), gone)) != self._compared:
            known = known_classes(self._settings)

            def work(query: Query) -> list[Comparison]:
                (views := Views(query)).name_classes(known)
                return comparisons(views, Span(), gone)[0]

            self._versions.show_comparisons(self._archive.query(work))
            self._compared = listing
        return None


def _in_turn(sent: list[Sent]) -> Iterator[tuple[Sent, int]]:
    """Each with its time in milliseconds. The history goes by time alone, so one id's labels never share one."""
    latest: dict[str, int] = {}
    for one in sorted(sent, key=lambda one: one.labeled_at):
        latest[one.id] = max(round(1000 * one.labeled_at), latest.get(one.id, -1) + 1)
        yield one, latest[one.id]
