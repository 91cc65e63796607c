"""Reading each kind of file: CSV, JSON Lines, Parquet and Excel."""

import csv
import io
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from itertools import chain, islice
from typing import Any

from reference.core import limits
from reference.core.arrays import Cells
from reference.core.errors import InputError, quoted
from reference.core.options import Reading
from reference.core.values import objects
from reference.data.tables.cells import as_column
from reference.data.tables.grid import LINES_LOOKED_AT, Grid, Row
from reference.data.tables.sources import Source

_SEPARATORS = "\t;|,"  # a tie goes to the first, since commas also occur in names and numbers
_BACKSLASH = re.compile(r'(\\["\\])|\\')


def csv_file(source: Source, reading: Reading, bounded: limits.Bound) -> Grid:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CELL_LENGTH))  # the whole process shares it
    opening = list(islice(_lines(source, reading), LINES_LOOKED_AT))
    separator = max(_SEPARATORS, key=lambda separator: _evenness(opening, separator, reading))
    try:
        return Grid(lambda: _rows(source, reading, separator), source.name, bounded)
    except InputError as error:
        if opening and opening[0].lstrip().startswith(('{"', '[{"')):
            raise InputError(f"{error} It was read as CSV; if it is JSON, pass --format jsonl.") from error
        looked_at = islice(_lines(source, reading), limits.MAX_ROWS)
        if not reading.backslash_escapes and any('\\"' in line for line in looked_at):
            advice = 'It writes a quote inside a cell as \\", as Spark does. Pass --backslash-escapes.'
            raise InputError(f"{str(error).partition(' Look for')[0]} {advice}") from error
        raise


def _lines(source: Source, reading: Reading) -> Iterator[str]:
    lines = source.lines(reading.encoding, limits.MAX_LINE_LENGTH)
    if not reading.backslash_escapes:
        return lines
    # The csv module drops any backslash, and would turn the NULL marker \N into the letter.
    return (_BACKSLASH.sub(lambda found: found[1] or "\\\\", line) for line in lines)


def _rows(source: Source, reading: Reading, separator: str) -> Iterator[Row]:
    """Strict, or a stray quote would swallow the rows below it."""
    lines, line = _lines(source, reading), 1
    reader = csv.reader(lines, delimiter=separator, escapechar=_escape(reading), skipinitialspace=True, strict=True)
    try:
        for row in reader:
            line = reader.line_num + 1
            if any(cells := list(map(str.strip, row))):
                yield cells
    except csv.Error as error:
        cause = f"a cell has over {csv.field_size_limit():,} characters" if "field limit" in str(error) else error
        raise InputError(
            f"{source.name}, line {line}: {cause}. Look for a quote that is not closed, or text after a closing quote."
        ) from error


def _escape(reading: Reading) -> str | None:
    return "\\" if reading.backslash_escapes else None


def _evenness(lines: list[str], separator: str, reading: Reading) -> float:
    """The share of rows that this separator cuts into the same number of cells, if that is more than one."""
    try:
        rows = csv.reader(lines, delimiter=separator, escapechar=_escape(reading), skipinitialspace=True)
        widths = [len(row) for row in rows if row]
    except csv.Error:
        return 0
    return max((count / len(widths) for width, count in Counter(widths).items() if width > 1), default=0)


MOST_KEYS = 100_000  # of a file that is read in parts, where no limit on cells bounds them


