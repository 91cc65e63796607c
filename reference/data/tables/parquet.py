"""The columns of a Parquet file."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from reference.core import limits
from reference.core.arrays import Cells
from reference.core.errors import InputError, quoted
from reference.core.options import Reading
from reference.data.tables.cells import as_column
from reference.data.tables.sources import Source

_BATCH, _BUFFER = 4_096, 1 << 16  # rows and bytes. With no buffer, a whole row group would be read at once.


class Parquet:
    def __init__(self, source: Source, reading: Reading, bounded: bool) -> None:
        self._source = source
        with self._opened() as file:
            self.names: list[str] = file.schema_arrow.names
            self.rows: int = file.metadata.num_rows
        if bounded:
            limits.check_rows(source.name, self.rows, len(self.names))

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
