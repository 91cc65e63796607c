"""The one place that fixes the order of delivery and commit."""

import logging
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

from monitor.formats import Format
from monitor.loops import Health
from monitor.snapshots.follower import InUse
from monitor.transport.base import Message, Partition, Source
from monitor.worker.delivery import Delivery
from monitor.worker.judge import Judge
from monitor.worker.judged import Judged
from monitor.worker.metrics import WorkerMetrics
from monitor.worker.routes import Routes
from monitor.worker.topics import KnownTopics

if TYPE_CHECKING:
    from monitor.worker.recorder import Recorder


class Commits:
    def __init__(self, source: Source, recorder: "Recorder | None", metrics: WorkerMetrics) -> None:
        self._source, self._recorder, self._metrics = source, recorder, metrics
        self._waiting: deque[tuple[int, dict[Partition, int]]] = deque()

    @property
    def is_full(self) -> bool:
        return bool(self._recorder and self._recorder.is_full)

    def delivered(self, batches: list[Judged], offsets: dict[Partition, int]) -> None:
        self._waiting.append((self._recorder.add(batches) if self._recorder else 0, offsets))
        self.commit()

    def commit(self) -> None:
        offsets, stored = None, self._recorder.stored if self._recorder else 0
        while self._waiting and self._waiting[0][0] <= stored:
            offsets = self._waiting.popleft()[1]
        if offsets is not None and not self._source.commit(offsets):
            self._metrics.commit_failures.inc()

    def forget(self, partitions: Collection[Partition]) -> None:
        """They went to another worker, which reads those records again."""
        for _, offsets in self._waiting if partitions else ():
            for partition in partitions:
                offsets.pop(partition, None)

    def close(self) -> None:
        if self._recorder:
            self._recorder.write()
            self.forget(self._source.take_revoked())
            self.commit()


log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5


class _Held:
    """Messages that were read and then held, in paused partitions. The source no longer counts them as lag."""

    def __init__(self) -> None:
        self.count = 0
        self._spans: dict[Partition, range] = {}

    def update(
        self, messages: Sequence[Message], paused: set[Partition], finished: Callable[[], dict[Partition, int]]
    ) -> None:
        spans = self._spans = {partition: span for partition, span in self._spans.items() if partition in paused}
        for message in messages if paused else ():
            if (partition := Partition(message.topic, message.partition)) in paused:
                start = spans[partition].start if partition in spans else message.offset
                spans[partition] = range(start, message.offset + 1)
        done = finished() if spans else {}
        self.count = sum(len(range(max(span.start, done.get(key, 0)), span.stop)) for key, span in spans.items())


class Worker:
    def __init__(
        self,
        source: Source,
        format: Format,
        judge: Judge,
        routes: Routes,
        delivery: Delivery,
        commits: Commits,
        metrics: WorkerMetrics,
        health: Health,
        topics: KnownTopics | None = None,
    ) -> None:
        self._source, self._format, self._judge, self._routes = source, format, judge, routes
        self._delivery, self._metrics, self._health = delivery, metrics, health
        self._commits, self._held, self._topics = commits, _Held(), topics

    def step(self, in_use: Callable[[], InUse]) -> None:
        messages = self._source.poll(_POLL_SECONDS)
        started = time.perf_counter()
        self._format.forget(revoked := self._source.take_revoked())
        self._commits.forget(revoked)
        self._commits.commit()
        self._metrics.skipped.inc(self._source.take_expired())
        if self._topics:
            self._topics.follow(self._source.identities(), self._source.take_remade())
        lag = sum((lags := self._source.lag()).values())
        self._metrics.lag.set(lag + len(messages) + self._held.count)

        decoded = self._format.decode(messages, lags)
        if decoded.needs_all_partitions:
            self._source.keep_together()
        paused = self._format.partitions_to_pause()
        self._source.pause_only({*paused, *lags} if self._commits.is_full else paused)
        self._held.update(messages, paused, self._format.finished_offsets)
        if not (messages or decoded.records or decoded.unreadable):
            return
        batches = self._judge.decide_all(in_use(), decoded.records)  # the poll may have waited through a swap
        outgoing = [message for judged in batches for message in self._routes.for_judged(judged)]
        outgoing += self._routes.for_unreadable(decoded.unreadable)
        if not self._delivery.deliver(outgoing, self._wait, lambda: self._health.broker_up):
            log.warning("Stopping with a batch undelivered. It is not committed, so it will be read again.")
            return
        self._commits.delivered(batches, self._format.finished_offsets())

        for judged in batches:
            self._judge.account(judged)
            self._metrics.dead_letters("invalid").inc(len(judged.ids) - int(judged.valid.sum()))
        self._metrics.observe_batch(decoded, time.perf_counter() - started)
        self._metrics.lag.set(lag + self._held.count)

    def _wait(self, seconds: float) -> bool:
        self._health.beat("worker")
        return not self._health.stopping.wait(seconds)
