"""For messages whose sender never sends them again: they wait on disk while the broker is away."""

import asyncio
import logging
import sqlite3
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from monitor.transport.base import Failure, Outgoing, Sink
from reference.core import own_file, own_folder

log = logging.getLogger(__name__)

MAX_SPOOL_BYTES = 256 * 2**20
PATIENCE_SECONDS = 1.0
_MOST_AT_ONCE, _BATCH, _BATCH_BYTES = 32, 1_000, 16 * 2**20


class Spool:
    """It outlives any one connection, and the process. A message may be delivered twice."""

    def __init__(self, path: Path) -> None:
        self.sink: Sink | None = None
        self._path, self._is_away = path, False
        self._senders, self._writer = ThreadPoolExecutor(_MOST_AT_ONCE, "delivery"), ThreadPoolExecutor(1, "spool")

    async def deliver(self, messages: Sequence[Outgoing]) -> list[Failure]:
        """Every message not in the result is acknowledged, or on disk."""
        failures = [Failure(position, "the broker does not answer", False) for position in range(len(messages))]
        if (sink := self.sink) and not self._is_away:
            delivery = asyncio.wrap_future(self._senders.submit(sink.deliver, messages))
            await asyncio.wait([delivery], timeout=PATIENCE_SECONDS)
            failures = failures if delivery.cancel() else delivery.result()
        if waiting := [failure for failure in failures if not failure.too_large]:
            try:
                await asyncio.wrap_future(self._writer.submit(self._keep, [messages[one.position] for one in waiting]))
            except OSError as error:
                return [one._replace(cause=f"{one.cause}, and {error}") for one in failures]
            if not self._is_away:
                log.warning("Events wait in %s: %s", self._path, waiting[0].cause)
            self._is_away = True
        return [failure for failure in failures if failure.too_large]

    def drain(self) -> int:
        """Send what waits, for as long as the broker takes it. Returns how many it refused for good."""
        refused = 0
        while (sink := self.sink) and (rows := self._oldest()):
            failures = sink.deliver([msgspec.msgpack.decode(body, type=Outgoing) for _, body in rows])
            again = {one.position for one in failures if not one.too_large}
            for failure in (one for one in failures if one.too_large):
                log.error("An event that waited is lost: %s. Raise the topic's max.message.bytes.", failure.cause)
                refused += 1
            with self._opened() as file:
                done = [(number,) for at, (number, _) in enumerate(rows) if at not in again]
                file.executemany("DELETE FROM waiting WHERE number = ?", done)
            if again:
                return refused
        self._is_away = False
        return refused

    def waiting(self) -> int:
        if not self._path.exists():
            return 0
        with self._opened() as file:
            return int(file.execute("SELECT count(*) FROM waiting").fetchone()[0])

    def _keep(self, messages: Sequence[Outgoing]) -> None:
        with self._opened() as file:
            file.executemany("INSERT INTO waiting (body) VALUES (?)", zip(map(msgspec.msgpack.encode, messages)))

    def _oldest(self) -> list[tuple[int, bytes]]:
        rows, size = list[tuple[int, bytes]](), 0
        if self._path.exists():
            with self._opened() as file:
                for number, body in file.execute("SELECT number, body FROM waiting ORDER BY number LIMIT ?", [_BATCH]):
                    rows.append((number, body))
                    if (size := size + len(body)) > _BATCH_BYTES:
                        break
        return rows

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        """Workers that share a folder share the file. It is not synced, as the sender waits meanwhile."""
        try:
            own_folder(self._path.parent)
            with closing(sqlite3.connect(own_file(self._path), 30)) as file, file:
                file.executescript(
                    f"""PRAGMA auto_vacuum = FULL; PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;
                        PRAGMA max_page_count = {MAX_SPOOL_BYTES // 4096};
                        CREATE TABLE IF NOT EXISTS waiting (number INTEGER PRIMARY KEY AUTOINCREMENT, body BLOB)"""
                )
                yield file
        except sqlite3.Error as error:
            raise OSError(f"{self._path}, which holds {MAX_SPOOL_BYTES:,} bytes at most, fails: {error}") from None
