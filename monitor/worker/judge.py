"""The decision on each record, shared by the Kafka loop and the HTTP route."""

import logging
import threading
import zlib
from collections.abc import Sequence

import numpy as np

from monitor.messages.batching import batch_of_records
from monitor.messages.record import Record
from monitor.settings import PolicySettings
from monitor.worker.budget import Budget
from monitor.worker.judged import Judged
from monitor.worker.metrics import WorkerMetrics
from reference.core import Bools, as_name, quoted
from reference.serving import DriftWatch, Snapshot, watched

log = logging.getLogger(__name__)

_DRIFT_SAMPLE = 200  # the most records of a batch whose scores the drift test looks at


def audited(ids: Sequence[str], rate: float) -> Bools:
    """By a hash of the id, so that every worker and every replay picks the same records."""
    hashes = np.fromiter(map(zlib.crc32, map(str.encode, ids)), np.uint64, len(ids))
    # A CRC keeps the patterns of ids that count up. Multiplying and folding removes them.
    for _ in range(2):
        hashes = (hashes + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    picked: Bools = (hashes >> np.uint64(11)) < rate * 2.0**53
    return picked


class Judge:
    def __init__(self, policy: PolicySettings, metrics: WorkerMetrics) -> None:
        self._audit_rate = policy.audit_rate
        self._budget = Budget(policy.max_review_rate, policy.max_reviews_per_minute)
        self._metrics = metrics
        self._drift: tuple[Snapshot, DriftWatch] | None = None
        self._lock = threading.Lock()

    def decide(self, snapshot: Snapshot, records: Sequence[Record]) -> Judged:
        ids, versions = [record.id for record in records], [record.model_version for record in records]
        batch = batch_of_records(records, snapshot.manifest.inputs)
        spelled = {version: as_name(version) for version in set(versions)}
        current, valid = snapshot.is_current([spelled[version] for version in versions]), batch.valid
        verdicts, scores = snapshot.judge(batch, current)
        audit = audited(ids, self._audit_rate) & valid
        with self._lock:
            verdicts.decision[self._budget.refused(verdicts, audit)] = "unreviewed"
        return Judged(snapshot, records, ids, versions, batch, valid, current, audit, verdicts, scores)

    def account(self, judged: Judged) -> None:
        """Call once the batch's messages are delivered, so that the counters hold only finished records."""
        with self._lock:
            self._metrics.observe(judged)
            self._watch_drift(judged)

    def _watch_drift(self, judged: Judged) -> None:
        if self._drift is None or self._drift[0] is not judged.snapshot:
            self._drift = judged.snapshot, judged.snapshot.drift_watch()
            self._metrics.watch(self._drift[1], judged.snapshot.manifest.inputs)
        drift = self._drift[1]
        rows = np.flatnonzero(judged.valid)
        if not len(rows):
            return
        points = judged.scores.points[rows]
        rows = rows[:: 1 + len(rows) // _DRIFT_SAMPLE]  # under load a sample says as much, for far less
        before, scores = drift.drifting, judged.scores
        measures = {name: values[rows] for name, values in scores.measures.items()}
        drift.update(watched(scores.doubts.take(rows), measures), points)
        if drift.drifting and not before:
            moved = ", ".join(f"{quoted(name)} by {move}" for name, move in drift.moved_features().items())
            log.warning("Drift in %s. Means moved, in deviations: %s", ", ".join(drift.drifting), moved or "none")
        elif before and not drift.drifting:
            log.info("The drift has ended.")
