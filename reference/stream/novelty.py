"""Which records are really new: far from every labeled row, while the traffic around them is not.

An unknown class or an absurd value stands out from the records before it. A new season, or a counter that has grown,
takes them all along, and the model seldom minds.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from reference.core.arrays import Floats

# Of so many latest records, this many that are about as far show that a record is one of a crowd.
_BURSTS, _CROWDS = ((8, 4), (50, 13)), ((4, 2), (50, 6), (500, 15))
_AS_FAR = 1.5  # the factor within which two distances are alike
_HELD, _BULK = 500, 300
_MOVED = 0.65  # the traffic has moved once most of it is farther out than this share of normal traffic


class Novelty:
    def __init__(self) -> None:
        self._distances: Floats = np.zeros(_HELD)
        self._marks: Floats = np.zeros(_HELD)

    def gates(self, distances: Floats, points: Floats, gate: float, normal: Floats) -> Floats:
        """For each of the next records, how far it may be, by those before it. `normal` are quantiles of distance.

        While most of the traffic is where it was, only a burst widens the gate, so a new class stays doubtful even if
        it is common.
        """
        far, gates = np.flatnonzero(distances > gate), np.full(len(distances), gate)
        # Retries of one odd record are not a crowd, so of equal records only the first counts.
        marks = np.append(self._marks, np.zeros(len(distances)))
        marks[_HELD + far] = (points[far] * np.cos(np.arange(points.shape[1]))).sum(axis=1)
        is_first = (sliding_window_view(marks, _HELD)[far] != marks[_HELD + far, None]).all(axis=1)
        counted = np.append(self._distances, distances)
        counted[_HELD + far[~is_first]] = 0
        self._distances, self._marks = counted[-_HELD:], marks[-_HELD:]
        if len(far):
            before = sliding_window_view(counted, _HELD)[far]
            has_moved = (before[:, -_BULK:] > np.quantile(normal, _MOVED)).mean(axis=1) > 0.5
            reach = np.empty(len(far))
            for rows, windows in ((has_moved, _CROWDS), (~has_moved, _BURSTS)):
                reach[rows] = np.max([np.partition(before[rows, -size:], -k)[:, -k] for size, k in windows], axis=0)
            gates[far] = np.where(reach > gate, _AS_FAR * reach, gate)
        return gates
