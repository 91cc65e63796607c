"""Which records of a backtest were wrong, at eleven bytes each, to price its changes by."""

import numpy as np

from monitor.worker.judged import Judged
from reference.core import Bools, Cells
from reference.offline import BEFORE, Outcomes

_KEPT = np.dtype([("time", float), ("outcome", bool, 3)])


class Results:
    def __init__(self) -> None:
        self._parts: list[Cells] = [np.empty(0, _KEPT)]

    def add(self, judged: Judged, labeled: Bools, wrong: Bools) -> None:
        part = np.empty(len(wrong), _KEPT)
        part["time"] = judged.times
        part["outcome"] = np.column_stack([labeled, wrong, judged.verdicts.suspect_features.astype(bool)])
        self._parts.append(part[judged.valid])

    def around(self, start: float, end: float) -> Outcomes | None:
        """None unless the stretch is labeled whole."""
        (rows,) = self._parts = [np.concatenate(self._parts)] if len(self._parts) > 1 else self._parts
        before, during = rows[rows["time"] < start][-BEFORE:], rows[(rows["time"] >= start) & (rows["time"] <= end)]
        return Outcomes.of(before["outcome"], during["outcome"])
