"""Statistics on plain arrays."""

from reference.stats.audit import (
    DETECTOR_AUDITS,
    LEAST_LABELS,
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
from reference.stats.canary import MOST_COMPARED, CanaryVerdict, Comparison, ModelVersion, by_age, compare_versions
from reference.stats.estimate import FadingMean, share_interval
from reference.stats.risk_coverage import advantage, augrc
from reference.stats.sample import Sample, graded, usable_labels

__all__ = [
    "DETECTOR_AUDITS",
    "LEAST_LABELS",
    "MOST_COMPARED",
    "AuditState",
    "Blocks",
    "CanaryVerdict",
    "Comparison",
    "FadingMean",
    "LiveCheck",
    "ModelVersion",
    "Sample",
    "Totals",
    "advantage",
    "augrc",
    "by_age",
    "compare_versions",
    "forgotten",
    "graded",
    "live_check",
    "look_random",
    "mostly_answered",
    "observed_errors",
    "share_interval",
    "target_broken",
    "usable_labels",
    "window_of",
]
