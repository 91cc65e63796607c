"""A record's segment: its value in a column that the user has named."""

from collections.abc import Sequence
from typing import Any

from monitor.messages.record import Record
from reference.core import Cells, as_category, as_names, objects

MOST_SEGMENTS, OTHER, MISSING = 20, "(other)", "(missing)"
_LONGEST = 64


def segment_values(records: Sequence[Record], column: str, positions: Sequence[str] = ()) -> Cells:
    """From `context` if it has that key, or else from the features."""
    place = positions.index(column) if column in positions else None

    def value(record: Record) -> Any:
        features = record.features
        if isinstance(record.context, dict) and (found := record.context.get(column)) is not None:
            return found
        if isinstance(features, dict):
            return features.get(column)
        return features[place] if place is not None and len(features) == len(positions) else None

    return as_names(objects([value(one) for one in records]), lambda cell: (as_category(cell) or MISSING)[:_LONGEST])
