"""The messages that the curator reads, checked at the edge."""

from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

import msgspec

from monitor.formats import parse_json
from monitor.formats.base import Record
from monitor.formats.paths import as_name as as_id
from reference.core.errors import InputError
from reference.core.limits import MAX_NAME_LENGTH
from reference.core.values import as_name

_Name = Annotated[str, msgspec.Meta(max_length=MAX_NAME_LENGTH)]


class Inputs(msgspec.Struct, kw_only=True):
    """A record, as a review message or a label carries it."""

    id: Any
    features: dict[str, Any] | list[Any] | None = None
    feature_names: list[str] | None = None
    prediction: Any = None
    probabilities: Any = None
    confidence: Any = None
    model_version: _Name | int | float | None = None
    context: Any = None
    withheld: list[str] = []

    def __post_init__(self) -> None:
        self.id = as_id(self.id, "id")
        if self.id is None:
            raise InputError('"id" is empty')
        if isinstance(self.features, list) and self.feature_names:
            self.features = dict(zip(self.feature_names, self.features, strict=True))

    @property
    def complete(self) -> bool:
        """Withheld features would pass for missing ones, so such a record cannot be fitted."""
        return self.features is not None and not {"features", "probabilities"} & set(self.withheld)

    def record(self) -> Record:
        outputs = self.prediction, self.probabilities, self.confidence, as_name(self.model_version)
        return Record(self.id, self.features or {}, *outputs, self.context)


class Neighbour(msgspec.Struct):
    id: str
    label: str
    distance: float


class Review(Inputs, kw_only=True):
    decision: str
    reasons: list[str]
    audit: bool
    risk: float
    snapshot: str
    scored_at: datetime
    measures: dict[str, float]
    neighbours: list[Neighbour] = []


class Label(Inputs, kw_only=True):
    label: _Name | bool | int | float | msgspec.UnsetType | None = msgspec.UNSET
    reviewer: _Name | int | None = None
    labeled_at: datetime | None = None
    erase: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.label is msgspec.UNSET and not self.erase:
            raise InputError('"label" is missing; null withdraws one')
        if self.labeled_at and self.labeled_at.tzinfo is None:
            self.labeled_at = self.labeled_at.replace(tzinfo=UTC)


_M = TypeVar("_M", bound=Inputs)


def parse(kind: type[_M], value: bytes) -> _M:
    try:
        return msgspec.convert(parse_json(value), kind)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from None
