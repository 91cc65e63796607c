"""Has the traffic moved away from what the snapshot was fitted for?

Each value becomes its percentile in the snapshot's own distribution, so the mean is 0.5 while nothing changes, and a
shift that began before start-up shows as well as a new one. ADWIN only shortens the window after a sudden change,
so that the change shows within tens of records instead of hundreds.

Among few features, a shift of a whole deviation hardly moves any score, so the features' means are watched too.
"""

from collections.abc import Collection, Mapping

import numpy as np

from reference.core.arrays import Floats
from reference.scoring.baseline import Baseline
from reference.snapshot.snapshot import Snapshot

WINDOW = 500
_LEAST_RECORDS = 30
_LEAST_TO_END = 100  # records that a new watch must see before it ends an alarm that it took over
_LEAST_EFFECT = 0.15  # in mean percentile. Out-of-fold scores differ a little from live ones, and this is not drift.
_NOISE = 4 * 12**-0.5  # four standard deviations of one percentile
_LEAST_MOVE = 0.5  # of a feature's mean, in standard deviations
_FEATURES_NAMED = 5
_CLEAR_CHANGE = 7.0  # standard errors. It is high because every place in every column is tried.


class _Distribution:
    def __init__(self) -> None:
        from river.drift import ADWIN  # slow to import, and only the service watches a stream

        self.drifting, self._seen = False, 0
        self.shift: float | None = None  # until there are enough records
        self._recent: Floats = np.empty(0)
        self._adwin = ADWIN(delta=1e-4)

    def update(self, percentiles: Floats) -> None:
        adwin, window = self._adwin, WINDOW
        for value in percentiles.tolist():
            adwin.update(value)
            window = min(WINDOW, int(adwin.width) if adwin.drift_detected else window + 1)
        self._recent = np.concatenate([self._recent, percentiles])[-window:]
        self._seen += len(percentiles)
        if len(self._recent) >= _LEAST_RECORDS:
            self.shift = float(self._recent.mean()) - 0.5
            margin = 0 if self.drifting else _NOISE / np.sqrt(len(self._recent))  # so that an alarm does not flicker
            self.drifting = abs(self.shift) > _LEAST_EFFECT + margin or (self.drifting and self._seen < _LEAST_TO_END)


class _Means:
    """A fading mean of each encoded column, in standard deviations from the baseline's mean."""

    def __init__(self, baseline: Baseline) -> None:
        self.drifting, self.moves = False, np.zeros(len(baseline.column_means))
        self._centre, self._seen = baseline.column_means, 0
        self._spreads = np.where(baseline.column_spreads > 1e-9, baseline.column_spreads, 1)

    def update(self, points: Floats) -> None:
        self._seen = min(self._seen + len(points), max(WINDOW // 2, len(points)))
        deviations = ((points - self._centre) / self._spreads).clip(-5, 5)  # one wild value is no shift
        self.moves = self.moves + (deviations.mean(axis=0) - self.moves) * len(points) / self._seen
        if self._seen >= _LEAST_RECORDS:
            margin = 0 if self.drifting else 4 / np.sqrt(self._seen)
            moved = bool(abs(self.moves).max(initial=0) > _LEAST_MOVE + margin)
            self.drifting = moved or (self.drifting and self._seen < _LEAST_TO_END)


class DriftWatch:
    def __init__(self, snapshot: Snapshot) -> None:
        self._baseline = baseline = snapshot.baseline
        self._features, self._owners = snapshot.manifest.inputs.names, snapshot.scorer.encoder.owners
        self.distributions = {name: _Distribution() for name in baseline.quantiles}
        self._means = _Means(baseline)

    @property
    def alarms(self) -> dict[str, bool]:
        return {name: own.drifting for name, own in self.distributions.items()} | {"features": self._means.drifting}

    @property
    def drifting(self) -> list[str]:
        return [name for name, raised in self.alarms.items() if raised]

    def take_over(self, raised: Collection[str]) -> None:
        """Keep up the alarms of an earlier watch, until this one has seen that they are over."""
        for name, own in self.distributions.items():
            own.drifting = name in raised
        self._means.drifting = "features" in raised

    def update(self, values: Mapping[str, Floats], points: Floats) -> None:
        for name, own in self.distributions.items():
            own.update(self._baseline.percentiles(name, values[name]))
        if len(points):
            self._means.update(points)

    def moved_features(self) -> dict[str, float]:
        """The features whose means moved most, in the baseline's standard deviations."""
        names, owners = self._features, self._owners
        moves = np.zeros(len(names) + 1)  # the last place is for the column of unseen categories
        np.maximum.at(moves, owners, abs(self._means.moves))
        order = np.argsort(-moves[:-1], kind="stable")[:_FEATURES_NAMED]
        return {names[at]: round(float(moves[at]), 2) for at in order if moves[at] >= 0.2}


def latest_change(values: Floats) -> int:
    """The first row after the last sudden change in the mean of any column, or 0 if there is none.

    >>> latest_change(np.random.default_rng(0).normal(size=(300, 2)) + 4 * (np.arange(300) >= 120)[:, None])
    120
    """
    count = len(values)
    if count < 2 * _LEAST_RECORDS:
        return 0
    standard = ((values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-9)).clip(-3, 3)
    before = np.arange(1, count)
    sums = np.cumsum(standard - standard.mean(axis=0), axis=0)[:-1]
    gaps = abs(sums).max(axis=1) / np.sqrt(before * (count - before) / count)  # in standard errors
    start = int(gaps.argmax()) + 1
    return start + latest_change(values[start:]) if gaps.max() > _CLEAR_CHANGE else 0
