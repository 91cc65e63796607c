"""Rows of the history that Kafka could not give again, those of `/v1/score`, on local disk until they are stored."""

import fcntl
import uuid
from contextlib import suppress
from pathlib import Path
from typing import IO

import pyarrow as pa

from monitor.history.layout import VERDICTS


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
        folder.mkdir(parents=True, exist_ok=True)
        return cls((folder / f"{uuid.uuid4().hex}.arrows").open("a+b"))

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
