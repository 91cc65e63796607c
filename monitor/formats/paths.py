"""The records of a parsed message, found by the layout of `[input]`."""

from collections.abc import Collection
from typing import Any

from monitor.messages.record import Record, checked_id
from reference.core import MAX_NAME_LENGTH, InputError
from reference.serving import Layout, LayoutReader


class Paths:
    """`known` are the classes that a snapshot has, for a layout that names none.

    >>> paths = Paths(Layout(features="request.rows.0", probabilities="scores", classes=["no", "yes"]))
    >>> [record] = paths.records({"id": 7, "request": {"rows": [[1, 2]]}, "scores": [0.9, 0.1]}, "unused")
    >>> record.id, record.features, record.probabilities
    ('7', [1, 2], {'no': 0.9, 'yes': 0.1})
    """

    def __init__(self, layout: Layout, known: Collection[str] = ()) -> None:
        self._id, self._version, self.reader = layout.id, layout.model_version, LayoutReader(layout, known)

    def records(self, document: Any, default_id: str) -> list[Record]:
        """None for a message that is skipped. `document` comes from `parse_json`. Raises `InputError`."""
        records = []
        for parts in self.reader.records(document, default_id):
            record = Record(*parts)
            if type(record.id) is not str or not 0 < len(record.id) <= MAX_NAME_LENGTH:
                record.id = checked_id(record.id, self._id) or default_id
            if record.model_version is not None:
                record.model_version = checked_id(record.model_version, self._version)
            records.append(record)
        return records

    def own_id(self, document: Any) -> str | None:
        """The id of a message that may be no usable record."""
        try:
            return checked_id(self.reader.own_id(document), self._id)
        except InputError:
            return None


def to_record(document: Any, default_id: str, paths: Paths | None = None) -> Record:
    """Parsed JSON in the standard layout as a record, or `InputError`."""
    return (paths or _STANDARD).records(document, default_id)[0]


_STANDARD = Paths(Layout())
