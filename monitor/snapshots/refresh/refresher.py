"""When to refresh, the process that it runs in, and what to make of the outcome."""

import hashlib
import logging
import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec
from threadpoolctl import threadpool_limits

from monitor.labels.curators import Led
from monitor.labels.errors import DatabaseUnavailable, DatabaseUnusable
from monitor.labels.versions import gone_versions
from monitor.messages.record import Record
from monitor.metrics import Registry
from monitor.settings import Settings
from monitor.snapshots.changes import ChangeLog
from monitor.snapshots.follower import NO_VERSION, Follower
from monitor.snapshots.refresh.bootstrap import LEAST_RECORDS
from monitor.snapshots.refresh.first_fit import Countdown
from monitor.snapshots.refresh.promotion import usable_active
from monitor.snapshots.refresh.refit import Outcome, refit
from monitor.snapshots.store import Store
from monitor.transport.base import TransportError
from reference.core import InputError, Reading
from reference.offline import files_of


class RefreshMetrics:
    def __init__(self, registry: Registry) -> None:
        counters, readings = registry.counters, registry.readings
        self.refreshes = counters(
            "refreshes", "Fits: `promoted`, `held` or `failed`.", "outcome", ("promoted", "held", "failed")
        )
        self.refresh_failing = registry.gauge("refresh_failing", "1 if the latest refresh failed.")
        self.refresh_held = registry.gauge("refresh_held", "1 while the latest candidate is not activated.")
        self.refreshed_at = readings(
            "refresh_success_timestamp_seconds", "When a refresh last succeeded, or found nothing new."
        )
        self.refresh_interval = readings(
            "refresh_interval_seconds",
            "`reference.refresh_seconds`. Absent without `reference.path` or `reference.bootstrap`.",
        )
        self.first_labels = readings(
            "bootstrap_labels_needed", "The fewest audits still to label before the first fit. Absent after it."
        )
        self.version_labels = readings(
            "version_labels_needed",
            "The random labels that a version lacked for a snapshot at the latest refresh.",
            ["model_version"],
        )


log = logging.getLogger(__name__)


class Child:
    def __init__(
        self, settings: Settings, path: Path | None, sample: Sequence[Record], leader: str, *, scoring: bool
    ) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would inherit the clients' threads and locks
        self._pipe, childs_end = context.Pipe(duplex=False)
        self.process = context.Process(
            target=refit_in_child, args=(settings, path, childs_end, scoring, sample, leader), daemon=True
        )
        self.process.start()
        childs_end.close()

    def outcome(self) -> Outcome | None:
        """None while it is at work."""
        if self.process.is_alive() and not self._pipe.poll():
            return None
        try:
            outcome: Outcome = self._pipe.recv()
        except EOFError:
            self.process.join()
            code = self.process.exitcode
            killed = " It was killed, as a process is when memory runs out." if code == -signal.SIGKILL else ""
            outcome = Outcome(error=f"The fit ended with exit code {code}.{killed}")
        self._pipe.close()
        return outcome

    def kill(self) -> None:
        self.process.kill()
        self.process.join()
        self._pipe.close()


