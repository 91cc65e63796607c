"""Reviewers for a backtest: the file's labels of reviewed and audited records come back some records later."""

import numpy as np

from monitor.worker.judged import Judged
from reference.core import Cells, Ints
from reference.serving import MOST_LABELS, Correction, Labeled, Seen, learn

STEP = 100  # records that are judged between two corrections


class LateLabels:
    """`late` is in records."""

    def __init__(self, late: int) -> None:
        self.correction: Correction | None = None
        self._late, self._back = late, 0  # and how many of the labels have been learned from
        self._asked: Labeled | None = None
        self._places: Ints = np.empty(0, int)

    def add(self, judged: Judged, labels: Cells, start: int) -> None:
        """`start` is the place of the first record in the file."""
        verdicts = judged.verdicts
        rows = np.flatnonzero(((verdicts.decision == "review") | judged.audit) & labels.astype(bool))
        seen = Seen.of(judged.batch, judged.snapshot_risk, judged.scores.points, verdicts.prediction)
        new = Labeled(*seen, labels != verdicts.prediction, verdicts.decision != "review", judged.times).take(rows)
        asked, places = self._asked.then(new) if self._asked else new, np.append(self._places, start + rows)
        if (back := int(np.searchsorted(places, start + len(labels) - self._late))) > self._back:
            self.correction = learn(judged.snapshot, asked.take(slice(back)))
        old = max(0, back - MOST_LABELS)
        self._asked, self._places, self._back = asked.take(slice(old, None)), places[old:], back - old
