"""Statistics on plain arrays."""

from reference.stats.audit import (
    DETECTOR_AUDITS,
    LEAST_LABELS,
    MOSTLY_OUTCOMES,
    AuditState,
    Blocks,
    LiveCheck,
    Totals,
    forgotten,
    live_check,
    look_random,
    mostly_answered,
    observed_errors,
    target_broken,
    window_of,
)
from reference.stats.canary import MOST_COMPARED, Comparison, ComparisonResult, ModelVersion, by_age, compare_versions
from reference.stats.estimate import FadingMean, Interval, share_interval
from reference.stats.headline import Evidence, Headline, best_headline
from reference.stats.readings import Mistakes, Readings, accuracies, is_checked, plausible_truths
from reference.stats.risk_coverage import advantage, augrc
from reference.stats.sample import Sample, graded, usable_labels, without_outcomes

__all__ = [
    "DETECTOR_AUDITS",
    "LEAST_LABELS",
    "MOSTLY_OUTCOMES",
    "MOST_COMPARED",
    "AuditState",
    "Blocks",
    "Comparison",
    "ComparisonResult",
    "Evidence",
    "FadingMean",
    "Headline",
    "Interval",
    "LiveCheck",
    "Mistakes",
    "ModelVersion",
    "Readings",
    "Sample",
    "Totals",
    "accuracies",
    "advantage",
    "augrc",
    "best_headline",
    "by_age",
    "compare_versions",
    "forgotten",
    "graded",
    "is_checked",
    "live_check",
    "look_random",
    "mostly_answered",
    "observed_errors",
    "plausible_truths",
    "share_interval",
    "target_broken",
    "usable_labels",
    "window_of",
    "without_outcomes",
]
