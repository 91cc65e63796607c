"""What the labels of a first day still lack for a fit."""

from collections import Counter
from typing import NamedTuple

from monitor.snapshots.refresh.selection import VersionRows
from monitor.snapshots.refresh.stored_rows import judged
from reference.core import Schema

FIRST_AUDITS = 100  # labeled ones
_LEAST_OF_A_KIND, _TRY_AGAIN_AFTER = 5, 10


class LabelsNeeded(NamedTuple):
    labels: int  # of audits, before it is worth looking again
    reason: str = ""  # if it is not just their number


def lack(chosen: VersionRows, schema: Schema) -> LabelsNeeded | None:
    """What the labels lack for a fit."""
    rows = chosen.rows
    own = judged(rows, schema, chosen.model_version)
    if (needed := FIRST_AUDITS - int((own & rows.sampled).sum()) - len(chosen.held_out)) > 0:
        return LabelsNeeded(needed)
    if sum(count >= _LEAST_OF_A_KIND for count in Counter(rows.labels.tolist()).values()) < 2:
        return LabelsNeeded(_TRY_AGAIN_AFTER, f"Two classes need {_LEAST_OF_A_KIND} labels each.")
    if schema.outputs != "none" and (own & (rows.records.predictions != rows.labels)).sum() < _LEAST_OF_A_KIND:
        return LabelsNeeded(
            _TRY_AGAIN_AFTER, f"The labels must show at least {_LEAST_OF_A_KIND} of the model's errors."
        )
    return None
