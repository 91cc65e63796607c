"""A hard limit on reviews. In a flood the most urgent doubtful records get a reviewer, and the rest are counted."""

import time
from collections import deque
from collections.abc import Callable

import numpy as np

from reference.core import Bools, Floats, Ints
from reference.serving import Verdicts

# Each record earns a fraction of a review, and each review spends one. Audits are always sent, even on credit.
# So no stretch of records exceeds its rate by more than _MOST_SAVED + _MOST_OWED reviews.
_MOST_SAVED, _MOST_OWED = 64, 32
_MOST_RESERVED = 40  # of the savings, which the least urgent record may not touch
_REMEMBERED = 1_000  # doubtful records, among which a new one is ranked


class Budget:
    def __init__(
        self, rate: float | None, per_minute: float | None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._rate, self._per_minute, self._clock = rate, per_minute, clock
        self._savings = float(_MOST_SAVED if rate else 0)
        self._urgencies: Floats = np.empty(0)
        self._minute: deque[tuple[float, int, int]] = deque()  # when, reviews wanted, reviews granted
        self._wanted = self._granted = 0  # the sums over that minute

    def refused(self, verdicts: Verdicts, audit: Bools) -> Ints:
        """The doubtful records that get no review. An audited record always gets one."""
        if self._rate is None and self._per_minute is None:
            return np.empty(0, np.intp)
        rows = np.flatnonzero(verdicts.decision == "review")
        ranks = self._ranks(_urgencies(verdicts)[rows])
        earned = np.cumsum(verdicts.decision != "invalid")
        since_last = np.diff(earned[rows], prepend=0, append=earned[-1]).tolist()
        wanted = int(np.count_nonzero(~audit[rows]))
        left, cutoff = self._this_minute(wanted)
        refused = []
        # In order of arrival, so that the limit holds over every stretch of records and not only for each batch.
        for row, rank, records in zip(rows.tolist(), ranks.tolist(), since_last, strict=False):
            self._earn(records)
            # Keep part of the budget back for riskier records that may still come.
            affordable = self._rate is None or self._savings >= 1 + rank * _MOST_RESERVED
            if audit[row] or (affordable and left >= 1 and rank <= cutoff):
                self._savings = max(self._savings - 1, -_MOST_OWED)
                left -= not audit[row]
            else:
                refused.append(row)
        self._earn(since_last[-1])
        if self._per_minute is not None and wanted:
            self._minute.append((self._clock(), wanted, wanted - len(refused)))
            self._wanted, self._granted = self._wanted + wanted, self._granted + wanted - len(refused)
        return np.array(refused, dtype=np.intp)

    def _earn(self, records: int) -> None:
        self._savings = min(_MOST_SAVED, self._savings + records * (self._rate or 0))

    def _ranks(self, urgencies: Floats) -> Floats:
        """The share of recent doubtful records that were more urgent."""
        self._urgencies = np.concatenate([self._urgencies[-_REMEMBERED:], urgencies])
        return 1 - np.searchsorted(np.sort(self._urgencies), urgencies, "right") / max(1, len(self._urgencies))

    def _this_minute(self, wanted: int) -> tuple[float, float]:
        """How many reviews are left, and the share of doubtful records that can have one."""
        if self._per_minute is None:
            return np.inf, 1.0
        while self._minute and self._minute[0][0] <= self._clock() - 60:
            _, asked, granted = self._minute.popleft()
            self._wanted, self._granted = self._wanted - asked, self._granted - granted
        return self._per_minute - self._granted, self._per_minute / max(1, self._wanted + wanted)


def _urgencies(verdicts: Verdicts) -> Floats:
    """Being far from the reference is no reason to go first: a harmless change of unit makes every record far."""
    if verdicts.expected_cost is None:
        return verdicts.risk
    return np.nan_to_num(verdicts.expected_cost, nan=np.inf)
