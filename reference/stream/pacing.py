"""Keeps the reviews to their plan when the traffic gets harder or easier.

While the snapshot's own threshold gives the planned rate, as far as chance can tell, it decides alone. Once it plainly
does not, the most doubtful records of a long stretch get the reviews, so a hard hour takes more than its share. The bar
for a review may then lie above the threshold, and what falls between the two is unreviewed: it is never accepted.
"""

import math
from typing import NamedTuple

import numpy as np

from reference.core.arrays import Bools, Floats, steps

_STEP = 50  # records between changes. It is counted from the start, so the size of a batch changes nothing.
_LEAST_RECORDS = 100
_SHORT, _LONG = 300, 3_000  # records over which the two memories fade
_HOUR, _DAY = 3_600, 86_400
_LEAST_SHARE, _MOST_SHARE = 0.5, 4.0  # of the plan: the least and the most that are reviewed over the short memory
_LEEWAY = 0.3  # by what share of the plan at most a miss is made up
_MOST_SAVED = 50  # reviews that records which are doubted for other reasons can save up
_START, _START_LONG, _STOP = 4.0, 3.0, 1.0  # standard errors between the rate and its plan
_EDGES = np.arange(-21, 36, 0.02)  # of the log-odds of a risk, or the logarithm of a cost


class Plan(NamedTuple):
    """What a snapshot asks of a pacer. Its thresholds are on the expected cost if `by_cost`, else on the risk."""

    rate: float
    threshold: float
    sample: int  # the number of records that the threshold was set on
    by_cost: bool = False

    def edges(self) -> Floats:
        edges: Floats = np.exp(_EDGES) if self.by_cost else 1 / (1 + np.exp(-_EDGES))
        return edges


class _Memory:
    """Fading counts of records."""

    def __init__(self) -> None:
        self.ranked = np.zeros(len(_EDGES))  # those that compete by their rank, under each edge
        self.records = self.doubted = self.reviewed = 0.0  # `doubted` by the snapshot's own threshold

    def add(self, fade: float, bins: Floats, doubted: int, reviewed: int) -> None:
        self.ranked *= fade
        self.ranked += bins
        self.records = self.records * fade + _STEP
        self.doubted, self.reviewed = self.doubted * fade + doubted, self.reviewed * fade + reviewed

    def bar(self, rate: float) -> int:
        """The edge for this rate. Records that are reviewed for other reasons count, but for at most half of it."""
        above = np.cumsum(self.ranked[::-1])
        left = max(rate * self.records - (self.records - above[-1]), rate * self.records / 2)
        return max(0, len(above) - 1 - int(np.searchsorted(above, left, "right")))

    def off_plan(self, plan: Plan) -> float:
        """In standard errors. On the arcsine scale, a share's variance depends only on the number of records."""
        gap = math.asin(math.sqrt(min(1, self.doubted / self.records))) - math.asin(math.sqrt(plan.rate))
        return 2 * abs(gap) / math.sqrt(1 / self.records + 1 / plan.sample)


class Pacer:
    """For one stream. What it remembers outlives a snapshot."""

    def __init__(self, plan: Plan) -> None:
        self.moving, self._short, self._long = False, _Memory(), _Memory()
        self._saved, self._seen, self._began, self._now = float(_MOST_SAVED), 0, math.nan, math.nan
        self._bins, self._doubted, self._reviewed = np.zeros(len(_EDGES)), 0, 0  # since the last step
        self.follow(plan)

    @property
    def threshold(self) -> float:
        """The highest rank that is accepted."""
        return min(self.bar, self.plan.threshold)

    def follow(self, plan: Plan) -> None:
        self.plan, self._edges = plan, plan.edges()
        self.bar = self._paced_bar() if self.moving else plan.threshold

    def pace(self, ranks: Floats, other_reason: Bools, times: Floats) -> tuple[Floats, Bools]:
        """For each of the next records, its threshold and whether it gets a review, by the records before it.

        A rank is a risk or an expected cost. An infinite one always gets a review.
        """
        thresholds, reviewed = np.empty(len(ranks)), np.empty(len(ranks), bool)
        bins = np.searchsorted(self._edges, ranks).clip(max=len(_EDGES) - 1)
        for start, stop in steps(len(ranks), _STEP, self._seen):
            own, other = ranks[start:stop], other_reason[start:stop]
            ahead = np.isinf(own) | self._afforded(other)
            thresholds[start:stop], reviewed[start:stop] = self.threshold, ahead | (own > self.bar)
            self._bins += np.bincount(bins[start:stop][~ahead], minlength=len(_EDGES))
            self._doubted += int(np.count_nonzero(other | (own > self.plan.threshold)))
            self._reviewed += int(np.count_nonzero(reviewed[start:stop]))
            self._seen += stop - start
            if stop > start and self._seen % _STEP == 0:
                self._adjust(float(times[stop - 1]))
        return thresholds, reviewed

    def _afforded(self, other_reason: Bools) -> Bools:
        """Such records go first, but off the plan only for half of it. The rest compete by their rank."""
        afforded = other_reason.copy()
        for at in np.flatnonzero(other_reason).tolist() if self.moving else ():
            afforded[at] = self._saved >= 1
            self._saved -= afforded[at]
        return afforded

    def _adjust(self, now: float) -> None:
        step = self._bins, self._doubted, self._reviewed
        self._short.add(1 - _STEP / _SHORT, *step)
        self._long.add(self._long_fade(now), *step)
        self._bins, self._doubted, self._reviewed = np.zeros(len(_EDGES)), 0, 0
        self._saved = min(_MOST_SAVED, self._saved + _STEP * self.plan.rate / 2)
        if self._seen >= _LEAST_RECORDS:
            short, long = self._short.off_plan(self.plan), self._long.off_plan(self.plan)
            self.moving = max(short, long) > _STOP if self.moving else short > _START or long > _START_LONG
            self.bar = self._paced_bar() if self.moving else self.plan.threshold

    def _long_fade(self, now: float) -> float:
        """Busy traffic is remembered for a day. In its first hour a stream shows no rhythm, and goes by records."""
        elapsed, self._now = now - self._now, np.fmax(now, self._now)
        self._began = np.fmin(now, self._began)
        span = min(_DAY, self._now - self._began - _HOUR)
        return max(1 - _STEP / _LONG, 1 - max(0.0, elapsed) / span if span > 0 else 0)

    def _paced_bar(self) -> float:
        rate, long, short = self.plan.rate, self._long, self._short
        # The bar always lags behind the traffic, so aim off the plan to make up for what that has cost.
        leeway = _LEEWAY * min(rate, 1 - rate)
        aim = rate + min(max(rate - long.reviewed / long.records, -leeway), leeway)
        bar = min(max(long.bar(aim), short.bar(_MOST_SHARE * rate)), short.bar(_LEAST_SHARE * rate))
        return float(self._edges[bar])
