"""The message on the labels topic: a true class, the withdrawal of one, or an order to erase a record."""

from datetime import UTC, datetime
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType

from monitor.messages.parsing import parse_as
from monitor.messages.record import CarriesRecord, checked_id
from reference.core import MAX_NAME_LENGTH, InputError, as_name

MAX_NOTE_LENGTH = 2_000
Name = Annotated[str, Meta(max_length=MAX_NAME_LENGTH)]


class Label(Struct, CarriesRecord, kw_only=True, omit_defaults=True):
    id: Any
    digest: Any = None
    label: Name | bool | int | float | UnsetType | None = UNSET
    reviewer: Name | int | None = None
    labeled_at: datetime | None = None
    note: Any = None  # once read, text or None. What else it holds was always ignored.
    erase: bool = False
    opinion: bool = False  # a reading of its own, which replaces no other
    # A label for a record that never went to review brings the record with it.
    features: dict[str, Any] | list[Any] | None = None
    feature_names: list[str] | None = None
    prediction: Any = None
    probabilities: Any = None
    confidence: Any = None
    model_version: Name | int | float | None = None
    context: Any = None
    withheld: list[str] | None = None

    @classmethod
    def read(cls, value: bytes) -> "Label":
        label = parse_as(cls, value)
        label.id = checked_id(label.id, "id")
        if label.id is None:
            raise InputError('"id" is empty')
        if label.label is UNSET and not label.erase:
            raise InputError('"label" is missing; null withdraws one')
        if label.opinion and as_name(label.reviewer) is None:
            raise InputError('an "opinion" needs its "reviewer"')
        if isinstance(label.features, list) and label.feature_names and len(label.features) != len(label.feature_names):
            raise InputError('"features" and "feature_names" differ in length')
        if label.labeled_at and label.labeled_at.tzinfo is None:
            label.labeled_at = label.labeled_at.replace(tzinfo=UTC)
        label.note = label.note.strip()[:MAX_NOTE_LENGTH] or None if isinstance(label.note, str) else None
        return label
