"""Has the traffic moved away from what the snapshot was fitted for?

Each value becomes its percentile in the snapshot's own distribution, so the mean is 0.5 while nothing changes, and a
shift that began before start-up shows as well as a new one. ADWIN only shortens the window after a sudden change,
so that the change shows within tens of records instead of hundreds.

Among few features, a shift of a whole deviation hardly moves any score, so the features' means are a signal too.
"""

from collections.abc import Mapping

import numpy as np

from reference.core.arrays import Floats, Ints
from reference.scoring.baseline import Baseline

WINDOW = 500
_LEAST_RECORDS = 30
_LEAST_EFFECT = 0.15  # in mean percentile. Out-of-fold scores differ a little from live ones, and this is not drift.
_NOISE = 4 * 12**-0.5  # four standard deviations of one percentile
_LEAST_MOVE = 0.5  # of a feature's mean, in standard deviations
_FEATURES_NAMED = 5


class _Signal:
    def __init__(self) -> None:
        from river.drift import ADWIN  # slow to import, and only the service watches a stream

        self.drifting, self.shift = False, 0.0
        self._recent: Floats = np.empty(0)
        self._adwin = ADWIN(delta=1e-4)

    def update(self, percentiles: Floats) -> None:
        adwin, window = self._adwin, WINDOW
        for value in percentiles.tolist():
            adwin.update(value)
            window = min(WINDOW, int(adwin.width) if adwin.drift_detected else window + 1)
        self._recent = np.concatenate([self._recent, percentiles])[-window:]
        if len(self._recent) >= _LEAST_RECORDS:
            self.shift = float(self._recent.mean()) - 0.5
            margin = 0 if self.drifting else _NOISE / np.sqrt(len(self._recent))  # so that an alarm does not flicker
            self.drifting = abs(self.shift) > _LEAST_EFFECT + margin


class _Means:
    """A fading mean of each encoded column, in the reference's standard deviations from the reference's mean."""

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
            self.drifting = bool(abs(self.moves).max() > _LEAST_MOVE + margin)


class DriftWatch:
    """For one baseline. `owners` gives, for each encoded column, its place in `features`."""

    def __init__(self, baseline: Baseline, features: list[str], owners: Ints) -> None:
        self._baseline, self._features, self._owners = baseline, features, owners
        self.signals = {name: _Signal() for name in baseline.quantiles}
        self._means = _Means(baseline)

    @property
    def alarms(self) -> dict[str, bool]:
        return {name: signal.drifting for name, signal in self.signals.items()} | {"features": self._means.drifting}

    @property
    def drifting(self) -> list[str]:
        return [name for name, raised in self.alarms.items() if raised]

    def update(self, values: Mapping[str, Floats], points: Floats) -> None:
        for name, signal in self.signals.items():
            signal.update(self._baseline.percentiles(name, values[name]))
        if len(points):
            self._means.update(points)

    def moved_features(self) -> dict[str, float]:
        """The features whose means moved most, in the reference's standard deviations."""
        names, owners = self._features, self._owners
        moves = np.zeros(len(names) + 1)  # the last place is for the column of unseen categories
        np.maximum.at(moves, owners, abs(self._means.moves))
        order = np.argsort(-moves[:-1], kind="stable")[:_FEATURES_NAMED]
        return {names[at]: round(float(moves[at]), 2) for at in order if moves[at] >= 0.2}
