"""One prediction, however it arrived."""

from typing import Any

import msgspec
import numpy as np

from monitor.transport.base import Message
from reference.core import MAX_NAME_LENGTH, Floats, InputError, Ints, as_id, quoted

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
