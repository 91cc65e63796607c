"""The limit on guessing the token."""

import math
import time
from collections.abc import Callable, Hashable

MOST_WRONG, WINDOW_SECONDS = 10, 60
_MOST_CLIENTS = 10_000


class Attempts:
    """Only different guesses count, so a program that repeats an old token locks nobody out."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._wrong: dict[Hashable, dict[int, float]] = {}  # by client: when each guess was first made

    def wait(self, client: Hashable) -> int:
        """Seconds until this client's next attempt is looked at."""
        times = self._recent(client).values()
        return math.ceil(min(times) + WINDOW_SECONDS - self._clock()) if len(times) >= MOST_WRONG else 0

    def note_wrong(self, client: Hashable, guess: bytes) -> None:
        recent = {hash(guess): self._clock()} | self._recent(client)
        self._wrong.pop(client, None)
        self._wrong[client] = recent
        if len(self._wrong) > _MOST_CLIENTS:
            del self._wrong[next(iter(self._wrong))]

    def _recent(self, client: Hashable) -> dict[int, float]:
        return {guess: at for guess, at in self._wrong.get(client, {}).items() if self._clock() - at < WINDOW_SECONDS}
