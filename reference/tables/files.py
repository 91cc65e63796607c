"""A file as a table. Its name says which reader it takes."""

import gzip
import zlib
from pathlib import Path
from typing import Any

from reference.core.errors import InputError
from reference.tables.csv import read_csv
from reference.tables.json_lines import read_json_lines
from reference.tables.parquet import read_parquet
from reference.tables.table import Table, as_column, table_of

_OTHER_FORMATS = {".xlsx", ".xls", ".ods", ".zip", ".bz2", ".xz", ".zst", ".pkl", ".npy", ".npz", ".feather"}


def read_table(path: Path, *, encoding: str | None = None, decimal: str | None = None) -> Table:
    """Read CSV (any usual separator), JSON Lines or Parquet; the first two may be gzipped."""
    if not path.is_file():
        raise InputError(f"{path} is not a regular file." if path.exists() else f"{path}: no such file.")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty.")
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    if kind in _OTHER_FORMATS:
        raise InputError(f"{path}: {kind} files are not read. Save the table as CSV, JSON Lines or Parquet.")
    if kind in (".parquet", ".pq"):
        return table_of(str(path), [(name, as_column(cells)) for name, cells in read_parquet(path)], decimal)
    read = read_json_lines if kind in (".jsonl", ".ndjson", ".json") else read_csv
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8", newline="") as file:
            return table_of(str(path), read(file, str(path)), decimal)
    except UnicodeError as error:
        advice = "Save it as UTF-8, or pass --encoding (cp1252, utf-16, ...)."
        raise InputError(f"{path} is not {encoding or 'UTF-8'} text. {advice}") from error
    except (OSError, EOFError, LookupError, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {error}.") from error
