"""A worker's traffic by the minute and by the hour, which it reports for the status page."""

import threading
import time
import uuid
from collections.abc import Mapping

import numpy as np

from monitor.snapshots.follower import NO_VERSION
from monitor.snapshots.workers import HOURS_KEPT, MINUTES_KEPT, Slot, WorkerReport, add_slots
from monitor.worker.judged import Judged
from reference.core import Ints


class Activity:
    def __init__(self) -> None:
        self.name, self._lock = uuid.uuid4().hex[:12], threading.Lock()
        self._minutes, self._hours = dict[int, Slot](), dict[int, Slot]()
        self._busy_at, self._latest = time.time(), 0.0

    def observe(self, judged: Judged, histograms: Mapping[str, Ints]) -> None:
        """The batch's `histograms` count for the hour of its newest record."""
        minutes, places = np.unique(judged.times // 60, return_inverse=True)
        verdicts, valid = judged.verdicts, judged.valid
        parts = np.ones(len(valid)), ~valid, valid & ~verdicts.accepted, np.where(valid, verdicts.risk, 0)
        sums = zip(*(np.bincount(places, part).tolist() for part in parts), strict=True)
        slots = {
            int(minute): Slot(int(records), int(invalid), int(doubted), risk)
            for minute, (records, invalid, doubted, risk) in zip(minutes.tolist(), sums, strict=True)
        }
        counted = Slot(histograms={name: counts.tolist() for name, counts in histograms.items()})
        with self._lock:
            self._add(slots, judged.lane or NO_VERSION, float(judged.times.max()))
            add_slots(self._hours, {max(slots) // 60: counted})

    def observe_unreadable(self, count: int) -> None:
        with self._lock:
            self._add({int(time.time() // 60): Slot(count, count)}, None, self._latest)

    def report(self, *, lag: int, broker_up: bool, drifting: bool) -> WorkerReport:
        now = time.time()
        with self._lock:
            self._minutes = {at: slot for at, slot in self._minutes.items() if at > now // 60 - MINUTES_KEPT}
            self._hours = {at: slot for at, slot in self._hours.items() if at > now // 3_600 - HOURS_KEPT}
            return WorkerReport(
                at=now,
                broker_up=broker_up,
                lag=lag,
                busy_at=self._busy_at,
                latest=self._latest,
                drifting=drifting,
                minutes=dict(self._minutes),
                hours=dict(self._hours),
            )

    def _add(self, slots: dict[int, Slot], version: str | None, latest: float) -> None:
        self._busy_at, self._latest = time.time(), max(self._latest, latest)
        add_slots(self._minutes, slots)
        for minute, slot in slots.items():
            add_slots(self._hours, {minute // 60: slot + Slot(versions={version: slot.records} if version else {})})
