"""When offsets may be committed: at once or, with a history, when it holds their records."""

from collections import deque
from collections.abc import Collection
from typing import TYPE_CHECKING

from monitor.transport.base import Partition, Source
from monitor.worker.judged import Judged
from monitor.worker.metrics import WorkerMetrics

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
