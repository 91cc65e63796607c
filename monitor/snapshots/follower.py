"""The snapshots in use. The next one is loaded off the scoring thread, so a swap costs one assignment."""

import logging
import threading

import numpy as np

from monitor.messages.batching import batch_of_records
from monitor.messages.record import Record
from monitor.settings import MOST_VERSIONS
from monitor.snapshots.in_use import InUse
from monitor.snapshots.metrics import SnapshotMetrics
from monitor.snapshots.store import Store
from reference.core import InputError, as_name, quoted
from reference.serving import Arrivals, Correction, Snapshot, Stream

log = logging.getLogger(__name__)


class Follower:
    def __init__(self, store: Store, metrics: SnapshotMetrics, most_versions: int = MOST_VERSIONS) -> None:
        self.in_use: InUse | None = None
        self._store, self._metrics, self._most = store, metrics, most_versions
        self._lock = threading.Lock()
        self._problem: str | None = None

    @property
    def current(self) -> Snapshot | None:
        """The main one."""
        return in_use.main if (in_use := self.in_use) else None

    @property
    def failing(self) -> bool:
        return self._problem is not None

    def for_version(self, model_version: str | None) -> Snapshot | None:
        """The snapshot that judges this version of the model."""
        return in_use.for_version(as_name(model_version)) if (in_use := self.in_use) else None

    def check(self) -> None:
        """Follow the store. Whatever goes wrong there, the last good snapshots stay."""
        with self._lock:
            try:
                self._follow()
                self._problem = None
            except (InputError, OSError) as error:
                self._metrics.load_failures.inc()
                if str(error) != self._problem:
                    keeping = f"Keeping {self.current.manifest.id}." if self.current else "Not scoring yet."
                    log.error("%s %s", error, keeping)
                self._problem = str(error)

    def _follow(self) -> None:
        wanted = self._store.active()
        if wanted is None:
            if self.current:
                raise InputError(f"The snapshot store {self._store} no longer names a snapshot. Was it deleted?")
            return
        before = dict(self.in_use.by_version) if self.in_use else {}
        main = self._loaded(wanted, [*before.values()])
        others = before.copy()
        try:  # one version's damaged snapshot holds up no other's
            named = [pair for pair in self._store.versions().items() if pair[0] != main.manifest.model_version]
            named, problems = named[max(0, len(named) + 1 - self._most) :], []
            others = {name: before[name] for name, _ in named if name in before}
            for name, snapshot_id in named:
                try:
                    others[name] = self._loaded(snapshot_id, [main, *others.values(), *before.values()])
                except InputError as error:
                    problems.append(error)
            if problems:
                raise problems[0]
        finally:
            in_use = InUse.of(main, *others.values())
            try:
                in_use = in_use._replace(corrections=self._corrections(in_use))
            finally:  # nor does a snapshot wait for a correction that cannot be read
                self._swap(in_use)

    def _corrections(self, in_use: InUse) -> dict[tuple[str, str | None], Correction]:
        """A pinned snapshot judges as it was fitted."""
        ids = {one.manifest.id for one in in_use.by_version.values()} - {self._store.pinned()}
        return {(own, version): found for own in ids for version, found in self._store.corrections(own).items()}

    def _loaded(self, snapshot_id: str, held: list[Snapshot]) -> Snapshot:
        for snapshot in held:
            if snapshot.manifest.id == snapshot_id:
                self._store.manifest(snapshot_id)  # a worker that restarts will need it to be there still
                return snapshot
        self._store.check_owner(self._metrics.monitor)
        snapshot = self._store.load(snapshot_id).sharing_with(held)
        # The first batch would otherwise pay for compiling the loops and laying out the index.
        blank = batch_of_records([Record("", {}), Record("", {})], snapshot.manifest.inputs)
        Stream().judge(snapshot, blank, blank.valid, Arrivals(np.zeros(2)))
        return snapshot

    def _swap(self, in_use: InUse) -> None:
        if in_use == (before := self.in_use):
            return
        self._metrics.show(in_use)
        self.in_use = in_use
        for snapshot in in_use.by_version.values():
            if not (before and snapshot in before.by_version.values()):
                manifest = snapshot.manifest
                log.info(
                    "Using snapshot %s%s: %d rows, judges the %s, threshold %.4g, %s",
                    manifest.id,
                    f" for the model version {quoted(manifest.model_version)}" if manifest.model_version else "",
                    *(manifest.rows, manifest.judges, manifest.threshold),
                    "certified" if manifest.certified else "not certified",
                )
