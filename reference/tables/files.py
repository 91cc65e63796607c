"""A file as a table, whole or in parts. Its name says which reader it takes."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

from reference.core.arrays import Cells, chunks
from reference.core.errors import InputError
from reference.tables.csv import csv_parts, read_csv, survey_csv
from reference.tables.json_lines import json_lines_parts, read_json_lines, survey_json_lines
from reference.tables.parquet import parquet_parts, read_parquet, survey_parquet
from reference.tables.table import Table, as_column, table_of

_OTHER_FORMATS = {".xlsx", ".xls", ".ods", ".zip", ".bz2", ".xz", ".zst", ".pkl", ".npy", ".npz", ".feather"}
_CELLS_IN_A_PART = 1_000_000


def read_table(path: Path, *, encoding: str | None = None, decimal: str | None = None) -> Table:
    """Read CSV (any usual separator), JSON Lines or Parquet; the first two may be gzipped."""
    if (kind := _format(path)) == "parquet":
        return table_of(str(path), _plain(read_parquet(path)), decimal)
    with _text(path, encoding) as file:
        return table_of(str(path), (read_csv if kind == "csv" else read_json_lines)(file, str(path)), decimal)


@dataclass(frozen=True)
class Part(Table):
    """Some consecutive rows of a file. Its messages number them as the file does."""

    start: int = 0  # how many rows come before it

    def place(self, row: int, column: str | None = None) -> str:
        return super().place(self.start + row, column)


class TableFile:
    """What `read_table` reads, at any length, in bounded memory.

    Making one reads the file through, so that a broken row near its end is refused before any work is done, and so
    that every part has the keys that only some rows of JSON hold. Rows that are appended after that are left out.
    """

    def __init__(self, path: Path, *, encoding: str | None = None, decimal: str | None = None) -> None:
        self._path, self._encoding, self._decimal, self._format = path, encoding, decimal, _format(path)
        if self._format == "parquet":
            self._names, self.rows = survey_parquet(path)
        else:
            with _text(path, encoding) as file:
                self._names, self.rows = (survey_csv if self._format == "csv" else survey_json_lines)(file, str(path))

    def parts(self, most_rows: int) -> Iterator[Part]:
        """In order. A file with only a header gives one part, with no rows."""
        size = max(1, min(most_rows, _CELLS_IN_A_PART // max(1, len(self._names))))
        start = 0
        for columns in self._columns(size):
            table = table_of(str(self._path), columns)
            if len(table) < min(size, self.rows - start):
                raise InputError(f"{self._path} became shorter while it was read. Work on a copy of it.")
            yield Part(table.name, table.columns, self._decimal, start)
            start += len(table)

    def _columns(self, size: int) -> Iterator[list[tuple[str, Cells]]]:
        if self._format == "parquet":
            yield from map(_plain, parquet_parts(self._path, self._names, self.rows, size))
            return
        sizes = (part.stop - part.start for part in chunks(self.rows, size)) if self.rows else [0]
        with _text(self._path, self._encoding) as file:
            if self._format == "csv":
                yield from csv_parts(file, str(self._path), sizes)
            else:
                yield from json_lines_parts(file, str(self._path), self._names, sizes)


def _format(path: Path) -> Literal["csv", "json", "parquet"]:
    if not path.is_file():
        raise InputError(f"{path} is not a regular file." if path.exists() else f"{path}: no such file.")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty.")
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    if kind in _OTHER_FORMATS:
        raise InputError(f"{path}: {kind} files are not read. Save the table as CSV, JSON Lines or Parquet.")
    if kind in (".parquet", ".pq"):
        return "parquet"
    return "json" if kind in (".jsonl", ".ndjson", ".json") else "csv"


def _plain(columns: list[tuple[str, Any]]) -> list[tuple[str, Cells]]:
    return [(name, as_column(cells)) for name, cells in columns]


@contextmanager
def _text(path: Path, encoding: str | None) -> Iterator[IO[str]]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8", newline="") as file:
            yield file
    except UnicodeError as error:
        advice = "Save it as UTF-8, or pass --encoding (cp1252, utf-16, ...)."
        raise InputError(f"{path} is not {encoding or 'UTF-8'} text. {advice}") from error
    except (OSError, EOFError, LookupError, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {error}.") from error
