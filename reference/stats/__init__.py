"""Statistics on plain arrays."""

from reference.stats.audit import Audits, blocks
from reference.stats.canary import MOST_COMPARED, Answers, CanaryVerdict, Comparison, ModelVersion, compare_versions
from reference.stats.estimate import FadingMean, Interval, Stratum, corrected_error, share_interval
from reference.stats.risk_coverage import advantage, augrc

__all__ = [
    "MOST_COMPARED",
    "Answers",
    "Audits",
    "CanaryVerdict",
    "Comparison",
    "FadingMean",
    "Interval",
    "ModelVersion",
    "Stratum",
    "advantage",
    "augrc",
    "blocks",
    "compare_versions",
    "corrected_error",
    "share_interval",
]
