"""The rows of an Excel workbook's sheet. A number stays a number, however the sheet shows it."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from typing import Any

from reference.core.errors import InputError, quoted
from reference.core.options import Reading
from reference.data.tables.grid import Grid, Row
from reference.data.tables.sources import Source


def workbook_file(source: Source, reading: Reading, bounded: bool) -> Grid:
    with _opened(source) as book:
        titles = [sheet.title for sheet in book.worksheets]
        filled = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible" and any(_rows_of(sheet))]
    if reading.sheet is not None and reading.sheet not in titles:
        raise InputError(
            f"{source.name} has no sheet {quoted(reading.sheet)}; it has {', '.join(map(quoted, titles))}."
        )
    if reading.sheet is None and not filled:
        raise InputError(f"{source.name} is empty.")
    if reading.sheet is None and len(filled) > 1:
        raise InputError(f"{source.name} has the sheets {', '.join(map(quoted, filled))}. Name one with --sheet.")

    def rows() -> Iterator[Row]:
        with _opened(source) as book:
            yield from _rows_of(book[reading.sheet or filled[0]])

    return Grid(rows, source.name, bounded, pad=True)


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    from openpyxl import load_workbook

    warnings.filterwarnings("ignore", module="openpyxl")  # of styles and extensions that it could not save again
    try:
        with source.path.open("rb") as file, closing(load_workbook(file, read_only=True, data_only=True)) as book:
            yield book
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise InputError(f"{source.name} cannot be read as an Excel workbook: {quoted(error, 200)}.") from error


def _rows_of(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state too few, and the other rows would be lost
    for row in sheet.iter_rows(values_only=True):
        if (cells := list(map(_cell, row))).count("") < len(cells):
            yield cells


def _cell(value: Any) -> Any:
    """An error such as #DIV/0! comes as that text, and a date becomes ISO 8601."""
    if isinstance(value, timedelta):
        return value.total_seconds()
    return value if isinstance(value, int | float) else "" if value is None else str(value).strip()
