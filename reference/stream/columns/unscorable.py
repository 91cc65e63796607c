"""Records that cannot be scored. A few are a part of life, and a spate of them is an incident."""

from collections import deque

import numpy as np

from reference.core.arrays import Cells, Floats
from reference.stream.columns.changes import Change

_SPATE, _WITHIN = 10, 500  # so many invalid records among so many
_LEAST_CALM = 100  # records without one, after which it is over; more where they came seldom


class Unscorable:
    def __init__(self) -> None:
        self.running: dict[str | None, Change] = {}  # by the feature that is to blame
        self._latest: dict[str | None, deque[tuple[int, float]]] = {}  # places and times
        self._seen = 0

    def see(self, errors: Cells, times: Floats) -> list[Change]:
        """Returns those that begin."""
        begun = []
        for row in np.flatnonzero(errors.astype(bool)).tolist():
            feature, place = errors[row].feature, self._seen + row
            self._end_by(place)
            latest = self._latest.setdefault(feature, deque(maxlen=_SPATE))
            latest.append((place, float(times[row])))
            if change := self.running.get(feature):
                change.hits += 1
            elif len(latest) == _SPATE and place - latest[0][0] < _WITHIN:
                first, start = latest[0]
                change = Change((feature,) if feature else (), "invalid", start, first, hits=_SPATE, harmful=True)
                self.running[feature] = change
                begun.append(change)
            if change:
                change.records = place + 1 - change.first
                change.rate = change.hits / change.records
        self._seen += len(errors)
        self._end_by(self._seen)
        return begun

    def _end_by(self, place: int) -> None:
        for feature, change in list(self.running.items()):
            last, time = self._latest[feature][-1]
            if place - last > max(_LEAST_CALM, _SPATE / change.rate):
                change.end = time
                del self.running[feature], self._latest[feature]
