"""Metrics of each version of the model. A version's series go when its lane does."""

from collections import Counter
from collections.abc import Callable

from monitor.messages.verdict import DECISIONS
from monitor.metrics import Registry
from monitor.metrics.histograms import Histograms
from monitor.snapshots.in_use import NO_VERSION
from monitor.worker.judged import Judged
from monitor.worker.lane import Lane

_Series = dict[tuple[str, ...], float]


class VersionMetrics:
    def __init__(self, registry: Registry) -> None:
        readings, version = registry.readings, "model_version"
        self._records: _Series = {}
        self._errors: _Series = {}
        readings("version_records", "Records, by decision.", [version, "decision"], "counter").set_function(
            self._records.copy
        )
        readings("version_estimated_errors", "The sum of risk.", [version, "records"], "counter").set_function(
            self._errors.copy
        )
        self._risk = Histograms(registry, "version_risk", "The risk of a version's records.", (), version, like="risk")
        self._drift = readings("version_drift", "1 while a signal has moved, for this version.", [version, "signal"])

    def follow(self, lanes: Callable[[], list[Lane]]) -> None:
        self._drift.set_function(
            lambda: {
                (lane.version or NO_VERSION, signal): raised
                for lane in lanes()
                for signal, raised in lane.drift.alarms.items()
            }
        )

    def observe(self, judged: Judged) -> None:
        name, verdicts = judged.lane or NO_VERSION, judged.verdicts
        counts, risk = Counter(verdicts.decision.tolist()), verdicts.risk[judged.valid]
        for decision in DECISIONS:
            self._records[name, decision] = self._records.get((name, decision), 0) + counts[decision]
        for kind, own in (("all", risk), ("accepted", verdicts.risk[verdicts.accepted])):
            self._errors[name, kind] = self._errors.get((name, kind), 0) + float(own.sum())
        self._risk.observe({name: risk})

    def forget(self, version: str | None) -> None:
        self._risk.forget(name := version or NO_VERSION)
        for series in (self._records, self._errors):
            for key in [key for key in series if key[0] == name]:
                del series[key]
