"""Estimates of the model's error."""

import math


class FadingMean:
    """The mean of recent values. Their weight falls to 1/e over `memory` records.

    >>> recent = FadingMean(memory=100)
    >>> recent.add(total=1.0, count=10, elapsed=10)
    >>> recent.value
    0.1
    """

    def __init__(self, memory: int) -> None:
        self._memory, self._total, self._count = memory, 0.0, 0.0

    def add(self, total: float, count: int, elapsed: int) -> None:
        """`count` values with this `total` came among the last `elapsed` records."""
        fade = math.exp(-elapsed / self._memory)
        self._total, self._count = self._total * fade + total, self._count * fade + count

    @property
    def value(self) -> float | None:
        return self._total / self._count if self._count >= 1 else None