def refit_in_child(
    settings: Settings,
    path: Path | None,
    parent: Connection,
    scoring: bool,
    sample: Sequence[Record] = (),
    leader: str = "",
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.nice(5 if scoring else 0)  # scoring comes first, unless it is waiting for this fit
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the libraries not yet loaded
    try:
        with threadpool_limits(1):
            parent.send(refit(settings, path, sample, leader))
    except (InputError, OSError) as error:
        is_bad = isinstance(error, InputError) and not isinstance(error, DatabaseUnusable)
        parent.send(Outcome(error=str(error), bad_input=is_bad))
    except MemoryError:
        parent.send(Outcome(error="The fit ran out of memory. Give it more, or lower reference.max_rows."))
    except Exception as error:
        parent.send(Outcome(error=f"The fit raised {type(error).__name__}: {error}\n{traceback.format_exc()}"))


def _end_with_parent() -> None:
    """An orphan could publish over the work of the curator that replaced its parent."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


_RETRY_SECONDS = 10  # while there is no snapshot at all
_LEAST_SECONDS = 1  # between checks that are brought forward
_READING = {"max_rows", "classes", "training", "max_versions", *Reading.model_fields}


class Refresher:
    def __init__(
        self,
        settings: Settings,
        database: Led,
        follower: Follower,
        metrics: RefreshMetrics,
        sample: Callable[[], Sequence[Record]],
    ) -> None:
        """`sample` reads the input topic, which only `reference.bootstrap` needs."""
        self._settings, self._database, self._sample = settings, database, sample
        self._follower, self._metrics, self._store = follower, metrics, Store(settings.snapshots)
        self._options = f"{settings.fit_options!r} {settings.reference.model_dump(include=_READING)}"
        self._fit: Child | None = None
        self._facts: dict[str, str] = {}  # to write down if the fit ends well
        self._checked = self._fitted = -float("inf")
        self._in_use: str | None = None
        self.progress = Countdown(database, metrics.first_labels)
        self.is_failing = False
        self._remember(msgspec.convert(database.fact("outcome") or {}, Outcome))
        metrics.refresh_failing.set_function(lambda: self.is_failing)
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
        """Never waits for a fit. Drift, a damaged store or enough first labels bring the next check forward."""
        with suppress(DatabaseUnavailable):  # on a full disk, a fit must still be seen to end
            self._note_in_use()
        now, reference = time.monotonic(), self._settings.reference
        if self._fit:
            if outcome := self._fit.outcome():
                self._finish(outcome)
            elif now - self._checked > reference.max_fit_seconds:
                self.close()
                late = f"The fit was stopped after reference.max_fit_seconds = {reference.max_fit_seconds:g}."
                self._finish(Outcome(error=late))
            return
        interval = reference.refresh_seconds
        if self._follower.current is None or self.progress.is_done:
            interval = min(interval, _RETRY_SECONDS)
        elif (drifting or self._follower.failing) and now - self._fitted >= reference.min_refresh_seconds:
            interval = min(interval, max(reference.min_refresh_seconds, _LEAST_SECONDS))
        if now - self._checked >= interval:
            self.start()

    def start(self) -> None:
        """Begin a fit, unless the file, the labels and the settings are those of the last one, which is still there."""
        self._checked = time.monotonic()
        try:
            path, self._facts = self._path, {"fitted": self._fingerprint()}
            waiting = self._last.held_back and self._last.snapshot in {note.id for note in self._store.published()}
            if self._facts["fitted"] == self._database.fact("fitted") and (waiting or self._is_whole()):
                return self._note_success()
            sample = () if path else self._first_sample()
        except (InputError, OSError, TransportError) as error:
            self._fitted = self._checked
            return self._note_failure(Outcome(error=str(error), bad_input=isinstance(error, InputError)))
        if sample is not None:
            self._fit = Child(
                self._settings, path, sample, self._database.leader, scoring=self._follower.current is not None
            )
            log.info("Fitting a snapshot in process %d.", self._fit.process.pid)
        return None

    def close(self) -> None:
        if self._fit:
            self._fit.kill()

    @property
    def _path(self) -> Path | None:
        """With `bootstrap`, a file is used from when it exists."""
        reference = self._settings.reference
        try:
            return reference.path if reference.path and (not reference.bootstrap or files_of(reference.path)) else None
        except InputError:
            return None

    def _is_whole(self) -> bool:
        """Whether the snapshots in use can all be loaded."""
        try:
            for snapshot_id in set(self._store.versions().values()) - {self._store.active()}:
                self._store.load(snapshot_id)
        except InputError:
            return False
        return usable_active(self._store) is not None

    def _first_sample(self) -> Sequence[Record] | None:
        """Empty if the snapshot in use already stands for one, and None while there is nothing to begin with."""
        setup = self._setup().hexdigest()
        if setup == self._database.fact("sampled_for") and usable_active(self._store):
            return ()
        if len(sample := self._sample()) >= LEAST_RECORDS:
            self._facts["sampled_for"] = setup
        elif not self._database.fact("in_use"):
            self.progress.await_traffic(self._settings.topics.input, len(sample))
            return None
        return sample

    def _setup(self) -> "hashlib._Hash":
        digest = hashlib.sha256(self._options.encode())
        if training := self._settings.reference.training:  # too large to read at every check
            stats = (part.stat() for part in _parts(training, "reference.training"))
            digest.update(repr([(stat.st_size, stat.st_mtime_ns) for stat in stats]).encode())
        return digest

    def _fingerprint(self) -> str:
        digest = self._setup()
        for part in _parts(path, "reference.path") if (path := self._path) else ():
            try:
                with part.open("rb") as file:  # a folder's name may be a column
                    digest.update(bytes(part.parent) + hashlib.file_digest(file, "sha256").digest())
            except OSError as error:
                raise InputError(f"reference.path {part} cannot be read: {error.strerror}.") from None
        with self._database.read() as db:
            gone = gone_versions(db, self._settings.reference.retire_after_seconds)
        meant = [one.id for one in ChangeLog(self._settings.snapshots).expectations()]
        digest.update(f"{self._database.fact('revision')} {sorted(map(str, gone))} {meant}".encode())
        return digest.hexdigest()

    def _finish(self, outcome: Outcome) -> None:
        self._fit, self._fitted = None, time.monotonic()
        if outcome.error:
            return self._note_failure(outcome)
        for warning in outcome.warnings:
            log.warning("Snapshot %s: %s", outcome.snapshot, warning)
        for snapshot_id, reason in outcome.held.items():
            log.warning("Snapshot %s is kept but not activated: %s.", snapshot_id, reason)
        self._follower.check()
        self._remember(outcome)
        if outcome.snapshot:
            self._metrics.refreshes("held" if outcome.held else "promoted").inc()
        self._note_success()
        self._database.set_facts(outcome=outcome, **self._facts)
        return None

    def _remember(self, outcome: Outcome) -> None:
        """The last fit that ended well."""
        self._last = outcome
        self._metrics.version_labels.set(
            {(name or NO_VERSION,): count for name, count in outcome.version_labels_needed}
        )
        self.progress.count_from(outcome.usable, outcome.stored, is_in_use=not outcome.held_back)

    def _note_in_use(self) -> None:
        """So that a candidate still has a standard to meet if the store is lost."""
        if (snapshot := self._follower.current) and snapshot.manifest.id != self._in_use:
            self._database.set_facts(in_use=snapshot.manifest.model_dump_json())
            if snapshot.manifest.rests_on != "labels":  # a fit on labels knows only the classes that have one
                self._database.set_facts(first_classes=snapshot.manifest.classes)
            self._in_use = snapshot.manifest.id

    def _is_held(self) -> bool:
        """Until the next fit, or until a person activates it."""
        in_use = self._follower.in_use
        return bool(
            self._last.held.keys() - {one.manifest.id for one in (in_use.by_version.values() if in_use else ())}
        )

    def _note_success(self) -> None:
        self.is_failing = False
        self._metrics.refreshed_at.set({(): time.time()})

    def _note_failure(self, outcome: Outcome) -> None:
        self._metrics.refreshes("failed").inc()
        self.is_failing = True
        self._follower.check()
        if outcome.bad_input and self._follower.current is None:
            raise InputError(str(outcome.error))  # with nothing to fall back on, waiting would only hide the mistake
        log.error("The refresh failed, and the last good snapshot stays: %s", outcome.error)


def _parts(path: Path, setting: str) -> list[Path]:
    try:
        return files_of(path)
    except InputError as error:
        raise InputError(f"{setting} {path} cannot be read: {str(error).removeprefix(f'{path}: ')}") from None
