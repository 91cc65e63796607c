"""Metrics of the snapshots in use, which every role exports."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from monitor.metrics import Registry
from monitor.metrics.histograms import bucket_counts, bucket_names, observable
from monitor.snapshots.in_use import NO_VERSION, InUse
from reference.serving import Snapshot


class SnapshotMetrics:
    def __init__(self, registry: Registry) -> None:
        readings, self.monitor = registry.readings, registry.monitor
        self.moved_threshold: Callable[[Snapshot], float | None] = lambda _: None  # a worker sets this
        self.load_failures = registry.counter("snapshot_load_failures", "Failed attempts to follow the store.")
        self._info = readings("snapshot_info", "The snapshot in use.", ["snapshot", "judges"])
        self._age = readings("snapshot_age_seconds", "Time since the snapshot in use was fitted.")
        self._certified = registry.gauge("certified", "1 if the snapshot's error targets are certified.")
        self._wanted = registry.gauge("certificate_wanted", "1 if the snapshot was fitted with an error target.")
        self._threshold = readings("risk_threshold", "The highest risk that is accepted.")
        self._cost_threshold = readings("cost_threshold", "With costs: the highest expected cost that is accepted.")
        self._planned = readings("planned_review_ratio", "The share of records that the snapshot expects to doubt.")
        self._error = readings("reference_error_ratio", "The model's error on the labeled rows of the snapshot.")
        self._measures = readings(
            "reference_measure_ratio", "The reference's share in each bucket of a measure.", ["measure", "bucket"]
        )
        self._mix = readings(
            "reference_prediction_ratio", "The share of each served class on normal traffic.", ["class"]
        )
        self._risk = readings("reference_risk_ratio", "The reference's share in each bucket of risk.", ["bucket"])
        version = ["model_version"]
        self._versions = readings("version_snapshot_info", "A version's own snapshot.", [*version, "snapshot"])
        self._version_certified = readings("version_certified", "1 if a version's targets are certified.", version)
        self._version_risk = readings("version_risk_threshold", "A version's highest accepted risk.", version)
        self._version_cost = readings("version_cost_threshold", "With costs: its highest accepted cost.", version)
        self._learned = readings("correction_labels", "The labels that a version's risk is corrected by.", version)

    def show(self, in_use: InUse) -> None:
        self._learned.set({(name or NO_VERSION,): own.labels for (_, name), own in in_use.corrections.items()})
        self._show_main(in_use.main)
        own = {(name or NO_VERSION,): snapshot for name, snapshot in in_use.by_version.items()}
        self._versions.set({(*key, snapshot.manifest.id): 1 for key, snapshot in own.items()})
        self._version_certified.set({key: snapshot.manifest.certified for key, snapshot in own.items()})
        for risk, cost, snapshots in (
            (self._threshold, self._cost_threshold, {(): in_use.main}),
            (self._version_risk, self._version_cost, own),
        ):
            risk.set_function(partial(self._thresholds, snapshots, of_cost=False))
            cost.set_function(partial(self._thresholds, snapshots, of_cost=True))

    def _thresholds(self, snapshots: Mapping[Any, Snapshot], *, of_cost: bool) -> dict[tuple[str, ...], float]:
        """With costs, it is the threshold on cost that moves."""
        found = {}
        for key, snapshot in snapshots.items():
            manifest = snapshot.manifest
            if (own := manifest.cost_threshold if of_cost else manifest.threshold) is not None:
                moved = self.moved_threshold(snapshot) if of_cost == (manifest.cost_threshold is not None) else None
                found[key] = own if moved is None else moved
        return found

    def _show_main(self, snapshot: Snapshot) -> None:
        manifest = snapshot.manifest
        self._info.set({(manifest.id, manifest.judges): 1})
        self._age.set_function(lambda: {(): time.time() - manifest.created_at.timestamp()})
        self._certified.set(manifest.certified)
        self._wanted.set(manifest.policy.has_target)
        self._planned.set({(): manifest.expected.review_rate})
        self._error.set(
            {(): manifest.expected.error} if (manifest.rests_on, manifest.judges) == ("labels", "model") else {}
        )
        mix = snapshot.columns.predictions if snapshot.columns else {}
        self._mix.set({(name,): share for name, share in mix.items() if name in manifest.classes})
        shares: dict[tuple[str, ...], float] = {}
        for signal, quantiles in snapshot.baseline.quantiles.items():
            counts = bucket_counts(signal, observable(signal, quantiles)) / len(quantiles)
            shares |= {(signal, bucket): share for bucket, share in zip(bucket_names(signal), counts, strict=True)}
        self._risk.set({key[1:]: share for key, share in shares.items() if key[0] == "risk"})
        self._measures.set({key: share for key, share in shares.items() if key[0] not in ("risk", "distance")})
