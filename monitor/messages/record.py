"""One prediction, however it arrived."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from msgspec import UNSET

from monitor.transport.base import Message
from reference.core import (
    MAX_NAME_LENGTH,
    Cells,
    Floats,
    InputError,
    Ints,
    as_category,
    as_id,
    as_name,
    as_names,
    objects,
    quoted,
)

REPLAYED_ID_HEADER = "hardness-id"


class Position(msgspec.Struct):
    """The `source` of a review message or a dead letter."""

    topic: str
    partition: int
    offset: int
    timestamp: int

    @classmethod
    def of(cls, message: Message) -> "Position":
        return cls(message.topic, message.partition, message.offset, message.timestamp)

    def __str__(self) -> str:
        return f"{self.topic}:{self.partition}:{self.offset}"


def default_id(message: Message) -> str:
    """The id of a record that has none: its position, or the position that it had before a replay."""
    for name, value in message.headers:
        if name == REPLAYED_ID_HEADER and value and len(value) <= 2 * MAX_NAME_LENGTH:
            return value.decode(errors="replace")
    return f"{message.topic}:{message.partition}:{message.offset}"


_YEAR_2000 = 946_684_800


class Record(msgspec.Struct, gc=False):
    """One prediction. The envelope is checked; the values are as sent, for the snapshot to judge."""

    id: str
    features: dict[str, Any] | list[Any]
    prediction: Any = None
    probabilities: Any = None
    confidence: Any = None
    model_version: str | None = None
    context: Any = None
    origin: tuple[Message, ...] = ()  # the first holds the features; empty for an HTTP request


def own_times(timestamps: Ints, scored_at: float) -> Floats:
    """A record's time is that of its message, or when it was scored if that is absent or absurd. In seconds."""
    times = timestamps / 1000
    return np.where((times < _YEAR_2000) | (times > scored_at + 86_400), scored_at, times)


def checked_id(value: Any, field: str) -> str | None:
    """A message's id or version as it was sent, or None if there is none. Raises `InputError`."""
    if value is not None and type(value) not in (str, int, float):
        raise InputError(f'"{field}" must be text or a number, not {kind(value)}')
    text = as_id(value)
    if text and len(text) > MAX_NAME_LENGTH:
        raise InputError(f'"{field}" is longer than {MAX_NAME_LENGTH} characters', got=quoted(text))
    return text


def kind(value: Any) -> str:
    kinds = {dict: "an object", list: "an array", str: "text", bool: "true or false", type(None): "null"}
    return kinds.get(type(value), "a number")


class CarriesRecord:
    __slots__ = ()

    @property
    def complete(self: Any) -> bool:
        """Withheld features would pass for missing ones, so such a record cannot be fitted."""
        return isinstance(self.features, dict | list) and not {"features", "probabilities"} & set(self.withheld or ())

    def record(self: Any) -> Record:
        features = self.features or {}
        if isinstance(features, list) and self.feature_names and len(features) == len(self.feature_names):
            features = dict(zip(self.feature_names, features, strict=True))
        prediction, probabilities, confidence, context = (
            None if part is UNSET else part
            for part in (self.prediction, self.probabilities, self.confidence, self.context)
        )
        return Record(self.id, features, prediction, probabilities, confidence, as_name(self.model_version), context)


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
