"""The decision on each record, shared by the Kafka loop and the HTTP route."""

import threading
import time
import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from monitor.messages.batching import batch_of_records
from monitor.messages.record import Record
from monitor.settings import PolicySettings
from monitor.worker.budget import Budget
from monitor.worker.judged import Judged
from monitor.worker.metrics import WorkerMetrics
from monitor.worker.tallies import Tallies
from monitor.worker.watch import StreamWatch
from reference.core import Bools, Floats, as_name
from reference.serving import Batch, Snapshot

_YEAR_2000 = 946_684_800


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
    def __init__(self, policy: PolicySettings, watch: StreamWatch, metrics: WorkerMetrics) -> None:
        self._audit_rate = policy.audit_rate
        self._budget = Budget(policy.max_review_rate, policy.max_reviews_per_minute)
        self._watch, self._metrics, self._tallies = watch, metrics, Tallies()
        self._lock = threading.Lock()

    def decide(self, snapshot: Snapshot, records: Sequence[Record], times: Floats | None = None) -> Judged:
        """By default, a record's time is that of its message, or now if that is absent or absurd."""
        ids, versions = [record.id for record in records], [record.model_version for record in records]
        if times is None:
            now = time.time()
            times = np.array([record.origin[0].timestamp if record.origin else 0 for record in records]) / 1000
            times[(times < _YEAR_2000) | (times > now + 86_400)] = now
        batch = batch_of_records(records, snapshot.manifest.inputs)
        return replace(self.decide_batch(snapshot, batch, ids, versions, times), records=records)

    def decide_batch(
        self, snapshot: Snapshot, batch: Batch, ids: list[str], versions: list[str | None], times: Floats
    ) -> Judged:
        spelled = {version: as_name(version) for version in set(versions)}
        current, valid = snapshot.is_current([spelled[version] for version in versions]), batch.valid
        with self._lock:
            stream = self._watch.stream(snapshot, times)
        verdicts, scores = snapshot.judge(batch, current, stream)
        audit = audited(ids, self._audit_rate) & valid
        with self._lock:
            verdicts.decision[self._budget.refused(verdicts, audit)] = "unreviewed"
            tallies = self._tallies.close_at(audit, verdicts)
        decided = verdicts, scores, tallies, times, self._watch.drifting
        return Judged(snapshot, (), ids, versions, batch, valid, current, audit, *decided)

    def account(self, judged: Judged) -> None:
        """Call once the batch's messages are delivered, so that the counters hold only finished records."""
        with self._lock:
            self._watch.observe(judged)
            self._metrics.observe(judged)
