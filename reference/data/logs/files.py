"""A file of logged messages as a table, with a row for each prediction and a column for each feature."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from reference.core import limits
from reference.core.arrays import Cells
from reference.core.errors import InputError, Problem
from reference.core.values import as_name, objects
from reference.data.logs.expressions import paths_in
from reference.data.logs.layout import PARTS, Layout
from reference.data.logs.reader import LayoutReader
from reference.data.nested import as_object

PROBLEM = "(problem)"  # the column that says why a message gave no record
Document = dict[str, Any]


class LogRows:
    """`documents` gives the messages as often as it is called. `positions` name the places of an array of features.

    A message's other single values stay as columns, such as `label` or `meta.time`, but are no features.
    """

    def __init__(
        self,
        documents: Callable[[], Iterator[Document]],
        layout: Layout,
        name: str,
        positions: Sequence[str],
        classes: Collection[str],
    ) -> None:
        classes = classes or layout.classes or _labels(documents())
        self._documents, self._layout, self._reader = documents, layout, LayoutReader(layout, classes)
        self._positions, self._taken = positions, layout.among_features(*PARTS[2:], "id", "answer")
        self._read = {
            *PARTS,
            *(path for place in (layout.rows, layout.answer, layout.prediction) if place for path in paths_in(place)),
        }
        self.rows, failed, first = 0, 0, None
        self._features: dict[str, None] = {}
        self._others: dict[str, None] = {}
        for features, others in self._records():
            self.rows += 1
            self._features |= dict.fromkeys(features)
            self._others |= dict.fromkeys(others)
            if len(self._features) + len(self._others) > 2 * limits.MAX_FEATURES:
                raise InputError(f"{name} has over {limits.MAX_FEATURES:,} features or other keys, the limit.")
            failed, first = failed + (PROBLEM in others), first or others.get(PROBLEM)
        if failed == self.rows:
            raise InputError(f"{name} has no message that suits --layout: {first or 'all are skipped'}.")
        # A feature may be called like a part of the record, such as its id.
        self._columns = {key: f"{key} (of the record)" if key in self._features else key for key in self._others}
        self.given = {key: own for key, own in self._columns.items() if own != key and key in PARTS}
        self.aside = frozenset(self._columns.values())
        self.names = [*self._features, *self._columns.values()]

    def parts(self, size: int) -> Iterator[dict[str, Cells]]:
        rest = islice(self._records(), self.rows)
        while records := list(islice(rest, size)):
            features = {key: objects([own.get(key) for own, _ in records]) for key in self._features}
            yield features | {
                name: objects([own.get(key) for _, own in records]) for key, name in self._columns.items()
            }

    def _records(self) -> Iterator[tuple[Document, Document]]:
        for document in self._joined() if self._layout.join_id else self._documents():
            try:
                if isinstance(document, Problem):
                    raise InputError(document.cause)
                records = self._reader.records(document)
            except InputError as error:
                yield {}, {PROBLEM: error.problem}
                continue
            for row, parts in enumerate(records):
                own = {part: value for part, value in zip(PARTS, parts, strict=True) if value is not None}
                features = self._named(own.pop("features"))
                others = dict(_carried(document, features, row, len(records)))
                yield features, {key: value for key, value in others.items() if key not in self._read} | own

    def _named(self, features: Any) -> Document:
        if type(features) is dict:
            return {key: value for key, value in features.items() if key not in self._taken}
        if len(features) == len(self._positions):
            return dict(zip(self._positions, features, strict=True))
        return {f"x{at}": value for at, value in enumerate(features)}

    def _joined(self) -> Iterator[Any]:
        """In the order in which the pairs become whole."""
        waiting: dict[tuple[bool, str], list[Document]] = {}
        for document in self._documents():
            try:
                is_request, identity = self._reader.half(document)
            except InputError as error:
                yield error.problem
                continue
            if partners := waiting.get((not is_request, identity)):
                request, response = (document, partners.pop(0))[:: 1 if is_request else -1]
                labels = {key: value for half in (request, response) for key, value in half.items() if key == "label"}
                yield {"request": request, "response": response} | labels
                if not partners:
                    del waiting[not is_request, identity]
            else:
                waiting.setdefault((is_request, identity), []).append(document)
                if len(waiting) > limits.MAX_ROWS:
                    raise InputError(f"Over {limits.MAX_ROWS:,} messages wait for their other half. Read fewer files.")
        for (is_request, _), alone in waiting.items():
            yield from [Problem(f"it has no {'response' if is_request else 'request'} with its id")] * len(alone)


def _labels(documents: Iterator[Document]) -> set[str]:
    """The classes that a language model's tokens are matched to, if nothing else names them."""
    given = (document.get("label") for document in documents)
    names = {as_name(one) for label in given for one in (label if type(label) is list else [label])}
    return set(filter(None, names)) if len(names) <= limits.MAX_CLASSES else set()


def documents_in(columns: dict[str, Cells], layout: Layout) -> Iterator[Document]:
    """A warehouse may have changed the case of the header, so it is spelled as the layout has it."""
    outer = (
        (layout.unpack,) if layout.unpack else (*(getattr(layout, part) for part in PARTS), layout.rows, layout.answer)
    )
    places = filter(None, (*outer, layout.skip, layout.join_id, layout.is_request, "label"))
    wanted = {path.partition(".")[0] for place in places for path in paths_in(place)} - columns.keys()
    spellings = {key.casefold(): key for key in wanted}
    names = [spellings.pop(name.casefold(), name) for name in columns]
    for cells in zip(*(own.tolist() for own in columns.values()), strict=True):
        yield dict(zip(names, map(as_sent, cells), strict=True))


def as_sent(cell: Any) -> Any:
    """CSV holds an object as text and a null as an empty cell, and Parquet has arrays, times and decimals."""
    return None if type(cell) is str and not cell else _as_json(as_object(cell))


def _as_json(value: Any) -> Any:
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, dict):
        return {str(key): _as_json(own) for key, own in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _as_json(value.tolist())
    return list(map(_as_json, value)) if isinstance(value, list | tuple) else str(value)


def _carried(document: Document, features: Document, row: int, count: int) -> Iterator[tuple[str, Any]]:
    """A list with an entry for each row of a batch is shared out."""
    for name, outer in document.items():
        for key, value in outer.items() if type(outer) is dict else [(name, outer)]:
            if type(value) is list and len(value) == count:
                value = value[row]
            if value is not None and type(value) not in (list, dict) and features.get(key) != value:
                yield f"{name}.{key}" if type(outer) is dict else name, value
