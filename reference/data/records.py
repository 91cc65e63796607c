"""A table of records in the stream's own layout, whose features are all in one column, `features`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from reference.core import limits
from reference.core.errors import InputError
from reference.core.schema import Schema
from reference.core.values import is_missing_number, objects
from reference.data.nested import as_object, first_value
from reference.data.tables.cells import as_column
from reference.data.tables.table import Table

FEATURES = "features"


class Flat(NamedTuple):
    table: Table  # with a column for each feature
    features: list[str]
    renamed: dict[str, str]  # the record's own keys that a feature also has, such as its id


def holds_records(table: Table, schema: Schema | None = None) -> bool:
    """To a fit, which has no `schema` yet, lists of only numbers are an embedding."""
    if (column := table.find(FEATURES)) is None or table.aside or table.columns[column].dtype != object:
        return False
    if schema:
        cells = map(as_object, table.columns[column])
        return not all(map(table.find, schema.names)) and any(isinstance(c, dict | list | np.ndarray) for c in cells)
    first = as_object(first_value(table.columns[column]))
    return isinstance(first, dict) or (isinstance(first, list) and len({type(own) is str for own in first}) > 1)


def flattened(table: Table, schema: Schema | None = None) -> Flat:
    """With a `schema`, a feature that no record has is missing, and so is all of a record that cannot be read."""
    column = table.require(FEATURES)
    cells = list(map(as_object, table.columns[column].tolist()))
    width = next((len(cell) for cell in cells if isinstance(cell, list)), 0)
    positions = schema.positions if schema else [f"x{at}" for at in range(width)]
    records = [_by_name(cell, positions) for cell in cells]
    for row in (row for row, record in enumerate(records) if record is None and not schema):
        raise InputError(f"{table.place(row, column)}: features must be an object, or arrays of one length.")
    keys = {key: None for record in records if record for key in record}
    limits.check_rows(table.name, len(table), len(keys))
    inner = {str(key): as_column([record.get(key) if record else None for record in records]) for key in keys}
    if "" in inner:
        raise InputError(f"{table.name}: a feature in {FEATURES} has no name.")
    find = replace(table, columns=inner).find
    inner |= {name: objects([None] * len(table)) for name in (schema.names if schema else ()) if not find(name)}
    renamed = {name: f"{name} (of the record)" for name in table.columns if find(name) and name != column}
    outer = {renamed.get(name, name): own for name, own in table.columns.items() if name != column}
    return Flat(replace(table, columns=outer | inner), list(inner), renamed)


def _by_name(cell: Any, positions: Sequence[str]) -> dict[str, Any] | None:
    if isinstance(cell, list | np.ndarray):
        return dict(zip(positions, cell, strict=True)) if len(cell) == len(positions) else None
    return cell if isinstance(cell, dict) else {} if is_missing_number(cell) else None
