"""A file of traffic as the batches that a worker judges. It is a table, or records in the stream's own layout."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from monitor.backtest.number_style import NumberStyle
from monitor.formats import to_record
from monitor.messages.batching import batch_of_records
from monitor.messages.record import Record, checked_id
from reference.core import Cells, InputError, Problem, as_id, as_name, as_names, objects, quoted
from reference.offline import ROW_ID_PREFIX, Part, TableFile, batch_of, probability_columns
from reference.serving import CHUNK, Batch, Manifest

_NESTED = ("context", "features")


class Logged(NamedTuple):
    part: Part
    batch: Batch
    ids: list[str]
    versions: list[str | None]


class TrafficFile:
    def __init__(self, path: Path, manifest: Manifest, encoding: str | None, decimal: str | None) -> None:
        self._file = TableFile(path, encoding=encoding, decimal=decimal)
        self._schema, self._classes = manifest.inputs, manifest.classes
        self.rows = self._file.rows
        first = next(self._file.parts(CHUNK))
        has_features = any(isinstance(cell, dict | list) for cell in first.columns.get("features", ()))
        self._holds_records = has_features and not all(map(first.find, self._schema.names))

    def __iter__(self) -> Iterator[Logged]:
        style = None
        for part in self._file.parts(CHUNK):
            if self._holds_records:
                yield self._records(part)
                continue
            logged, style = self._table(part), style or NumberStyle(part.name, part.decimal)
            for name in self._schema.numbers:
                style.add(part, part.require(name))
            yield logged
        if style:
            style.check()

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
                cells = [self._member(whole, key, place) if cell is None else cell for cell, whole in pairs]
        return objects(cells)

    def _member(self, whole: Any, key: str, place: str) -> Any:
        positions = self._schema.positions
        if place == "features" and isinstance(whole, list) and len(whole) == len(positions) and key in positions:
            return whole[positions.index(key)]
        return whole.get(key) if isinstance(whole, dict) else None

    def _table(self, part: Part) -> Logged:
        ids, versions = (
            as_names(part.columns[column], convert) if (column := part.find(name)) else np.full(len(part), None)
            for name, convert in (("id", as_id), ("model_version", as_name))
        )
        names = [name or _row_name(part, row) for row, name in enumerate(ids.tolist())]
        return Logged(part, batch_of(self._respelled(part), self._schema), names, versions.tolist())

    def _respelled(self, part: Part) -> Part:
        """A whole table's predictions show that PROBA_YES is the column of "yes". A part may hold no "yes"."""
        spellings = {name.casefold(): name for name in self._classes}
        given = probability_columns(part)
        if not part.find("prediction") or len(spellings) < len(self._classes) or given.keys() <= {*self._classes}:
            return part
        names = {column: f"proba_{spellings.get(name.casefold(), name)}" for name, column in given.items()}
        columns = {names.get(column, column): cells for column, cells in part.columns.items()}
        return replace(part, columns=columns) if len(columns) == len(part.columns) else part

    def _records(self, part: Part) -> Logged:
        """What a worker would make a dead letter of is invalid here, so that every row has its verdict."""
        records: list[Record] = []
        problems: dict[int, Problem] = {}
        for row, cells in enumerate(zip(*(cells.tolist() for cells in part.columns.values()), strict=True)):
            document = dict(zip(part.columns, cells, strict=True))
            try:
                records.append(to_record(document, _row_name(part, row)))
            except InputError as error:
                records.append(Record(_own_id(document) or _row_name(part, row), {}))
                problems[row] = error.problem
        batch = batch_of_records(records, self._schema)
        batch.errors[np.array(list(problems), int)] = objects(list(problems.values()))
        return Logged(part, batch, [record.id for record in records], [record.model_version for record in records])


def _own_id(document: dict[str, Any]) -> str | None:
    with suppress(InputError):
        return checked_id(document.get("id"), "id")
    return None


def _row_name(part: Part, row: int) -> str:
    return f"{ROW_ID_PREFIX}{part.start + row + 1}"
