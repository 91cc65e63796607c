"""Files as a table, whole or in parts. A file's name says which reader it takes."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from reference.core import limits
from reference.core.arrays import Cells, chunks
from reference.core.errors import InputError, quoted
from reference.core.options import Reading
from reference.core.schema import Schema
from reference.data.logs.files import LogRows, documents_in
from reference.data.logs.layout import Layout, layout_named
from reference.data.tables.formats import JsonLines, Parquet, csv_file, workbook_file
from reference.data.tables.sources import Source, name_of, sources_of
from reference.data.tables.table import Table, column_names

_CELLS_IN_A_PART, _MESSAGES_IN_A_PART = 1_000_000, 256


class Reader(Protocol):
    """Making one checks the file, keeps no row, and if it is `bounded` refuses a file past the limits on a table."""

    names: list[str]
    rows: int

    def parts(self, sizes: Iterable[int]) -> Iterator[list[Cells]]: ...


_READERS: dict[str, Callable[[Source, Reading, limits.Bound], Reader]] = {
    "csv": csv_file,
    "jsonl": JsonLines,
    "parquet": Parquet,
    "xlsx": workbook_file,
}
_FORMATS = {f".{name}": name for name in _READERS} | {".tsv": "csv", ".pq": "parquet", ".xlsm": "xlsx"}
_FORMATS |= {".ndjson": "jsonl", ".json": "jsonl"}
_OTHER_FORMATS = {".xls", ".xlsb", ".ods", ".zip", ".bz2", ".xz", ".zst", ".pkl", ".npy", ".npz", ".feather"}
_OTHER_FORMATS |= {".avro", ".orc", ".arrow"}


def read_table(path: Path | Sequence[Path], **reading: Any) -> Table:
    """CSV, JSON Lines, Parquet or Excel, from a file, a folder, a pattern or "-". `reading` is as in `Reading`."""
    return TableFile(path, bounded="cells", **reading).whole()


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
    With a layout, the rows are the predictions in the file's messages. `schema` and `classes` are a snapshot's.
    """

    def __init__(
        self,
        path: Path | Sequence[Path],
        *,
        bounded: limits.Bound = None,
        schema: Schema | None = None,
        classes: Collection[str] = (),
        **reading: Any,
    ) -> None:
        paths, self._reading = [path] if isinstance(path, Path) else path, Reading.of(**reading)
        if self._reading.decimal not in (None, ".", ","):
            raise InputError(f'--decimal is "." or ","; got {quoted(self._reading.decimal)}.')
        layout = layout_named(self._reading.layout) if self._reading.layout else None
        self.name, self.rows = name_of(paths), 0
        sources = sources_of(paths)
        kind = _format(sources, self._reading)
        self._files: list[tuple[Source, Reader]] = []
        self._names: dict[str, None] = {}
        for source in sources:
            reader = _READERS[kind](source, self._reading, bounded)
            own = dict.fromkeys([*column_names(reader.names, source.name), *source.partition])
            # JSON names a column only where it has a value.
            if self._files and kind != "jsonl" and (odd := own.keys() ^ self._names.keys()):
                raise InputError(
                    f"{sources[0].name} and {source.name} are not parts of one table: only one has the column "
                    f"{quoted(min(odd))}. Each part needs the same header."
                )
            self._files.append((source, reader))
            self._names |= own
            self.rows += reader.rows
            limits.check_rows(self.name, self.rows, len(self._names), bounded)
        if not any(reader.names for _, reader in self._files):
            raise InputError(f"{self.name} {'has no columns' if self.rows else 'is empty'}.")
        starts = accumulate((reader.rows for _, reader in self._files), initial=0)
        self._starts = tuple(zip(starts, (source.name for source in sources), strict=False))
        self._log: LogRows | None = None
        self._facts: dict[str, Any] = {"files": self._starts}
        if layout:
            self._log = log = LogRows(
                lambda: self._documents(layout), layout, self.name, schema.positions if schema else (), classes
            )
            self.rows, self._facts = log.rows, {"given": log.given, "aside": log.aside}
            limits.check_rows(self.name, self.rows, len(log.names), bounded)

    def __len__(self) -> int:
        return self.rows

    def whole(self) -> Table:
        parts = list(self._columns(max(1, self.rows)))
        columns = parts[0] if len(parts) == 1 else {name: _joined([p[name] for p in parts]) for name in parts[0]}
        return Table(self.name, columns, self._reading.decimal, **self._facts)

    def parts(self, most_rows: int) -> Iterator[Part]:
        """In order. A file with only a header gives one part, with no rows."""
        start, width = 0, len(self._log.names if self._log else self._names)
        for columns in self._columns(max(1, min(most_rows, _CELLS_IN_A_PART // width))):
            yield (part := Part(self.name, columns, self._reading.decimal, start, **self._facts))
            start += len(part)

    def _columns(self, size: int) -> Iterator[dict[str, Cells]]:
        return self._log.parts(size) if self._log else self._stored(size)

    def _documents(self, layout: Layout) -> Iterator[dict[str, Any]]:
        for columns in self._stored(_MESSAGES_IN_A_PART):
            yield from documents_in(columns, layout)

    def _stored(self, size: int) -> Iterator[dict[str, Cells]]:
        for source, reader in [file for file in self._files if file[1].rows] or self._files[:1]:
            names, sizes = (
                column_names(reader.names, source.name),
                [p.stop - p.start for p in chunks(reader.rows, size)],
            )
            for count, cells in zip(sizes or [0], reader.parts(sizes or [0]), strict=True):
                if cells and len(cells[0]) < count:
                    raise InputError(f"{source.name} became shorter while it was read. Work on a copy of it.")
                own = dict(zip(names, cells, strict=True))
                yield {
                    name: own[name] if name in own else np.full(count, source.partition.get(name), object)
                    for name in self._names
                }


def parts_of(table: Table | TableFile, most_rows: int) -> Iterator[Part]:
    if isinstance(table, TableFile):
        yield from table.parts(most_rows)
        return
    for rows in chunks(max(1, len(table)), most_rows):
        columns = {name: cells[rows] for name, cells in table.columns.items()}
        yield Part(
            table.name, columns, table.decimal, rows.start, files=table.files, aside=table.aside, given=table.given
        )


def _format(sources: list[Source], reading: Reading) -> str:
    for source in sources:
        if source.ending in _OTHER_FORMATS:
            raise InputError(
                f"{source.name}: {source.ending} files are not read. Save the table as CSV, JSON Lines or Parquet."
            )
    formats = {_FORMATS.get(source.ending, reading.format or "csv"): source.name for source in sources}
    if len(formats) > 1:
        first, second, *_ = formats.values()
        raise InputError(
            f"{first} and {second} differ in format. Pick one table's parts with a pattern, such as *.csv."
        )
    return next(iter(formats))


def _joined(parts: list[Cells]) -> Cells:
    """NumPy would join long integers with floats as floats."""
    return np.concatenate(parts, dtype=None if len({part.dtype for part in parts}) == 1 else object)
