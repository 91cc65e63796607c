"""A role of a monitor at work: opened, run, and after a failure perhaps opened again."""

import logging
import threading
import time
from collections.abc import Callable

from monitor.loops import Health, Loops
from monitor.metrics import Registry
from monitor.service.pipeline import Attempt, Reopen, Role
from monitor.transport.base import TransportError
from reference.core import InputError

log = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1, 60


class Runner:
    """`outlives` says of a failure whether to try again. If not, it is kept in `fatal` and the process stops."""

    def __init__(
        self,
        monitor: str,
        role: Role,
        open: Callable[[Attempt], None],
        outlives: Callable[[BaseException], bool],
        changed: Callable[["Runner"], None],
        stopping: threading.Event,
    ) -> None:
        self.role, self._monitor, self._open, self._outlives = role, monitor, open, outlives
        self._changed, self._stopping = changed, stopping
        self.attempt: Attempt | None = None
        self.problem: str | None = None  # why it is down, unless it is yet to start
        self.fatal: BaseException | None = None
        self._thread = threading.Thread(target=self._run, name=f"{monitor}: {role}")

    def open(self) -> None:
        """Raises what it does not outlive."""
        health = Health()
        attempt = Attempt(Registry(self._monitor), health, Loops(health, self._monitor))
        try:
            self._open(attempt)
        except Exception as error:
            self._fail(attempt, error)
        else:
            self.attempt = attempt
            self._changed(self)

    def start(self) -> None:
        self._thread.start()

    def join(self) -> None:
        """Its routes still work until `close`."""
        if self._thread.is_alive():
            self._thread.join()

    def close(self) -> None:
        if self.attempt:
            self.attempt.stack.close()

    def _run(self) -> None:
        pause = 0.0 if self.problem is None else FIRST_PAUSE_SECONDS
        try:
            while not self._stopping.wait(pause):
                started = time.monotonic()
                if self.attempt is None:
                    self.open()
                if self.attempt:
                    self._work(self.attempt)
                if self.attempt is None and self.problem is None:  # it asked to be opened again
                    pause = 0
                    continue
                was_well = time.monotonic() - started > LONGEST_PAUSE_SECONDS
                pause = (
                    FIRST_PAUSE_SECONDS if was_well else min(max(FIRST_PAUSE_SECONDS, 2 * pause), LONGEST_PAUSE_SECONDS)
                )
        except BaseException as error:
            self.fatal = error
            self._stopping.set()

    def _work(self, attempt: Attempt) -> None:
        attempt.loops.start()
        while not (self._stopping.is_set() or attempt.health.stopping.wait(0.05)):
            pass
        attempt.loops.stop()
        if attempt.loops.failures:
            if isinstance(error := attempt.loops.failures[0], Reopen):
                self.attempt, self.problem = None, None
                self._changed(self)
                attempt.stack.close()
                return
            if not self._outlives(error):
                raise error
            self._fail(attempt, error)

    def _fail(self, attempt: Attempt, error: BaseException) -> None:
        is_expected = isinstance(error, InputError | TransportError | OSError)
        problem = str(error) if is_expected else f"{type(error).__name__}: {error}"
        is_new, self.attempt, self.problem = problem != self.problem, None, problem
        self._changed(self)
        try:
            attempt.stack.close()
        except Exception as later:
            log.warning("The %s did not close cleanly: %s", self.role, later)
        if not self._outlives(error):
            raise error
        log.error(
            "The %s is down, and will be started again: %s",
            self.role,
            problem,
            exc_info=error if is_new and not is_expected else None,
        )
