"""A table's rows as the records that a snapshot scores."""

from collections.abc import Collection

import numpy as np

from reference.core.arrays import Cells
from reference.core.schema import Schema
from reference.core.values import as_names, as_version, objects
from reference.data.batch import Batch, Served, make_batch
from reference.data.columns.model_outputs import served_in, side_by_side
from reference.data.columns.named import Named, named_columns
from reference.data.logs.files import PROBLEM
from reference.data.nested import as_object
from reference.data.records import flattened, holds_records
from reference.data.tables.table import Table


def batch_of(table: Table, schema: Schema, served: Served | None = None) -> Batch:
    """The model's outputs come from the table's columns, unless `served` gives them."""
    served = served or outputs_in(table, schema)
    errors = table.columns[PROBLEM].copy() if PROBLEM in table.aside else None
    if holds_records(table, schema):
        table = flattened(table, schema).table
    advice = "It needs every feature of the reference; leave cells empty where values are missing."
    columns = [table.require(name, advice) for name in schema.names]
    numbers = side_by_side([table.plain_numbers(column) for column in columns[: len(schema.numbers)]], len(table))
    others = np.empty((len(table), len(columns) - len(schema.numbers)), object)
    for at, column in enumerate(columns[len(schema.numbers) :]):
        others[:, at] = table.columns[column]
    context = {name: _beside(table, name, "It scales a cost.") for name in schema.amounts}
    context |= {name: _beside(table, name, "It is a signal of the snapshot.") for name in schema.signals}
    return make_batch(schema, numbers, others, served, errors, context)


def named_in(table: Table, schema: Schema) -> Named:
    """By the names that the reference used, or else the usual ones. A feature has no other role, whatever its name."""
    features = () if holds_records(table, schema) else set(map(table.find, schema.names))
    return named_columns(table, schema.column_names, features)


def outputs_in(table: Table, schema: Schema, classes: Collection[str] = ()) -> Served:
    return served_in(table, named_in(table, schema), schema.classes or classes, schema.lone_class)


def versions_in(table: Table, schema: Schema) -> Cells:
    column = named_in(table, schema).model_version
    return as_names(table.columns[column], as_version) if column else np.full(len(table), None)


def _beside(table: Table, name: str, advice: str) -> Cells:
    """A column, or a key of the objects in a column `context`."""
    if not table.find(name) and (column := table.find("context")):
        cells = map(as_object, table.columns[column])
        return objects([cell.get(name) if isinstance(cell, dict) else None for cell in cells])
    return table.plain_numbers(table.require(name, advice))
