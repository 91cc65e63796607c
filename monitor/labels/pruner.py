"""Thins and prunes the database a little at a time, also on a full disk."""

import logging
import os
import shutil
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from monitor.labels.audits import thin
from monitor.labels.database import FILE, RESERVE, Database
from monitor.labels.metrics import CuratorMetrics
from monitor.labels.retention import STEP, prune
from monitor.settings import Settings

log = logging.getLogger(__name__)

_PRUNE_SECONDS, _WORK_SECONDS, _REST_SECONDS = 30, 0.5, 0.005
_LEAST_RESERVE, _MOST_RESERVE = 2**20, 32 * 2**20
_SMALL_STEP = 10


class Pruner:
    def __init__(self, settings: Settings, database: Database, metrics: CuratorMetrics) -> None:
        self._settings, self._database, self._metrics = settings, database, metrics
        self._steps: Iterator[None] | None = None
        self._due, self._is_cramped = 0.0, False

    @property
    def needs_all_room(self) -> bool:
        """While it works on a nearly full disk, whose last room new messages would use up."""
        return self._is_cramped and self._steps is not None

    def work(self) -> bool:
        """For up to half a second, if there is any. True when a round has ended."""
        started = time.monotonic()
        if self._steps is None and started < self._due:
            return False
        reserve = self._database.folder / RESERVE
        if self._steps is None:
            self._is_cramped = shutil.disk_usage(reserve.parent).free < _MOST_RESERVE
            self._steps = self._round()
        try:
            for _ in self._steps:
                time.sleep(_REST_SECONDS)  # so that a request that waits for the database gets its turn
                if time.monotonic() > started + _WORK_SECONDS:
                    return False
        except sqlite3.OperationalError:
            if not (self._is_cramped and reserve.exists()):
                self._end_round()
                raise
            reserve.unlink()  # even deleting writes to the log
            self._steps = self._round()
            return False
        self._end_round()
        return True

    def _round(self) -> Iterator[None]:
        """When cramped, the log is emptied after each step."""
        step, thinned, forgotten = (
            _SMALL_STEP if self._is_cramped else STEP,
            0,
            {"age": Counter[str](), "size": Counter[str]()},
        )
        for cause, kinds in prune(self._database, self._settings.state, time.time(), step):
            if self._settings.history.keep_days:  # which holds those
                del kinds["unmatched_label"]
            for kind, count in kinds.items():
                self._metrics.forgotten(kind, cause).inc(count)
            forgotten[cause] += kinds
            if self._is_cramped:
                self._database.shrink(2 * step)
            yield
        _log(forgotten)
        while count := thin(self._database, time.time(), 5 * step):
            self._metrics.thinned.inc(count)
            thinned += count
            yield
        if thinned:
            log.info("%d audits, picked at random, leave the queue, since reviewers would not reach them.", thinned)

    def _end_round(self) -> None:
        """The reserve is an eighth of the database's size, within bounds, or as much of that as there is room for."""
        self._steps, self._due, folder = None, time.monotonic() + _PRUNE_SECONDS, self._database.folder
        with suppress(OSError), (folder / RESERVE).open("ab", buffering=0) as file:
            wanted = min(max((folder / FILE).stat().st_size // 8, _LEAST_RESERVE), _MOST_RESERVE)
            file.write(os.urandom(max(0, wanted - file.tell())))  # which no file system can compress


def _log(forgotten: dict[str, Counter[str]]) -> None:
    for cause, level, limit in (
        ("age", logging.INFO, "retention_days"),
        ("size", logging.WARNING, "max_records or max_megabytes"),
    ):
        if listed := ", ".join(f"{count:,} × {kind}" for kind, count in forgotten[cause].items()):
            log.log(level, "Forgotten, to stay within state.%s: %s.", limit, listed)