class JsonLines:
    """One object a line, or one array of objects. A key that an object lacks is a missing value."""

    def __init__(self, source: Source, reading: Reading, bounded: limits.Bound) -> None:
        self._source, self._encoding, self.rows = source, reading.encoding, 0
        keys: dict[str, Any] = {}
        for record in self._objects():
            self.rows += 1
            keys |= record
            limits.check_rows(source.name, self.rows, len(keys), bounded)
            if len(keys) > MOST_KEYS:
                raise InputError(
                    f"{source.name}, row {self.rows}: over {MOST_KEYS:,} different keys so far. A key names a column."
                )
        self.names = list(keys)

    def parts(self, sizes: Iterable[int]) -> Iterator[list[Cells]]:
        rest = self._objects()
        for size in sizes:
            records = list(islice(rest, size))
            yield [objects([record.get(key) for record in records]) for key in self.names]

    def _objects(self) -> Iterator[dict[str, Any]]:
        for row, record in enumerate(self._values(), start=1):
            if not isinstance(record, dict):
                raise InputError(f"{self._source.name}, row {row}: not a JSON object. Each row maps columns to values.")
            yield record

    def _values(self) -> Iterator[Any]:
        lines, is_first = self._source.lines(self._encoding, limits.MAX_JSON_LENGTH), True
        for number, line in enumerate(lines, start=1):
            if is_first and line.lstrip().startswith("["):
                yield from _parsed(self._joined(line, lines), self._source.name, number)
            elif line.strip():
                is_first = False
                yield _parsed(line.rstrip(), self._source.name, number)

    def _joined(self, first: str, rest: Iterator[str]) -> str:
        text = io.StringIO()
        for line in chain([first], rest):
            if text.tell() + len(line) > limits.MAX_JSON_LENGTH:
                raise InputError(
                    f"{self._source.name} is one array of over {limits.MAX_JSON_LENGTH:,} characters, the limit. "
                    "Write one object a line."
                )
            text.write(line)
        return text.getvalue()


def _parsed(text: str, name: str, line: int) -> Any:
    try:
        value = json.loads(text)
        if "\\ud" in text.lower():  # half of a surrogate pair is no text, and could not be written out again
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {line + error.lineno - 1}: not JSON Lines: {error.msg}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}, line {line}: not usable JSON: {error}.") from error
    if text.count("[") + text.count("{") > limits.MAX_CELL_NESTING and _is_too_deep(value):
        raise InputError(f"{name}, line {line}: nested more than {limits.MAX_CELL_NESTING} levels deep.")
    return value


def _is_too_deep(value: Any) -> bool:
    """What Python can just parse, it may be unable to print."""
    level = [value]
    for _ in range(limits.MAX_CELL_NESTING):
        members = (own.values() if type(own) is dict else own for own in level if type(own) in (dict, list))
        level = [member for values in members for member in values if type(member) in (dict, list)]
    return bool(level)


_BATCH, _BUFFER = 4_096, 1 << 16  # rows and bytes. With no buffer, a whole row group would be read at once.


class Parquet:
    def __init__(self, source: Source, reading: Reading, bounded: limits.Bound) -> None:
        self._source = source
        with self._opened() as file:
            self.names: list[str] = file.schema_arrow.names
            self.rows: int = file.metadata.num_rows
        limits.check_rows(source.name, self.rows, len(self.names), bounded)

    def parts(self, sizes: Iterable[int]) -> Iterator[list[Cells]]:
        import pyarrow as pa

        with self._opened() as file:
            batches, waiting, count = file.iter_batches(_BATCH, use_threads=False), [], 0
            for size in sizes:
                while count < size and (batch := next(batches, None)) is not None:
                    waiting.append(batch)
                    count += len(batch)
                table = pa.Table.from_batches(waiting, file.schema_arrow)
                waiting, count = table.slice(size).to_batches(), max(0, count - size)
                yield [as_column(column) for column in table.slice(0, size).columns]

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        from pyarrow import ArrowException, parquet  # only now, since most users of the library read no file

        try:
            with self._source.path.open("rb") as file:
                yield parquet.ParquetFile(file, buffer_size=_BUFFER, pre_buffer=False)
        except (ArrowException, OSError, ValueError, OverflowError) as error:
            cause = quoted(" ".join(str(error).split()), 300)
            raise InputError(f"{self._source.name} cannot be read as Parquet: {cause}") from error


def workbook_file(source: Source, reading: Reading, bounded: limits.Bound) -> Grid:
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
