"""The curator's metrics: of labels and the audit, of the reviewers' work, and of each version of the model."""

import logging
from collections.abc import Sequence
from typing import get_args

from monitor.messages.decision import REASONS
from monitor.metrics import Histograms, Registry
from monitor.snapshots.follower import NO_VERSION
from reference.core import quoted
from reference.stats import Comparison, ComparisonResult

log = logging.getLogger(__name__)
FORGOTTEN = ("audit", "review", "unmatched_label", "bulk_label", "review_label", "audit_label")


class CuratorMetrics:
    def __init__(self, registry: Registry) -> None:
        counters, readings = registry.counters, registry.readings
        outcomes = ("labeled", "withdrawn", "erased", "ignored", "invalid")
        self.labels = counters(
            "labels",
            "Messages on the labels topic: `labeled`, `withdrawn`, `erased`, `ignored` (read before, or of an erased "
            "id) or `invalid`.",
            "outcome",
            outcomes,
        )
        self.reused_ids = registry.counter("reused_ids", "Review messages whose id another stored record has.")
        self.write_failures = registry.counter("database_write_failures", "Writes that had to be tried again.")
        self.skipped = registry.counter(
            "curator_retention_skipped_records", "Reviews and labels that Kafka deleted before they were read."
        )
        self.queue = readings(
            "review_queue_records", "Records that wait for a label: `audit`, or other `review` ones.", ["kind"]
        )
        self.queue_since = readings(
            "review_queue_oldest_timestamp_seconds", "When the longest-waiting record was scored.", ["kind"]
        )
        self.audited = readings(
            "audited_accepted_records",
            "Audits of accepted records: `labeled` in the audit's window, or `unlabeled` (skipped in it, or still "
            "waiting).",
            ["state"],
        )
        self.audit_error = readings(
            "audited_error_ratio",
            "The error among audits of accepted records: `observed`, and a 95% interval. `lower` takes skipped audits "
            "as right, and `upper` as wrong. `upper` is 1 while audits wait and labels are too few.",
            ["bound"],
        )
        self.audit_state = readings(
            "audit_state",
            "1 for what the labeled audits say now: `within_target`, `unproven` (the interval reaches above it), "
            "`above_target`, `measured` (there is no target) or `too_few_labels`. Absent with `policy.shadow`.",
            ["state"],
        )
        self.corrected = readings(
            "corrected_error_ratio",
            "The headline: the error of `all` or `accepted` records, by audits or outcomes. `estimate`, and a 95% "
            "interval from `lower` to `upper`. Absent without either.",
            ["records", "bound"],
        )
        self.rests_on = readings(
            "error_basis_info",
            "1 for what the headline rests on: `outcomes`, `checked_readings` (audits, with reviewers' mistakes "
            "allowed for) or `readings` (unchecked labels).",
            ["rests_on"],
        )
        self.until = readings("error_timestamp_seconds", "The time of the newest record behind the headline.")
        self.dropped = registry.counter(
            "thinned_audits", "Audits that were dropped from the queue, to suit the reviewers' pace."
        )
        self.forgotten = registry.grid(
            "forgotten_records",
            "Dropped from the database for `age` or `size`: an unlabeled `audit` or `review`; an `unmatched_label`, "
            "`bulk_label`, `review_label` or `audit_label`.",
            kind=FORGOTTEN,
            cause=("age", "size"),
        )
        self.unused = readings(
            "unused_labels",
            "Stored labels that are not fitted: `unmatched` (no such record), `ambiguous` (several), `unknown_class`, "
            "`unusable` (its features are withheld or do not fit), `suspect` (hit by an incident) or `max_rows`.",
            ["reason"],
        )
        self.target = readings("error_target_ratio", "`policy.max_error`, if it is set.")
        self.target_broken = registry.gauge("error_target_broken", "1 while the audit shows error above the target.")


class CaseMetrics:
    def __init__(self, registry: Registry, *, is_on: bool) -> None:
        self.open = registry.readings("open_cases", "Cases that wait for a reviewer or their deadline.")
        self.sent = registry.grid(
            "decisions",
            "Decisions that Kafka has acknowledged. Only a fallback has a `reason`.",
            decided_by=(),
            reason=(),
        )
        for key in [("model", ""), ("reviewer", ""), *(("fallback", reason) for reason in REASONS)] * is_on:
            self.sent(*key)
        self.seconds = Histograms(
            registry,
            "case_duration_seconds",
            "From a record's time to the decision on it, for the cases that waited.",
            ["wait"] * is_on,
        )


class DeskMetrics:
    def __init__(self, registry: Registry) -> None:
        readings = registry.readings
        kinds = ("label", "withdrawal", "cannot_tell", "second", "skip")
        self.answers = registry.counters(
            "review_answers",
            "Answers given on the site or in Label Studio: `label`, `withdrawal`, `cannot_tell`, `second` (reading) "
            "or `skip`.",
            "kind",
            kinds,
        )
        self.capacity = readings(
            "review_capacity_records",
            "With `policy.reviews_per_day`: that number (`day`), and what is `left` of it today.",
            ["part"],
        )
        self.expired = registry.counter(
            "expired_reviews", "Doubtful records that left the queue unanswered, after `review.max_wait_days`."
        )
        self.unsent = registry.gauge("unsent_labels", "Labels that are stored, and that Kafka has not acknowledged.")
        self.disputed = registry.gauge("disputed_labels", "Records on which two reviewers disagree, not yet settled.")
        self.bridge_up = readings("label_studio_up", "1 if the latest exchange with Label Studio worked.")


class VersionMetrics:
    def __init__(self, registry: Registry) -> None:
        readings, version, both = registry.readings, ["model_version"], ["model_version", "baseline"]
        self.audit_error = readings(
            "version_audited_error_ratio",
            "A version's error among its recent audits of `all` or `accepted` records: `observed`, `lower` and "
            "`upper`. Absent with under 30 labels.",
            [*version, "records", "bound"],
        )
        self.target_broken = readings(
            "version_error_target_broken", "1 while a version's audits show error above the target.", version
        )
        self._result = readings(
            "canary_verdict",
            "The result of comparing a version with the older one, which `baseline` names: 1 for one of `better`, "
            "`worse` and `too_early`.",
            [*both, "verdict"],
        )
        self._pairs = readings("canary_pairs", "The labeled pairs behind a comparison.", both)
        self._error = readings(
            "canary_error_difference_ratio",
            "A version's error less the older one's: `observed`, `lower` and `upper`. Absent without a pair.",
            [*both, "bound"],
        )
        self._cost = readings(
            "canary_cost_difference",
            "With costs: a version's cost of errors less the older one's, for one record.",
            [*both, "bound"],
        )
        self._worse: set[str | None] = set()
        self.comparisons: list[Comparison] = []

    def show_comparisons(self, comparisons: Sequence[Comparison]) -> None:
        self.comparisons = list(comparisons)
        own = {(one.canary or NO_VERSION, one.baseline or NO_VERSION): one for one in comparisons}
        self._result.set(
            {
                (*key, word.replace(" ", "_")): word == one.verdict
                for key, one in own.items()
                for word in get_args(ComparisonResult)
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
