"""The decision on each record, shared by the Kafka loop and the HTTP route."""

import threading
import time
import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from monitor.messages.batching import batch_of_records
from monitor.messages.record import Record, own_times
from monitor.settings import PolicySettings
from monitor.snapshots.in_use import InUse
from monitor.worker.budget import Budget
from monitor.worker.judged import Judged
from monitor.worker.metrics import WorkerMetrics
from monitor.worker.watch import StreamWatch
from reference.core import Bools, Floats, as_name, chunks
from reference.serving import CHUNK, Arrivals, Batch, Correction, Manifest, Snapshot

_FIRST_AUDITS, _FIRST_AUDIT_RATES = 150, (0.05, 0.25)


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
        self._policy, self._budget = policy, Budget(policy.max_review_rate, policy.max_reviews_per_minute)
        self._watch, self._metrics = watch, metrics
        self._lock = threading.Lock()

    def decide_all(self, in_use: InUse, records: Sequence[Record]) -> list[Judged]:
        """Each version's records apart, and with its own snapshot. `Judged.places` says where they were."""
        versions = [record.model_version for record in records]
        with self._lock:
            lanes = {version: self._watch.admit(as_name(version), in_use) for version in dict.fromkeys(versions)}
        names = list(dict.fromkeys(lanes.values()))
        codes = {version: names.index(lane) for version, lane in lanes.items()}
        lane_of = np.fromiter(map(codes.__getitem__, versions), np.intp, len(versions))
        batches = []
        for code, name in enumerate(names):
            places = np.flatnonzero(lane_of == code)
            for part in chunks(len(places), CHUNK):
                own = records[part] if len(names) == 1 else [records[at] for at in places[part].tolist()]
                judged = self.decide(in_use.for_version(name), own, name, in_use.correction(name))
                batches.append(replace(judged, places=places[part]))
        return batches

    def decide(
        self,
        snapshot: Snapshot,
        records: Sequence[Record],
        lane: str | None = None,
        correction: Correction | None = None,
    ) -> Judged:
        ids, versions = [record.id for record in records], [record.model_version for record in records]
        times = own_times(np.array([one.origin[0].timestamp if one.origin else 0 for one in records]), time.time())
        batch = batch_of_records(records, snapshot.manifest.inputs)
        return self.decide_batch(snapshot, batch, ids, versions, times, lane, correction, records)

    def decide_batch(
        self,
        snapshot: Snapshot,
        batch: Batch,
        ids: list[str],
        versions: list[str | None],
        times: Floats,
        lane: str | None = None,
        correction: Correction | None = None,
        records: Sequence[Record] = (),
    ) -> Judged:
        spelled = {version: as_name(version) for version in set(versions)}
        current, valid = snapshot.is_current([spelled[version] for version in versions]), batch.valid
        partitions = np.array([one.origin[0].partition if one.origin else -1 for one in records]) if records else None
        with self._lock:
            own = self._watch.lane(lane, snapshot)
            self._watch.count(own, times)
            unsent = own.unsent(records)
        verdicts, scores = own.stream.judge(snapshot, batch, current, Arrivals(times, partitions, unsent), correction)
        audit = audited(ids, self._audit_rate(snapshot.manifest)) & valid
        with self._lock:
            verdicts.decision[self._budget.refused(verdicts, audit)] = "unreviewed"
            tallies = own.tallies.close_at(audit, verdicts)
        decided = verdicts, scores, tallies, times, bool(own.raised), lane, np.arange(len(ids))
        return Judged(snapshot, records, ids, versions, batch, valid, current, audit, *decided)

    def account(self, judged: Judged) -> None:
        """Call once the batch's messages are delivered, so that the counters hold only finished records."""
        with self._lock:
            self._watch.observe(judged)
            self._metrics.observe(judged)

    def _audit_rate(self, manifest: Manifest) -> float:
        """Unless the user has set one, it is raised until there are labels: the more, the less traffic there was."""
        if manifest.rests_on == "labels" or manifest.normal is None or "audit_rate" in self._policy.model_fields_set:
            return self._policy.audit_rate
        return float(np.clip(_FIRST_AUDITS / manifest.normal.rows, *_FIRST_AUDIT_RATES))
