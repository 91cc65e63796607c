"""A record's nearest labeled rows, with their features as far as the snapshot can give them back."""

import math
from typing import Any, NamedTuple

import numpy as np

from monitor.messages.batching import batch_of_records
from monitor.messages.review import Neighbour, Review
from reference.data.rows import ROW_ID_PREFIX
from reference.scoring.verdicts import nearest_rows
from reference.snapshot.snapshot import Snapshot


class Value(NamedTuple):
    value: Any  # None if the row lacked it
    spread: float | None = None  # of a number: its standard deviation in the reference


def neighbours_of(review: Review, snapshot: Snapshot | None) -> list[tuple[Neighbour, dict[str, Value]]]:
    """They are searched again if possible, since the snapshot has taken in labels while the record waited."""
    if snapshot is None:
        return [(neighbour, {}) for neighbour in review.neighbours]
    found, same_rows = review.neighbours, review.snapshot == snapshot.manifest.id
    if review.complete and (batch := batch_of_records([review.record()], snapshot.manifest.inputs)).valid.all():
        (rows,) = nearest_rows(snapshot.scorer, snapshot.scorer.score(batch), np.arange(1))
        found, same_rows = [Neighbour(*row) for row in rows], True
    return [
        # A row number in another snapshot may be another row.
        (one, _features(snapshot, one.id) if same_rows or not one.id.startswith(ROW_ID_PREFIX) else {})
        for one in found
        if one.id != review.id
    ]


def _features(snapshot: Snapshot, name: str) -> dict[str, Value]:
    """Undoes the encoding. Embeddings, numbers scaled to unit length and rare categories cannot be recovered."""
    scorer, schema = snapshot.scorer, snapshot.manifest.inputs
    encoder, index = scorer.encoder, scorer.witnesses.measures.index
    rows = np.flatnonzero(scorer.row_names == name.encode())
    if not len(rows):
        return {}
    point, width = index.points[np.argmax(index.rows == rows[0])].astype(float), len(encoder.centre)
    missing = set(encoder.flagged[point[width : width + len(encoder.flagged)] > 0].tolist())
    features = {}
    for at, feature in enumerate(schema.numbers if 0 not in encoder.unit_spans[:, 0] else ()):
        scale, value = float(encoder.scale[at]), float(point[at])
        if encoder.distance != "gower":  # stored in 32 bits, so the digits beyond those are noise
            noise = 2e-7 * scale * max(1, abs(value))
            value = round(value * scale + float(encoder.centre[at]), -math.ceil(math.log10(noise))) + 0.0
        features[feature] = Value(None if at in missing else value, scale)
    for feature, categories in zip(schema.texts, encoder.categories, strict=True):
        columns = point[encoder.owners == schema.names.index(feature)]
        rank = int(columns.argmax())
        if columns.any() and (rank < len(columns) - 1 or len(columns) == len(categories)):
            features[feature] = Value(categories[rank])
    return features
