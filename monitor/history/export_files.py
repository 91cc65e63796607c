"""Flat rows as a file, in bounded memory. They are spooled first, since a header needs all their columns."""

import csv
import io
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

import msgspec
import pyarrow as pa
from pyarrow import parquet

from monitor.history.export import Row
from monitor.terminal import as_text
from reference.core import InputError

_SUFFIXES, _ROWS = (".csv", ".jsonl", ".parquet"), 20_000


def format_of(path: Path) -> str:
    if (suffix := path.suffix.lower()) not in _SUFFIXES:
        raise InputError(f"--out {path} must end in {', '.join(_SUFFIXES)}.")
    return suffix


def write_rows(rows: Iterator[Row], suffix: str, file: IO[bytes]) -> int:
    """Returns how many there were. A column that no row fills is left out."""
    kinds, count = defaultdict[str, set[str]](set), 0
    with tempfile.TemporaryFile() as spool:
        for row in rows:
            for name, value in row.items():
                kinds[name].update(() if value is None or value == "" else [_kind(value)])
            spool.write(msgspec.json.encode(row) + b"\n")
            count += 1
        spool.seek(0)
        columns = {name: own for name, own in kinds.items() if own} or {"id": {"str"}, "label": {"str"}}
        again = ({name: row.get(name) for name in columns} for row in map(msgspec.json.decode, spool))
        if suffix == ".jsonl":
            file.writelines(msgspec.json.encode(row) + b"\n" for row in again)
        elif suffix == ".csv":
            _write_csv(again, list(columns), file)
        else:
            _write_parquet(again, columns, file)
    return count


def _kind(value: Any) -> str:
    if isinstance(value, list) and all(type(one) in (int, float) for one in value):
        return "vector"
    return "wide int" if type(value) is int and abs(value) > 2**53 else type(value).__name__


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()


def _write_csv(rows: Iterator[Row], names: list[str], file: IO[bytes]) -> None:
    text = io.TextIOWrapper(file, "utf-8", newline="")
    writer = csv.writer(text)
    writer.writerow(map(as_text, names))
    writer.writerows([as_text(cell) if isinstance(cell, str) else _text(cell) for cell in row.values()] for row in rows)
    text.detach()


def _write_parquet(rows: Iterator[Row], columns: dict[str, set[str]], file: IO[bytes]) -> None:
    types = [({"int"}, pa.int64()), ({"int", "float"}, pa.float64()), ({"bool"}, pa.bool_())]
    types.append(({"vector"}, pa.list_(pa.float64())))
    schema = pa.schema(
        {name: next((kind for fit, kind in types if own <= fit), pa.string()) for name, own in columns.items()}
    )
    with parquet.ParquetWriter(file, schema) as writer:
        while part := list(islice(rows, _ROWS)):
            cells = {
                own.name: [_text(row[own.name]) if own.type == pa.string() else _value(row[own.name]) for row in part]
                for own in schema
            }
            writer.write_table(pa.table(cells, schema))


def _value(cell: Any) -> Any:
    return None if cell == "" else cell
