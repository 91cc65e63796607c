"""Whether a candidate may replace the snapshot in use. Being certified is never a reason to prefer one."""

from collections.abc import Sequence

import numpy as np

from monitor.formats.base import Record
from monitor.messages.batching import batch_of_records
from reference.core.values import objects
from reference.fitting.fit import score_in_chunks
from reference.snapshot.snapshot import Snapshot
from reference.stats.risk_coverage import advantage, augrc

_LEAST_ROWS, _LEAST_ERRORS = 50, 5
_SIGNIFICANT = 2.33  # standard errors: one-sided 1%


def objection(candidate: Snapshot, active: Snapshot, held_out: Sequence[tuple[Record, str]] = ()) -> str | None:
    """`held_out` has the newest audit records with their labels. The candidate has not seen them."""
    ours, theirs = candidate.manifest.inputs, active.manifest.inputs
    if held_out:  # they suit the candidate, which shows that traffic has the outputs that it needs
        theirs = theirs.model_copy(update={"outputs": ours.outputs})
    if conflict := ours.conflict_with(theirs):
        return f"its input schema is incompatible: {conflict}"

    fitted = set(active.scorer.row_names.tolist())
    unseen = [(record, label) for record, label in held_out if record.id.encode() not in fitted]
    batches = [batch_of_records([record for record, _ in unseen], one.manifest.inputs) for one in (candidate, active)]
    valid = batches[0].valid & batches[1].valid
    if valid.sum() < _LEAST_ROWS:
        return None
    labels, results = objects([label for _, label in unseen])[valid], []
    for snapshot, batch in zip((candidate, active), batches, strict=True):
        doubts, predictions, _ = score_in_chunks(snapshot.scorer, batch[valid])
        results.append((doubts.risk, predictions != labels))
    (new, new_wrong), (old, old_wrong) = results
    if np.sum(new_wrong) < _LEAST_ERRORS or advantage(old, new, old_wrong, other_wrong=new_wrong) < _SIGNIFICANT:
        return None
    return (
        f"it ranks errors significantly worse on the newest {len(labels)} audit labels: "
        f"AUGRC {augrc(new, new_wrong):.4f} against {augrc(old, old_wrong):.4f} for {active.manifest.id}"
    )
