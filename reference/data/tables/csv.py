"""The rows of a CSV file, as text."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from reference.core import limits
from reference.core.errors import InputError
from reference.core.options import Reading
from reference.data.tables.grid import LINES_LOOKED_AT, Grid, Row
from reference.data.tables.sources import Source

_SEPARATORS = "\t;|,"  # a tie goes to the first, since commas also occur in names and numbers
_BACKSLASH = re.compile(r'(\\["\\])|\\')


def csv_file(source: Source, reading: Reading, bounded: bool) -> Grid:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CELL_LENGTH))  # the whole process shares it
    opening = list(islice(_lines(source, reading), LINES_LOOKED_AT))
    separator = max(_SEPARATORS, key=lambda separator: _evenness(opening, separator, reading))
    try:
        return Grid(lambda: _rows(source, reading, separator), source.name, bounded)
    except InputError as error:
        if opening and opening[0].lstrip().startswith(('{"', '[{"')):
            raise InputError(f"{error} It was read as CSV; if it is JSON, pass --format jsonl.") from error
        if not reading.backslash_escapes and any('\\"' in line for line in _lines(source, reading)):
            advice = 'It writes a quote inside a cell as \\", as Spark does. Pass --backslash-escapes.'
            raise InputError(f"{str(error).partition(' Look for')[0]} {advice}") from error
        raise


def _lines(source: Source, reading: Reading) -> Iterator[str]:
    lines = source.lines(reading.encoding)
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
