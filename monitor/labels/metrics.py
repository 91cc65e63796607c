"""The curator's metrics: of labels and the audit, of the reviewers' work, and of each version of the model."""

import logging
from collections.abc import Sequence
from typing import get_args

from monitor.messages.decision import REASONS
from monitor.metrics import Histograms, Registry
from monitor.snapshots.follower import NO_VERSION
from reference.core import quoted
from reference.stats import CanaryVerdict, Comparison

log = logging.getLogger(__name__)
FORGOTTEN = ("audit", "review", "unmatched_label", "bulk_label", "review_label", "audit_label")


class CuratorMetrics:
    def __init__(self, registry: Registry) -> None:
        counters, readings = registry.counters, registry.readings
        outcomes = ("labeled", "withdrawn", "erased", "ignored", "invalid")
        self.labels = counters("labels", "Messages on the labels topic, by what they did.", "outcome", outcomes)
        self.reused_ids = registry.counter("reused_ids", "Review messages whose id another stored record has.")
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
            "corrected_error_ratio", "The error by the best evidence, with a 95% interval.", ["records", "bound"]
        )
        self.rests_on = readings("error_basis_info", "What the corrected error rests on.", ["rests_on"])
        self.until = readings("error_timestamp_seconds", "The time of the newest record behind it.")
        self.thinned = registry.counter("thinned_audits", "Audits taken out of the queue to suit the reviewers' pace.")
        self.forgotten = registry.grid(
            "forgotten_records", "Records and labels dropped from the database.", kind=FORGOTTEN, cause=("age", "size")
        )
        self.unused = readings("unused_labels", "Stored labels that are not fitted.", ["reason"])
        self.target = readings("error_target_ratio", "policy.max_error.")
        self.target_broken = registry.gauge("error_target_broken", "1 while the audit shows error above max_error.")


class CaseMetrics:
    def __init__(self, registry: Registry, *, is_on: bool) -> None:
        self.open = registry.readings("open_cases", "Cases that wait for a reviewer or their deadline.")
        self.sent = registry.grid("decisions", "Decisions that Kafka has acknowledged.", decided_by=(), reason=())
        for key in [("model", ""), ("reviewer", ""), *(("fallback", reason) for reason in REASONS)] * is_on:
            self.sent(*key)
        self.seconds = Histograms(
            registry, "case_duration_seconds", "From a case's record to its decision.", ["wait"] * is_on
        )


class DeskMetrics:
    def __init__(self, registry: Registry) -> None:
        readings = registry.readings
        kinds = ("label", "withdrawal", "cannot_tell", "second", "skip")
        self.answers = registry.counters(
            "review_answers", "Answers given on the review site or in Label Studio.", "kind", kinds
        )
        self.capacity = readings("review_capacity_records", "policy.reviews_per_day, and what is left today.", ["part"])
        self.expired = registry.counter("expired_reviews", "Doubtful records that waited too long, and left the queue.")
        self.unsent = registry.gauge("unsent_labels", "Labels that are stored, and that Kafka has not acknowledged.")
        self.disputed = registry.gauge("disputed_labels", "Records on which two reviewers disagree, not yet settled.")
        self.bridge_up = readings("label_studio_up", "1 if the latest exchange with Label Studio worked.")


class VersionMetrics:
    def __init__(self, registry: Registry) -> None:
        readings, version, both = registry.readings, ["model_version"], ["model_version", "baseline"]
        self.audit_error = readings(
            "version_audited_error_ratio",
            "A version's error among audits: a 95% interval.",
            [*version, "records", "bound"],
        )
        self.target_broken = readings(
            "version_error_target_broken", "1 while its audits show it above max_error.", version
        )
        self._verdict = readings("canary_verdict", "1 for what the labels say of a version.", [*both, "verdict"])
        self._pairs = readings("canary_pairs", "The labeled pairs behind the verdict.", both)
        self._error = readings("canary_error_difference_ratio", "Its error less the baseline's.", [*both, "bound"])
        self._cost = readings("canary_cost_difference", "With costs: the same for cost, a record.", [*both, "bound"])
        self._worse: set[str | None] = set()
        self.comparisons: list[Comparison] = []

    def show_comparisons(self, comparisons: Sequence[Comparison]) -> None:
        self.comparisons = list(comparisons)
        own = {(one.canary or NO_VERSION, one.baseline or NO_VERSION): one for one in comparisons}
        self._verdict.set(
            {
                (*key, word.replace(" ", "_")): word == one.verdict
                for key, one in own.items()
                for word in get_args(CanaryVerdict)
            }
        )
        self._pairs.set({key: one.paired + one.matched for key, one in own.items()})
        for series, name in ((self._error, "error"), (self._cost, "cost")):
            series.set(
                {
                    (*key, bound): value
                    for key, one in own.items()
                    if (found := getattr(one, name)) and found.difference is not None
                    for bound, value in (("observed", found.difference), ("lower", found.lower), ("upper", found.upper))
                }
            )
        worse = {one.canary: one.baseline for one in comparisons if one.verdict == "worse"}
        for canary in worse.keys() - self._worse:
            log.error(
                "The labels show that the model version %s is worse than %s.", quoted(canary), quoted(worse[canary])
            )
        self._worse = set(worse)
