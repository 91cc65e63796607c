"""Which records of a backtest were wrong, at eleven bytes each, to price its changes by."""

import numpy as np

from monitor.worker.judged import Judged
from reference.core import Bools, Cells
from reference.offline import BEFORE, LEAST_LABELED_SHARE, Outcomes

_KEPT = np.dtype([("time", float), ("labeled", bool), ("wrong", bool), ("hit", bool)])


class Results:
    def __init__(self) -> None:
        self._parts: list[Cells] = [np.empty(0, _KEPT)]

    def add(self, judged: Judged, labeled: Bools, wrong: Bools) -> None:
        part = np.empty(len(wrong), _KEPT)
        part["time"], part["labeled"], part["wrong"] = judged.times, labeled, wrong
        part["hit"] = judged.verdicts.suspect_features.astype(bool)
        self._parts.append(part[judged.valid])

    def around(self, start: float, end: float) -> Outcomes | None:
        """None unless the stretch is labeled whole."""
        (rows,) = self._parts = [np.concatenate(self._parts)] if len(self._parts) > 1 else self._parts
        before, during = rows[rows["time"] < start][-BEFORE:], rows[(rows["time"] >= start) & (rows["time"] <= end)]
        before, during = (own[own["labeled"] & _is_whole(own["labeled"])] for own in (before, during))
        return Outcomes(before["wrong"], during["wrong"], during["hit"]) if len(during) else None


def _is_whole(labeled: Bools) -> bool:
    return bool(labeled.sum() >= LEAST_LABELED_SHARE * len(labeled))
