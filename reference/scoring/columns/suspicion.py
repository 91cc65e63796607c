"""Which values of a batch may be broken: those that a running fault matches, and gaps where there never were any."""

from typing import NamedTuple

import numpy as np

from reference.core.arrays import Floats
from reference.core.schema import Schema
from reference.data.batch import Batch
from reference.scoring.columns.baseline import ColumnBaseline
from reference.scoring.columns.cells import cells_of
from reference.scoring.columns.faults import Fault
from reference.scoring.columns.watch import ColumnWatch
from reference.scoring.decision import Doubts
from reference.scoring.pacing import Pacer


class Stream(NamedTuple):
    """What a worker remembers of the records before a batch, and when each of the batch's own came."""

    pacer: Pacer | None
    columns: ColumnWatch | None
    times: Floats


class Suspicion(NamedTuple):
    chances: Floats  # (features, records)
    met: list[tuple[Fault, int]]  # each fault that ran, with the number of records that it met
    cells: Floats | None

    def charge(self, doubts: Doubts, extra_errors: Floats) -> None:
        """Share each record's extra error among the faults that hit it."""
        if self.cells is None or not self.met:
            return
        hits = np.array([fault.rule.hits(self.cells) for fault, _ in self.met])
        errors = extra_errors / np.maximum(1, hits.sum(axis=0))
        costs = np.nan_to_num(errors * doubts.expected_cost / np.maximum(doubts.risk, np.maximum(errors, 1e-9)))
        for (fault, records), own in zip(self.met, hits, strict=True):
            fault.charge(records, float(errors[own].sum()), float(costs[own].sum()))


def suspect(batch: Batch, schema: Schema, baseline: ColumnBaseline, stream: Stream | None) -> Suspicion | None:
    """None while nothing is suspect."""
    valid, cells, running, met = batch.valid, None, None, list[tuple[Fault, int]]()
    if stream and stream.columns:
        cells = cells_of(batch, schema)
        running, met = stream.columns.suspicion(cells if valid.all() else cells[:, valid], stream.times[valid])
    gaps = batch.missing(schema) & baseline.gapless
    if running is None and not gaps[valid].any():
        return None
    chances = (gaps & valid[:, None]).T.astype(float)
    if running is not None:
        chances[:, valid] = np.maximum(chances[:, valid], running)
    return Suspicion(chances, met, cells)
