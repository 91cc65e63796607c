"""Named columns, and how Python's own tables become them."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from reference.core import limits
from reference.core.arrays import Cells
from reference.core.errors import InputError, quoted
from reference.core.values import as_it_looks, is_missing_number, objects
from reference.data.tables.cells import as_column, is_arrow, is_coded

HASHED_WIDTH = 512


def densified(matrix: Any, name: str) -> Cells | dict[str, Cells]:
    """Past the limit on features, each column is added to one of 512, with a sign, both chosen by its place.

    That keeps distances about as they were (Weinberger et al., 2009), and has nothing to fit or to store.

    >>> from scipy.sparse import eye
    >>> {name: vectors.shape for name, vectors in densified(eye(3, 50_000), "X").items()}
    {'50000 columns, hashed': (3, 512)}
    """
    from scipy.sparse import csr_array

    rows, width = matrix.shape
    limits.check_rows(name, rows, width if width <= limits.MAX_FEATURES else HASHED_WIDTH)
    if width <= limits.MAX_FEATURES:
        return np.asarray(matrix.toarray())
    entries = matrix.tocoo()
    hashes = entries.col.astype(np.uint64) + np.uint64(1)
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):  # snapshots depend on these
        hashes *= np.uint64(factor)
        hashes ^= hashes >> np.uint64(32)
    signed = np.where(hashes & np.uint64(HASHED_WIDTH), -1.0, 1.0) * entries.data
    places = (hashes % np.uint64(HASHED_WIDTH)).astype(np.intp)
    # The width is in the name, so that a matrix from another vocabulary is refused.
    return {f"{width} columns, hashed": csr_array((signed, (entries.row, places)), (rows, HASHED_WIDTH)).toarray()}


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
    _: KW_ONLY
    files: tuple[tuple[int, str], ...] = ()  # that it was read from: the rows before each, and its name
    coded: frozenset[str] = frozenset()  # the columns whose type is a category
    given: Mapping[str, str] = field(default_factory=dict)  # for each argument of the Python API, its column
    aside: frozenset[str] = frozenset()  # of a log: the columns that lay outside of the features

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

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
        if self.decimal == ",":
            ThousandsPoints().see(self, column).refuse()
        return plain

    def place(self, row: int, column: str | None = None) -> str:
        start, name = (
            self.files[bisect_right(self.files, row, key=lambda file: file[0]) - 1] if self.files else (0, self.name)
        )
        return f"{name}, row {row - start + 1}" + (f", column {quoted(column)}" if column else "")


class ThousandsPoints:
    """Whether 1.234 is in doubt depends on the column's other cells, in whichever part of the file they are."""

    _POINTED = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")

    def __init__(self) -> None:
        self.is_settled = False  # no later cell can raise a doubt
        self._first, self._problem = "", ""
        self._pointed, self._whole = 0, False

    def see(self, part: Table, column: str) -> "ThousandsPoints":
        self.is_settled |= part.decimal == "." or part.columns[column].dtype != object
        if not self.is_settled:
            (self._beside_a_comma if part.decimal else self._beside_whole_numbers)(part, column)
        return self

    def refuse(self) -> None:
        if self._problem and not self.is_settled:
            raise InputError(self._problem)

    def _beside_a_comma(self, part: Table, column: str) -> None:
        """1.234 is read as thousands, which 1.5 belies."""
        for row, cell in enumerate(part.columns[column].tolist()):
            if isinstance(cell, str) and "." in cell:
                if _LOCAL_NUMBER[","].fullmatch(cell):
                    self._pointed += 1
                elif _DECIMAL_POINT.fullmatch(cell):
                    self._first = self._first or f"{part.place(row, column)}: {quoted(cell)}"
        if self._pointed and self._first:
            self._problem = f'{self._first} does not suit --decimal ",".'

    def _beside_whole_numbers(self, part: Table, column: str) -> None:
        """With 987 beside 1.234, and never 1.5 or 0.123, the point may well mark thousands."""
        for row, cell in enumerate(part.columns[column].tolist()):
            if isinstance(cell, str) and self._POINTED.fullmatch(cell):
                self._first = self._first or f"{part.place(row, column)}: {quoted(cell)}"
                self._pointed += 1
            elif isinstance(cell, str) and cell.removeprefix("-").isdecimal() and abs(float(cell)) < 1000:
                self._whole = self._whole or float(cell) != 0
            elif not is_missing_number(cell):
                self.is_settled = True
                return
        if self._whole and self._pointed >= 3:
            self._problem = (
                f"{self._first} can be read in two ways. "
                'If the point marks thousands, pass --decimal ","; if not, pass --decimal ".".'
            )


def as_table(data: Any, name: str = "X", positions: Sequence[str] | None = None) -> Table:
    """A data frame, a mapping of columns, or a 2-D array whose columns are `positions` (x0, x1, ... by default)."""
    if isinstance(data, Table):
        return data
    if hasattr(data, "tocoo"):
        data = densified(data, name)
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        keys = list(data if isinstance(data, Mapping) else data.column_names if is_arrow(data) else data.columns)
        names = column_names(list(map(str, keys)), name)
        for key in keys:
            if not (isinstance(data[key], list) or is_arrow(data[key]) or np.ndim(data[key])):
                raise InputError(f"{name}: {quoted(key)} must hold a value for each row; it is a single value.")
        coded = frozenset(own for own, key in zip(names, keys, strict=True) if is_coded(data[key]))
        return replace(table_of(name, [(str(key), as_column(data[key])) for key in keys]), coded=coded)
    if isinstance(data, np.matrix):  # from a sparse matrix's todense(). Its columns would keep two dimensions.
        data = np.asarray(data)
    array = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
    if array.ndim != 2:
        raise InputError(f"{name} must be a data frame or have two dimensions (rows, features); it has {array.ndim}.")
    names = [f"x{at}" for at in range(array.shape[1])] if positions is None else list(positions)
    if array.shape[1] != len(names):
        raise InputError(f"{name} has {array.shape[1]} columns, and the reference had {len(names)}.")
    return table_of(name, [(column, as_column(cells)) for column, cells in zip(names, array.T, strict=True)])


def column_names(header: list[str], table: str) -> list[str]:
    names = [column.strip() or f"Unnamed: {at}" for at, column in enumerate(header)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{table} has more than one column named {quoted(repeated[0])}.")
    return names


def table_of(name: str, columns: Sequence[tuple[str, Cells]]) -> Table:
    names = column_names([column for column, _ in columns], name)
    if not columns:
        raise InputError(f"{name} has no columns.")
    if len({len(cells) for _, cells in columns}) > 1:
        raise InputError(f"The columns of {name} differ in length.")
    return Table(name, {column: cells for column, (_, cells) in zip(names, columns, strict=True)})
