"""A record's nearest labeled rows, with their features as far as the snapshot can give them back."""

import numpy as np

from monitor.messages.batching import batch_of_records
from monitor.messages.review import Neighbour, Review
from reference.offline import ROW_ID_PREFIX
from reference.serving import Snapshot, Value


def neighbours_of(review: Review, snapshot: Snapshot | None) -> list[tuple[Neighbour, dict[str, Value]]]:
    """They are searched again if possible, since the snapshot has taken in labels while the record waited."""
    if snapshot is None:
        return [(neighbour, {}) for neighbour in review.neighbours or ()]
    found, same_rows = review.neighbours or [], review.snapshot == snapshot.manifest.id
    if review.complete and (batch := batch_of_records([review.record()], snapshot.manifest.inputs)).valid.all():
        (rows,) = snapshot.nearest_rows(snapshot.judge(batch, batch.valid)[1], np.arange(1))
        found, same_rows = [Neighbour(*row) for row in rows], True
    return [
        # A row number in another snapshot may be another row.
        (one, snapshot.row_values(one.id) if same_rows or not one.id.startswith(ROW_ID_PREFIX) else {})
        for one in found
        if one.id != review.id
    ]
