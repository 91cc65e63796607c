"""Whether a candidate may replace the snapshot in use. Being certified is never a reason to prefer one."""

from collections.abc import Sequence

import numpy as np

from monitor.messages.batching import batch_of_records
from monitor.messages.record import Record
from reference.core import objects
from reference.serving import Snapshot
from reference.stats import advantage, augrc

_LEAST_ROWS, _LEAST_ERRORS = 50, 5
_SIGNIFICANT = 2.33  # standard errors: one-sided 1%


def objection(candidate: Snapshot, active: Snapshot, held_out: Sequence[tuple[Record, str]] = ()) -> str | None:
    """`held_out` has the newest audit records with their labels. The candidate has not seen them."""
    ours, theirs = candidate.manifest.inputs, active.manifest.inputs
    if held_out:  # they suit the candidate, which shows that traffic has the outputs that it needs
        theirs = theirs.model_copy(update={"outputs": ours.outputs})
    if conflict := ours.conflict_with(theirs):
        return f"its input schema is incompatible: {conflict}"

    fitted = active.row_names()
    unseen = [(record, label) for record, label in held_out if record.id not in fitted]
    batches = [batch_of_records([record for record, _ in unseen], one.manifest.inputs) for one in (candidate, active)]
    valid = batches[0].valid & batches[1].valid
    if valid.sum() < _LEAST_ROWS:
        return None
    labels, results = objects([label for _, label in unseen])[valid], []
    for snapshot, batch in zip((candidate, active), batches, strict=True):
        verdicts = snapshot.judge_all(batch[valid], valid[valid])
        results.append((verdicts.risk, verdicts.prediction != labels))
    (new, new_wrong), (old, old_wrong) = results
    if np.sum(new_wrong) < _LEAST_ERRORS or advantage(old, new, old_wrong, other_wrong=new_wrong) < _SIGNIFICANT:
        return None
    return (
        f"it ranks errors significantly worse on the newest {len(labels)} audit labels: "
        f"AUGRC {augrc(new, new_wrong):.4f} against {augrc(old, old_wrong):.4f} for {active.manifest.id}"
    )
