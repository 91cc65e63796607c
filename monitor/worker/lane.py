"""What a worker remembers of one model version's records: drift, broken columns, and where the threshold has moved.

None of these ends at a swap of snapshots.
"""

import logging
from collections.abc import Collection, Sequence

import numpy as np

from monitor.messages.record import Record
from monitor.worker.judged import Judged, Tallies
from reference.core import quoted
from reference.serving import DriftWatch, Snapshot, Stream, watched

log = logging.getLogger(__name__)

_DRIFT_SAMPLE = 200  # the most records of a batch whose scores the drift test looks at


class Lane:
    def __init__(self, version: str | None, snapshot: Snapshot, raised: Collection[str]) -> None:
        self.version, self.raised, self.tallies = version, list(raised), Tallies()
        self.snapshot = snapshot
        self.drift, self.stream = DriftWatch(snapshot), Stream(version)
        self.drift.take_over(self.raised)
        self.missed, self.seen_at, self.weight = 0, 0.0, 0.0  # other lanes' records since its last; a fading count
        self.records, self.latest = 0, 0.0  # all that it has had, and the newest time among them
        self._sent: set[str] = set()  # those of the snapshot's features that a record has had
        self._moving = False
        self._prefix = f"Model version {quoted(version)}: " if version else ""

    def swap(self, snapshot: Snapshot) -> None:
        drift = DriftWatch(snapshot)
        drift.take_over(self.raised)
        self.snapshot, self.drift = snapshot, drift

    def unsent(self, records: Sequence[Record]) -> set[str]:
        """The features that a version without a snapshot of its own has never sent, not even as null."""
        manifest = self.snapshot.manifest
        if self.version in (None, manifest.model_version) or not (lacking := set(manifest.inputs.names) - self._sent):
            return set()
        if any(isinstance(record.features, list) for record in records):
            self._sent |= lacking
        keys = {key.casefold() for record in records if isinstance(record.features, dict) for key in record.features}
        self._sent |= {name for name in lacking if name.casefold() in keys}
        return lacking - self._sent if self._sent else set()

    def observe(self, judged: Judged) -> bool:
        """True if the alarms have changed."""
        rows = np.flatnonzero(judged.valid)
        if judged.snapshot is not self.snapshot or not len(rows):
            return False
        points, scores = judged.scores.points[rows], judged.scores
        rows = rows[:: 1 + len(rows) // _DRIFT_SAMPLE]  # under load a sample says as much, for far less
        measures = {name: values[rows] for name, values in scores.measures.items()}
        self.drift.update(watched(scores.doubts._replace(risk=judged.snapshot_risk).take(rows), measures), points)
        if changed := self.drift.drifting != self.raised:
            self._log_alarms()
            self.raised = self.drift.drifting
        if (moving := bool(self.stream.pacer and self.stream.pacer.moving)) != self._moving:
            self._moving = moving
            state = "are paced, to keep the planned rate" if moving else "go by the snapshot's threshold again"
            log.info("%sReviews %s.", self._prefix, state)
        return changed

    def _log_alarms(self) -> None:
        if not self.raised:
            moved = ", ".join(f"{quoted(name)} by {move}" for name, move in self.drift.moved_features().items())
            names = ", ".join(self.drift.drifting)
            log.info("%sDrift in %s. Means moved, in deviations: %s", self._prefix, names, moved or "none")
        elif not self.drift.drifting:
            log.info("%sThe drift has ended.", self._prefix)
