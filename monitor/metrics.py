"""What the monitor exports. Each series' meaning is its help at /metrics, and its row in docs/reference/metrics.md."""

import itertools
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.metadata import version

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Metric
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from scipy.special import expit

from reference.core import Floats, Ints, squash


class Registry:
    """Makes metrics with the prefix and the `monitor` label, and exports known series from zero."""

    def __init__(self, monitor: str) -> None:
        self.monitor = monitor
        self.prometheus = CollectorRegistry()
        self.labels: dict[str, Sequence[str]] = {}  # by full name, apart from `monitor`

    def declare(self, name: str, labels: Sequence[str] = ()) -> str:
        """Returns the full name."""
        self.labels[f"hardness_{name}"] = labels
        return f"hardness_{name}"

    def counter(self, name: str, meaning: str) -> Counter:
        return self.grid(name, meaning)()

    def gauge(self, name: str, meaning: str) -> Gauge:
        return Gauge(self.declare(name), meaning, ["monitor"], registry=self.prometheus).labels(self.monitor)

    def counters(self, name: str, meaning: str, label: str, known: Sequence[str] = ()) -> Callable[[str], Counter]:
        return self.grid(name, meaning, **{label: known})

    def grid(self, name: str, meaning: str, **known: Sequence[str]) -> Callable[..., Counter]:
        """A counter for each combination of the labels' values."""
        family = Counter(self.declare(name, [*known]), meaning, ["monitor", *known], registry=self.prometheus)
        for values in itertools.product(*known.values()):
            family.labels(self.monitor, *values)
        return lambda *values: family.labels(self.monitor, *values)

    def readings(self, name: str, meaning: str, labels: Sequence[str] = (), kind: str = "gauge") -> "Readings":
        readings = Readings(self.declare(name, labels), meaning, self.monitor, labels, kind)
        self.prometheus.register(readings)
        return readings


class Joined(Collector):
    """Several registries on one page, where each name may be declared only once."""

    def __init__(self, registries: Callable[[], Iterable[Registry]]) -> None:
        self._registries = registries

    def collect(self) -> Iterable[Metric]:
        families: dict[str, Metric] = {}
        for family in (family for registry in self._registries() for family in registry.prometheus.collect()):
            if families.setdefault(family.name, family) is not family:
                families[family.name].samples += family.samples
        return families.values()


class Readings(Collector):
    """Series that are replaced all at once, and are absent while there is nothing true to say."""

    def __init__(self, name: str, meaning: str, monitor: str, labels: Sequence[str], kind: str) -> None:
        self._name, self._meaning, self._monitor, self._labels = name, meaning, monitor, labels
        self._kind = kind
        self._read: Callable[[], dict[tuple[str, ...], float]] = dict

    def set(self, series: dict[tuple[str, ...], float]) -> None:
        self._read = lambda: series

    def set_function(self, read: Callable[[], dict[tuple[str, ...], float]]) -> None:
        self._read = read

    def collect(self) -> Iterable[Metric]:
        family = Metric(self._name, self._meaning, self._kind)
        for values, reading in self._read().items():
            labels = {"monitor": self._monitor, **dict(zip(self._labels, values, strict=True))}
            family.add_sample(self._name + "_total" * (self._kind == "counter"), labels, reading)
        yield family


_TENTHS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
_NATS = (0.05, 0.2, 0.35, 0.5, 0.6, 0.7, 0.9, 1.1, 1.4, 1.8, 2.4)
_BUCKETS = {
    "risk": (0.001, 0.003, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0),
    "kdn": _NATS,
    "dcp": _NATS,
    "cld": (0.001, 0.01, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5),
    "svm_margin": (0.1, 0.25, 0.5, 0.75, 1.0, 1.25, 1.5, 2.0, 2.5, 3.0, 4.0),
    "rmd": (0.02, 0.05, *_TENTHS),
    "wait": (1, 5, 15, 30, 60, 120, 300, 600, 1_800, 3_600, 14_400, 86_400),
    "seconds": (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0),
}


