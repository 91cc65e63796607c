"""The curator's loop: write down what arrives, keep the figures current, and let the refresher run."""

import logging
import sqlite3
import time
from collections.abc import Sequence

import numpy as np

from monitor.curator.figures import Figures
from monitor.curator.metrics import CuratorMetrics
from monitor.messages.batching import batch_of_records
from monitor.messages.review import Review
from monitor.metrics import Registry
from monitor.refresh.metrics import RefreshMetrics
from monitor.refresh.refresher import Refresher
from monitor.settings import Settings
from monitor.state.audits import thin
from monitor.state.database import Database
from monitor.state.ledger import Ledger
from monitor.state.retention import prune
from monitor.store.follower import Follower
from monitor.transport.base import Message, Source
from reference.serving import DriftWatch, Snapshot

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
_FIGURES_SECONDS, _PRUNE_SECONDS = 2, 30


class Curator:
    def __init__(
        self, settings: Settings, database: Database, source: Source | None, follower: Follower, registry: Registry
    ) -> None:
        """In shadow mode there is no `source`, and the curator only refreshes from the file."""
        self._settings, self._database, self._source = settings, database, source
        self._follower, self._metrics = follower, CuratorMetrics(registry)
        self._ledger = Ledger(database, settings.topics.labels, has_history=bool(settings.history.keep_days))
        path, refresh_metrics = settings.reference.path, RefreshMetrics(registry)
        self.refresher = Refresher(settings, path, database, follower, refresh_metrics) if path else None
        self._unwritten: Sequence[Message] = ()
        self._drift: DriftWatch | None = None
        self._watched: Snapshot | None = None
        self._figures_due = self._prune_due = 0.0
        self._figures, self._figures_stale = Figures(settings, database, self._metrics), True

    def step(self) -> None:
        try:
            self._take_in()
            self._keep_house()
            if self.refresher:
                busy = self.refresher.busy
                self.refresher.tick(drifting=bool(self._drift and self._drift.drifting))
                self._figures_stale |= busy and not self.refresher.busy
        except sqlite3.OperationalError as error:  # such as a full disk. The messages wait, here and in Kafka.
            self._metrics.write_failures.inc()
            log.error("The database in %s cannot be written, and is tried again: %s", self._settings.state.path, error)
            time.sleep(1)

    def close(self) -> None:
        if self.refresher:
            self.refresher.close()

    def _take_in(self) -> None:
        if self._source is None:
            time.sleep(POLL_SECONDS)
            return
        self._unwritten = self._unwritten or self._source.poll(POLL_SECONDS)
        self._metrics.skipped.inc(self._source.take_expired())
        if not self._unwritten:
            return
        written = self._ledger.write(self._unwritten)
        self._unwritten, self._figures_stale = (), True
        for outcome, count in written.labels.items():
            self._metrics.labels(outcome).inc(count)
        self._metrics.reused_ids.inc(written.reused_ids)
        self._watch_drift(written.audits)

    def _watch_drift(self, audits: list[Review]) -> None:
        snapshot = self._follower.current
        audits = [audit for audit in audits if snapshot and audit.snapshot == snapshot.manifest.id and audit.neighbours]
        if not (snapshot and audits):
            return
        if self._drift is None or self._watched is not snapshot:
            raised = self._drift.drifting if self._drift else ()
            self._drift, self._watched = snapshot.drift_watch(), snapshot
            self._drift.take_over(raised)
        scores = [
            audit.measures | {"risk": audit.risk, "distance": near[0].distance}
            for audit in audits
            if (near := audit.neighbours)
        ]
        signals = {name: np.array([one[name] for one in scores if name in one]) for name in self._drift.signals}
        batch = batch_of_records([audit.record() for audit in audits if audit.complete], snapshot.manifest.inputs)
        self._drift.update(signals, snapshot.judge(batch, batch.valid)[1].points[batch.valid])

    def _keep_house(self) -> None:
        now = time.monotonic()
        if now >= self._prune_due:
            self._prune_due, self._figures_stale = now + _PRUNE_SECONDS, True
            self._prune()
        if self._figures_stale and now >= self._figures_due:
            snapshot, refresher = self._follower.current, self.refresher
            classes = [*snapshot.manifest.classes, *self._settings.reference.classes] if snapshot else []
            self._figures.show(classes, refresher.unused_labels if refresher else {})
            # A large database makes these slower, so they come less often and stay a small share of the time.
            self._figures_stale, self._figures_due = False, now + max(_FIGURES_SECONDS, 50 * (time.monotonic() - now))

    def _prune(self) -> None:
        if thinned := thin(self._database, time.time()):
            self._metrics.thinned.inc(thinned)
            log.info("%d audits, picked at random, leave the queue, since reviewers would not reach them.", thinned)
        for cause, kinds in prune(self._database, self._settings.state, time.time()).items():
            if self._settings.history.keep_days:  # which holds those
                del kinds["unmatched_label"]
            for kind, count in kinds.items():
                self._metrics.forgotten(kind, cause).inc(count)
            if kinds:
                listed = ", ".join(f"{count:,} × {kind}" for kind, count in kinds.items())
                level, limit = (
                    (logging.INFO, "retention_days")
                    if cause == "age"
                    else (logging.WARNING, "max_records or max_megabytes")
                )
                log.log(level, "Forgotten, to stay within state.%s: %s.", limit, listed)
