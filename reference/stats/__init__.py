"""Statistics on plain arrays."""

from reference.stats.audit import Audits
from reference.stats.estimate import FadingMean
from reference.stats.risk_coverage import advantage, augrc

__all__ = ["Audits", "FadingMean", "advantage", "augrc"]
