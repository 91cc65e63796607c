"""The columns of a table that hold the model's outputs."""

import json
from contextlib import suppress
from typing import Any

import numpy as np

from reference.core import limits
from reference.core.arrays import Cells
from reference.core.errors import InputError, quoted
from reference.core.values import as_name, as_names, is_missing_number
from reference.data.batch import Served
from reference.tables.table import Table


def probability_columns(table: Table) -> dict[str, str]:
    """Each class that has a proba_<class> column, with that column."""
    found: dict[str, str] = {}
    for column in table.columns:
        if column.lower().startswith("proba_") and (name := as_name(column[len("proba_") :])):
            if name in found:
                raise InputError(f"{table.name}: {quoted(found[name])} and {quoted(column)} name the same class.")
            found[name] = column
    return dict(sorted(found.items()))


def object_column(table: Table) -> str | None:
    """The column `probabilities`, if it holds an object for each row and there are no proba_<class> columns."""
    if (column := table.find("probabilities")) is None or probability_columns(table):
        return None
    return column if any(isinstance(_as_object(cell), dict) for cell in table.columns[column]) else None


def served_in(table: Table) -> Served:
    prediction, confidence = table.find("prediction"), table.find("confidence")
    if column := object_column(table):
        names, shares = _by_class(table, column)
    else:
        columns = probability_columns(table)
        names, shares = list(columns), side_by_side([table.plain_numbers(own) for own in columns.values()], len(table))
    if prediction and names:
        names = _as_predicted(names, set(as_names(table.columns[prediction]).tolist()) - {None})
    return Served(
        table.columns[prediction] if prediction else None,
        table.plain_numbers(confidence) if confidence else None,
        shares,
        names,
    )


def side_by_side(columns: list[Cells], rows: int) -> Cells:
    return np.column_stack(columns) if columns else np.empty((rows, 0))


def _as_object(cell: Any) -> Any:
    """CSV holds an object as JSON text."""
    if isinstance(cell, str) and cell.startswith("{"):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell


def _by_class(table: Table, column: str) -> tuple[list[str], Cells]:
    cells = [_as_object(cell) for cell in table.columns[column].tolist()]
    keys = {key: as_name(key) for cell in cells if isinstance(cell, dict) for key in cell}
    names = sorted({name for name in keys.values() if name})
    if len(names) > limits.MAX_CLASSES:
        raise InputError(
            f"{table.name}: {quoted(column)} names {len(names):,} classes; the limit is {limits.MAX_CLASSES:,}."
        )
    limits.check_rows(table.name, len(table), len(names))
    places, shares = {name: at for at, name in enumerate(names)}, np.full((len(table), len(names)), None)
    for row, cell in enumerate(cells):
        named = {keys[key]: share for key, share in cell.items()} if isinstance(cell, dict) else {}
        if isinstance(cell, dict) and len(named) == len(cell) and None not in named:
            for name, share in named.items():
                shares[row, places[name or ""]] = share
        elif not is_missing_number(cell):
            shares[row, :1] = f"not an object of classes: {cell}"  # no number, so the row is invalid
    return names, shares


def _as_predicted(classes: list[str], predicted: set[str]) -> list[str]:
    """Databases change the case of a header, so PROBA_YES is the column of "yes" where nothing else can be meant."""
    folded = [name.casefold() for name in classes]
    spellings = {name.casefold(): name for name in predicted}
    if len(set(folded)) < len(classes) or len(spellings) < len(predicted):
        return classes
    return [spellings.get(fold, name) for fold, name in zip(folded, classes, strict=True)]
