"""The one place that fixes the order of delivery and commit."""

import logging
import time
from collections.abc import Callable

from monitor.formats import Format
from monitor.health import Health
from monitor.transport.base import Source
from monitor.worker.delivery import Delivery
from monitor.worker.judge import Judge
from monitor.worker.metrics import WorkerMetrics
from monitor.worker.routes import Routes
from reference.core import chunks
from reference.serving import CHUNK, Snapshot

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5


class Worker:
    def __init__(
        self,
        source: Source,
        format: Format,
        judge: Judge,
        routes: Routes,
        delivery: Delivery,
        metrics: WorkerMetrics,
        health: Health,
    ) -> None:
        self._source, self._format, self._judge, self._routes = source, format, judge, routes
        self._delivery, self._metrics, self._health = delivery, metrics, health

    def step(self, current: Callable[[], Snapshot]) -> None:
        messages = self._source.poll(_POLL_SECONDS)
        started = time.perf_counter()
        self._format.forget(self._source.take_revoked())
        self._metrics.skipped.inc(self._source.take_expired())
        lag = sum(self._source.lag().values())
        self._metrics.lag.set(lag + len(messages))

        decoded = self._format.decode(messages)
        self._source.pause_only(self._format.partitions_to_pause())
        if not (messages or decoded.records or decoded.unreadable):
            return
        snapshot = current()  # after the poll, which may have waited through a swap
        batches = [self._judge.decide(snapshot, decoded.records[part]) for part in chunks(len(decoded.records), CHUNK)]
        outgoing = [message for judged in batches for message in self._routes.for_judged(judged)]
        outgoing += self._routes.for_unreadable(decoded.unreadable)
        if not self._delivery.deliver(outgoing, self._wait, lambda: self._health.broker_up):
            log.warning("Stopping with a batch undelivered. It is not committed, so it will be read again.")
            return
        if not self._source.commit(self._format.finished_offsets()):
            self._metrics.commit_failures.inc()

        for judged in batches:
            self._judge.account(judged)
            self._metrics.dead_letters("invalid").inc(len(judged.ids) - int(judged.valid.sum()))
        self._metrics.observe_batch(decoded, time.perf_counter() - started)
        self._metrics.lag.set(lag)

    def _wait(self, seconds: float) -> bool:
        self._health.beat("worker")
        return not self._health.stopping.wait(seconds)
