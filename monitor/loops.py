"""The threads of one role, and whether they are alive. If one fails, all stop."""

import threading
import time
from collections.abc import Callable

STALLED_SECONDS = 120  # far longer than any step, or any one attempt to deliver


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
