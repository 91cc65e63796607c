"""Metrics of scoring. Each is touched once a batch, never once a record."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import get_args

import numpy as np

from monitor.formats.base import Decoded
from monitor.messages.dead_letter import DeadReason
from monitor.messages.verdict import DECISIONS
from monitor.metrics import Registry
from monitor.metrics.histograms import Histograms
from monitor.worker.changes import Changes
from monitor.worker.judged import Judged
from monitor.worker.lane import Lane
from monitor.worker.metrics.columns import ColumnMetrics
from monitor.worker.metrics.segments import SegmentMetrics
from monitor.worker.metrics.versions import VersionMetrics
from reference.serving import MEASURES, REASONS, Manifest
from reference.stats import FadingMean

_ESTIMATE_MEMORY = 10_000  # records
_MOST_COUNTED = 1e12  # of one record's expected cost


class WorkerMetrics:
    def __init__(self, registry: Registry, segments: Sequence[str] = ()) -> None:
        counter, counters, readings = registry.counter, registry.counters, registry.readings
        self.columns, self._segments = ColumnMetrics(registry), SegmentMetrics(registry, segments)
        self.versions = VersionMetrics(registry)
        self._records = counters("records", "Records, by decision. Unreadable ones are invalid.", "decision", DECISIONS)
        self._reviews = counters("reviews", "Reasons of the records sent to review.", "reason", list(REASONS))
        self._doubts = counter("snapshot_doubts", "Records that the snapshot's own threshold doubts, moved or not.")
        self._audits = counter("audits", "Records picked for the random audit.")
        self.dead_letters = counters("dead_letters", "Inputs that got no verdict.", "reason", get_args(DeadReason))
        self._tombstones = counter("tombstones", "Messages with a null value, which are skipped.")
        self._missing = counters("missing_values", "Valid records that lack a feature.", "feature")
        self._unseen = counters("unseen_categories", "Values of a text feature that the reference lacks.", "feature")
        self._mismatches = counter("model_version_mismatches", "Records whose model_version has no snapshot.")
        self._measures = Histograms(registry, "measure", "Each measure; rmd is squashed.", MEASURES, "measure")
        self._risk = Histograms(registry, "risk", "The probability that a prediction is wrong.", ["risk"])
        self._durations = Histograms(registry, "batch_duration_seconds", "From poll to commit.", ["seconds"])
        kinds = ("all", "accepted")
        self._errors = counters("estimated_errors", "The sum of risk: an estimate without labels.", "records", kinds)
        self._estimate = readings("estimated_error_ratio", "The recent mean of risk: an estimate.", ["records"])
        self._recent = {kind: FadingMean(_ESTIMATE_MEMORY) for kind in kinds}
        self._cost = counters("expected_cost", "With costs: the sum of expected cost, by decision.", "decision")
        self._unpriced = counter("unknown_cost_records", "Records whose amount is missing or negative.")
        self._drift = readings("drift", "1 while a signal has moved away from the snapshot's.", ["signal"])
        self._shift = readings("drift_shift", "A signal's recent mean percentile, less 0.5.", ["signal"])
        self._moved = readings("drift_feature_shift", "While drifting, the features that moved most.", ["feature"])
        self.lag = registry.gauge(
            "consumer_lag_records", "Input records not yet finished, in this worker's partitions."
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
        self._measures.observe({name: values[valid] for name, values in verdicts.measures.items()})
        self._risk.observe({"risk": verdicts.risk[valid]})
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
        """A signal drifts if it does for any version. Until there is a lane, the `noted` alarms are shown."""

        def alarms() -> dict[tuple[str, ...], float]:
            if not (found := [lane.drift.alarms for lane in lanes()]):
                return {(signal,): signal in noted for signal in ("risk", "distance", *MEASURES, "features")}
            return _largest(pair for own in found for pair in own.items())

        self._drift.set_function(alarms)
        self._shift.set_function(
            lambda: _largest((name, own.shift) for lane in lanes() for name, own in lane.drift.signals.items())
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
