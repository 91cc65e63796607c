"""The columns of a Parquet file."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reference.core import limits
from reference.core.arrays import chunks
from reference.core.errors import InputError, quoted

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

_ROW_NUMBER = "file_row_number"
_PARTS_IN_A_QUERY = 8  # each query decodes its row group from the start


def read_parquet(path: Path) -> list[tuple[str, Any]]:
    with _relation(path) as relation:
        limits.check_rows(str(path), *relation.shape)
        return list(relation.fetchnumpy().items())


def survey_parquet(path: Path) -> tuple[list[str], int]:
    """The columns' names and the number of rows."""
    with _relation(path) as relation:
        return relation.columns, len(relation)


def parquet_parts(path: Path, names: list[str], rows: int, size: int) -> Iterator[list[tuple[str, Any]]]:
    """By ranges of rows: DuckDB streams arrays only through pandas or Arrow, and its tuples have other types."""
    numbered = _ROW_NUMBER not in map(str.lower, names)  # DuckDB's own column of that name lets it skip row groups
    with _relation(path, numbered) as relation:
        for span in chunks(max(1, rows), size * _PARTS_IN_A_QUERY):
            count, within = span.stop - span.start, f"{_ROW_NUMBER} BETWEEN {span.start} AND {span.stop - 1}"
            columns = (relation.filter(within) if numbered else relation.limit(count, span.start)).fetchnumpy()
            for part in chunks(count, size):
                yield [(name, columns[name][part]) for name in names]


@contextmanager
def _relation(path: Path, numbered: bool = False) -> Iterator["DuckDBPyRelation"]:
    import duckdb  # a worker reads no tables, and is spared the memory

    try:
        with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as db:
            db.execute("SET enable_progress_bar = false")
            db.execute("SET enable_external_file_cache = false")  # it would grow to hold the whole file
            yield db.read_parquet(glob.escape(str(path.absolute())), hive_partitioning=False, file_row_number=numbered)
    except duckdb.Error as error:
        raise InputError(f"{path} cannot be read as Parquet: {quoted(' '.join(str(error).split()), 300)}") from error
