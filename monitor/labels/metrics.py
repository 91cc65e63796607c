"""Metrics of labels and the audit."""

from monitor.labels.retention import KINDS
from monitor.metrics import Registry


class CuratorMetrics:
    def __init__(self, registry: Registry) -> None:
        counters, readings = registry.counters, registry.readings
        outcomes = ("labeled", "withdrawn", "erased", "ignored", "invalid")
        self.labels = counters("labels", "Messages on the labels topic, by what they did.", "outcome", outcomes)
        self.reused_ids = registry.counter("reused_ids", "Review messages whose id was seen with other features.")
        self.write_failures = registry.counter("database_write_failures", "Writes that had to be tried again.")
        self.skipped = registry.counter(
            "curator_retention_skipped_records", "Reviews and labels that Kafka deleted before they were read."
        )
        self.queue = readings("review_queue_records", "Records waiting for a label.", ["kind"])
        self.queue_since = readings(
            "review_queue_oldest_timestamp_seconds", "When the longest-waiting record was scored.", ["kind"]
        )
        self.audited = readings("audited_accepted_records", "The recent audits behind the interval.", ["state"])
        self.audit_error = readings(
            "audited_error_ratio", "Error among audited accepted records: a 95% interval, and as labeled.", ["bound"]
        )
        self.audit_state = readings("audit_state", "1 for what the labeled audits say now.", ["state"])
        self.corrected = readings(
            "corrected_error_ratio", "The mean risk corrected by labels, with a 95% interval.", ["records", "bound"]
        )
        self.thinned = registry.counter("thinned_audits", "Audits taken out of the queue to suit the reviewers' pace.")
        self.forgotten = registry.grid(
            "forgotten_records", "Records and labels dropped from the database.", kind=KINDS, cause=("age", "size")
        )
        self.unused = readings("unused_labels", "Stored labels that are not fitted.", ["reason"])
        self.target = readings("error_target_ratio", "policy.max_error.")
        self.target_broken = registry.gauge("error_target_broken", "1 while the audit shows error above max_error.")
