"""Metrics of broken columns, and of the mix of served classes, which a broken column often moves."""

from collections import Counter
from collections.abc import Callable, Sequence

from monitor.metrics import Registry
from monitor.worker.judged import Judged
from monitor.worker.lane import Lane
from reference.serving import Fault

MOST_FAULTS = 20
UNKNOWN_CLASS = "(unknown)"  # for every class that the snapshot lacks, so that a record's text never becomes a label


class ColumnMetrics:
    def __init__(self, registry: Registry) -> None:
        readings, labels = registry.readings, ["feature", "kind"]
        self._watched = readings("column_watch_records", "Records that the column watch has seen.")
        self._share = readings("column_fault_ratio", "The share of recent records that a fault has hit.", labels)
        self._start = readings("column_fault_start_timestamp_seconds", "When the fault began.", labels)
        self._extra = readings(
            "column_fault_extra_error_ratio", "The error that its faults add: an estimate.", labels[:1]
        )
        self._suspects = registry.counter("suspect_records", "Records with a suspect feature.")
        self._predictions = registry.counters("predictions", "Valid records, by served class.", "class")

    def expect(self, classes: Sequence[str]) -> None:
        for name in classes:
            self._predictions(name)

    def follow(self, lanes: Callable[[], list[Lane]]) -> None:
        """Each version's records are watched apart. Its faults count for its share of the traffic."""

        def by_series() -> dict[tuple[str, ...], list[tuple[Fault, float]]]:
            total, found = sum(lane.weight for lane in lanes()), dict[tuple[str, ...], list[tuple[Fault, float]]]()
            faults = [
                (fault, lane.weight / (total or 1))
                for lane in lanes()
                if (own := lane.stream.columns)
                for fault in own.faults
            ]
            for fault, part in sorted(faults, key=lambda pair: -pair[0].recent_share * pair[1])[:MOST_FAULTS]:
                for feature in fault.features:
                    found.setdefault((feature, fault.kind), []).append((fault, part))
            return found

        def extra_errors() -> dict[tuple[str, ...], float]:
            total: dict[tuple[str, ...], float] = {}
            for key, faults in by_series().items():
                for fault, part in faults:
                    if (error := fault.recent_extra_error) is not None:
                        total[key[:1]] = total.get(key[:1], 0.0) + error * part
            return total

        def watched() -> dict[tuple[str, ...], float]:
            seen = [own.seen for lane in lanes() if (own := lane.stream.columns)]
            return {(): sum(seen)} if seen else {}

        self._watched.set_function(watched)
        self._share.set_function(
            lambda: {key: sum(one.recent_share * part for one, part in own) for key, own in by_series().items()}
        )
        self._start.set_function(lambda: {key: min(one.start for one, _ in own) for key, own in by_series().items()})
        self._extra.set_function(extra_errors)

    def observe(self, judged: Judged) -> None:
        self._suspects.inc(sum(map(bool, judged.verdicts.suspect_features.tolist())))
        known = set(judged.snapshot.manifest.classes)
        for name, count in Counter(judged.verdicts.prediction[judged.valid].tolist()).items():
            self._predictions(name if name in known else UNKNOWN_CLASS).inc(count)
