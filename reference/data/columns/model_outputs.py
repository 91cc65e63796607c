"""The model's outputs, from the columns of a table that hold them."""

from collections.abc import Collection
from typing import Any

import numpy as np

from reference.core import limits
from reference.core.arrays import Cells
from reference.core.errors import InputError, quoted
from reference.core.values import as_name, as_names, as_numbers, is_missing_number, objects
from reference.data.batch import Served
from reference.data.columns.named import Named, lone_number
from reference.data.nested import as_object, as_vector
from reference.data.tables.table import Table


def served_in(table: Table, named: Named, classes: Collection[str | None], lone_class: str | None) -> Served:
    """`classes` are those that are known from elsewhere, and `lone_class` is the one that a bare number is about."""
    if named.packed:
        names, shares = _unpacked(table, named.packed, lone_class)
    else:
        names = _spelled_as(list(named.by_class), classes)
        shares = side_by_side([_shares(table, named.by_class, name) for name in named.by_class], len(table))
    if named.prediction and names:
        names = _spelled_as(names, as_names(table.columns[named.prediction]).tolist())
    order = sorted(range(len(names)), key=names.__getitem__)  # so that a tie goes the same way in every table
    return Served(
        table.columns[named.prediction] if named.prediction else None,
        table.plain_numbers(named.confidence) if named.confidence else None,
        shares[:, order],
        sorted(names),
    )


def side_by_side(columns: list[Cells], rows: int) -> Cells:
    return np.column_stack(columns) if columns else np.empty((rows, 0))


def _shares(table: Table, by_class: dict[str, str], name: str) -> Cells:
    """Several classes may name one column: of objects, or of lists in the order in which they name it."""
    column = by_class[name]
    if not as_numbers(cells := table.plain_numbers(column))[1].any():
        return cells
    order = [other for other, own in by_class.items() if own == column]

    def share(cell: Any) -> Any:
        if isinstance(whole := as_object(cell), dict):
            return next((value for key, value in whole.items() if as_name(key) == name), None)
        vector = as_vector(whole)
        return vector[order.index(name)] if vector is not None and len(vector) == len(order) else cell

    return objects(list(map(share, cells.tolist())))


def _unpacked(table: Table, column: str, lone_class: str | None) -> tuple[list[str], Cells]:
    cells = [as_object(cell) for cell in table.plain_numbers(column).tolist()]
    for row, cell in enumerate(cells if lone_class else ()):
        if not isinstance(cell, dict) and (number := lone_number(cell)) is not None:
            cells[row] = {lone_class: number}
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


def _spelled_as(names: list[str], classes: Collection[str | None]) -> list[str]:
    """Databases change the case of a header, so PROBA_YES is the column of "yes" where nothing else can be meant."""
    folded, known = [name.casefold() for name in names], {name for name in classes if name}
    spellings = {name.casefold(): name for name in known}
    if len(set(folded)) < len(names) or len(spellings) < len(known):
        return names
    return [spellings.get(fold, name) for fold, name in zip(folded, names, strict=True)]
