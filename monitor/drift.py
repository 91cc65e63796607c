"""Has the traffic moved away from what the snapshot was fitted for?

Each value becomes its percentile in the snapshot's own distribution, so the mean is 0.5 while nothing changes, and a
shift that began before start-up shows as well as a new one. ADWIN only shortens the window after a sudden change,
so that the change shows within tens of records instead of hundreds.
"""

from collections.abc import Mapping

import numpy as np
from river.drift import ADWIN

from reference.arrays import Floats
from reference.snapshot import Snapshot

WINDOW = 500
_LEAST_RECORDS = 30
_LEAST_EFFECT = 0.15  # in mean percentile. Out-of-fold scores differ a little from live ones, and this is not drift.
_NOISE = 4 * 12**-0.5  # four standard deviations of one percentile
_FEATURES_NAMED = 5


class _Signal:
    def __init__(self) -> None:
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


class DriftWatch:
    """For one snapshot. A swap starts a new watch."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.signals = {name: _Signal() for name in snapshot.profile.quantiles}
        self._column_means = snapshot.profile.column_means.copy()
        self._seen = 0

    @property
    def drifting(self) -> list[str]:
        return [name for name, signal in self.signals.items() if signal.drifting]

    def update(self, values: Mapping[str, Floats]) -> None:
        for name, signal in self.signals.items():
            signal.update(self.snapshot.profile.percentiles(name, values[name]))

    def update_features(self, points: Floats) -> None:
        self._seen = min(self._seen + len(points), max(WINDOW // 2, len(points)))
        reach = 10 * self._spreads()  # one wild value is no shift
        bounded = (points - self.snapshot.profile.column_means).clip(-reach, reach) + self.snapshot.profile.column_means
        self._column_means += (bounded.mean(axis=0) - self._column_means) * len(points) / self._seen

    def moved_features(self) -> dict[str, float]:
        """The features whose means moved most, in the reference's standard deviations."""
        names, owners = self.snapshot.manifest.inputs.names, self.snapshot.scorer.encoder.owners
        moves = np.zeros(len(names) + 1)  # the last place is for the column of unseen categories
        np.maximum.at(moves, owners, abs(self._column_means - self.snapshot.profile.column_means) / self._spreads())
        order = np.argsort(-moves[:-1], kind="stable")[:_FEATURES_NAMED]
        return {names[at]: round(float(moves[at]), 2) for at in order if moves[at] >= 0.2}

    def _spreads(self) -> Floats:
        spreads = self.snapshot.profile.column_spreads
        return np.where(spreads > 1e-9, spreads, 1)
