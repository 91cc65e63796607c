"""The one place that fixes the order of delivery and commit."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from monitor.formats import Format
from monitor.formats.base import Decoded, Unreadable
from monitor.health import Health
from monitor.metrics.worker import WorkerMetrics
from monitor.transport.base import Outgoing, Source
from monitor.worker.courier import Courier
from monitor.worker.judge import Judge
from monitor.worker.judged import Judged
from monitor.worker.routes import Routes
from reference.arrays import chunks
from reference.scorer import CHUNK
from reference.snapshot import Snapshot

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_SLICE = 1024  # messages decoded at a time, so that their objects are still in the processor's cache when scored


@dataclass
class _Work:
    """What one poll has come to."""

    outgoing: list[Outgoing] = field(default_factory=list)
    judged: list[Judged] = field(default_factory=list)
    unreadable: list[Unreadable] = field(default_factory=list)
    tombstones: int = 0


class Worker:
    def __init__(
        self,
        source: Source,
        format: Format,
        judge: Judge,
        routes: Routes,
        courier: Courier,
        metrics: WorkerMetrics,
        health: Health,
    ) -> None:
        self._source, self._format, self._judge, self._routes = source, format, judge, routes
        self._courier, self._metrics, self._health = courier, metrics, health

    def step(self, current: Callable[[], Snapshot]) -> None:
        messages = self._source.poll(_POLL_SECONDS)
        started = time.perf_counter()
        self._format.forget(self._source.take_revoked())
        self._metrics.skipped.inc(self._source.take_expired())
        lag = sum(self._source.lag().values())
        self._metrics.lag.set(lag + len(messages))

        work = _Work()
        snapshot = current()  # after the poll, which may have waited through a swap
        for part in chunks(max(1, len(messages)), _SLICE):
            self._judge_slice(self._format.decode(messages[part]), snapshot, work)
        self._source.pause_only(self._format.partitions_to_pause())
        if not (messages or work.judged or work.unreadable):
            return
        if not self._courier.deliver(work.outgoing, self._wait, lambda: self._health.broker_up):
            log.warning("Stopping with a batch undelivered. It is not committed, so it will be read again.")
            return
        if not self._source.commit(self._format.finished_offsets()):
            self._metrics.commit_failures.inc()

        for judged in work.judged:
            self._judge.account(judged)
            self._metrics.dead_letters("invalid").inc(len(judged.ids) - int(judged.valid.sum()))
        self._metrics.observe_batch(work.unreadable, work.tombstones, time.perf_counter() - started)
        self._metrics.lag.set(lag)

    def _judge_slice(self, decoded: Decoded, snapshot: Snapshot, work: _Work) -> None:
        for part in chunks(len(decoded.records), CHUNK):  # a message may hold many records
            judged = self._judge.decide(snapshot, decoded.records[part])
            work.outgoing += self._routes.for_judged(judged)
            work.judged.append(replace(judged, records=()))  # the next slice reuses their memory
        work.outgoing += self._routes.for_unreadable(decoded.unreadable)
        work.unreadable += decoded.unreadable
        work.tombstones += decoded.tombstones

    def _wait(self, seconds: float) -> bool:
        self._health.beat("worker")
        return not self._health.stopping.wait(seconds)
