"""Rows of cells with a header somewhere near the top, as in CSV and spreadsheets. What is doubtful is refused."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from statistics import median_low
from typing import Any

import numpy as np

from reference.core import limits
from reference.core.arrays import Cells
from reference.core.errors import InputError, quoted

LINES_LOOKED_AT = 100
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)

Row = list[Any]  # its text is trimmed, and an empty cell is ""


class Grid:
    """`rows` gives the rows from the top, without the empty ones, as often as it is called."""

    def __init__(
        self, rows: Callable[[], Iterator[Row]], name: str, bounded: limits.Bound, *, pad: bool = False
    ) -> None:
        self._rows, self._name, self._pad = rows, name, pad
        first_rows = list(islice(rows(), LINES_LOOKED_AT))
        if not first_rows:
            raise InputError(f"{name} is empty.")
        self._top = _header_place(first_rows)
        self._header = [str(cell) for cell in first_rows[self._top][: _reach(first_rows[self._top])]]
        if not pad and _has_row_names(first_rows[self._top], first_rows[self._top + 1 :]):
            self._header.insert(0, "")
        unused = {at for at, column in enumerate(self._header) if not column}
        self.rows, last = 0, []
        for last in islice(self._body(), limits.most_rows(len(self._header), bounded) + 1 if bounded else None):
            self.rows += 1
            if unused:
                unused = {at for at in unused if last[at] == ""}
        limits.check_rows(name, self.rows, len(self._header), bounded)
        if self.rows > 2:
            self._refuse_totals(last)
        self._kept = [at for at in range(len(self._header)) if at not in unused]
        self.names = [self._header[at] for at in self._kept]

    def parts(self, sizes: Iterable[int]) -> Iterator[list[Cells]]:
        body = self._body()
        for size in sizes:
            grid, filled = np.empty((size, len(self._header)), object), 0
            for filled, cells in enumerate(islice(body, size), start=1):
                grid[filled - 1] = cells
            yield [grid[:filled, at] for at in self._kept]

    def _body(self) -> Iterator[Row]:
        """The rows below the header, each with a cell for every column."""
        header, width = self._header, len(self._header)
        for number, cells in enumerate(islice(self._rows(), self._top + 1, None), start=1):
            if self._pad:
                cells += [""] * (width - len(cells))
            if len(cells) != width and (len(cells) < width or _reach(cells) > width):
                raise InputError(
                    f"{self._name}, row {number}: {len(cells)} cells, where the header names {width}. "
                    "Look for a stray separator, a note below the table, or a file cut short."
                )
            del cells[width:]
            if cells == header:
                raise InputError(f"{self._name}, row {number} repeats the header. Remove it.")
            yield cells

    def _refuse_totals(self, last: Row) -> None:
        at, word = next((at, cell) for at, cell in enumerate(last) if cell != "")
        if _TOTAL.fullmatch(str(word)) and all(row[at] != word for row in islice(self._body(), self.rows - 1)):
            raise InputError(f"{self._name}, row {self.rows}: {quoted(word)} starts a row of totals. Remove it.")


def _reach(row: Row) -> int:
    """Up to the last cell that holds something; a trailing separator adds none."""
    return max(at for at, cell in enumerate(row, start=1) if cell != "")


def _has_row_names(header: Row, body: list[Row]) -> bool:
    """R's write.table numbers the rows, and gives that column no place in the header."""
    if len(body) < 2 or any(len(row) != len(header) + 1 for row in body) or all(row[-1] == "" for row in body):
        return False
    names = [row[0] for row in body]
    return (
        len(set(names)) == len(names)
        and all(str(name).isdecimal() for name in names)
        and str(header[0]).lower() not in ("", "id")
    )


def _header_place(rows: list[Row]) -> int:
    """A title, a note or Excel's `sep=;` fills at most half of a row, or two cells that stop short of its end."""
    filled = [len(row) - row.count("") for row in rows]
    fullest = sorted(filled)[-2 if len(rows) > 10 else -1]  # one row with stray separators does not count
    usual_reach = median_low(map(_reach, rows))
    for at, (row, count) in enumerate(zip(rows, filled, strict=True)):
        if count > fullest / 2 and (count > 2 or _reach(row) >= usual_reach or _has_row_names(row, rows[at + 1 :])):
            return at
    return 0
