"""How a monitor is doing, over all its processes. It is read from the snapshot store, so any of them can say."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from monitor.settings import SnapshotSettings
from monitor.snapshots.changes import ChangeLog
from monitor.snapshots.follower import Follower
from monitor.snapshots.store import Bulletin
from monitor.snapshots.workers import Slot, WorkerLog, WorkerReport, add_slots
from reference.core import InputError, quoted
from reference.offline import Incident

_FRESH_SECONDS, _STALE_SECONDS, _STALLED_SECONDS = 3, 60, 120
_INCIDENTS_NAMED = 2


@dataclass(frozen=True)
class Overview:
    """What the workers have noted."""

    at: float = 0
    workers: list[WorkerReport] = field(default_factory=list)
    minutes: dict[int, Slot] = field(default_factory=dict)
    hours: dict[int, Slot] = field(default_factory=dict)
    incidents: list[Incident] = field(default_factory=list)  # oldest first
    changes: list[Incident] = field(default_factory=list)  # that go on, and are harmless or meant
    problem: str | None = None  # why it could not be read again

    @property
    def running(self) -> list[WorkerReport]:
        return [one for one in self.workers if one.is_running(self.at)]

    @property
    def open_incidents(self) -> list[Incident]:
        return [one for one in self.incidents if one.end is None]

    @property
    def is_stale(self) -> bool:
        return bool(self.problem) or time.time() - self.at > _STALE_SECONDS


class Condition:
    """What this process knows at first hand outranks the store. Its roles set those functions as they open."""

    def __init__(self, settings: SnapshotSettings, follower: Follower) -> None:
        self.follower, self.changes, self._workers = follower, ChangeLog(settings), WorkerLog(settings)
        self.roles_down: Callable[[], list[str]] = list
        self.database_problem: Callable[[], str | None] = lambda: None
        self.own_bulletin: Callable[[], Bulletin] | None = None
        self.own_worker: Callable[[], dict[str, WorkerReport]] = dict
        self._overview, self._due, self._busy = Overview(), 0.0, threading.Lock()

    def overview(self, *, afresh: bool = False) -> Overview:
        """A store that hangs holds up one request for a moment, and then the last overview stands."""
        if (afresh or time.monotonic() > self._due) and self._busy.acquire(timeout=2 * afresh):
            reader = threading.Thread(target=self._read, name="status", daemon=True)
            reader.start()
            reader.join(2 if afresh or self._overview.is_stale else 0.1)
        return self._overview

    def bulletin(self) -> Bulletin:
        if own := self.own_bulletin:
            return own().model_copy(update={"at": time.time()})
        return in_use.bulletin if (in_use := self.follower.in_use) else Bulletin()

    def troubles(self) -> list[str]:
        """A sentence for each thing that is wrong, the gravest first."""
        overview, bulletin, down = self.overview(), self.bulletin(), self.roles_down()
        running, found = overview.running, [*down, *filter(None, [self.database_problem()])]
        if self.follower.current and not (found or overview.is_stale):
            found += ["No worker is running, so nothing is scored."] * (not running)
            found += ["The curator is not running, so nobody can review."] * (not bulletin.is_fresh)
        if not all(one.broker_up for one in running):
            found.append("Kafka does not answer.")
        elif any(one.lag and one.at - one.busy_at > _STALLED_SECONDS for one in running):
            found.append("Scoring has stalled: records wait, and a worker finishes none.")
        incidents = overview.open_incidents
        found += [f"Incident: {one.description} in {one.share:.0%} of records." for one in incidents[:_INCIDENTS_NAMED]]
        if more := len(incidents[_INCIDENTS_NAMED:]):
            found.append(f"Further open incidents: {more:,}.")
        if bulletin.target_broken or bulletin.broken_versions:
            found.append("The error among accepted records is above its target.")
        worse = (one.canary for one in bulletin.work.comparisons if one.verdict == "worse")
        found += [f"The model version {quoted(name)} is worse than the one before." for name in worse]
        found += ["The latest refresh failed, so the snapshot is getting old."] * bulletin.work.refresh_failing
        if overview.problem or (overview.at and overview.is_stale):
            found.append(f"The status is stale. {overview.problem or 'The snapshot store does not answer.'}")
        return found

    def _read(self) -> None:
        started = time.monotonic()
        try:
            workers, known = self._workers.read() | self.own_worker(), self.changes.known()
            minutes, hours = dict[int, Slot](), dict[int, Slot]()
            for report in workers.values():
                add_slots(minutes, report.minutes)
                add_slots(hours, report.hours)
            incidents = [one.listed() for one in known if one.is_incident]
            others = [one.listed() for one in known if one.is_open and not one.is_incident]
            self._overview = Overview(time.time(), list(workers.values()), minutes, hours, incidents, others)
        except (InputError, OSError) as error:
            self._overview = replace(self._overview, problem=str(error))
        finally:
            self._due = time.monotonic() + min(max(_FRESH_SECONDS, 20 * (time.monotonic() - started)), 30)
            self._busy.release()
