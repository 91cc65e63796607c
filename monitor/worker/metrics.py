"""Metrics of scoring. Each is touched once a batch, never once a record."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple, get_args

import numpy as np

from monitor.formats.base import Decoded
from monitor.messages.dead_letter import DeadReason
from monitor.messages.record import MOST_SEGMENTS, OTHER, segment_values
from monitor.messages.verdict import DECISIONS
from monitor.metrics import Histograms, Registry
from monitor.settings import PrivacySettings
from monitor.snapshots.follower import NO_VERSION
from monitor.worker.activity import Activity
from monitor.worker.changes import Changes
from monitor.worker.judged import Judged
from monitor.worker.lane import Lane
from reference.serving import MEASURES, REASONS, Manifest
from reference.stats import FadingMean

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
        self._watched = readings(
            "column_watch_records",
            "Records that the column watch has seen. Absent with a snapshot of format 1, which has no watch.",
        )
        self._share = readings(
            "column_fault_ratio",
            "During an incident: the share of recent records that it hits. Only the 20 largest are shown.",
            labels,
        )
        self._start = readings(
            "column_fault_start_timestamp_seconds",
            "When an incident began, by the input's timestamps, as the first worker saw it.",
            labels,
        )
        self._extra = readings(
            "column_fault_extra_error_ratio",
            "The error that a column's incidents are estimated to add, as a share of all records.",
            labels[:1],
        )
        self._changed = readings(
            "column_change_ratio",
            "The share of recent records that a change hits, if it does no harm or is meant.",
            labels,
        )
        self._suspects = registry.counter("suspect_records", "Records with any `suspect_features`.")
        self._predictions = registry.counters(
            "predictions",
            "Valid records by served class. Classes that the snapshot lacks count as `(unknown)`.",
            "class",
        )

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


class SegmentMetrics:
    def __init__(self, registry: Registry, columns: Sequence[str], privacy: PrivacySettings) -> None:
        self._privacy = privacy
        self._records = registry.grid(
            "segment_records",
            "Valid records for each of `reference.segments`. The first 20 values to come have series, and the rest "
            "count as `(other)`.",
            column=(),
            value=(),
            decision=(),
        )
        self._errors = registry.grid(
            "segment_estimated_errors", "The sum of risk in each segment.", column=(), value=()
        )
        self._known: dict[str, set[str]] = {column: set() for column in columns}

    def observe(self, judged: Judged) -> None:
        """The first values to come get series of their own, and of one batch the most frequent come first."""
        valid, verdicts, schema = judged.valid, judged.verdicts, judged.snapshot.manifest.inputs
        for column, known in self._known.items():
            values = segment_values(judged.records, column, self._privacy, schema)[valid]
            names, places, counts = np.unique(values, return_inverse=True, return_counts=True)
            new = [name for name in names[np.argsort(-counts, kind="stable")].tolist() if name not in known]
            known.update(new[: max(0, MOST_SEGMENTS - len(known))])
            shown = np.array([name if name in known else OTHER for name in names.tolist()], object)[places]
            for name in set(shown.tolist()):
                own = np.flatnonzero(valid)[shown == name]
                self._errors(column, name).inc(float(verdicts.risk[own].sum()))
                for decision in ("accept", "review", "unreviewed"):
                    self._records(column, name, decision).inc(int((verdicts.decision[own] == decision).sum()))


_Series = dict[tuple[str, ...], float]


class VersionMetrics:
    def __init__(self, registry: Registry) -> None:
        readings, version = registry.readings, "model_version"
        self._records: _Series = {}
        self._errors: _Series = {}
        readings(
            "version_records",
            "A version's records, without unreadable messages. Past twice `reference.max_versions`, versions count as "
            "`(other)`.",
            [version, "decision"],
            "counter",
        ).set_function(self._records.copy)
        readings(
            "version_estimated_errors", "The sum of a version's risk.", [version, "records"], "counter"
        ).set_function(self._errors.copy)
        self._risk = Histograms(registry, "version_risk", "The risk of a version's records.", (), version, like="risk")
        self._drift = readings(
            "version_drift", "1 while a distribution has moved for this version.", [version, "signal"]
        )

    def follow(self, lanes: Callable[[], list[Lane]]) -> None:
        self._drift.set_function(
            lambda: {
                (lane.version or NO_VERSION, name): raised
                for lane in lanes()
                for name, raised in lane.drift.alarms.items()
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


_ESTIMATE_MEMORY = 10_000  # records
_MOST_COUNTED = 1e12  # of one record's expected cost


class WorkerMetrics:
    def __init__(
        self, registry: Registry, segments: Sequence[str] = (), privacy: PrivacySettings | None = None
    ) -> None:
        counter, counters, readings = registry.counter, registry.counters, registry.readings
        self.columns, self._segments = (
            ColumnMetrics(registry),
            SegmentMetrics(registry, segments, privacy or PrivacySettings()),
        )
        self.versions = VersionMetrics(registry)
        self.activity: Activity | None = None  # not in a backtest, whose times may be rows
        self._records = counters(
            "records",
            "Finished records: `accept`, `review`, `unreviewed` or `invalid`, which includes unreadable messages.",
            "decision",
            DECISIONS,
        )
        self._reviews = counters(
            "reviews", "Reasons of the records sent to review. A record can have several.", "reason", list(REASONS)
        )
        self._doubts = counter(
            "snapshot_doubts", "Records that the snapshot's own threshold and distance gate doubt, before any pacing."
        )
        self._audits = counter("audits", "Records picked for the random audit.")
        self.dead_letters = counters(
            "dead_letters",
            "Input messages without a verdict: `unreadable`, `invalid` or `expired`.",
            "reason",
            get_args(DeadReason),
        )
        self._tombstones = counter(
            "tombstones",
            "Skipped messages: those with a null value, and those that `input.skip` or a layout leaves out.",
        )
        self._missing = counters("missing_values", "Valid records that lack a feature.", "feature")
        self._unseen = counters("unseen_categories", "Values of a text feature that the reference lacks.", "feature")
        self._mismatches = counter(
            "model_version_mismatches", "Records whose `model_version` has no snapshot of its own."
        )
        self._measures = Histograms(
            registry,
            "measure",
            "Each hardness measure. `rmd` is squashed to between 0 and 1, with 0 at 0.5.",
            MEASURES,
            "measure",
        )
        self._risk = Histograms(
            registry, "risk", "The risk of valid records. The buckets stay the same across snapshots.", ["risk"]
        )
        self._durations = Histograms(
            registry, "batch_duration_seconds", "A batch's time from poll to commit.", ["seconds"]
        )
        kinds = ("all", "accepted")
        self._errors = counters(
            "estimated_errors",
            "The sum of risk over `all` or `accepted` records: an estimate without labels, which adds up across "
            "workers.",
            "records",
            kinds,
        )
        self._estimate = readings(
            "estimated_error_ratio",
            "This worker's mean risk over about its last 10,000 records: an estimate without labels.",
            ["records"],
        )
        self._recent = {kind: FadingMean(_ESTIMATE_MEMORY) for kind in kinds}
        self._cost = counters(
            "expected_cost",
            "With costs: the sum of expected cost. That of `accept` is what is let through.",
            "decision",
        )
        self._unpriced = counter(
            "unknown_cost_records",
            "Records whose amount is missing or negative. They are never accepted, and are not in the sum of cost.",
        )
        self._drift = readings(
            "drift",
            "1 while a distribution has moved from the baseline: of `risk`, `distance`, a measure, or the means of "
            "the `features`.",
            ["signal"],
        )
        self._shift = readings(
            "drift_shift",
            "A distribution's recent mean percentile in the baseline, less 0.5. Absent for `features`, and until "
            "there are 30 records.",
            ["signal"],
        )
        self._moved = readings(
            "drift_feature_shift",
            "During drift, up to five features whose means moved most, in the reference's standard deviations.",
            ["feature"],
        )
        self.lag = registry.gauge(
            "consumer_lag_records",
            "Input records not yet finished in this worker's partitions, paused ones included, as last heard from the "
            "broker. Those behind an open transaction do not count.",
        )
        self.skipped = counter("retention_skipped_records", "Input records that Kafka deleted before they were read.")
        self.commit_failures = counter("commit_failures", "Refused offset commits, which cost duplicates at worst.")
        self.delivery_failures = counter("delivery_failures", "Output messages that had to be sent again.")
        self.shortened = counter("shortened_messages", "Times that an output was cut down to fit its topic.")

    def observe_batch(self, decoded: Decoded, seconds: float) -> None:
        self._durations.observe({"seconds": np.array([seconds])})
        self._tombstones.inc(decoded.tombstones)
        for reason, count in Counter(letter.reason for letter in decoded.unreadable).items():
            self._records("invalid").inc(count)
            self.dead_letters(reason).inc(count)
            if self.activity:
                self.activity.observe_unreadable(count)

    def observe(self, judged: Judged) -> None:
        verdicts, valid, schema = judged.verdicts, judged.valid, judged.snapshot.manifest.inputs
        for decision, count in Counter(verdicts.decision.tolist()).items():
            self._records(decision).inc(count)
        reviewed = verdicts.decision == "review"
        for reason, holds in verdicts.reasons.items() if reviewed.any() else ():
            self._reviews(reason).inc(int(np.count_nonzero(holds & reviewed)))
        manifest = judged.snapshot.manifest
        unmoved = judged.scores.doubts.accepted(manifest.threshold, manifest.distance_gate, manifest.cost_threshold)
        self._doubts.inc(int(np.count_nonzero(valid & ~unmoved)))
        self.columns.observe(judged)
        self._segments.observe(judged)
        self._audits.inc(int(np.count_nonzero(judged.audit)))
        self._mismatches.inc(int(np.count_nonzero(valid & ~judged.current)))
        for count_for, names, flags in (
            (self._missing, schema.names, judged.batch.missing(schema)),
            (self._unseen, schema.texts, judged.scores.unseen),
        ):
            if flags.any():
                counts = flags[valid].sum(axis=0)
                for at in np.flatnonzero(counts):
                    count_for(names[at]).inc(counts[at])
        risks = self._risk.observe({"risk": verdicts.risk[valid]})
        measures = self._measures.observe({name: values[valid] for name, values in verdicts.measures.items()})
        if self.activity:
            self.activity.observe(judged, measures | risks)
        if (cost := verdicts.expected_cost) is not None:
            self._unpriced.inc(int(np.count_nonzero(np.isnan(cost) & valid)))
            for decision in DECISIONS[:-1]:
                # One absurd amount would leave a counter too large to register any other.
                self._cost(decision).inc(float(np.nansum(cost[verdicts.decision == decision].clip(max=_MOST_COUNTED))))
        for kind, risk in (("all", verdicts.risk[valid]), ("accepted", verdicts.risk[verdicts.accepted])):
            self._errors(kind).inc(total := float(risk.sum()))
            self._recent[kind].add(total, len(risk), elapsed=int(np.count_nonzero(valid)))
        self._estimate.set({(kind,): mean.value for kind, mean in self._recent.items() if mean.value is not None})

    def follow(self, lanes: Callable[[], list[Lane]], changes: Changes, noted: Collection[str]) -> None:
        """A distribution drifts if it does for any version. Until there is a lane, the `noted` alarms are shown."""

        def alarms() -> dict[tuple[str, ...], float]:
            if not (found := [lane.drift.alarms for lane in lanes()]):
                return {(name,): name in noted for name in ("risk", "distance", *MEASURES, "features")}
            return _largest(pair for own in found for pair in own.items())

        self._drift.set_function(alarms)
        self._shift.set_function(
            lambda: _largest((name, own.shift) for lane in lanes() for name, own in lane.drift.distributions.items())
        )
        self._moved.set_function(
            lambda: _largest(
                pair for lane in lanes() if lane.drift.drifting for pair in lane.drift.moved_features().items()
            )
        )
        self.columns.follow(lanes, changes)
        self.versions.follow(lanes)

    def expect(self, manifest: Manifest) -> None:
        """Called at each swap, so that the series of its features and classes start from zero."""
        self.columns.expect(manifest.classes)
        for count_for, names in ((self._missing, manifest.inputs.names), (self._unseen, manifest.inputs.texts)):
            for name in names:
                count_for(name)


def _largest(readings: Iterable[tuple[str, float | None]]) -> dict[tuple[str, ...], float]:
    """For each name, the reading farthest from zero."""
    found: dict[tuple[str, ...], float] = {}
    for name, reading in readings:
        if reading is not None:
            found[name,] = max(found.get((name,), 0.0), reading, key=abs)
    return found
