"""Named columns, from a file or from Python."""

import glob
import gzip
import re
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from reference import limits
from reference.arrays import Cells
from reference.cells import objects
from reference.errors import InputError, quoted

_LOCAL_NUMBER = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([,' \u00a0\u202f]\d{3})+(\.\d+)?"),
    ",": re.compile(r"[+-]?(\d+|[1-9]\d{0,2}([.' \u00a0\u202f]\d{3})+)(,\d+)?([eE][+-]?\d+)?"),
}
_OTHER_FORMATS = {".xlsx", ".xls", ".ods", ".zip", ".pkl", ".npy", ".npz", ".feather"}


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
        alike = [column for column in self.columns if column.casefold() == name.strip().casefold()]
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
        return objects(
            [
                grouping.sub("", cell).replace(",", ".") if isinstance(cell, str) and local.fullmatch(cell) else cell
                for cell in cells.tolist()
            ]
        )

    def place(self, row: int, column: str | None = None) -> str:
        return f"{self.name}, row {row + 1}" + (f", column {quoted(column)}" if column else "")


def read_table(path: Path, *, encoding: str | None = None, decimal: str | None = None) -> Table:
    """Read CSV (any usual separator), JSON Lines or Parquet; the first two may be gzipped."""
    import duckdb  # a worker reads no tables, and is spared the memory

    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty.")
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    if kind in _OTHER_FORMATS:
        raise InputError(f"{path}: {kind} files are not read. Save the table as CSV, JSON Lines or Parquet.")
    config = {"threads": 1, "autoinstall_known_extensions": False}
    try:
        with duckdb.connect(config=config) as db, tempfile.TemporaryDirectory() as scratch:  # type: ignore[arg-type]
            db.execute("SET enable_progress_bar = false")
            source = glob.escape(str((_as_utf8(path, encoding, Path(scratch)) if encoding else path).absolute()))
            if kind in (".parquet", ".pq"):
                columns = _fetch(db.read_parquet(source, hive_partitioning=False), path)
            elif kind in (".jsonl", ".ndjson", ".json"):
                columns = _fetch(db.read_json(source, sample_size=-1, hive_partitioning=False), path)
            else:
                columns = _below_header(_fetch(_csv(db, source), path), path)
    except (duckdb.Error, OSError, EOFError, UnicodeError, LookupError) as error:
        if re.search("unicode|utf-?8|utf-?16|codec|encod", str(error), re.IGNORECASE):
            problem = f"is not {encoding or 'UTF-8'} text. Save it as UTF-8, or pass --encoding (cp1252, utf-16, ...)."
        else:
            problem = f"cannot be read as a table: {quoted(' '.join(str(error).split()), 300)}"
        raise InputError(f"{path} {problem}") from error
    return _table(str(path), columns, decimal)


def as_table(data: Any, name: str = "X", positions: Sequence[str] | None = None) -> Table:
    """A data frame, a mapping of columns, or a 2-D array whose columns are `positions` (x0, x1, ... by default)."""
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        names = list(data if isinstance(data, Mapping) else data.columns)
        _check_names([str(column).strip() for column in names], name)
        return _table(name, [(str(column), as_column(data[column])) for column in names])
    array = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
    if array.ndim != 2:
        raise InputError(f"{name} must be a data frame or have two dimensions (rows, features); it has {array.ndim}.")
    names = [f"x{at}" for at in range(array.shape[1])] if positions is None else list(positions)
    if array.shape[1] != len(names):
        raise InputError(f"{name} has {array.shape[1]} columns, and the reference had {len(names)}.")
    return _table(name, [(column, as_column(cells)) for column, cells in zip(names, array.T, strict=True)])


def as_column(values: Any) -> Cells:
    """Numbers stay a numeric array. Anything else becomes objects, with None where missing."""
    missing = np.asarray(values.isna()) if hasattr(values, "isna") else np.ma.getmask(values)
    cells = objects(values) if isinstance(values, list) else np.asarray(values)
    if cells.dtype.kind in "iuf" and cells.ndim == 1 and not missing.any():
        return cells
    cells = objects(list(cells)) if cells.ndim > 1 else cells.astype(str if cells.dtype.kind in "mMS" else object)
    cells = cells.astype(object)
    if missing.any():
        cells[missing] = None
    return cells


def _as_utf8(path: Path, encoding: str, folder: Path) -> Path:
    copy = folder / path.name.removesuffix(".gz")
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding=encoding, newline="") as file:
        copy.write_text(file.read(), encoding="utf-8", newline="")
    return copy


def _csv(db: Any, source: str) -> Any:
    """Every line as text, the header too. Only the cells that a short line lacks are NULL."""
    return db.sql(
        """FROM read_csv(?, header = false, all_varchar = true, skip = 0, comment = '', quote = '"', escape = '"',
                         null_padding = true, nullstr = chr(1), parallel = false, hive_partitioning = false)""",
        params=[source],
    )


def _fetch(relation: Any, path: Path) -> list[tuple[str, Cells]]:
    most = min(limits.MAX_ROWS, limits.MAX_CELLS // len(relation.columns))
    fetched = relation.limit(most + 2).fetchnumpy()
    if len(next(iter(fetched.values()))) > most + 1:
        raise InputError(f"{path} has more than {most:,} rows, the limit at its width. Use a random sample of it.")
    return [(name, as_column(cells)) for name, cells in fetched.items()]


def _below_header(columns: list[tuple[str, Cells]], path: Path) -> list[tuple[str, Cells]]:
    grid = np.column_stack([objects([cell and cell.strip() for cell in cells.tolist()]) for _, cells in columns])
    grid = grid[grid.astype(bool).any(axis=1)]
    if not len(grid):
        raise InputError(f"{path} is empty.")
    filled = grid.astype(bool)
    # A title or a note fills a cell or two. The header is the first line about as full as the fullest.
    counts = filled[:50].sum(axis=1)
    top = int(np.argmax((counts > counts.max() / 2) & (counts >= counts.max() - 2)))
    used = np.flatnonzero(filled[top:].any(axis=0))  # a trailing separator makes a column with nothing in it
    header, rows = grid[top, used], grid[top + 1 :, used]
    width = int(np.flatnonzero(header.astype(bool))[-1]) + 1
    ragged = np.equal(rows[:, width - 1], None) | rows[:, width:].astype(bool).any(axis=1)  # type: ignore[call-overload]
    if ragged.any():
        row = int(ragged.argmax())
        raise InputError(
            f"{path}, row {row + 1}: {sum(cell is not None for cell in rows[row])} cells, where the header names "
            f"{width}. Look for a stray separator, a note below the table, or a file cut short."
        )
    return list(zip(header, rows.T, strict=True))


def _check_names(names: list[str], table: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{table} has more than one column named {quoted(repeated[0])}.")


def _table(name: str, columns: list[tuple[str, Cells]], decimal: str | None = None) -> Table:
    names = [column.strip() or f"Unnamed: {at}" for at, (column, _) in enumerate(columns)]
    _check_names(names, name)
    if not columns:
        raise InputError(f"{name} has no columns.")
    if len({len(cells) for _, cells in columns}) > 1:
        raise InputError(f"The columns of {name} differ in length.")
    return Table(name, {column: cells for column, (_, cells) in zip(names, columns, strict=True)}, decimal)
