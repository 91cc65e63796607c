"""Whether the process is alive and ready, as told by its own loops."""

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
