"""When to refresh, and the child process that does it."""

import hashlib
import logging
import multiprocessing
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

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
        self._options = (
            f"{settings.fit_options!r} {settings.reference.model_dump(include={'max_rows', 'encoding', 'decimal'})}"
        )
        self._fit: _Fit | None = None
        self._checked = self._fitted = -float("inf")
        metrics.refresh_interval.set({(): settings.reference.refresh_seconds})

    @property
    def busy(self) -> bool:
        return self._fit is not None

    def tick(self, *, drifting: bool) -> None:
        """Never waits for a fit. `drifting` brings the next one forward, and makes it happen with nothing new."""
        if self._fit:
            if not self._fit.process.is_alive() or self._fit.pipe.poll():
                self._finish(self._fit)
            return
        now, reference = time.monotonic(), self._settings.reference
        interval = (
            reference.refresh_seconds if self._follower.current else min(reference.refresh_seconds, _RETRY_SECONDS)
        )
        forced = drifting and now - self._fitted >= reference.min_refresh_seconds
        if forced or now - self._checked >= interval:
            if forced:
                log.info("The audit records have drifted, so the refresh comes early.")
            self.start(forced=forced)

    def start(self, *, forced: bool = False) -> None:
        """Begin a fit, unless the file, the labels and the settings are those of the last one."""
        self._checked = time.monotonic()
        try:
            fingerprint = self._fingerprint()
            if not forced and fingerprint == self._database.fact("fitted") and usable_active(self._store):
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
        try:
            with self._path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256")
        except OSError as error:
            raise InputError(f"reference.path {self._path} cannot be read: {error.strerror}.") from None
        digest.update(f"{self._options} {self._database.fact('revision')}".encode())
        return digest.hexdigest()

    def _finish(self, fit: _Fit) -> None:
        with fit.pipe:
            try:
                outcome = fit.pipe.recv()
            except EOFError:
                fit.process.join()
                outcome = Outcome(error=f"The fit ended with exit code {fit.process.exitcode}. Was it out of memory?")
        self._fit, self._fitted = None, time.monotonic()
        if outcome.error:
            return self._note_failure(outcome)
        for warning in outcome.warnings:
            log.warning("Snapshot %s: %s", outcome.snapshot, warning)
        if outcome.held_back:
            log.warning("Snapshot %s is kept but not activated: %s.", outcome.snapshot, outcome.held_back)
        self._follower.check()
        self._metrics.refreshes("held" if outcome.held_back else "promoted").inc()
        held = outcome.snapshot if outcome.held_back else None  # until the next fit, or until a person activates it
        self._metrics.refresh_held.set_function(lambda: held is not None and held != self._in_use())
        self._note_success()
        self._database.set_fact("fitted", fit.fingerprint)
        return None

    def _in_use(self) -> str | None:
        return snapshot.manifest.id if (snapshot := self._follower.current) else None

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
