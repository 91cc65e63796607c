"""The columns of a CSV file, as text. What could be read in two ways is refused."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from statistics import median_low
from typing import IO

import numpy as np

from reference.core import limits
from reference.core.arrays import Cells
from reference.core.errors import InputError, quoted

_SEPARATORS = "\t;|,"  # a tie goes to the first, since commas also occur in names and numbers
_LINES_LOOKED_AT = 100
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


def read_csv(file: IO[str], name: str) -> list[tuple[str, Cells]]:
    opening = list(islice(_lines(file), _LINES_LOOKED_AT))
    separator = max(_SEPARATORS, key=lambda separator: _evenness(opening, separator))
    first_rows = list(islice(_rows(file, separator, name), _LINES_LOOKED_AT))
    if not first_rows:
        raise InputError(f"{name} is empty.")
    top = _header_place(first_rows)
    header = [cell.strip() for cell in first_rows[top][: _reach(first_rows[top])]]
    # Counted before it is kept, so that a file past the limit is refused without filling the memory.
    count = sum(1 for _ in islice(_rows(file, separator, name), top + 1, top + 2 + limits.most_rows(len(header))))
    limits.check_rows(name, count, len(header))
    grid = np.empty((count, len(header)), object)
    for at, row in enumerate(islice(_rows(file, separator, name), top + 1, top + 1 + count)):
        cells = [cell.strip() for cell in row]
        if len(cells) < len(header) or any(cells[len(header) :]):
            raise InputError(
                f"{name}, row {at + 1}: {len(cells)} cells, where the header names {len(header)}. "
                "Look for a stray separator, a note below the table, or a file cut short."
            )
        if cells[: len(header)] == header:
            raise InputError(f"{name}, row {at + 1} repeats the header. Remove it.")
        grid[at] = cells[: len(header)]
    _refuse_totals(grid, name)
    return [(column, cells) for column, cells in zip(header, grid.T, strict=True) if column or any(cells)]


def _lines(file: IO[str]) -> Iterator[str]:
    file.seek(0)
    yield file.readline().removeprefix("\ufeff")
    yield from iter(file.readline, "")


def _rows(file: IO[str], separator: str, name: str) -> Iterator[list[str]]:
    """From the top, without the empty ones. Strict, or a stray quote would swallow the rows below it."""
    reader, line = csv.reader(_lines(file), delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for row in reader:
            line = reader.line_num + 1
            if any(map(str.strip, row)):
                yield row
    except csv.Error as error:
        raise InputError(
            f"{name}, line {line}: {error}. Look for a quote that is not closed, or text after a closing quote."
        ) from error


def _evenness(lines: list[str], separator: str) -> float:
    """The share of rows that this separator cuts into the same number of cells, if that is more than one."""
    try:
        widths = [len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if row]
    except csv.Error:
        return 0
    return max((count / len(widths) for width, count in Counter(widths).items() if width > 1), default=0)


def _reach(row: list[str]) -> int:
    """Up to the last cell that holds something; a trailing separator adds none."""
    return max(at for at, cell in enumerate(row, start=1) if cell.strip())


def _header_place(rows: list[list[str]]) -> int:
    """A title, a note or Excel's `sep=;` fills at most half of a row, or two cells that stop short of its end."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    fullest = sorted(filled)[-2 if len(rows) > 10 else -1]  # one row with stray separators does not count
    usual_reach = median_low(map(_reach, rows))
    for at, (row, count) in enumerate(zip(rows, filled, strict=True)):
        if count > fullest / 2 and (count > 2 or _reach(row) >= usual_reach):
            return at
    return 0


def _refuse_totals(grid: Cells, name: str) -> None:
    if len(grid) > 2:
        at = int(grid[-1].astype(bool).argmax())
        if _TOTAL.fullmatch(word := grid[-1, at]) and word not in grid[:-1, at]:
            raise InputError(f"{name}, row {len(grid)}: {quoted(word)} starts a row of totals. Remove it.")
