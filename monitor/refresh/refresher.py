"""When to refresh, and the child process that does it."""

import hashlib
import logging
import multiprocessing
import signal
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

import msgspec

from monitor.refresh.metrics import RefreshMetrics
from monitor.refresh.promotion import usable_active
from monitor.refresh.refit import Outcome, refit_in_child
from monitor.settings import Settings
from monitor.state.database import Database
from monitor.store import Store
from monitor.store.follower import Follower
from reference.core import InputError

log = logging.getLogger(__name__)

_RETRY_SECONDS = 10  # while there is no snapshot at all
_LEAST_SECONDS = 1  # between checks that are brought forward


@dataclass
class _Fit:
    process: BaseProcess
    pipe: Connection
    fingerprint: str


class Refresher:
    def __init__(
        self, settings: Settings, path: Path, database: Database, follower: Follower, metrics: RefreshMetrics
    ) -> None:
        self._settings, self._path, self._database = settings, path, database
        self._follower, self._metrics, self._store = follower, metrics, Store(settings.snapshots)
        reading = settings.reference.model_dump(include={"max_rows", "classes", "encoding", "decimal", "training"})
        self._options = f"{settings.fit_options!r} {reading}"
        self._fit: _Fit | None = None
        self._checked = self._fitted = -float("inf")
        self._in_use: str | None = None
        self._last = msgspec.json.decode(
            database.fact("outcome") or b"{}", type=Outcome
        )  # the last fit that ended well
        metrics.refresh_held.set_function(self._is_held)
        metrics.refresh_interval.set({(): settings.reference.refresh_seconds})

    @property
    def unused_labels(self) -> dict[str, int]:
        """Those that the last fit left out, by reason."""
        return self._last.unused

    @property
    def busy(self) -> bool:
        return self._fit is not None

    def tick(self, *, drifting: bool) -> None:
        """Never waits for a fit. Drift or a damaged store brings the next check forward."""
        self._note_in_use()
        now, reference = time.monotonic(), self._settings.reference
        if self._fit:
            if not self._fit.process.is_alive() or self._fit.pipe.poll():
                self._finish(self._fit, _outcome(self._fit))
            elif now - self._checked > reference.max_fit_seconds:
                self.close()
                late = f"The fit was stopped after reference.max_fit_seconds = {reference.max_fit_seconds:g}."
                self._finish(self._fit, Outcome(error=late))
            return
        interval = reference.refresh_seconds
        if self._follower.current is None:
            interval = min(interval, _RETRY_SECONDS)
        elif (drifting or self._follower.failing) and now - self._fitted >= reference.min_refresh_seconds:
            interval = min(interval, max(reference.min_refresh_seconds, _LEAST_SECONDS))
        if now - self._checked >= interval:
            self.start()

    def start(self) -> None:
        """Begin a fit, unless the file, the labels and the settings are those of the last one, which is still there."""
        self._checked = time.monotonic()
        try:
            fingerprint = self._fingerprint()
            waiting = self._last.held_back and self._last.snapshot in {note.id for note in self._store.published()}
            if fingerprint == self._database.fact("fitted") and (waiting or usable_active(self._store)):
                return self._note_success()
        except InputError as error:
            self._fitted = self._checked
            return self._note_failure(Outcome(error=str(error), bad_input=True))
        except OSError as error:
            self._fitted = self._checked
            return self._note_failure(Outcome(error=str(error)))
        context = multiprocessing.get_context("spawn")  # a fork would inherit the clients' threads and locks
        pipe, childs_end = context.Pipe(duplex=False)
        arguments = self._settings, self._path, childs_end, self._follower.current is not None
        process = context.Process(target=refit_in_child, args=arguments, daemon=True)
        process.start()
        childs_end.close()
        self._fit = _Fit(process, pipe, fingerprint)
        log.info("Fitting a snapshot in process %d.", process.pid)
        return None

    def close(self) -> None:
        if self._fit:
            self._fit.process.kill()
            self._fit.process.join()

    def _fingerprint(self) -> str:
        if (training := self._settings.reference.training) and not training.exists():
            raise InputError(f"reference.training {training} does not exist.")
        try:
            with self._path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256")
        except OSError as error:
            raise InputError(f"reference.path {self._path} cannot be read: {error.strerror}.") from None
        if training:  # too large to read at every check
            stats = (part.stat() for part in (training, *sorted(training.rglob("*"))))
            digest.update(repr([(stat.st_size, stat.st_mtime_ns) for stat in stats]).encode())
        digest.update(f"{self._options} {self._database.fact('revision')}".encode())
        return digest.hexdigest()

    def _finish(self, fit: _Fit, outcome: Outcome) -> None:
        fit.pipe.close()
        self._fit, self._fitted = None, time.monotonic()
        if outcome.error:
            return self._note_failure(outcome)
        for warning in outcome.warnings:
            log.warning("Snapshot %s: %s", outcome.snapshot, warning)
        if outcome.held_back:
            log.warning("Snapshot %s is kept but not activated: %s.", outcome.snapshot, outcome.held_back)
        self._follower.check()
        self._last = outcome
        self._metrics.refreshes("held" if outcome.held_back else "promoted").inc()
        self._note_success()
        self._database.set_fact("outcome", msgspec.json.encode(outcome))
        self._database.set_fact("fitted", fit.fingerprint)
        return None

    def _note_in_use(self) -> None:
        """So that a candidate still has a standard to meet if the store is lost."""
        if (snapshot := self._follower.current) and snapshot.manifest.id != self._in_use:
            self._database.set_fact("in_use", snapshot.manifest.model_dump_json())
            self._in_use = snapshot.manifest.id

    def _is_held(self) -> bool:
        """Until the next fit, or until a person activates it."""
        current = self._follower.current
        return bool(self._last.held_back) and self._last.snapshot != (current and current.manifest.id)

    def _note_success(self) -> None:
        self._metrics.refresh_failing.set(0)
        self._metrics.refreshed_at.set({(): time.time()})

    def _note_failure(self, outcome: Outcome) -> None:
        self._metrics.refreshes("failed").inc()
        self._metrics.refresh_failing.set(1)
        self._follower.check()
        if outcome.bad_input and self._follower.current is None:
            raise InputError(str(outcome.error))  # with nothing to fall back on, waiting would only hide the mistake
        log.error("The refresh failed, and the last good snapshot stays: %s", outcome.error)


def _outcome(fit: _Fit) -> Outcome:
    try:
        outcome: Outcome = fit.pipe.recv()
    except EOFError:
        fit.process.join()
        killed = (
            " It was killed, as a process is when memory runs out." if fit.process.exitcode == -signal.SIGKILL else ""
        )
        return Outcome(error=f"The fit ended with exit code {fit.process.exitcode}.{killed}")
    return outcome
