"""Finding a record's parts in a parsed message.

An error that shows a record's value puts it last, after ": got ", so that a dead letter can leave it out.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from monitor.formats.base import Record
from monitor.settings import InputSettings
from monitor.transport.base import Message
from reference.core.errors import InputError, quoted
from reference.core.limits import MAX_FEATURES, MAX_NAME_LENGTH

PARTS = ("id", "features", "prediction", "probabilities", "confidence", "model_version", "context")
REPLAYED_ID_HEADER = "hardness-id"


class Layout:
    """Reads parsed JSON by the paths of `[input]`.

    >>> layout = Layout(InputSettings(features="request.rows.0", probabilities="scores", classes=["no", "yes"]))
    >>> record = layout.record({"id": 7, "request": {"rows": [[1, 2]]}, "scores": [0.9, 0.1]}, "unused")
    >>> record.id, record.features, record.probabilities
    ('7', [1, 2], {'no': 0.9, 'yes': 0.1})
    """

    def __init__(self, settings: InputSettings) -> None:
        self._settings = settings
        self._paths: list[str] = [getattr(settings, part) for part in PARTS]
        self.is_standard = tuple(self._paths) == PARTS
        self._flat = not any("." in path or path.isdigit() for path in self._paths)
        self._getters = [_getter(path) for path in self._paths]

    def record(self, document: Any, default_id: str) -> Record:
        """`document` comes from `parse_json`, which enforces the limits. Raises `InputError`."""
        if self._flat and type(document) is dict:
            parts: Iterable[Any] = map(document.get, self._paths)
        elif isinstance(document, dict | list):
            parts = [get(document) for get in self._getters]
        else:
            raise InputError(f"a record must be a JSON object, not {kind(document)}")
        identity, features, prediction, probabilities, confidence, version, context = parts

        if type(identity) is not str or not 0 < len(identity) <= MAX_NAME_LENGTH:
            identity = as_name(identity, self._settings.id) or default_id
        if type(features) is not dict and type(features) is not list:
            problem = "is missing" if features is None else f"must be an object or an array, not {kind(features)}"
            raise InputError(f'"{self._settings.features}" {problem}')
        if len(features) > MAX_FEATURES:
            raise InputError(f"the record has {len(features):,} features; the limit is {MAX_FEATURES:,}")
        if type(probabilities) is list:
            probabilities = by_class(probabilities, self._settings.classes)
        if version is not None:
            version = as_name(version, self._settings.model_version)
        return Record(identity, features, prediction, probabilities, confidence, version, context)

    def own_id(self, document: Any) -> str | None:
        """The id of a message that may be no usable record."""
        try:
            return as_name(self._getters[0](document), self._settings.id)
        except InputError:
            return None


def to_record(document: Any, default_id: str) -> Record:
    """Parsed JSON in the standard layout as a record, or `InputError`."""
    return _STANDARD.record(document, default_id)


def default_id(message: Message) -> str:
    """The id of a record that has none: its position, or the position that it had before a replay."""
    for name, value in message.headers:
        if name == REPLAYED_ID_HEADER and value and len(value) <= 2 * MAX_NAME_LENGTH:
            return value.decode(errors="replace")
    return f"{message.topic}:{message.partition}:{message.offset}"


def as_name(value: Any, field: str) -> str | None:
    """An id or a version as text, or None if there is none.

    >>> [as_name(value, "id") for value in ("a", 12, 12.0, 1.5, "", None)]
    ['a', '12', '12', '1.5', None, None]
    """
    if value is None:
        return None
    if type(value) not in (str, int, float):
        raise InputError(f'"{field}" must be text or a number, not {kind(value)}')
    text = str(int(value) if type(value) is float and value.is_integer() else value)
    if len(text) > MAX_NAME_LENGTH:
        raise InputError(f'"{field}" is longer than {MAX_NAME_LENGTH} characters: got {quoted(text)}')
    return text or None


def by_class(probabilities: list[Any], classes: Sequence[str]) -> dict[str, Any]:
    if not classes:
        raise InputError("the probabilities are an array: name their order in input.classes")
    if len(probabilities) != len(classes):
        raise InputError(f"there are {len(probabilities)} probabilities, and input.classes names {len(classes)}")
    return dict(zip(classes, probabilities, strict=True))


def kind(value: Any) -> str:
    kinds = {dict: "an object", list: "an array", str: "text", bool: "true or false", type(None): "null"}
    return kinds.get(type(value), "a number")


def _getter(path: str) -> Callable[[Any], Any]:
    steps = [(key, int(key) if key.isdecimal() else None) for key in path.split(".") if key]

    def get(value: Any) -> Any:
        for key, index in steps:
            if type(value) is dict:
                value = value.get(key)
            elif type(value) is list and index is not None and index < len(value):
                value = value[index]
            else:
                return None
        return value

    return get


_STANDARD = Layout(InputSettings())
