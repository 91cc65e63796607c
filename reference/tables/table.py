"""Named columns, and how Python's own tables become them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from reference.core.arrays import Cells
from reference.core.errors import InputError, quoted
from reference.core.values import as_it_looks, objects

_LOCAL_NUMBER = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([,' \u00a0\u202f]\d{3})+(\.\d+)?"),
    ",": re.compile(r"[+-]?(\d+|[1-9]\d{0,2}([.' \u00a0\u202f]\d{3})+)(,\d+)?([eE][+-]?\d+)?"),
}
_DECIMAL_POINT = re.compile(r"[+-]?\d*\.\d+")


@dataclass(frozen=True)
class Table:
    name: str  # for error messages
    columns: dict[str, Cells]
    decimal: str | None = None  # the decimal mark, if numbers may also have thousands separators

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def find(self, name: str) -> str | None:
        """The column of that name or else, ignoring case, the only one like it."""
        if name in self.columns:
            return name
        wanted = as_it_looks(name).strip().casefold()
        alike = [column for column in self.columns if as_it_looks(column).casefold() == wanted]
        return alike[0] if len(alike) == 1 else None

    def require(self, name: str, advice: str = "") -> str:
        if (column := self.find(name)) is None:
            present = ", ".join(quoted(column) for column in list(self.columns)[:12])
            more = ", ..." if len(self.columns) > 12 else ""
            raise InputError(f"{self.name} has no column {quoted(name)}; it has {present}{more}. {advice}".strip())
        return column

    def plain_numbers(self, column: str) -> Cells:
        """The column, with numbers in the local style rewritten as Python reads them."""
        cells = self.columns[column]
        if self.decimal is None or cells.dtype != object:
            return cells
        local, grouping = _LOCAL_NUMBER[self.decimal], re.compile(rf"[^\deE+\-{self.decimal}]")
        plain = objects(
            [
                grouping.sub("", cell).replace(",", ".") if isinstance(cell, str) and local.fullmatch(cell) else cell
                for cell in cells.tolist()
            ]
        )
        if self.decimal == "," and any(isinstance(c, str) and "." in c and local.fullmatch(c) for c in cells):
            for row, cell in enumerate(cells.tolist()):  # 1.234 was read as thousands, which 1.5 beside it belies
                if isinstance(cell, str) and _DECIMAL_POINT.fullmatch(cell) and not local.fullmatch(cell):
                    raise InputError(f'{self.place(row, column)}: {quoted(cell)} does not suit --decimal ",".')
        return plain

    def place(self, row: int, column: str | None = None) -> str:
        return f"{self.name}, row {row + 1}" + (f", column {quoted(column)}" if column else "")


def as_table(data: Any, name: str = "X", positions: Sequence[str] | None = None) -> Table:
    """A data frame, a mapping of columns, or a 2-D array whose columns are `positions` (x0, x1, ... by default)."""
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        names = list(data if isinstance(data, Mapping) else data.columns)
        _check_names([str(column).strip() for column in names], name)
        for column in names:
            if not isinstance(data[column], list) and not np.ndim(data[column]):
                raise InputError(f"{name}: {quoted(column)} must hold a value for each row; it is a single value.")
        return table_of(name, [(str(column), as_column(data[column])) for column in names])
    array = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
    if array.ndim != 2:
        raise InputError(f"{name} must be a data frame or have two dimensions (rows, features); it has {array.ndim}.")
    names = [f"x{at}" for at in range(array.shape[1])] if positions is None else list(positions)
    if array.shape[1] != len(names):
        raise InputError(f"{name} has {array.shape[1]} columns, and the reference had {len(names)}.")
    return table_of(name, [(column, as_column(cells)) for column, cells in zip(names, array.T, strict=True)])


def as_column(values: Any) -> Cells:
    """Numbers stay a numeric array. Anything else becomes objects, with None where missing."""
    missing = np.asarray(values.isna()) if hasattr(values, "isna") else np.ma.getmask(values)
    if missing.any() and hasattr(values, "isna"):
        values = values.astype(object)  # as floats, long nullable integers would lose digits
    cells = objects(values) if isinstance(values, list) else np.asarray(values)
    if cells.dtype.kind in "iuf" and cells.ndim == 1 and not missing.any():
        return cells
    cells = objects(list(cells)) if cells.ndim > 1 else cells.astype(str if cells.dtype.kind in "mMS" else object)
    cells = cells.astype(object)
    if missing.any():
        cells[missing] = None
    return cells


def _check_names(names: list[str], table: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{table} has more than one column named {quoted(repeated[0])}.")


def table_of(name: str, columns: list[tuple[str, Cells]], decimal: str | None = None) -> Table:
    names = [column.strip() or f"Unnamed: {at}" for at, (column, _) in enumerate(columns)]
    _check_names(names, name)
    if not columns:
        raise InputError(f"{name} has no columns.")
    if len({len(cells) for _, cells in columns}) > 1:
        raise InputError(f"The columns of {name} differ in length.")
    return Table(name, {column: cells for column, (_, cells) in zip(names, columns, strict=True)}, decimal)
