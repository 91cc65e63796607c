"""A file of traffic as the batches that a worker judges. It is a table, or records in the stream's own layout."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from monitor.formats import Paths, to_record
from monitor.messages.batching import batch_of_records
from monitor.messages.record import Record, checked_id
from reference.core import Cells, ColumnNames, InputError, Problem, Reading, as_id, as_names, objects, quoted
from reference.offline import (
    ROW_ID_PREFIX,
    Part,
    TableFile,
    ThousandsPoints,
    as_sent,
    batch_of,
    holds_records,
    named_in,
    outputs_in,
    overridden,
    require_named,
    versions_in,
)
from reference.serving import CHUNK, Batch, Layout, Manifest

_NESTED = ("context", "features")


class Logged(NamedTuple):
    part: Part
    batch: Batch
    ids: list[str]
    versions: list[str | None]


class TrafficFile:
    """Making one checks the whole file, so that nothing is judged of a file that will be refused."""

    def __init__(self, paths: Sequence[Path], manifest: Manifest, reading: Reading, names: ColumnNames) -> None:
        self._file, self._classes = (
            TableFile(paths, schema=manifest.inputs, classes=manifest.classes, **dict(reading)),
            manifest.classes,
        )
        self._standard = Paths(Layout(), manifest.classes)
        self.name, self.rows = self._file.name, self._file.rows
        first, kept = next(self._file.parts(CHUNK)), manifest.inputs.column_names
        require_named(first, names)
        self._schema = manifest.inputs.model_copy(update={"column_names": overridden(kept, names)})
        self._holds_records = holds_records(first, self._schema)
        self.label = named_in(first, self._schema).label
        if not self._holds_records:
            self._table(first)
            self._check_numbers({first.require(name): ThousandsPoints() for name in self._schema.numbers})

    def _check_numbers(self, columns: dict[str, ThousandsPoints]) -> None:
        """Raises what `fit` would for the whole file. It stops reading once every column is beyond doubt."""
        for part in self._file.parts(CHUNK):
            if not (columns := {name: own for name, own in columns.items() if not own.see(part, name).is_settled}):
                return
        for own in columns.values():
            own.refuse()

    def parts(self, rows: int | None = None) -> Iterator[Logged]:
        return map(self._records if self._holds_records else self._table, filter(len, self._file.parts(rows or CHUNK)))

    def require(self, name: str, flag: str) -> None:
        """Refuses a name that `cells` finds in no row."""
        for part in self._file.parts(CHUNK):
            if part.find(name) or any(cell is not None for cell in self.cells(part, name)):
                return
            if not any(map(part.find, _NESTED)):
                part.require(name, f"Check {flag}.")
        raise InputError(f"{part.name} has no column {quoted(name)}, nor such a key in a record. Check {flag}.")

    def cells(self, part: Part, name: str) -> Cells:
        """A column, or else a key of `context` or of `features`, which may be written as context.key."""
        if column := part.find(name):
            return part.columns[column]
        cells = [None] * len(part)
        for place in _NESTED:
            key = name.removeprefix(f"{place}.")
            if column := part.find(place):
                pairs = zip(cells, part.columns[column].tolist(), strict=True)
                cells = [self._member(as_sent(whole), key, place) if cell is None else cell for cell, whole in pairs]
        return objects(cells)

    def _member(self, whole: Any, key: str, place: str) -> Any:
        positions = self._schema.positions
        if place == "features" and isinstance(whole, list) and len(whole) == len(positions) and key in positions:
            return whole[positions.index(key)]
        return whole.get(key) if isinstance(whole, dict) else None

    def _table(self, part: Part) -> Logged:
        column, schema = named_in(part, self._schema).id, self._schema
        ids = as_names(part.columns[column], as_id).tolist() if column else [None] * len(part)
        names = [name or _row_name(part, row) for row, name in enumerate(ids)]
        batch = batch_of(part, schema, outputs_in(part, schema, self._classes))
        return Logged(part, batch, names, versions_in(part, schema).tolist())

    def _records(self, part: Part) -> Logged:
        """What a worker would make a dead letter of is invalid here, so that every row has its verdict."""
        records: list[Record] = []
        problems: dict[int, Problem] = {}
        for row, document in enumerate(self._documents(part)):
            try:
                records.append(to_record(document, _row_name(part, row), self._standard))
            except InputError as error:
                records.append(Record(_own_id(document) or _row_name(part, row), {}))
                problems[row] = error.problem
        batch = batch_of_records(records, self._schema)
        batch.errors[np.array(list(problems), int)] = objects(list(problems.values()))
        return Logged(part, batch, [record.id for record in records], [record.model_version for record in records])

    def _documents(self, part: Part) -> Iterator[dict[str, Any]]:
        """Each row as the message that it was, whatever the file calls its keys."""
        named, served = named_in(part, self._schema), outputs_in(part, self._schema, self._classes)
        keys = {
            "id": part.columns.get(named.id or ""),
            "prediction": served.predictions,
            "confidence": served.confidence,
        }
        keys["model_version"] = versions_in(part, self._schema)
        columns = {key: cells.tolist() for key, cells in keys.items() if cells is not None}
        for key in (*_NESTED, "probabilities"):
            if column := part.find(key):
                columns[key] = [as_sent(cell) for cell in part.columns[column].tolist()]
        if (
            named.by_class or named.packed not in (None, part.find("probabilities"))
        ) and served.probabilities is not None:
            columns["probabilities"] = [dict(zip(served.classes, row, strict=True)) for row in served.probabilities]
        return (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True))


def _own_id(document: dict[str, Any]) -> str | None:
    with suppress(InputError):
        return checked_id(document.get("id"), "id")
    return None


def _row_name(part: Part, row: int) -> str:
    return f"{ROW_ID_PREFIX}{part.start + row + 1}"
