"""The curator's SQLite file: how it is opened, and brought up to date."""

import sqlite3
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from monitor.labels.migrations import MIGRATIONS
from reference.core import InputError

FILE = "curator.sqlite"
RESERVE = "reserve"  # a file that holds back the room that opening and deleting need
SHRINKABLE = "PRAGMA auto_vacuum = INCREMENTAL"  # it takes effect only in a new file


class DatabaseUnusable(InputError):
    """The file is damaged, or its disk is full. Scoring does not need it, and goes on."""


def unusable(folder: Path, error: Exception) -> DatabaseUnusable:
    is_damaged = getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    remedy = " Mend it with `hardness-monitor database rebuild`, or `database restore` a backup." * is_damaged
    return DatabaseUnusable(f"The curator's database {folder / FILE} cannot be used: {error}.{remedy}")


def migrate(connection: sqlite3.Connection, until: int = len(MIGRATIONS)) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    for number, script in enumerate(MIGRATIONS[version:until], start=version + 1):
        connection.executescript(f"BEGIN; {script} PRAGMA user_version = {number}; COMMIT")


def require_known_format(connection: sqlite3.Connection, path: Path) -> int:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > len(MIGRATIONS):
        raise InputError(f"{path} has format {version}, and this release reads up to {len(MIGRATIONS)}. Upgrade it.")
    return int(version)


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder, self._lock = folder, threading.RLock()
        try:
            try:
                self._open()
            except sqlite3.OperationalError:
                if not (folder / RESERVE).exists():
                    raise
                (folder / RESERVE).unlink()  # it may have been for lack of room
                self._open()
        except (sqlite3.Error, OSError) as error:
            raise unusable(folder, error) from None

    def _open(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self._connection = self.connect()
        with ExitStack() as unless_open:
            unless_open.callback(self._connection.close)
            if not self.query("PRAGMA page_count")[0][0]:
                self.query(SHRINKABLE)
            self._connection.executescript("PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON")
            require_known_format(self._connection, self.folder / FILE)
            migrate(self._connection)
            if self.fact("curator_id") is None:
                self.set_fact("curator_id", uuid.uuid4().hex)
            unless_open.pop_all()

    def connect(self) -> sqlite3.Connection:
        """Another connection is for long reads that nobody else should have to wait for."""
        return sqlite3.connect(self.folder / FILE, timeout=30, check_same_thread=False, isolation_level=None)

    def shrink(self, pages: int) -> bool:
        """Give some free pages back to the disk, and empty the log. False if there were none to give."""
        with self._lock:
            ((free,),) = self.query(
                "SELECT freelist_count * (auto_vacuum = 2) FROM pragma_freelist_count, pragma_auto_vacuum"
            )
            try:
                # Without waiting for a reader: the next call empties it then.
                self._connection.executescript(
                    f"PRAGMA incremental_vacuum({pages});" * bool(free)
                    + "PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)"
                )
            finally:
                self.query("PRAGMA busy_timeout = 30000")
        return bool(free)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Everything in it is stored, or nothing. Reads in it see one moment."""
        with self._lock, self._connection:
            self._connection.execute("BEGIN")
            yield self._connection

    def query(self, sql: str, *parameters: Any) -> list[Any]:
        with self._lock:
            return self._connection.execute(sql, parameters).fetchall()

    def fact(self, name: str) -> Any:
        return next((value for (value,) in self.query("SELECT value FROM facts WHERE name = ?", name)), None)

    def set_fact(self, name: str, value: Any) -> None:
        self.query("REPLACE INTO facts VALUES (?, ?)", name, value)

    def close(self) -> None:
        with self._lock:
            self._connection.close()


@contextmanager
def sole_user(folder: Path) -> Iterator[None]:
    """Refuse a second curator on the same folder. The lock dies with the process, however that ends."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = sqlite3.connect(folder / "curator.lock", timeout=2, check_same_thread=False)
        lock.execute("PRAGMA journal_mode = OFF")  # so that the lock takes no room on the disk
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            kind = InputError if error.sqlite_errorcode == sqlite3.SQLITE_CANTOPEN else DatabaseUnusable
            raise kind(f"state.path {folder} cannot be used: {error}.") from None
        raise InputError(f"Another curator is using {folder}. Run this process with --role worker.") from None
    try:
        yield
    finally:
        lock.close()
