"""What a worker remembers of its stream: a lane for each version of the model, up to a number."""

import json
import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from monitor.settings import ReferenceSettings
from monitor.snapshots.files import open_files
from monitor.snapshots.follower import InUse
from monitor.worker.changes import Changes
from monitor.worker.judged import Judged
from monitor.worker.lane import Lane
from monitor.worker.metrics import WorkerMetrics
from reference.core import Floats
from reference.serving import Snapshot

log = logging.getLogger(__name__)

OTHER_VERSIONS = "(other)"  # the lane of those for which there is no room
_QUIET_RECORDS, _QUIET_SECONDS = 1_000, 600  # after both, a lane's alarms no longer speak for the stream
_RECORDS_TO_RETIRE = 100
_MEMORY = 5_000  # records, over which a lane's share of the traffic fades
_NOTE = "drift.json"
_DEFAULTS = ReferenceSettings()


class StreamWatch:
    """Raised alarms are noted in `folder`, so that they outlive a restart. Without the note, they are found again."""

    def __init__(
        self,
        monitor: str,
        folder: Path | None,
        metrics: WorkerMetrics,
        settings: ReferenceSettings = _DEFAULTS,
        clock: Callable[[], float] = time.monotonic,
        changes: Changes | None = None,
    ) -> None:
        self.changes = changes or Changes()
        self._monitor, self._files, self._metrics = monitor, open_files(str(folder), {}) if folder else None, metrics
        self._settings, self._clock = settings, clock
        self._lanes: dict[str | None, Lane] = {}  # replaced and never changed, since a scrape may be reading it
        self._noted: dict[str, list[str]] = {}
        with suppress(OSError, ValueError, AttributeError, TypeError):
            noted = json.loads((self._files and self._files.read(_NOTE)) or b"")
            self._noted = {key: [*map(str, names)] for key, names in noted.items() if self._is_own(key)}
        metrics.follow(self.active, self.changes, {name for names in self._noted.values() for name in names})

    def active(self) -> list[Lane]:
        return [lane for lane in self._lanes.values() if not self._is_idle(lane, _QUIET_RECORDS, _QUIET_SECONDS)]

    def sync(self) -> None:
        self.changes.sync(self.active)

    @property
    def drifting(self) -> bool:
        return any(lane.raised for lane in self.active())

    def admit(self, version: str | None, in_use: InUse) -> str | None:
        """The name of its lane. Besides those with a snapshot, `max_versions` versions get one of their own."""
        if version not in self._lanes and version not in in_use.by_version:
            active, own = self.active(), {*in_use.by_version, OTHER_VERSIONS}
            spare = [lane for name, lane in self._lanes.items() if name not in own]
            if len(spare) >= self._settings.max_versions:
                if (quiet := next((lane for lane in spare if lane not in active), None)) is None:
                    return OTHER_VERSIONS
                self._retire(quiet)
        self.lane(version, in_use.for_version(version))
        return version

    def lane(self, version: str | None, snapshot: Snapshot) -> Lane:
        if (lane := self._lanes.get(version)) is None:
            raised = self._noted.pop(self._key(version), None) or self._noted.pop(self._monitor, [])
            lane = Lane(version, snapshot, raised)
            lane.stream.recognise = partial(self.changes.found, lane)
            self._lanes = self._lanes | {version: lane}
        elif lane.snapshot is snapshot:
            return lane
        else:
            lane.swap(snapshot)
        self._metrics.expect(snapshot.manifest)
        return lane

    def count(self, lane: Lane, times: Floats) -> None:
        """Call it before judging a batch."""
        records, lane.stream.broken_before = len(times), self.changes.broken_before(lane.version)
        lane.records, lane.latest = lane.records + records, max(lane.latest, float(times.max()))
        for other in self._lanes.values():
            other.missed, other.weight = other.missed + records, other.weight * math.exp(-records / _MEMORY)
        lane.missed, lane.seen_at, lane.weight = 0, self._clock(), lane.weight + records
        for other in self._lanes.values():
            if self._is_idle(other, _RECORDS_TO_RETIRE, self._settings.retire_after_seconds):
                self._retire(other)

    def moved_threshold(self, snapshot: Snapshot) -> float | None:
        """That of its own version, or else of the busiest one that it judges."""
        own = snapshot.manifest.model_version
        lanes = [lane for lane in self.active() if lane.snapshot is snapshot]
        lane = max(lanes, key=lambda lane: (lane.version == own, lane.weight), default=None)
        return lane.stream.pacer.threshold if lane and lane.stream.pacer else None

    def observe(self, judged: Judged) -> None:
        if (lane := self._lanes.get(judged.lane)) is None:
            return
        self._metrics.versions.observe(judged)
        self.changes.log()
        if lane.observe(judged):
            self._note_alarms()

    def _is_idle(self, lane: Lane, records: int, seconds: float) -> bool:
        return lane.missed >= records and self._clock() - lane.seen_at > seconds

    def _retire(self, lane: Lane) -> None:
        self._lanes = {name: other for name, other in self._lanes.items() if other is not lane}
        self._metrics.versions.forget(lane.version)
        for change in lane.stream.running:
            change.end = lane.latest
        if lane.raised:
            self._note_alarms()

    def _key(self, version: str | None) -> str:
        return f"{self._monitor}/{version}" if version else self._monitor

    def _is_own(self, key: str) -> bool:
        return f"{key}/".startswith(f"{self._monitor}/")

    def _note_alarms(self) -> None:
        try:
            if self._files:
                noted = {self._key(name): lane.raised for name, lane in self._lanes.items()}
                self._files.write(_NOTE, json.dumps(noted).encode())
        except OSError as error:
            log.info("The alarms cannot be noted in state.path, so a restart has to find them again: %s", error)
