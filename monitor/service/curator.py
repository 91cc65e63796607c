"""The curator's loop: write down what arrives, keep the figures current, and let the refresher run."""

import logging
import time
from collections.abc import Callable, Sequence

import numpy as np

from monitor.labels.curators import Led
from monitor.labels.database import Database
from monitor.labels.errors import DatabaseUnavailable
from monitor.labels.figures import Figures
from monitor.labels.metrics import CuratorMetrics, VersionMetrics
from monitor.labels.retention import Pruner
from monitor.labels.versions import gone_versions
from monitor.loops import Periodic
from monitor.messages.batching import batch_of_records
from monitor.messages.record import Record
from monitor.messages.review import Review
from monitor.metrics import Registry
from monitor.service.deciding import Decider
from monitor.service.reading import Reading
from monitor.settings import Settings
from monitor.snapshots.follower import Follower, InUse
from monitor.snapshots.refresh.refresher import Refresher, RefreshMetrics
from monitor.snapshots.store import Bulletin, Store, Work
from reference.core import InputError, quoted
from reference.serving import DriftWatch, Snapshot


class AuditDrift:
    def __init__(self) -> None:
        self._watches: dict[str | None, tuple[Snapshot, DriftWatch]] = {}

    @property
    def drifting(self) -> bool:
        return any(watch.drifting for _, watch in self._watches.values())

    def update(self, in_use: InUse, audits: Sequence[Review]) -> None:
        self._watches = {name: pair for name, pair in self._watches.items() if name in in_use.by_version}
        for name, snapshot in in_use.by_version.items():
            if own := [audit for audit in audits if audit.snapshot == snapshot.manifest.id and audit.neighbours]:
                self._update(self._watch(name, snapshot), snapshot, own)

    def _watch(self, name: str | None, snapshot: Snapshot) -> DriftWatch:
        watched, earlier = self._watches.get(name, (None, None))
        if earlier and watched is snapshot:
            return earlier
        self._watches[name] = snapshot, (watch := DriftWatch(snapshot))
        watch.take_over(earlier.drifting if earlier else ())
        return watch

    @staticmethod
    def _update(watch: DriftWatch, snapshot: Snapshot, audits: list[Review]) -> None:
        scores = [
            audit.measures | {"risk": audit.uncorrected_risk, "distance": near[0].distance}
            for audit in audits
            if (near := audit.neighbours)
        ]
        values = {name: np.array([one[name] for one in scores if name in one]) for name in watch.distributions}
        batch = batch_of_records([audit.record() for audit in audits if audit.complete], snapshot.manifest.inputs)
        watch.update(values, snapshot.points(batch)[batch.valid])


log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
_FIGURES_SECONDS = 2


class Curator:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        source: Reading | None,
        follower: Follower,
        registry: Registry,
        sample: Callable[[], Sequence[Record]],
        decider: Decider | None,
        led: Led | None,
    ) -> None:
        """With metrics only there is no `source`. One that does not lead has no `led`, and only takes messages in."""
        self._settings, self._database, self._source = settings, database, source
        self._follower, self._metrics = follower, CuratorMetrics(registry)
        self._decider = decider
        self.version_metrics, refresh_metrics = VersionMetrics(registry), RefreshMetrics(registry)
        refreshes = settings.reference.path or settings.reference.bootstrap
        self.refresher = Refresher(settings, led, follower, refresh_metrics, sample) if refreshes and led else None
        self.problem: str | None = None  # why the latest step could not use the database
        leading = self._prune, self._take_in, self._decide, self._show_if_stale, self._refresh
        self._tasks = leading if led else (self._take_in, self._decide)
        self._drift, self._store = AuditDrift(), Store(settings.snapshots, led.fence if led else None)
        self._pruner = Pruner(settings, led or database, self._metrics)
        self._figures, self._figures_stale = Figures(settings, database, self._metrics, self.version_metrics), True
        self._shown: object = None
        # A large database makes them slower, so they come less often.
        self._show_when_due = Periodic("Working out the figures", self._show_figures, _FIGURES_SECONDS, multiple=50)

    def step(self) -> None:
        """A task that cannot write, as on a full disk, stops none of the others."""
        failure = None
        for task in self._tasks:
            try:
                task()
            except DatabaseUnavailable as error:
                failure = error
        if self._database.damage:
            raise self._database.damage
        self.problem = f"The database cannot be written: {failure}." if failure else None
        if failure:  # the messages wait, here and in Kafka
            self._metrics.write_failures.inc()
            log.error("The database %s cannot be written, and is tried again: %s", self._database, failure)
            time.sleep(1)

    def bulletin(self) -> Bulletin:
        waiting, oldest = self._figures.waiting
        work = Work(
            waiting=waiting,
            oldest=oldest,
            open_cases=self._decider.open_cases if self._decider else None,
            comparisons=self.version_metrics.comparisons,
            refresh_failing=bool(self.refresher and self.refresher.is_failing),
            notices=self.notices(),
        )
        return self._figures.bulletin().model_copy(update={"work": work})

    def notices(self) -> list[str]:
        """For the top of the review page."""
        return self.refresher.progress.notices if self.refresher else []

    def close(self) -> None:
        if self.refresher:
            self.refresher.close()

    def _take_in(self) -> None:
        if self._source is None:
            time.sleep(POLL_SECONDS)
            return
        if self._pruner.needs_all_room:
            return
        if self._decider and not self._decider.is_ready:
            self._decider.recall()
            return
        try:
            written = self._source.step(POLL_SECONDS)
        finally:
            self._metrics.skipped.inc(self._source.take_expired())
        if written is None:
            return
        for outcome, count in written.labels.items():
            self._metrics.labels(outcome).inc(count)
        self._metrics.reused_ids.inc(written.reused_ids)
        if self.refresher and (in_use := self._follower.in_use):
            self._drift.update(in_use, written.audits)

    def _decide(self) -> None:
        if self._decider and self._decider.is_ready and self._source:
            self._decider.step(self._source)

    def _show_if_stale(self) -> None:
        if self._figures_stale or self._state() != self._shown:
            self._show_when_due()

    def _state(self) -> object:
        read = self._source.positions() if self._source else {}
        read = {key: at for key, at in read.items() if key.topic != self._settings.topics.cases}
        return self._database.fact("revision"), self._database.fact("realised"), read

    def _show_figures(self) -> None:
        snapshot, refresher, revision = self._follower.current, self.refresher, self._state()
        classes = [*snapshot.manifest.classes, *self._settings.reference.classes] if snapshot else []
        self._figures.show(snapshot, classes, refresher.unused_labels if refresher else {})
        if refresher:
            refresher.progress.update()
        self._retire()
        self._figures_stale, self._shown = False, revision

    def _retire(self) -> None:
        in_use = self._follower.in_use
        others = in_use.by_version.keys() - {in_use.main.manifest.model_version} if in_use else set()
        with self._database.read() as db:
            gone = others & gone_versions(db, self._settings.reference.retire_after_seconds)
        if gone:
            try:
                self._store.retire(gone)
            except (InputError, OSError) as error:
                log.error("The snapshots of versions that have gone cannot be retired: %s", error)
                return
            log.info("These model versions have gone, and are retired: %s.", ", ".join(map(quoted, gone)))
            self._follower.check()

    def _prune(self) -> None:
        self._figures_stale |= self._pruner.work()

    def _refresh(self) -> None:
        if refresher := self.refresher:
            was_busy = refresher.busy
            refresher.tick(drifting=self._drift.drifting)
            self._figures_stale |= was_busy and not refresher.busy
