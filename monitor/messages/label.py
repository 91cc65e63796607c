"""The message on the labels topic: a true class, the withdrawal of one, or an order to erase a record."""

from datetime import UTC, datetime
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType

from monitor.messages.carried import CarriesRecord
from monitor.messages.parsing import parse_as
from monitor.messages.record import checked_id
from reference.core import MAX_NAME_LENGTH, InputError

Name = Annotated[str, Meta(max_length=MAX_NAME_LENGTH)]


class Label(Struct, CarriesRecord, kw_only=True, omit_defaults=True):
    id: Any
    label: Name | bool | int | float | UnsetType | None = UNSET
    reviewer: Name | int | None = None
    labeled_at: datetime | None = None
    erase: bool = False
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
        if isinstance(label.features, list) and label.feature_names and len(label.features) != len(label.feature_names):
            raise InputError('"features" and "feature_names" differ in length')
        if label.labeled_at and label.labeled_at.tzinfo is None:
            label.labeled_at = label.labeled_at.replace(tzinfo=UTC)
        return label
