"""What each worker says of itself and of its traffic, for the status page. Kept in the snapshot store.

workers/<name>.json   of one worker process, so that no two write the same file
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import PurePath
from typing import TypeVar

import msgspec

from monitor.settings import SnapshotSettings
from monitor.snapshots.files import open_files

FORMAT = 1
REPORT_SECONDS = 10
MINUTES_KEPT, HOURS_KEPT = 180, 168
_FOLDER, _GONE_SECONDS = "workers", 3_600
_K = TypeVar("_K")


class Slot(msgspec.Struct, omit_defaults=True, gc=False):
    """The records of a minute or an hour, by their own time. Only an hour has the last two."""

    records: int = 0
    invalid: int = 0
    doubted: int = 0
    risk: float = 0.0  # the sum
    versions: dict[str, int] = {}
    histograms: dict[str, list[int]] = {}  # of the risk and the measures, in the buckets of the metrics

    def __add__(self, other: "Slot") -> "Slot":
        own, more = self.histograms, other.histograms
        return Slot(
            self.records + other.records,
            self.invalid + other.invalid,
            self.doubted + other.doubted,
            round(self.risk + other.risk, 4),
            self.versions | {name: self.versions.get(name, 0) + count for name, count in other.versions.items()},
            own | {name: _summed(own.get(name, ()), counts) for name, counts in more.items()},
        )


def _summed(one: Sequence[int], other: Sequence[int]) -> list[int]:
    return [first + second for first, second in zip_longest(one, other, fillvalue=0)]


def add_slots(total: dict[_K, Slot], more: dict[_K, Slot]) -> None:
    for key, slot in more.items():
        total[key] = total[key] + slot if key in total else slot


class WorkerReport(msgspec.Struct, kw_only=True):
    at: float
    stopped: bool = False
    broker_up: bool = True
    lag: int = 0
    busy_at: float = 0.0  # when it last finished a record, or else started
    latest: float = 0.0  # the time of its newest record
    drifting: bool = False
    minutes: dict[int, Slot] = {}  # by their number since 1970
    hours: dict[int, Slot] = {}
    format: int = FORMAT

    def is_running(self, now: float) -> bool:
        return not self.stopped and now - self.at < 4 * REPORT_SECONDS


class WorkerLog:
    def __init__(self, settings: SnapshotSettings) -> None:
        self._files = open_files(settings.url, settings.storage_options)
        self._final: dict[tuple[str, int], WorkerReport] = {}  # by file and size

    def write(self, worker: str, report: WorkerReport) -> None:
        self._files.write(f"{_FOLDER}/{worker}.json", msgspec.json.encode(report))

    def read(self) -> dict[str, WorkerReport]:
        """By worker. The report of one that has gone is fetched only once."""
        found = {}
        for name, size in self._files.sizes(_FOLDER).items():
            with suppress(msgspec.DecodeError):  # half written, or just deleted
                found[name, size] = self._final.get((name, size)) or _decode(self._files.read(name) or b"")
        self._final = {key: one for key, one in found.items() if one.stopped or time.time() - one.at > _GONE_SECONDS}
        return {PurePath(name).stem: one for (name, _), one in found.items() if name.endswith(".json")}

    def prune(self) -> None:
        for worker, report in self.read().items():
            if time.time() - report.at > 3_600 * HOURS_KEPT:
                self._files.remove(f"{_FOLDER}/{worker}.json")


_decode = msgspec.json.Decoder(WorkerReport).decode
