"""What a worker remembers of its stream: drift, broken columns, and where the threshold has moved.

None of these ends at a swap of snapshots.
"""

import json
import logging
from contextlib import suppress
from pathlib import Path

import numpy as np

from monitor.store.files import open_files
from monitor.worker.judged import Judged
from monitor.worker.metrics import WorkerMetrics
from reference.core import Floats, quoted
from reference.serving import ColumnWatch, DriftWatch, Fault, Pacer, Snapshot, Stream, watched

log = logging.getLogger(__name__)

_DRIFT_SAMPLE = 200  # the most records of a batch whose scores the drift test looks at
_NOTE = "drift.json"


class StreamWatch:
    """Raised alarms are noted in `folder`, so that they outlive a restart. Without the note, they are found again."""

    def __init__(self, monitor: str, folder: Path | None, metrics: WorkerMetrics) -> None:
        self._monitor, self._files, self._metrics = monitor, open_files(str(folder), {}) if folder else None, metrics
        self._snapshot: Snapshot | None = None
        self._drift: DriftWatch | None = None
        self._pacer: Pacer | None = None
        self._raised: list[str] = []
        self._moving = False
        self._columns: ColumnWatch | None = None
        self._logged: set[Fault] = set()
        with suppress(OSError, ValueError, LookupError, TypeError):
            self._raised = [str(name) for name in json.loads((self._files and self._files.read(_NOTE)) or b"")[monitor]]
            metrics.show_alarms(self._raised)

    @property
    def incidents(self) -> list[Fault]:
        return list(self._columns.incidents) if self._columns else []

    @property
    def drifting(self) -> bool:
        return bool(self._raised)

    def stream(self, snapshot: Snapshot, times: Floats) -> Stream:
        """Call it before judging a batch with a snapshot."""
        if snapshot is not self._snapshot:
            same_features = (
                self._snapshot and self._snapshot.manifest.inputs.features == snapshot.manifest.inputs.features
            )
            if self._columns and snapshot.columns and same_features:
                self._columns.compare_with(snapshot.columns)
            else:
                self._columns = snapshot.column_watch()
            drift, pacer = snapshot.drift_watch(), snapshot.pacer()
            drift.take_over(self._raised)
            if pacer and self._pacer:
                pacer.take_over(self._pacer)
            self._snapshot, self._drift, self._pacer = snapshot, drift, pacer
            self._metrics.watch(drift, snapshot.manifest.inputs)
            self._metrics.columns.watch(self._columns, snapshot.manifest.classes)
        return Stream(self._pacer, self._columns, times)

    def moved_threshold(self, snapshot: Snapshot) -> float | None:
        return pacer.threshold if (pacer := self._pacer) and snapshot is self._snapshot else None

    def observe(self, judged: Judged) -> None:
        rows = np.flatnonzero(judged.valid)
        if self._drift is None or judged.snapshot is not self._snapshot or not len(rows):
            return
        points, scores = judged.scores.points[rows], judged.scores
        rows = rows[:: 1 + len(rows) // _DRIFT_SAMPLE]  # under load a sample says as much, for far less
        measures = {name: values[rows] for name, values in scores.measures.items()}
        self._drift.update(watched(scores.doubts.take(rows), measures), points)
        if self._drift.drifting != self._raised:
            self._note_alarms(self._drift)
        self._log_faults()
        if (moving := bool(self._pacer and self._pacer.moving)) != self._moving:
            self._moving = moving
            log.info(
                "The threshold %s.",
                "follows the traffic, to keep the planned rate" if moving else "is the snapshot's again",
            )

    def _log_faults(self) -> None:
        running = set(self._columns.faults if self._columns else ())
        for fault in running - self._logged:
            log.warning("A column is broken: %s in about %.0f%% of records.", fault.describe(), 100 * fault.share)
        for fault in self._logged - running:
            log.info("This fault has ended: %s.", fault.describe())
        self._logged = running

    def _note_alarms(self, drift: DriftWatch) -> None:
        if not self._raised:
            moved = ", ".join(f"{quoted(name)} by {move}" for name, move in drift.moved_features().items())
            log.warning("Drift in %s. Means moved, in deviations: %s", ", ".join(drift.drifting), moved or "none")
        elif not drift.drifting:
            log.info("The drift has ended.")
        self._raised = drift.drifting
        try:
            if self._files:
                self._files.write(_NOTE, json.dumps({self._monitor: self._raised}).encode())
        except OSError as error:
            log.info("The alarms cannot be noted in state.path, so a restart has to find them again: %s", error)
