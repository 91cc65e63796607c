"""The threads of one role, whether they are alive, and the work that they repeat. If one thread fails, all stop."""

import logging
import math
import threading
import time
from collections.abc import Callable

from monitor.transport.base import TransportError
from reference.core import InputError

log = logging.getLogger(__name__)

# Far longer than any step, or any one attempt to deliver.
STALLED_SECONDS = 120
"""Seconds without a step of the worker's or the curator's loop. Past it: `/healthz` fails."""


class Health:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.stopping = threading.Event()
        self.broker_up = False
        self._clock = clock
        self._beats: dict[str, float] = {}

    def beat(self, loop: str) -> None:
        self._beats[loop] = self._clock()

    def stalled(self) -> list[str]:
        return [loop for loop, at in self._beats.copy().items() if self._clock() - at > STALLED_SECONDS]


class Loops:
    def __init__(self, health: Health, monitor: str = "") -> None:
        self.failures: list[BaseException] = []
        self._health, self._monitor = health, monitor
        self._threads: list[threading.Thread] = []

    def add(self, name: str, step: Callable[[], None], pause: float = 0, *, watched: bool = True) -> None:
        """A loop that is not `watched` may hang on a distant service, so neither liveness nor stopping waits for it."""
        stopping = self._health.stopping

        def loop() -> None:
            try:
                while not stopping.is_set():
                    if watched:
                        self._health.beat(name)
                    step()
                    if pause:
                        stopping.wait(pause)
            except BaseException as error:
                if watched or not stopping.is_set():
                    self.failures.append(error)
                stopping.set()

        self._threads.append(threading.Thread(target=loop, name=f"{self._monitor}: {name}", daemon=not watched))

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._health.stopping.set()
        for thread in self._threads:
            if thread.is_alive():
                thread.join(1 if thread.daemon else None)


class Periodic:
    """Work that is done again and again, and that a failure of its surroundings does not end.

    Calling it does nothing until it is due. It then rests for `seconds`, or for `multiple` times as long as the work
    takes, up to `longest`. One slow turn, as when compiling, does not lengthen the rest.
    """

    def __init__(
        self,
        name: str,
        work: Callable[[], object],
        seconds: float,
        *,
        multiple: float = 0,
        longest: float = math.inf,
        failed: Callable[[], object] = lambda: None,
    ) -> None:
        self.problem: str | None = None
        self._name, self._work, self._failed = name, work, failed
        self._seconds, self._multiple, self._longest = seconds, multiple, longest
        self._due = self._took = 0.0
        self._is_silent = False

    def silence(self) -> None:
        """Before its work is cut short on purpose."""
        self._is_silent = True

    def __call__(self) -> None:
        if (started := time.monotonic()) < self._due:
            return
        try:
            self._work()
            problem = None
        except (InputError, OSError, TransportError) as error:
            if self._is_silent:
                return
            problem = f"{self._name} fails, and is tried again: {str(error).rstrip('.')}."
            self._failed()
        if problem != self.problem:
            log.log(logging.ERROR if problem else logging.INFO, "%s", problem or f"{self._name} works again.")
        before, self._took, self.problem = self._took, time.monotonic() - started, problem
        rest = max(self._seconds, min(self._multiple * min(before, self._took), self._longest), 1.0 if problem else 0)
        self._due = time.monotonic() + rest
