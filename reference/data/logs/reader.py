"""A parsed message, read by a layout: the parts of each record that it holds."""

from collections.abc import Collection, Sequence
from typing import Any

import msgspec

from reference.core import limits
from reference.core.documents import kind
from reference.core.errors import InputError, quoted
from reference.core.values import as_id
from reference.data.answers import KEYS, AnswerReader, names_and_numbers
from reference.data.logs.expressions import Getter, getter, is_dotted
from reference.data.logs.layout import PARTS, Layout

_FEATURES = PARTS.index("features")
_MOST_REPEATED = 8 * limits.MAX_MESSAGE_BYTES


class LayoutReader:
    """`known` are classes in no order, for where the layout names none.

    >>> reader = LayoutReader(Layout(rows="instances", answer="predictions", classes=["no", "yes"]))
    >>> for parts in reader.records({"id": "a", "instances": [[1, 2], [3, 4]], "predictions": ["no", 0.75]}):
    ...     print(parts[:4])
    ['a:0', [1, 2], 'no', None]
    ['a:1', [3, 4], None, {'yes': 0.75}]
    """

    def __init__(self, layout: Layout, known: Collection[str] = ()) -> None:
        self._layout, self._answers = layout, AnswerReader(layout.classes, known)
        self._places: list[str] = [getattr(layout, part) for part in PARTS]
        self._places[_FEATURES] = layout.rows or layout.features
        self._getters = [getter(place) for place in self._places]
        # Most places are one key, which an object looks up quicker than a getter does.
        places = enumerate(self._places)
        self._deeper = [(at, self._getters[at]) for at, own in places if "." in own or not is_dotted(own)]
        self._skip, self._unpack = _optional(layout.skip), _optional(layout.unpack)
        self._join_id, self._is_request = _optional(layout.join_id), _optional(layout.is_request)
        self._answer = None if layout.answer in (layout.prediction, layout.probabilities) else _optional(layout.answer)
        self._is_batch = layout.rows is not None
        self.is_standard = tuple(self._places) == PARTS and not (
            self._skip or self._unpack or self._answer or layout.rows
        )

    def half(self, document: Any) -> tuple[bool, str]:
        """Whether a message is the request, and what it shares with its partner."""
        assert self._join_id and self._is_request
        if type(shared := self._join_id(document)) not in (str, int, float) or not (identity := as_id(shared)):
            raise InputError(f"the message has no {quoted(self._layout.join_id)}, so it cannot be joined")
        return _holds(self._is_request(document)), identity

    def unpacked(self, document: Any) -> Any:
        """What the parts are read from; None for a message that is skipped."""
        if type(document) is not dict and type(document) is not list:
            raise InputError(f"a record must be a JSON object, not {kind(document)}")
        if self._skip and _holds(self._skip(document)):
            return None
        if self._unpack and type(document := self._unpack(document)) not in (dict, list):
            raise InputError(f"input.unpack gives {kind(document)}, and not an object")
        return document

    def records(self, document: Any, default_id: str = "") -> list[list[Any]]:
        """Each as its `PARTS`. A batch's rows are numbered after its id. Raises `InputError`."""
        if (self._skip or self._unpack or type(document) is not dict) and (document := self.unpacked(document)) is None:
            return []
        if type(document) is dict:
            parts = list(map(document.get, self._places))
            for at, get in self._deeper:
                parts[at] = get(document)
        else:
            parts = [get(document) for get in self._getters]
        answer = self._answer(document) if self._answer else None
        if self._answer and answer is None and parts[2] is None and parts[3] is None:
            raise InputError(f"the model's answer is missing at {quoted(self._layout.answer)}")
        return self._rows(parts, answer, default_id) if self._is_batch else [self._finished(parts, answer)]

    def own_id(self, document: Any) -> Any:
        """Of a message that may be no usable record. Raises `InputError`."""
        return self._getters[0](self.unpacked(document))

    def _finished(self, parts: list[Any], answer: Any) -> list[Any]:
        features = parts[_FEATURES]
        if type(features) is not dict and type(features) is not list:
            problem = "is missing" if features is None else f"must be an object or an array, not {kind(features)}"
            raise InputError(f'"{self._places[_FEATURES]}" {problem}')
        if len(features) > limits.MAX_FEATURES:
            raise InputError(f"the record has {len(features):,} features; the limit is {limits.MAX_FEATURES:,}")
        if (shares := parts[3]) is not None and not (type(shares) is dict and KEYS.isdisjoint(shares)):
            served, parts[3], confidence = self._answers.of_probabilities(shares)
            if parts[2] is None:
                parts[2] = served
            if parts[4] is None:
                parts[4] = confidence
        if answer is not None:
            found = zip(parts[2:5], self._answers.read(answer), strict=True)
            parts[2:5] = [other if own is None else own for own, other in found]
        return parts

    def _rows(self, parts: list[Any], answer: Any, default_id: str) -> list[list[Any]]:
        identity, frame, prediction, probabilities, confidence, version, context, deadline = parts
        if frame is None:
            raise InputError(f"the message has no rows at {quoted(self._layout.rows)}")
        outputs = (prediction, probabilities, confidence, answer)
        rows = rows_of(frame, is_one=any(type(own) is list and len(own) == 1 for own in outputs))
        count = len(rows)
        if type(identity) is list:
            ids = for_each_row(identity, count, "ids")
        elif count > 1 and type(identity) in (str, int, float, type(None)) and (name := as_id(identity) or default_id):
            ids = [f"{name}:{row}" for row in range(count)]
        else:
            ids = [identity] * count
        each = (for_each_row(own, count, "answers") for own in outputs)
        contexts = context if type(context) is list and len(context) == count else [_repeated(context, count)] * count
        return [
            self._finished([name, features, served, shares, sure, version, shown, deadline], whole)
            for name, features, shown, served, shares, sure, whole in zip(ids, rows, contexts, *each, strict=True)
        ]


