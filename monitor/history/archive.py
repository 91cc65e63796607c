"""The history's files: their columns and names, adding to them, and asking DuckDB about them."""

import io
import re
import tempfile
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

import pyarrow as pa

from monitor.settings import HistorySettings
from monitor.snapshots.files import StoreUnavailable, open_files
from reference.core import InputError, quoted

FORMAT = 1
Kind = Literal["verdicts", "labels", "incidents"]

TIME, _TEXT, _NUMBER = pa.timestamp("us", "UTC"), pa.string(), pa.float64()
VERDICTS = pa.schema(
    {
        "id": _TEXT,
        "time": TIME,
        "scored_at": TIME,
        "decision": _TEXT,
        "reasons": pa.list_(_TEXT),
        "audit": pa.bool_(),
        "risk": _NUMBER,
        "threshold": _NUMBER,
        "expected_cost": _NUMBER,
        "prediction": _TEXT,
        "judges": _TEXT,
        "certified": pa.bool_(),
        "snapshot": _TEXT,
        "model_version": _TEXT,
        "suspect_features": pa.list_(_TEXT),
        "drifting": pa.bool_(),
        "watched": pa.bool_(),
        "error": _TEXT,
        "features": _TEXT,
        "probabilities": _TEXT,
        "confidence": _NUMBER,
        "context": _TEXT,
        "withheld": pa.bool_(),
        "digest": pa.int64(),
        "measures": pa.map_(_TEXT, _NUMBER),
        "signals": pa.list_(pa.struct({"name": _TEXT, "effect": _NUMBER})),
        "neighbours": pa.list_(pa.struct({"id": _TEXT, "label": _TEXT, "distance": _NUMBER})),
        "costs": pa.map_(_TEXT, _NUMBER),
        "source_topic": _TEXT,
        "source_partition": pa.int32(),
        "source_offset": pa.int64(),
    }
)
LABELS = pa.schema(
    {
        "id": _TEXT,
        "digest": pa.int64(),
        "label": _TEXT,
        "source": _TEXT,
        "reviewer": _TEXT,
        "note": _TEXT,
        "labeled_at": TIME,
        "received_at": TIME,
        "file": _TEXT,
    }
)

# Of the rows that agree in these, one counts: the first valid one.
SAME_VERDICT = "PARTITION BY time::DATE, id, model_version, digest ORDER BY decision = 'invalid', scored_at"

_NAME = re.compile(r"v\d+/\w+/day=(\d{4}-\d\d-\d\d)/(batch|merged)-(\d+)-\w+\.(parquet|json)")
_MARK, _UNDONE = f"v{FORMAT}/mark", f"v{FORMAT}/undone"
_REPLACES = ".replaces"  # beside a merged file: the names of those that it stands for, until they are deleted


class Part(NamedTuple):
    """One file. A merged one holds no verdict twice."""

    name: str
    day: date
    is_merged: bool
    written_at: float
    size: int

    @classmethod
    def of(cls, name: str, size: int) -> "Part | None":
        found = _NAME.fullmatch(name)
        return found and cls(name, date.fromisoformat(found[1]), found[2] == "merged", int(found[3]) / 1000, size)


def folder(kind: Kind) -> str:
    return f"v{FORMAT}/{kind}"


def new_name(kind: Kind, day: date, *, merged: bool = False) -> str:
    """A merged file sorts after those that it replaces, so a listing in order of name cannot miss them all."""
    stem = f"{'merged' if merged else 'batch'}-{int(1000 * time.time())}-{uuid.uuid4().hex[:12]}"
    return f"{folder(kind)}/day={day}/{stem}.{'json' if kind == 'incidents' else 'parquet'}"


if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_T = TypeVar("_T")
_ATTEMPTS = 3
_MEGABYTES = 1_000
"""Megabytes of memory for a command's query on the history. Past it: DuckDB works on in the temporary folder."""
_CURATORS_MEGABYTES = 600
"""Megabytes for such a query of the curator's. Past it: DuckDB works on in the temporary folder."""
_VARIED = {"id", "features", "probabilities", "context", "time", "risk", "digest", "source_offset", "confidence"}


