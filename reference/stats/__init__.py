"""Statistics on plain arrays."""

from reference.stats.audit import Audits, blocks
from reference.stats.binomial import share_interval
from reference.stats.estimate import FadingMean, Interval, Stratum, corrected_error
from reference.stats.risk_coverage import advantage, augrc

__all__ = [
    "Audits",
    "FadingMean",
    "Interval",
    "Stratum",
    "advantage",
    "augrc",
    "blocks",
    "corrected_error",
    "share_interval",
]
