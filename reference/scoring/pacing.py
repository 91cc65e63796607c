"""Keeps the review rate to its plan when the traffic gets harder or easier, by moving the threshold within bounds.

While the snapshot's own threshold gives the planned rate, as far as chance can tell, it is used unchanged. Once it
plainly does not, the threshold is set from the latest records, until the snapshot's own would do again. If far
records alone would then take over half of the plan, the distance gate widens too, so that the farthest are reviewed.
"""

import math
import threading

import numpy as np

from reference.core.arrays import Bools, Floats
from reference.scoring.decision import Doubts
from reference.scoring.risk import HIGHEST_THRESHOLD
from reference.scoring.thresholds import threshold_for_rate, upper_quantile

WINDOW = 500  # the records that a moved threshold is set from
_STEP = 50  # records between changes. It is counted from the start, so the size of a batch changes nothing.
_LEAST_RECORDS = 100
_LONG_MEMORY = 5_000  # records, over which a small but lasting excess shows
_MAKE_UP, _LEEWAY = 1_000, 0.25  # over how many records an excess is made up, and by what share of the plan at most
_START, _STOP = 4.0, 1.0  # standard errors between the rate and its plan


class Pacer:
    """For one snapshot and one stream. `sample` is the number of records that its threshold was set on.

    `gates` are its own distance gate and the widest one.
    """

    def __init__(
        self,
        rate: float,
        threshold: float,
        gates: tuple[float, float],
        bounds: tuple[float, float],
        sample: int,
        loosest: float = HIGHEST_THRESHOLD,
    ) -> None:
        self.moving, self.threshold, self.gate = False, threshold, gates[0]
        self._rate, self._own, self._gate, self._bounds, self._sample = rate, threshold, gates[0], bounds, sample
        self._loosest, self._widest = loosest, gates[1]
        self._lock = threading.Lock()
        self._latest: Doubts | None = None
        self._seen = self._window = 0
        self._long_doubted = self._long_seen = 0.0
        self._excess = 0.0  # of reviews over the plan, fading

    def take_over(self, earlier: "Pacer") -> None:
        """From the pacer of the snapshot before."""
        self.moving, self._excess = earlier.moving, earlier._excess

    def thresholds(self, doubts: Doubts, valid: Bools) -> tuple[Floats, Floats]:
        """The threshold and the gate for each record of the next batch. They rest only on the records before it."""
        rows = np.flatnonzero(valid)
        with self._lock:
            thresholds, gates = np.full(len(valid), self.threshold), np.full(len(valid), self.gate)
            known = doubts.take(rows)
            if self._latest is not None:
                known = Doubts._make(map(np.concatenate, zip(self._latest, known, strict=True)))
            before = len(known.risk) - len(rows)
            doubted = np.append(0, np.cumsum(~known.accepted(self._own, self._gate))).tolist()
            for taken in range(_STEP - self._seen % _STEP, len(rows) + 1, _STEP):
                self._adjust(known, doubted, before + taken)
                following = rows[taken : taken + _STEP]
                thresholds[following], gates[following] = self.threshold, self.gate
            self._seen, self._latest = self._seen + len(rows), known.take(slice(-WINDOW, None))
        return thresholds, gates

    def _adjust(self, known: Doubts, doubted: list[int], end: int) -> None:
        """`doubted` counts up the records of `known` that the snapshot's own threshold doubts."""
        self._window, fade = min(WINDOW, self._window + _STEP), 1 - _STEP / _LONG_MEMORY
        start, recent = end - self._window, end - _LEAST_RECORDS
        if recent > start:  # after a sudden change, the records before it would only hold the threshold back
            before = (doubted[recent] - doubted[start]) / (recent - start)
            if (
                _apart((doubted[end] - doubted[recent]) / _LEAST_RECORDS, _LEAST_RECORDS, before, recent - start)
                > _START
            ):
                start, self._window = recent, _LEAST_RECORDS
        self._long_doubted = self._long_doubted * fade + doubted[end] - doubted[end - _STEP]
        self._long_seen = self._long_seen * fade + _STEP
        reviewed = doubted[end] - doubted[end - _STEP]
        if self.moving:
            reviewed = _STEP - int(known.take(slice(end - _STEP, end)).accepted(self.threshold, self.gate).sum())
        self._excess = self._excess * fade + reviewed - self._rate * _STEP
        if end - start < _LEAST_RECORDS:
            return
        lately = self._off_plan(doubted[end] - doubted[start], end - start)
        if self.moving and lately < _STOP:
            self.moving, self._long_doubted, self._long_seen = False, 0.0, 0.0
        elif not self.moving:
            self.moving = max(lately, self._off_plan(self._long_doubted, self._long_seen)) > _START
        self.threshold, self.gate = self._own, self._gate
        if self.moving:
            latest, weights = known.take(slice(start, end)), np.ones(end - start)
            # The threshold always lags behind the traffic, so aim a little off to make up for what that has cost.
            leeway = _LEEWAY * min(self._rate, 1 - self._rate)
            aim = self._rate - min(max(self._excess / _MAKE_UP, -leeway), leeway)
            farthest = upper_quantile(latest.distance, aim / 2, weights)
            self.gate = min(max(self._gate, farthest), self._widest)
            wanted = threshold_for_rate(latest, self.gate, weights, aim, self._loosest)
            self.threshold = min(max(wanted, self._bounds[0]), self._bounds[1])

    def _off_plan(self, doubted: float, records: float) -> float:
        return _apart(doubted / records, records, self._rate, self._sample)


def _apart(share: float, records: float, other: float, other_records: float) -> float:
    """In standard errors. On the arcsine scale, a share's variance depends only on the number of records."""
    gap = 2 * abs(math.asin(math.sqrt(min(1, share))) - math.asin(math.sqrt(other)))
    return gap / math.sqrt(1 / records + 1 / other_records)
