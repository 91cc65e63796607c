"""How far a monitor without a reference is from its first labeled snapshot, for the page and for Prometheus."""

import logging

from monitor.labels.database import Database
from monitor.labels.labeled import labeled_audits
from monitor.snapshots.refresh.bootstrap.labels import FIRST_AUDITS, Lack
from monitor.snapshots.refresh.bootstrap.sample import LEAST_RECORDS
from monitor.snapshots.refresh.metrics import RefreshMetrics

log = logging.getLogger(__name__)


class Progress:
    """A refresh says what the labels lack. Until the next one, each newly labeled audit is counted off."""

    def __init__(self, database: Database, metrics: RefreshMetrics) -> None:
        self._database, self._metrics = database, metrics
        self._lack: Lack | None = None
        self._counted = self._needed = 0
        self.notices: list[str] = []

    @property
    def is_done(self) -> bool:
        return self._lack is not None and self._needed == 0

    def await_traffic(self, topic: str, records: int) -> None:
        if not self.notices:
            log.info("Waiting for %d records in %s. It has %d.", LEAST_RECORDS, topic, records)
        self.notices = [f"Nothing is scored until {topic} has {LEAST_RECORDS} records. It has {records}."]
        self._metrics.first_labels.set({(): FIRST_AUDITS})

    def count_from(self, lack: Lack | None, labeled: int) -> None:
        self._lack, self._counted, self.notices = lack, labeled, []
        self._metrics.first_labels.set({})
        self.update()

    def update(self) -> None:
        if (lack := self._lack) is None:
            return
        self._needed = needed = max(0, lack.labels - (labeled_audits(self._database) - self._counted))
        self._metrics.first_labels.set({(): needed})
        more = f"{needed} more random audits need" if needed > 1 else "1 more random audit needs"
        waiting = f"{more} a label before the first fit. {lack.reason or 'They are mixed into the queue.'}"
        self.notices = [waiting if needed else "The labels may be enough now, and the first fit is starting."]
