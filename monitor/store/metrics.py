"""Metrics of the snapshot in use, which every role exports."""

import time
from collections.abc import Callable

from monitor.metrics import Registry
from monitor.metrics.histograms import bucket_counts, bucket_names, observable
from reference.serving import Snapshot


class SnapshotMetrics:
    def __init__(self, registry: Registry) -> None:
        readings = registry.readings
        self.moved_threshold: Callable[[Snapshot], float | None] = lambda _: None  # a worker sets this
        self.load_failures = registry.counter("snapshot_load_failures", "Failed attempts to follow the store.")
        self._info = readings("snapshot_info", "The snapshot in use.", ["snapshot", "judges"])
        self._age = readings("snapshot_age_seconds", "Time since the snapshot in use was fitted.")
        self._certified = registry.gauge("certified", "1 if the snapshot's error targets are certified.")
        self._wanted = registry.gauge("certificate_wanted", "1 if the snapshot was fitted with an error target.")
        self._threshold = readings("risk_threshold", "The highest risk that is accepted.")
        self._cost_threshold = readings("cost_threshold", "With costs: the highest expected cost that is accepted.")
        self._planned = readings("planned_review_ratio", "The share of records that the snapshot expects to doubt.")
        self._measures = readings(
            "reference_measure_ratio", "The reference's share in each bucket of a measure.", ["measure", "bucket"]
        )
        self._mix = readings(
            "reference_prediction_ratio", "The share of each served class on normal traffic.", ["class"]
        )
        self._risk = readings("reference_risk_ratio", "The reference's share in each bucket of risk.", ["bucket"])

    def show(self, snapshot: Snapshot) -> None:
        manifest = snapshot.manifest
        self._info.set({(manifest.id, manifest.judges): 1})
        self._age.set_function(lambda: {(): time.time() - manifest.created_at.timestamp()})
        self._certified.set(manifest.certified)
        self._wanted.set(manifest.policy.has_target)
        # With costs, it is the threshold on cost that moves.
        self._threshold.set({(): manifest.threshold})
        self._cost_threshold.set({})
        moving, own = (
            (self._threshold, manifest.threshold)
            if manifest.cost_threshold is None
            else (self._cost_threshold, manifest.cost_threshold)
        )
        moving.set_function(lambda: {(): own if (moved := self.moved_threshold(snapshot)) is None else moved})
        self._planned.set({(): manifest.expected.review_rate})
        mix = snapshot.columns.predictions if snapshot.columns else {}
        self._mix.set({(name,): share for name, share in mix.items() if name in manifest.classes})
        shares: dict[tuple[str, ...], float] = {}
        for signal, quantiles in snapshot.baseline.quantiles.items():
            counts = bucket_counts(signal, observable(signal, quantiles)) / len(quantiles)
            shares |= {(signal, bucket): share for bucket, share in zip(bucket_names(signal), counts, strict=True)}
        self._risk.set({key[1:]: share for key, share in shares.items() if key[0] == "risk"})
        self._measures.set({key: share for key, share in shares.items() if key[0] not in ("risk", "distance")})