class Archive:
    """The queries of one that is `in_curator` take one thread and less memory, since the curator has other work."""

    def __init__(self, settings: HistorySettings, *, in_curator: bool = False) -> None:
        if settings.keep_days is None:
            raise InputError("No history is kept. Set history.keep_days, and restart the monitor.")
        self.files, self.keep_days = (
            open_files(settings.url, settings.storage_options, "history.url"),
            settings.keep_days,
        )
        threads, megabytes = (1, _CURATORS_MEGABYTES) if in_curator else (2, _MEGABYTES)
        self._limits: dict[str, Any] = {"threads": threads, "memory_limit": f"{megabytes}MB"}
        self.unarchived: Callable[[], pa.Table] = LABELS.empty_table  # labels that are still on their way
        self._replaces: dict[str, list[str]] = {}
        self._running: DuckDBPyConnection | None = None
        self._closed = False

    def close(self) -> None:
        """Ends a query that another thread is in, and refuses further ones."""
        self._closed = True
        if db := self._running:
            with suppress(Exception):  # it may have ended meanwhile
                db.interrupt()

    def __str__(self) -> str:
        return str(self.files)

    def mark(self) -> str:
        """A random text that stays for as long as the files do. It lies among them, so that it goes with them."""
        if (found := self.files.read(_MARK)) is None:
            self.files.write(_MARK, found := uuid.uuid4().hex.encode())
        return found.decode(errors="replace")

    def undone(self) -> list[float]:
        """When the imports that were taken back had been made. Their rows count for nothing."""
        names = (name.rpartition("/")[2] for name in self.files.sizes(_UNDONE))
        return sorted(int(name) / 1e6 for name in names if name.isdecimal())

    def undo(self, moment: float) -> None:
        self.files.write(f"{_UNDONE}/{round(moment * 1e6)}", b"")

    def parts(self, kind: Kind) -> list[Part]:
        sizes = self.files.sizes(folder(kind))
        replaced = {name for names in self._replaced(sizes).values() for name in names}
        return sorted(filter(None, (Part.of(name, size) for name, size in sizes.items() if name not in replaced)))

    def replace(self, parts: Sequence[Part], merged: str) -> None:
        """They are hidden now, and deleted later by `sweep`, so that a query which has begun can end."""
        self.files.write(merged + _REPLACES, "\n".join(part.name for part in parts).encode())

    def sweep(self, kind: Kind, before: float) -> None:
        """Delete the files that were replaced before then."""
        for note, names in sorted(self._replaced(self.files.sizes(folder(kind))).items()):
            if (merged := Part.of(note.removesuffix(_REPLACES), 0)) and merged.written_at < before:
                for name in (*names, note):
                    self.files.remove(name)
                self._replaces.pop(note, None)

    def _replaced(self, listed: Collection[str]) -> dict[str, list[str]]:
        """A note counts only if the listing has its merged file too."""
        notes = [name for name in listed if name.endswith(_REPLACES) and name.removesuffix(_REPLACES) in listed]
        for note in set(notes) - self._replaces.keys():
            self._replaces[note] = (self.files.read(note) or b"").decode().split()
        return {note: self._replaces[note] for note in notes}

    def add(self, kind: Kind, day: date, table: pa.Table) -> None:
        from pyarrow import parquet

        repeating = [field.name for field in table.schema if field.name not in _VARIED and field.type == pa.string()]
        repeating += ["measures.key_value.key", "signals.list.element.name", "neighbours.list.element.label"]
        content = io.BytesIO()
        parquet.write_table(table, content, use_dictionary=repeating, write_statistics=False)
        self.files.write(new_name(kind, day), content.getvalue())

    def query(self, work: Callable[["Query"], _T]) -> _T:
        """It is tried again if an erasure takes a file away meanwhile."""
        import duckdb  # a worker only writes, and is spared the memory

        if newer := [name for name in self.files.names() if re.fullmatch(r"v\d+", name) and int(name[1:]) > FORMAT]:
            raise InputError(f"The history {self} has format {newer[0][1:]}, and this release reads {FORMAT}. Upgrade.")
        cause = "it is closed"
        for _ in takewhile(lambda _: not self._closed, range(_ATTEMPTS)):
            try:
                with self._connection() as query:
                    self._running = query.db
                    return work(query)
            except duckdb.Error as error:
                cause = quoted(" ".join(str(error).split()), 400)
        raise StoreUnavailable(f"The history {self} cannot be read: {cause}")

    @contextmanager
    def _connection(self) -> Iterator["Query"]:
        import duckdb

        with tempfile.TemporaryDirectory(prefix="hardness-") as scratch:
            config: dict[str, Any] = {"temp_directory": f"{scratch}/spill", "preserve_insertion_order": False}
            with duckdb.connect(config=self._limits | config | {"autoinstall_known_extensions": False}) as db:
                db.execute("SET enable_progress_bar = false; SET enable_external_file_cache = false")
                db.execute("SET TimeZone = 'UTC'")
                if self.files.system:
                    db.register_filesystem(self.files.system)
                yield Query(self, db, Path(scratch))


