"""Metrics of refreshing."""

from monitor.metrics import Registry


class RefreshMetrics:
    def __init__(self, registry: Registry) -> None:
        counters, readings = registry.counters, registry.readings
        self.refreshes = counters("refreshes", "Fits, by outcome.", "outcome", ("promoted", "held", "failed"))
        self.refresh_failing = registry.gauge("refresh_failing", "1 if the latest refresh failed.")
        self.refresh_held = registry.gauge("refresh_held", "1 while the latest candidate is not activated.")
        self.refreshed_at = readings(
            "refresh_success_timestamp_seconds", "When a refresh last succeeded, or found nothing new."
        )
        self.refresh_interval = readings("refresh_interval_seconds", "The time between scheduled refreshes.")
        self.first_labels = readings("bootstrap_labels_needed", "Audits to label before the first fit on labels.")
        self.version_labels = readings(
            "version_labels_needed", "Random labels that a version lacks for a snapshot.", ["model_version"]
        )
