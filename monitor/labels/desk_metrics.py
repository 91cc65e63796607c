"""Metrics of the reviewers' work."""

from typing import get_args

from monitor.labels.answers import Kind
from monitor.metrics import Registry


class DeskMetrics:
    def __init__(self, registry: Registry) -> None:
        readings = registry.readings
        self.answers = registry.counters(
            "review_answers", "Answers given on the review site or in Label Studio.", "kind", get_args(Kind)
        )
        self.capacity = readings("review_capacity_records", "policy.reviews_per_day, and what is left today.", ["part"])
        self.expired = registry.counter("expired_reviews", "Doubtful records that waited too long, and left the queue.")
        self.unsent = registry.gauge("unsent_labels", "Labels that are stored, and that Kafka has not acknowledged.")
        self.disputed = registry.gauge("disputed_labels", "Records on which two reviewers disagree, not yet settled.")
        self.bridge_up = readings("label_studio_up", "1 if the latest exchange with Label Studio worked.")
