"""The columns of a CSV file, as text. What could be read in two ways is refused."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from statistics import median_low
from typing import IO, NamedTuple

import numpy as np

from reference.core import limits
from reference.core.arrays import Cells
from reference.core.errors import InputError, quoted

_SEPARATORS = "\t;|,"  # a tie goes to the first, since commas also occur in names and numbers
_LINES_LOOKED_AT = 100
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


class _Layout(NamedTuple):
    separator: str
    top: int  # the header's place among the rows
    header: list[str]


def read_csv(file: IO[str], name: str) -> list[tuple[str, Cells]]:
    layout = _layout(file, name)
    width = len(layout.header)
    # Counted before it is kept, so that a file past the limit is refused without filling the memory.
    below = islice(_rows(file, layout.separator, name), layout.top + 1, None)
    count = sum(1 for _ in islice(below, limits.most_rows(width) + 1))
    limits.check_rows(name, count, width)
    grid = _grid(_body(file, layout, name), count, width)
    if count:
        _refuse_totals(grid[-1].tolist(), grid[:-1], count, name)
    return _columns(layout.header, grid)


def survey_csv(file: IO[str], name: str) -> tuple[list[str], int]:
    """The header and the number of rows. It refuses what `read_csv` does, but for a file's length, and keeps no row."""
    layout = _layout(file, name)
    for count, last in deque(enumerate(_body(file, layout, name), start=1), maxlen=1):
        _refuse_totals(last, islice(_body(file, layout, name), count - 1), count, name)
        return layout.header, count
    return layout.header, 0


def csv_parts(file: IO[str], name: str, sizes: Iterable[int]) -> Iterator[list[tuple[str, Cells]]]:
    layout = _layout(file, name)
    body = _body(file, layout, name)
    for size in sizes:
        yield _columns(layout.header, _grid(body, size, len(layout.header)))


def _layout(file: IO[str], name: str) -> _Layout:
    opening = list(islice(_lines(file), _LINES_LOOKED_AT))
    separator = max(_SEPARATORS, key=lambda separator: _evenness(opening, separator))
    first_rows = list(islice(_rows(file, separator, name), _LINES_LOOKED_AT))
    if not first_rows:
        raise InputError(f"{name} is empty.")
    top = _header_place(first_rows)
    return _Layout(separator, top, [cell.strip() for cell in first_rows[top][: _reach(first_rows[top])]])


def _body(file: IO[str], layout: _Layout, name: str) -> Iterator[list[str]]:
    """The rows below the header, each with a cell for every column."""
    header, width = layout.header, len(layout.header)
    for number, row in enumerate(islice(_rows(file, layout.separator, name), layout.top + 1, None), start=1):
        cells = list(map(str.strip, row))
        if len(cells) < width or any(cells[width:]):
            raise InputError(
                f"{name}, row {number}: {len(cells)} cells, where the header names {width}. "
                "Look for a stray separator, a note below the table, or a file cut short."
            )
        del cells[width:]
        if cells == header:
            raise InputError(f"{name}, row {number} repeats the header. Remove it.")
        yield cells


def _grid(body: Iterator[list[str]], count: int, width: int) -> Cells:
    grid, filled = np.empty((count, width), object), 0
    for filled, cells in enumerate(islice(body, count), start=1):
        grid[filled - 1] = cells
    return grid[:filled]


def _columns(header: list[str], grid: Cells) -> list[tuple[str, Cells]]:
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


def _refuse_totals(last: list[str], above: Iterable[Sequence[str]], count: int, name: str) -> None:
    at, word = next((at, cell) for at, cell in enumerate(last) if cell)
    if count > 2 and _TOTAL.fullmatch(word) and all(row[at] != word for row in above):
        raise InputError(f"{name}, row {count}: {quoted(word)} starts a row of totals. Remove it.")
