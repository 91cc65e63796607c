"""Drift as the curator sees it in the audits. It only brings a refresh forward; the alarms are the workers'."""

from collections.abc import Sequence

import numpy as np

from monitor.messages.batching import batch_of_records
from monitor.messages.review import Review
from monitor.snapshots.in_use import InUse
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
        signals = {name: np.array([one[name] for one in scores if name in one]) for name in watch.signals}
        batch = batch_of_records([audit.record() for audit in audits if audit.complete], snapshot.manifest.inputs)
        watch.update(signals, snapshot.points(batch)[batch.valid])
