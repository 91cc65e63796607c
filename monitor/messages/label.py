"""The message on the labels topic: a true class, the withdrawal of one, or an order to erase a record."""

from datetime import UTC, datetime
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType

from monitor.messages.fields import about
from monitor.messages.parsing import parse_as
from monitor.messages.record import CarriesRecord, checked_id
from reference.core import MAX_NAME_LENGTH, InputError, as_name

MAX_NOTE_LENGTH = 2_000
"""Characters in a label's note. Past it: the site takes no more, and one from the topic is cut."""
Name = Annotated[str, Meta(max_length=MAX_NAME_LENGTH)]
_CARRIED = about("As in a review message. With `features`, a label needs no review message before it.")


class Label(Struct, CarriesRecord, kw_only=True, omit_defaults=True):
    id: Annotated[Any, about("The record's id.")]
    digest: Annotated[Any, about("The record's, from its verdict. Needed if ids repeat.")] = None
    label: Annotated[
        Name | bool | int | float | UnsetType | None,
        about("The true class: text, a number or a boolean. Null withdraws the label, and the record waits again."),
    ] = UNSET
    reviewer: Annotated[
        Name | int | None, about("Who says so. Only a label with a reviewer can be checked by a second reading.")
    ] = None
    labeled_at: Annotated[
        datetime | None, about("RFC 3339; UTC if it has no zone. By default, and at the latest, the message's time.")
    ] = None
    # Once read, text or None. What else it holds was always ignored.
    note: Annotated[Any, about("Text that the site shows with the label. It is exported as `label_note`.")] = None
    erase: Annotated[
        bool,
        about(
            "True removes every record with this id, and their labels, from the database, the history and "
            "snapshots, and ignores the id from then on. The command `erase` sends this."
        ),
    ] = False
    opinion: Annotated[
        bool,
        about(
            "True makes it an independent reading by its `reviewer`, which replaces no other label. With a null "
            "`label`, it withdraws that reading."
        ),
    ] = False
    features: Annotated[dict[str, Any] | list[Any] | None, _CARRIED] = None
    feature_names: Annotated[list[str] | None, _CARRIED] = None
    prediction: Annotated[Any, _CARRIED] = None
    probabilities: Annotated[Any, _CARRIED] = None
    confidence: Annotated[Any, _CARRIED] = None
    model_version: Annotated[Name | int | float | None, _CARRIED] = None
    context: Annotated[Any, _CARRIED] = None
    withheld: Annotated[
        list[str] | None, about("If it names `features` or `probabilities`, the label's own features are not used.")
    ] = None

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