def bucket_names(score: str) -> list[str]:
    return [floatToGoString(edge) for edge in (*_BUCKETS.get(score, _TENTHS), np.inf)]  # type: ignore[no-untyped-call]


def observable(score: str, values: Floats) -> Floats:
    """A negative value would spoil `_sum`, so rmd is squashed to between 0 and 1, with 0 at 0.5."""
    return expit(squash(values)) if score == "rmd" else values


def bucket_counts(score: str, observed: Floats) -> Ints:
    edges = _BUCKETS.get(score, _TENTHS)
    return np.bincount(np.searchsorted(edges, observed), minlength=len(edges) + 1)


def reference_shares(quantiles: Mapping[str, Floats]) -> dict[str, list[float]]:
    """For each score, the reference's share in each bucket."""
    return {name: (bucket_counts(name, observable(name, own)) / len(own)).tolist() for name, own in quantiles.items()}


class Histograms(Collector):
    """One histogram for each score. They are told apart by `label`, unless there is only one."""

    def __init__(
        self, registry: Registry, name: str, meaning: str, known: Sequence[str], label: str = "", like: str = ""
    ) -> None:
        """With `like`, all have the buckets of that score."""
        self._like, self._name = like, registry.declare(name, [label] if label else [])
        self._meaning, self._monitor, self._label = meaning, registry.monitor, label
        self._lock = threading.Lock()
        self._totals: dict[str, tuple[Ints, float]] = {}
        self.observe({score: np.empty(0) for score in known})
        registry.prometheus.register(self)

    def observe(self, scores: Mapping[str, Floats]) -> dict[str, Ints]:
        """Returns what it added to each one's buckets."""
        added = {}
        with self._lock:
            for score, values in scores.items():
                observed = observable(self._like or score, values)
                counts, total = self._totals.get(score, (0, 0.0))
                added[score] = bucket_counts(self._like or score, observed)
                self._totals[score] = counts + added[score], total + float(observed.sum())
        return added

    def forget(self, score: str) -> None:
        with self._lock:
            self._totals.pop(score, None)

    def collect(self) -> Iterable[Metric]:
        family = HistogramMetricFamily(self._name, self._meaning, labels=["monitor", *filter(None, [self._label])])
        with self._lock:
            totals = dict(self._totals)
        for score, (counts, total) in totals.items():
            buckets = list(zip(bucket_names(self._like or score), counts.cumsum().tolist(), strict=True))
            family.add_metric([self._monitor, score] if self._label else [self._monitor], buckets, total)
        yield family


class HistoryMetrics:
    def __init__(self, registry: Registry) -> None:
        self.records = registry.counter("history_records", "Verdicts that this process has stored in the history.")
        self.waiting = registry.readings(
            "history_waiting_records", "Verdicts that this process has yet to store. Absent without a history."
        )
        self.failures = registry.counters(
            "history_failures",
            "Work on the history that has to be tried again: a worker's `write`, or the curator's `upkeep`.",
            "work",
            ("write", "upkeep"),
        )


class Losses:
    """Times, since Prometheus sees no rise in a counter that starts at 1."""

    def __init__(self, registry: Registry) -> None:
        self._times: dict[tuple[str, ...], float] = {}
        replaced = registry.readings(
            "replaced_timestamp_seconds",
            "When this process found that a topic, or the `history`, is another one than before.",
            ["what"],
        )
        replaced.set_function(lambda: self._times)

    def report(self, what: str) -> None:
        self._times = self._times | {(what,): time.time()}


class RoleMetrics:
    def __init__(self, registry: Registry, roles: Sequence[str]) -> None:
        info = registry.readings(
            "role_info",
            "1 for each role that this process plays, `worker` or `curator`, with its release.",
            ["role", "version"],
        )
        info.set({(role, version("hardness-monitor")): 1 for role in roles})
        self.up = registry.readings(
            "role_up",
            "0 while the role is starting, has failed or has stalled. Its other series are absent while it is down.",
            ["role"],
        )
        self.failures = registry.counters(
            "role_failures", "Times that a role failed or could not start.", "role", roles
        )
        self.broker_up = registry.gauge("broker_up", "1 if Kafka answered the latest probe.")
