"""Finding a record's parts in a parsed message."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from monitor.messages.record import Record, checked_id, kind
from monitor.settings import InputSettings
from reference.core import MAX_FEATURES, MAX_NAME_LENGTH, InputError

PARTS = ("id", "features", "prediction", "probabilities", "confidence", "model_version", "context", "deadline")


class Paths:
    """Reads parsed JSON by the paths of `[input]`.

    >>> paths = Paths(InputSettings(features="request.rows.0", probabilities="scores", classes=["no", "yes"]))
    >>> record = paths.record({"id": 7, "request": {"rows": [[1, 2]]}, "scores": [0.9, 0.1]}, "unused")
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
        identity, features, prediction, probabilities, confidence, version, context, deadline = parts

        if type(identity) is not str or not 0 < len(identity) <= MAX_NAME_LENGTH:
            identity = checked_id(identity, self._settings.id) or default_id
        if type(features) is not dict and type(features) is not list:
            problem = "is missing" if features is None else f"must be an object or an array, not {kind(features)}"
            raise InputError(f'"{self._settings.features}" {problem}')
        if len(features) > MAX_FEATURES:
            raise InputError(f"the record has {len(features):,} features; the limit is {MAX_FEATURES:,}")
        if type(probabilities) in (float, int) and 0 < len(self._settings.classes) <= 2:
            probabilities = [probabilities]
        elif type(probabilities) is list and len(probabilities) == 1 and not self._settings.classes:
            # The snapshot knows which class a lone score is of.
            probabilities = probabilities[0] if type(probabilities[0]) in (float, int) else probabilities
        if type(probabilities) is list:
            probabilities = by_class(probabilities, self._settings.classes)
        if version is not None:
            version = checked_id(version, self._settings.model_version)
        return Record(identity, features, prediction, probabilities, confidence, version, context, deadline)

    def own_id(self, document: Any) -> str | None:
        """The id of a message that may be no usable record."""
        try:
            return checked_id(self._getters[0](document), self._settings.id)
        except InputError:
            return None


def to_record(document: Any, default_id: str) -> Record:
    """Parsed JSON in the standard layout as a record, or `InputError`."""
    return _STANDARD.record(document, default_id)


def by_class(probabilities: list[Any], classes: Sequence[str]) -> dict[str, Any]:
    if not classes:
        raise InputError("the probabilities are an array: name their order in input.classes")
    if len(probabilities) == 1 and len(classes) == 2:  # one score is the second class's
        return {classes[1]: probabilities[0]}
    if len(probabilities) != len(classes):
        raise InputError(f"there are {len(probabilities)} probabilities, and input.classes names {len(classes)}")
    return dict(zip(classes, probabilities, strict=True))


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


_STANDARD = Paths(InputSettings())
