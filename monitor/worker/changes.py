"""Gives each change that a worker finds the identity that other workers, and its own earlier runs, have given it."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Collection
from dataclasses import dataclass

from msgspec.structs import replace

from monitor.settings import PrivacySettings
from monitor.snapshots.changes import SILENT_SECONDS, ChangeLog, Known, Note
from monitor.worker.lane import Lane
from reference.core import InputError, quoted
from reference.serving import Change

log = logging.getLogger(__name__)

_REMEMBERED = 1_000
_LEAST_RECORDS, _LEAST_HITS = 600, 40  # that must have come, or would have, before a change that is not found is over


@dataclass
class _Own:
    lane: Lane
    id: str
    since: float  # its start, by all workers
    found_at: float
    logged: tuple[bool, bool] | None = None  # whether it was an incident, and had ended


class Changes:
    """Without a `shared` log, as in a backtest, it knows only its own."""

    def __init__(self, shared: ChangeLog | None = None, privacy: PrivacySettings | None = None) -> None:
        self._shared, self._privacy, self._name = shared, privacy or PrivacySettings(), uuid.uuid4().hex[:12]
        self._lock, self._own = threading.RLock(), dict[Change, _Own]()
        self._open: list[Known] = []
        self._awaited: dict[str, tuple[Known, int]] = {}  # left open by a worker that is gone; the lane's count then
        self._closed: list[Note] = []  # those of them that did not show again
        self._written: list[Note] = []
        self._read_at: float | None = None
        self._failing = False

    def found(self, lane: Lane, change: Change) -> None:
        with self._lock:
            note = self._note(change, lane)
            over = {own.id for one, own in self._own.items() if one.end is not None}  # the store may not say so yet
            self._own[change] = _Own(lane, note.id, change.start, time.time())
            if known := next((one for one in self._open if one.id not in over and one.last.is_like(note)), None):
                self._adopt(change, known)
            for old in [one for one in self._own if one.end is not None][: max(0, len(self._own) - _REMEMBERED)]:
                del self._own[old]

    def notes(self, but: Collection[Change] = ()) -> dict[Change, Note]:
        with self._lock:
            return {
                change: replace(self._note(change, own.lane), id=own.id, found_at=own.found_at, written_at=own.found_at)
                for change, own in self._own.items()
                if change not in but
            }

    def since(self, change: Change) -> float:
        return own.since if (own := self._own.get(change)) else change.start

    def awaited(self) -> list[Known]:
        """Incidents that an earlier worker left open. They count as running until the records show otherwise."""
        with self._lock:
            return [known for known, _ in self._awaited.values() if known.is_incident]

    def broken_before(self, version: str | None) -> set[str]:
        own = (one for one in self._open if one.last.model_version == version)
        return {column for one in own if one.is_incident for column in one.last.columns}

    def log(self) -> None:
        with self._lock:
            for change, own in self._own.items():
                if own.logged != (state := (change.is_incident, change.end is not None)):
                    own.logged, version = state, own.lane.version
                    prefix = (
                        f"Model version {quoted(version)}: " * bool(version)
                        + f"{'Incident' if state[0] else 'Change'} {own.id}"
                    )
                    words = change.describe(self._privacy.shows(change.features))
                    if change.end is None:
                        level = logging.WARNING if change.is_incident else logging.INFO
                        log.log(level, "%s: %s in about %.0f%% of records.", prefix, words, 100 * change.share)
                    else:
                        log.info("%s has ended: %s.", prefix, words)

    def sync(self, lanes: Callable[[], list[Lane]]) -> None:
        """Whatever goes wrong with the store, this worker's own alarms go on."""
        if not self._shared:
            return
        try:
            with self._lock:
                self._give_up(lanes())
                notes = [*self.notes().values(), *self._closed]
            is_busy = any(not note.ended for note in notes) or notes != self._written or bool(self._awaited)
            try:
                if notes and is_busy:
                    self._shared.write(self._name, [replace(note, written_at=time.time()) for note in notes])
                    self._written = notes
            finally:
                if is_busy or self._read_at is None or time.time() - self._read_at > SILENT_SECONDS:
                    self._follow(self._shared.known(), lanes())
            self._failing = False
        except (InputError, OSError) as error:
            if not self._failing:
                log.warning("Changes cannot be shared through the store, so `incidents list` may lack some: %s", error)
            self._failing = True

    def _note(self, change: Change, lane: Lane) -> Note:
        return Note.of(change, lane.version, lane.latest, shows_value=self._privacy.shows(change.features))

    def _follow(self, known: list[Known], lanes: list[Lane]) -> None:
        with self._lock:
            is_first, self._read_at = self._read_at is None, time.time()
            self._open = [one for one in known if one.is_open]
            by_id, counts = {note.id: one for one in known for note in one.notes}, _counts(lanes)
            for change, own in self._own.items():
                if own.id in by_id and change.end is None:
                    self._adopt(change, by_id[own.id])
            taken, before, self._awaited = {own.id for own in self._own.values()}, self._awaited, {}
            for one in self._open:
                is_left = (
                    is_first or one.id in before or max(n.written_at for n in one.notes) < time.time() - SILENT_SECONDS
                )
                if is_left and one.id not in {*taken, *(note.id for note in self._closed)}:
                    self._awaited[one.id] = one, before.get(one.id, (one, counts.get(one.last.model_version, 0)))[1]

    def _adopt(self, change: Change, known: Known) -> None:
        own = self._own[change]
        own.id, own.since = known.id, min(own.since, known.start.timestamp())
        change.harmful, change.expected = change.harmful or known.is_incident, known.expected is not None
        change.plausible &= not known.is_incident
        self._awaited.pop(known.id, None)

    def _give_up(self, lanes: list[Lane]) -> None:
        counts = _counts(lanes)
        for known, count in list(self._awaited.values()):
            last = known.last
            # A version that has gone takes its changes along.
            since = counts[last.model_version] - count if last.model_version in counts else sum(counts.values()) / 10
            if since >= max(_LEAST_RECORDS, _LEAST_HITS / max(last.share, 0.005)):
                unpriced = replace(
                    last, extra_error=None, extra_cost=None, extra_errors_range=None, extra_cost_range=None
                )
                self._closed.append(replace(unpriced, ended=True, records=0, found_at=time.time()))
                del self._awaited[known.id]


def _counts(lanes: list[Lane]) -> dict[str | None, int]:
    return {lane.version: lane.records for lane in lanes}