class Query:
    """One connection. Users' text reaches its SQL only as parameters and variables."""

    def __init__(self, archive: Archive, db: "DuckDBPyConnection", scratch: Path) -> None:
        self.archive, self.db, self.scratch, self._variables = archive, db, scratch, 0

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        return self.db.execute(sql, parameters).fetchall()

    def table(self, sql: str) -> pa.Table:
        return pa.table(self.db.sql(sql))

    def stream(self, sql: str) -> Iterator[dict[str, Any]]:
        for batch in pa.RecordBatchReader.from_stream(self.db.sql(sql)):
            for start in range(0, len(batch), 2_000):
                yield from batch.slice(start, 2_000).to_pylist()

    def register(self, name: str, rows: Collection[Sequence[Any]], **columns: pa.DataType) -> None:
        """As a table of that name."""
        cells = [pa.array([row[at] for row in rows], kind) for at, kind in enumerate(columns.values())]
        self.db.register(name, pa.table(cells, list(columns)))

    def value(self, value: Any) -> str:
        """SQL that stands for it, also in a view."""
        self._variables += 1
        self.db.execute(f"SET VARIABLE v{self._variables} = ?", [value])
        return f"getvariable('v{self._variables}')"

    def source(self, kind: Kind, parts: Sequence[Part]) -> str:
        """SQL for the rows of these files, with the `filename` and `file_row_number` of each."""
        self.db.register(f"no_{kind}", (VERDICTS if kind == "verdicts" else LABELS).empty_table())
        nothing = f"SELECT *, '' AS filename, 0 AS file_row_number FROM no_{kind}"
        if not parts:
            return f"({nothing})"
        files = self.value([self.archive.files.address(part.name) for part in parts])
        options = "filename = true, file_row_number = true, hive_partitioning = false, union_by_name = true"
        rows = f"read_parquet({files}, {options})"
        return rows if kind == "verdicts" else f"(FROM {rows} UNION ALL BY NAME {nothing})"  # which earlier files lack

    def is_undone(self) -> str:
        """SQL, for a row of the labels."""
        moments = [round(moment * 1e6) for moment in self.archive.undone()]
        return f"(source <> 'topic' AND epoch_us(labeled_at) IN {moments})" if moments else "false"

    def store(self, kind: Kind, day: date, sql: str, replacing: Sequence[Part] = ()) -> int:
        """Add the rows of a query as one merged file, if there are any. Returns how many."""
        path = self.scratch / "part.parquet"
        ((count,),) = self.rows(
            f"COPY ({sql}) TO ? (COMPRESSION zstd, COMPRESSION_LEVEL 1, ROW_GROUP_SIZE 30720)", str(path)
        )
        if count:
            self.archive.files.put(name := new_name(kind, day, merged=True), path)
            if replacing:
                self.archive.replace(replacing, name)
        else:
            for part in replacing:
                self.archive.files.remove(part.name)
        return int(count)


def today() -> date:
    return datetime.now(UTC).date()
