"""Which audits count as normal traffic."""

import numpy as np

from reference.offline import Rows, Traffic

NORMAL_AUDITS, LEAST_NORMAL_AUDITS = 600, 300


def normal_traffic(labeled: Rows, marked: Rows) -> Traffic | None:
    """Unlabeled traffic never becomes normal by itself."""
    labeled, marked = (rows[:0] if _lacks_amounts(rows) else rows for rows in (labeled, marked))
    newer = labeled[labeled.times > marked.times.max()] if len(marked) else labeled
    if len(newer) >= LEAST_NORMAL_AUDITS:
        return Traffic(newer[-NORMAL_AUDITS:], "labeled audits")
    return Traffic(marked, "rebaseline") if len(marked) else None


def _lacks_amounts(rows: Rows) -> bool:
    """As when the amount is in a context that `privacy` keeps back. A threshold on cost cannot be set on such rows."""
    return bool(np.isnan(rows.records.amounts).any(axis=1).sum() > len(rows) / 2)
