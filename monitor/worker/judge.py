"""The decision on each record, shared by the Kafka loop and the HTTP route."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from monitor.messages.batching import batch_of_records
from monitor.messages.record import STEM_BITS, Record, digests_of, own_times
from monitor.settings import PolicySettings
from monitor.snapshots.follower import InUse
from monitor.worker.judged import Judged
from monitor.worker.metrics import WorkerMetrics
from monitor.worker.watch import StreamWatch
from reference.core import Bools, Floats, Ints, as_name, chunks
from reference.serving import CHUNK, Arrivals, Batch, Correction, Manifest, Scores, Snapshot, Verdicts

# Each record earns a fraction of a review, and each review spends one. Audits are always sent, even on credit.
# So no run of records exceeds its rate by more than _MOST_SAVED + _MOST_OWED reviews.
_MOST_SAVED, _MOST_OWED = 64, 32
_MOST_RESERVED = 40  # of the savings, which the least urgent record may not touch
_REMEMBERED = 1_000  # doubtful records, among which a new one is ranked


class Budget:
    def __init__(
        self, rate: float | None, per_minute: float | None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._rate, self._per_minute, self._clock = rate, per_minute, clock
        self._savings = float(_MOST_SAVED if rate else 0)
        self._urgencies: Floats = np.empty(0)
        self._minute: deque[tuple[float, int, int]] = deque()  # when, reviews wanted, reviews granted
        self._wanted = self._granted = 0  # the sums over that minute

    def refused(self, verdicts: Verdicts, audit: Bools) -> Ints:
        """The doubtful records that get no review. An audited record always gets one."""
        if self._rate is None and self._per_minute is None:
            return np.empty(0, np.intp)
        rows = np.flatnonzero(verdicts.decision == "review")
        ranks = self._ranks(_urgencies(verdicts)[rows])
        earned = np.cumsum(verdicts.decision != "invalid")
        since_last = np.diff(earned[rows], prepend=0, append=earned[-1]).tolist()
        wanted = int(np.count_nonzero(~audit[rows]))
        left, cutoff = self._this_minute(wanted)
        refused = []
        # In order of arrival, so that the limit holds over every run of records and not only for each batch.
        for row, rank, records in zip(rows.tolist(), ranks.tolist(), since_last, strict=False):
            self._earn(records)
            # Keep part of the budget back for riskier records that may still come.
            affordable = self._rate is None or self._savings >= 1 + rank * _MOST_RESERVED
            if audit[row] or (affordable and left >= 1 and rank <= cutoff):
                self._savings = max(self._savings - 1, -_MOST_OWED)
                left -= not audit[row]
            else:
                refused.append(row)
        self._earn(since_last[-1])
        if self._per_minute is not None and wanted:
            self._minute.append((self._clock(), wanted, wanted - len(refused)))
            self._wanted, self._granted = self._wanted + wanted, self._granted + wanted - len(refused)
        return np.array(refused, dtype=np.intp)

    def _earn(self, records: int) -> None:
        self._savings = min(_MOST_SAVED, self._savings + records * (self._rate or 0))

    def _ranks(self, urgencies: Floats) -> Floats:
        """The share of recent doubtful records that were more urgent."""
        self._urgencies = np.concatenate([self._urgencies[-_REMEMBERED:], urgencies])
        return 1 - np.searchsorted(np.sort(self._urgencies), urgencies, "right") / max(1, len(self._urgencies))

    def _this_minute(self, wanted: int) -> tuple[float, float]:
        """How many reviews are left, and the share of doubtful records that can have one."""
        if self._per_minute is None:
            return np.inf, 1.0
        while self._minute and self._minute[0][0] <= self._clock() - 60:
            _, asked, granted = self._minute.popleft()
            self._wanted, self._granted = self._wanted - asked, self._granted - granted
        return self._per_minute - self._granted, self._per_minute / max(1, self._wanted + wanted)


def _urgencies(verdicts: Verdicts) -> Floats:
    """Being far from the reference is no reason to go first: a harmless change of unit makes every record far."""
    if verdicts.expected_cost is None:
        return verdicts.risk
    return np.nan_to_num(verdicts.expected_cost, nan=np.inf)


_FIRST_AUDITS, _FIRST_AUDIT_RATES = 150, (0.05, 0.25)


def audited(digests: Ints, rate: float) -> Bools:
    """By the stem, so that every worker, every replay and every version of the model picks the same records."""
    hashes = (digests >> STEM_BITS).astype(np.uint64)
    # Multiplying and folding removes the patterns of numbers that count up.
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
        begun = []
        with ThreadPoolExecutor(1) if len(records) > CHUNK else nullcontext() as aside:
            for code, name in enumerate(names):
                places = np.flatnonzero(lane_of == code)
                for part in chunks(len(places), CHUNK):
                    own = records[part] if len(names) == 1 else [records[at] for at in places[part].tolist()]
                    begun.append((self._begin(in_use, own, name, aside), places[part]))
            return [replace(finish(), places=places) for finish, places in begun]

    def decide(self, in_use: InUse, records: Sequence[Record], lane: str | None = None) -> Judged:
        return self._begin(in_use, records, lane, None)()

    def _begin(
        self, in_use: InUse, records: Sequence[Record], lane: str | None, aside: Executor | None
    ) -> Callable[[], Judged]:
        """Returns what finishes the work, which must be called in the records' order.

        The snapshot's own scores need no order, and mostly no interpreter. So a second core can work them out `aside`.
        """
        snapshot, correction = in_use.for_version(lane), in_use.correction(lane)
        batch = batch_of_records(records, snapshot.manifest.inputs)
        scoring = aside.submit(snapshot.scores, batch) if aside else None
        digests = digests_of(records, snapshot.manifest.inputs, in_use.main.manifest.inputs, in_use.secret)
        ids, versions = [record.id for record in records], [record.model_version for record in records]
        times = own_times(np.array([one.origin[0].timestamp if one.origin else 0 for one in records]), time.time())
        established = in_use.main.manifest.model_version
        is_newer = None not in (lane, established) and lane != established

        def finish() -> Judged:
            scores = scoring.result() if scoring else None
            judged = self.decide_batch(
                snapshot, batch, ids, digests, versions, times, lane, correction, records, scores
            )
            judged.verdicts.certified[:] &= not in_use.bulletin.is_broken(lane)
            return replace(judged, erased=in_use.erased, secret=in_use.secret, is_newer=is_newer)

        return finish

    def decide_batch(
        self,
        snapshot: Snapshot,
        batch: Batch,
        ids: list[str],
        digests: Ints,
        versions: list[str | None],
        times: Floats,
        lane: str | None = None,
        correction: Correction | None = None,
        records: Sequence[Record] = (),
        scores: Scores | None = None,
    ) -> Judged:
        spelled = {version: as_name(version) for version in set(versions)}
        current, valid = snapshot.is_current([spelled[version] for version in versions]), batch.valid
        partitions = np.array([one.origin[0].partition if one.origin else -1 for one in records]) if records else None
        with self._lock:
            own = self._watch.lane(lane, snapshot)
            self._watch.count(own, times)
            unsent = own.unsent(records)
        arrivals = Arrivals(times, partitions, unsent)
        verdicts, scores = own.stream.judge(snapshot, batch, current, arrivals, correction, scores)
        verdicts.certified[:] &= not own.raised  # the certificate is for traffic like the reference
        audit = audited(digests, self._audit_rate(snapshot.manifest)) & valid
        if (manifest := snapshot.manifest).rests_on == "nothing" and manifest.policy.goes_by_rate(certified=False):
            # Nothing ranks these records, so chance does. It is the audit's, so that the two overlap.
            verdicts.decision[(verdicts.risk < 1) & ~audited(digests, manifest.policy.review_rate)] = "unreviewed"
        with self._lock:
            verdicts.decision[self._budget.refused(verdicts, audit)] = "unreviewed"
            tallies = own.tallies.close_at(audit, verdicts)
        decided = verdicts, scores, tallies, times, bool(own.raised), lane, np.arange(len(ids))
        return Judged(snapshot, records, ids, digests, versions, batch, valid, current, audit, *decided)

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
