"""One prediction, however it arrived, and what tells it from others: its id and its digest.

The first half of a digest covers the features that the reference has, and the second half all of them. So two versions
of a model that are sent one record, each with further features of its own, agree in the first half: the *stem*.
"""

import hashlib
import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import UNSET

from monitor.settings import PrivacySettings
from monitor.transport.base import Message
from reference.core import (
    MAX_NAME_LENGTH,
    Cells,
    Floats,
    InputError,
    Ints,
    Schema,
    as_category,
    as_id,
    as_name,
    kind,
    objects,
    quoted,
)
from reference.offline import TRAINING_ID_PREFIX

STEM_BITS = 32  # a digest, shifted by so many, is its stem
NO_DIGEST = 0  # of a label that names none
DIGEST = "[0-7][0-9a-f]{15}"  # as text

Features = dict[str, Any] | list[Any]
_sorted_json = msgspec.json.Encoder(order="sorted").encode


class Position(msgspec.Struct, gc=False):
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
    """The id of a record that has none."""
    return f"{message.topic}:{message.partition}:{message.offset}"


def has_own_id(record: "Record") -> bool:
    """The rows of a message without one are named by its position and their number."""
    return not record.origin or default_id(record.origin[0]) not in (record.id, record.id.rpartition(":")[0])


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
    deadline: Any = None
    origin: tuple[Message, ...] = ()  # the first holds the features; empty for an HTTP request


class RecordKey(NamedTuple):
    id: str
    digest: int = NO_DIGEST

    def row_name(self, *, is_first: bool) -> str:
        """Among a snapshot's rows, where no two may have the same."""
        return self.id if is_first else f"{self.id}#{digest_text(self.digest)}"


def id_of_row(name: str) -> str:
    return re.sub(f"#{DIGEST}$", "", name.removeprefix(TRAINING_ID_PREFIX))


def id_digest(record_id: str) -> bytes:
    """What stays of an erased id, so that nothing brings its records back."""
    return hashlib.sha256(record_id.encode()).digest()[:16]


def id_spellings(name: str) -> set[str]:
    """Of an id in a file. An export may have written 12 as 12.0."""
    return {name, as_name(name) or name}


def is_erased(row: str, erased: Collection[bytes]) -> bool:
    """By a row's name in a file or a snapshot."""
    return any(id_digest(spelling) in erased for spelling in {row, *id_spellings(id_of_row(row))})


def digest_text(digest: int) -> str:
    return f"{digest:016x}"


def read_digest(text: Any) -> int:
    """Any other text is no digest of ours, and names no record."""
    return int(text, 16) if isinstance(text, str) and re.fullmatch(DIGEST, text) else NO_DIGEST


def digests_of(records: Sequence[Record], own: Schema, shared: Schema, secret: bytes) -> Ints:
    """`own` names the places of an array, and `shared` is the reference's. Without features, the context counts.

    Without a `secret`, a reader could find a hidden value by trying each.
    """
    known, found = set(shared.positions), []
    folded, fresh = set(map(str.casefold, known)), hashlib.blake2b(digest_size=8, key=secret).copy

    def hashed(*content: Any) -> bytes:
        (state := fresh()).update(_sorted_json(content))
        return state.digest()

    for record in records:
        features = named(record.features, own)
        whole = hashed(record.id, features or record.context)
        if isinstance(features, dict) and not features.keys() <= known:
            part = {name: value for name, value in features.items() if name.casefold() in folded}
            whole = hashed(record.id, part)[:4] + whole[4:] if part else whole
        found.append(whole)
    digests: Ints = np.frombuffer(b"".join(found), ">i8").astype(np.int64) & (2**63 - 1)
    return digests


def content_of(record: Record, schema: Schema, secret: bytes) -> int | None:
    """The same for records that show a reviewer the same, but for their id. None if they show nothing."""
    parts = [
        {key: value for key, value in part.items() if value not in (record.id, record.deadline or record.id)}
        if isinstance(part, dict)
        else part
        for part in (named(record.features, schema), record.context)
    ]
    return (
        int.from_bytes(hashlib.blake2b(_sorted_json(parts), digest_size=8, key=secret).digest()) >> 1
        if any(parts)
        else None
    )


def named(features: Features, schema: Schema) -> Features:
    """An array stays one only if it does not fit the schema."""
    if isinstance(features, dict):
        return features
    if len(features) == len(schema.positions):
        return dict(zip(schema.positions, features, strict=True))
    return {schema.positions[0]: features} if len(schema.positions) == len(schema.embeddings) == 1 else features


def numbered(features: Features) -> dict[str, Any]:
    """Where there is no schema to name an array's places."""
    return features if isinstance(features, dict) else {f"x{at}": value for at, value in enumerate(features)}


def redacted(features: Features, privacy: PrivacySettings) -> Features:
    """Of named features, those that may leave the worker."""
    if privacy.features is None:
        return features
    pairs = features.items() if isinstance(features, dict) else ()
    return {name: value for name, value in pairs if name.casefold() in privacy.allowed}


def own_times(timestamps: Ints, scored_at: float) -> Floats:
    """A record's time is that of its message, or when it was scored if that is absent or absurd. In seconds."""
    times = timestamps / 1000
    return np.where(is_absurd(times, scored_at), scored_at, times)


def is_absurd(time: Any, scored_at: float) -> Any:
    """For one time or an array."""
    return (time < _YEAR_2000) | (time > scored_at + 86_400)


def checked_id(value: Any, field: str) -> str | None:
    """A message's id or version as it was sent, or None if there is none. Raises `InputError`."""
    if value is not None and type(value) not in (str, int, float):
        raise InputError(f'"{field}" must be text or a number, not {kind(value)}')
    text = as_id(value)
    if text and len(text) > MAX_NAME_LENGTH:
        raise InputError(f'"{field}" is longer than {MAX_NAME_LENGTH} characters', got=quoted(text))
    return text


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


MOST_SEGMENTS = 20
"""Values of a segment that have series of their own. Past it: the rest count as `(other)`."""
OTHER, MISSING = "(other)", "(missing)"
_LONGEST = 64


def segment_values(
    records: Sequence[Record], column: str, privacy: PrivacySettings, schema: Schema | None = None
) -> Cells:
    """From `context` if it has that key, or else from the features. A hidden value is missing."""

    def value(record: Record) -> str:
        features = named(record.features, schema) if schema else record.features
        places = record.context if privacy.context else None, features if privacy.shows([column]) else None
        cell = next((own[column] for own in places if isinstance(own, dict) and own.get(column) is not None), None)
        return (as_category(cell) or MISSING)[:_LONGEST]

    return objects(list(map(value, records)))
