"""Gathers a worker's verdicts, and adds them to the history every few seconds from a thread of its own.

Nothing is lost in between: a record from Kafka is committed only once stored, and one from HTTP is in the journal.
"""

import fcntl
import logging
import threading
import time
import uuid
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from typing import IO

import msgspec
import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from monitor.history.archive import VERDICTS, Archive, new_name
from monitor.metrics import HistoryMetrics
from monitor.settings import Settings
from monitor.worker.history_rows import history_rows
from monitor.worker.judged import Judged
from monitor.worker.watch import StreamWatch
from reference.core import own_file, own_folder
from reference.serving import Change


class Journal:
    """One file, which its process holds locked. The lock dies with the process, however that ends."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            file.close()
            raise

    @classmethod
    def new(cls, folder: Path) -> "Journal":
        own_folder(folder)
        return cls(own_file(folder / f"{uuid.uuid4().hex}.arrows").open("a+b"))

    @classmethod
    def abandoned(cls, folder: Path) -> list["Journal"]:
        found = []
        for path in folder.glob("*.arrows"):
            with suppress(BlockingIOError, FileNotFoundError):
                if path.stat().st_size:  # an empty one may be about to be locked
                    found.append(cls(path.open("r+b")))
        return found

    def append(self, rows: pa.Table) -> None:
        self._file.writelines(batch.serialize() for batch in rows.to_batches())
        self._file.flush()

    def read(self) -> pa.Table:
        """A crash may have cut off the last batch. Its request got no reply."""
        self._file.seek(0)
        batches = []
        with suppress(pa.ArrowInvalid, OSError):
            for message in pa.ipc.MessageReader.open_stream(self._file.read()):
                batches.append(pa.ipc.read_record_batch(message, VERDICTS))
        return pa.Table.from_batches(batches, VERDICTS)

    def close(self, *, delete: bool) -> None:
        if delete:
            Path(self._file.name).unlink(missing_ok=True)
        with suppress(OSError):  # what a full disk refused was never answered
            self._file.close()


log = logging.getLogger(__name__)

WRITE_SECONDS = 5.0
FILE_BYTES, MOST_BYTES = 16_000_000, 128_000_000
_LAST_WAIT_SECONDS = 10


class Recorder:
    def __init__(self, settings: Settings, watch: StreamWatch, metrics: HistoryMetrics) -> None:
        self.stored = 0  # every ticket up to this one is
        self._archive, self._privacy = Archive(settings.history), settings.privacy
        self._watch, self._metrics, self._folder = watch, metrics, settings.state.path / "journal"
        self._lock, self._writing = threading.Lock(), threading.Lock()
        self._closed = Journal.abandoned(self._folder)
        self._journal: Journal | None = None
        self._held: list[pa.Table] = [journal.read() for journal in self._closed]
        self._bytes, self._tickets, self._due, self._failing = 0, 0, 0.0, False
        self._noted: dict[Change, tuple[str, bool]] = {}  # the name of its file, and whether that says that it ended
        metrics.waiting.set_function(lambda: {(): sum(map(len, list(self._held)))})

    @property
    def is_full(self) -> bool:
        """No more should be judged until the history takes what is held."""
        return self._bytes >= MOST_BYTES

    def add(self, batches: list[Judged], *, journaled: bool = False) -> int:
        """Returns a ticket. Raises OSError if the journal cannot be written."""
        tables = [history_rows(judged, self._privacy) for judged in batches]
        with self._lock:
            for rows in tables:
                if journaled:
                    self._note_down(rows)
                self._held.append(rows)
                self._bytes += rows.get_total_buffer_size()
            self._tickets += bool(tables)
            return self._tickets

    def step(self) -> None:
        if time.monotonic() >= self._due or (self._bytes >= FILE_BYTES and not self._failing):
            self.write()

    def write(self) -> None:
        """What fails stays held. A day that was stored before the failure is stored again, and counts once."""
        if not self._writing.acquire(timeout=_LAST_WAIT_SECONDS):
            return
        try:
            with self._lock:
                held, size, ticket = list(self._held), self._bytes, self._tickets
                self._close_journal()
                journals = list(self._closed)
            self._store(held)
            with self._lock:
                del self._held[: len(held)], self._closed[: len(journals)]
                self._bytes, self.stored = self._bytes - size, ticket
            for journal in journals:
                journal.close(delete=True)
            if self._failing:
                log.info("The history can be written again.")
            self._failing = False
        except OSError as error:
            self._metrics.failures("write").inc()
            if not self._failing:
                log.error("The history cannot be written. Its records wait, and are not committed: %s", error)
            self._failing = True
        finally:
            self._due = time.monotonic() + WRITE_SECONDS
            self._writing.release()

    def close(self) -> None:
        """A journal that is left over is stored at the next start."""
        self.write()
        with self._lock:
            self._close_journal()
            for journal in self._closed:
                journal.close(delete=False)

    def _note_down(self, rows: pa.Table) -> None:
        try:
            self._journal = self._journal or Journal.new(self._folder)
            self._journal.append(rows)
        except OSError:
            self._metrics.failures("write").inc()
            self._close_journal()  # nothing can be read after a batch that was cut off
            raise

    def _close_journal(self) -> None:
        self._closed += [self._journal] if self._journal else []
        self._journal = None

    def _store(self, held: list[pa.Table]) -> None:
        if not held:
            return
        rows = pa.concat_tables(held)
        days = rows["time"].cast(pa.int64()).to_numpy() // 86_400_000_000
        for day in (distinct := np.unique(days).tolist()):
            own = rows if len(distinct) == 1 else rows.filter(days == day)
            self._archive.add("verdicts", date(1970, 1, 1) + timedelta(day), own)
        self._store_incidents()
        self._metrics.records.inc(len(rows))

    def _store_incidents(self) -> None:
        notes = self._watch.changes.notes()
        self._noted = {change: self._noted[change] for change in notes if change in self._noted}
        for change, note in notes.items():
            name, has_ended = self._noted.setdefault(change, (new_name("incidents", note.start.date()), False))
            if not has_ended:
                self._archive.files.write(name, msgspec.json.encode(replace(note, written_at=time.time())))
                self._noted[change] = name, note.ended
