"""Metrics of changes in columns, and of the mix of served classes, which a broken column often moves."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from monitor.metrics import Registry
from monitor.worker.changes import Changes
from monitor.worker.judged import Judged
from monitor.worker.lane import Lane

_MOST_SHOWN = 20  # incidents, and other changes
UNKNOWN_CLASS = "(unknown)"  # for every class that the snapshot lacks, so that a record's text never becomes a label


class _Running(NamedTuple):
    """A change, with its figures as shares of all of the worker's traffic."""

    features: Sequence[str]
    kind: str
    share: float
    since: float
    extra_error: float | None


class ColumnMetrics:
    def __init__(self, registry: Registry) -> None:
        readings, labels = registry.readings, ["feature", "kind"]
        self._watched = readings("column_watch_records", "Records that the column watch has seen.")
        self._share = readings("column_fault_ratio", "The share of recent records that an incident has hit.", labels)
        self._start = readings("column_fault_start_timestamp_seconds", "When the incident began.", labels)
        self._extra = readings(
            "column_fault_extra_error_ratio", "The error that its incidents add: an estimate.", labels[:1]
        )
        self._changed = readings("column_change_ratio", "The same share, of a change that is no incident.", labels)
        self._suspects = registry.counter("suspect_records", "Records with a suspect feature.")
        self._predictions = registry.counters("predictions", "Valid records, by served class.", "class")

    def expect(self, classes: Sequence[str]) -> None:
        for name in classes:
            self._predictions(name)

    def follow(self, lanes: Callable[[], list[Lane]], changes: Changes) -> None:
        """Each version's records are watched apart. Records that cannot be scored have series of their own."""

        def running(*, incidents: bool = True) -> list[_Running]:
            total, found = sum(lane.weight for lane in lanes()) or 1, []
            for lane in lanes():
                for one in (one for one in lane.stream.running if one.is_incident == incidents):
                    part, error = lane.weight / total, one.recent_extra_error
                    found.append(
                        _Running(
                            one.features, one.kind, one.recent_share * part, changes.since(one), error and error * part
                        )
                    )
            for known in changes.awaited() if incidents else ():
                last = known.last
                found.append(_Running(last.columns, last.kind, last.share, known.start.timestamp(), last.extra_error))
            return sorted((one for one in found if one.kind != "invalid"), key=lambda one: -one.share)[:_MOST_SHOWN]

        def series(
            combine: Callable[[list[float]], float], field: str, labels: int = 2, *, incidents: bool = True
        ) -> dict[tuple[str, ...], float]:
            found: dict[tuple[str, ...], list[float]] = {}
            for one in running(incidents=incidents):
                for feature in one.features if (value := getattr(one, field)) is not None else ():
                    found.setdefault((feature, one.kind)[:labels], []).append(value)
            return {key: combine(values) for key, values in found.items()}

        def watched() -> dict[tuple[str, ...], float]:
            seen = [own.seen for lane in lanes() if (own := lane.stream.columns)]
            return {(): sum(seen)} if seen else {}

        self._watched.set_function(watched)
        self._share.set_function(lambda: series(sum, "share"))
        self._changed.set_function(lambda: series(sum, "share", incidents=False))
        self._start.set_function(lambda: series(min, "since"))
        self._extra.set_function(lambda: series(sum, "extra_error", labels=1))

    def observe(self, judged: Judged) -> None:
        self._suspects.inc(sum(map(bool, judged.verdicts.suspect_features.tolist())))
        known = set(judged.snapshot.manifest.classes)
        for name, count in Counter(judged.verdicts.prediction[judged.valid].tolist()).items():
            self._predictions(name if name in known else UNKNOWN_CLASS).inc(count)