def rows_of(frame: Any, *, is_one: bool = False) -> list[Any]:
    """Of a list of rows, a split frame, an object of columns, or one row. `is_one` if there is only one answer.

    >>> rows_of({"columns": ["a"], "data": [[1], [2]]}) == rows_of({"a": [1, 2]}) == [{"a": 1}, {"a": 2}]
    True
    >>> rows_of(["good", "bad"]), rows_of([1, 2], is_one=True)
    ([['good'], ['bad']], [[1, 2]])
    """
    if type(frame) is dict and type(frame.get("data")) is list and frame.keys() <= {"columns", "index", "data"}:
        rows, names = _counted(frame["data"]), frame.get("columns")
        if type(names) is list:
            if any(type(row) is not list or len(row) != len(names) for row in rows):
                raise InputError(f"a row of the frame does not have its {len(names):,} columns")
            keys = _repeated(list(map(str, names)), len(rows))
            return [dict(zip(keys, row, strict=True)) for row in rows]
    elif type(frame) is dict:
        lengths = {len(column) if type(column) is list else 0 for column in frame.values()}
        if len(lengths) != 1 or 0 in lengths or (is_one and lengths != {1}):
            return [frame]
        _repeated(list(frame), len(_counted(next(iter(frame.values())))))
        return [dict(zip(frame, row, strict=True)) for row in zip(*frame.values(), strict=True)]
    elif type(frame) is not list or (is_one and frame and not {list, dict} & set(map(type, frame))):
        return [frame if type(frame) is list else [frame]]
    else:
        rows = _counted(frame)
    return [row if type(row) in (list, dict) else [row] for row in rows]


def for_each_row(value: Any, count: int, what: str) -> Sequence[Any]:
    """From a list with an entry for each row, or an object of such lists. One row's may also stand alone."""
    if value is None:
        return [None] * count
    if type(value) is list and len(value) == 1 < count:  # as on one line of CSV
        value = value[0]
    if type(value) is list and len(value) == count:
        return value
    if count == 1 and not (type(value) is list and all(type(own) in (list, str) for own in value)):
        return [value]
    if type(value) is dict and value:
        names, numbers = names_and_numbers(value)
        is_shared = names and numbers and all(type(own) is not list for own in value[names])
        shared = {names: _repeated(value[names], count)} if names and is_shared else {}
        _repeated(list(value), count)
        columns = {key: for_each_row(own, count, what) for key, own in value.items() if key not in shared}
        return [shared | {key: own[row] for key, own in columns.items()} for row in range(count)]
    raise InputError(f"the message has {count:,} row(s) and {len(value) if type(value) is list else 1:,} {what}")


def _repeated(value: Any, count: int) -> Any:
    """Each row is written out with its own copy."""
    if count > 1 and value and len(msgspec.json.encode(value)) * count > _MOST_REPEATED:
        raise InputError(f"what the rows share comes to more than {_MOST_REPEATED:,} bytes for all of them, the limit")
    return value


def _counted(rows: list[Any]) -> list[Any]:
    if not 0 < len(rows) <= limits.MAX_ROWS_PER_MESSAGE:
        raise InputError(f"the message has {len(rows):,} rows; it may have 1 to {limits.MAX_ROWS_PER_MESSAGE:,}")
    return rows


def _optional(place: str | None) -> Getter | None:
    return None if place is None else getter(place)


def _holds(value: Any) -> bool:
    """As JMESPath has it, where 0 is true."""
    return bool(value) or type(value) in (int, float)
