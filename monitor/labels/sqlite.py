"""The database as a file, for one curator: all that is particular to SQLite."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import sqlalchemy
from sqlalchemy import Connection

from monitor.labels.errors import DatabaseUnavailable, DatabaseUnusable
from monitor.labels.schema import FORMAT
from reference.core import InputError, own_file, own_folder

FILE = "curator.sqlite"
LOCK = "curator.lock"
RESERVE = "reserve"  # a file that holds back the room that opening and deleting need
SHRINKABLE = "PRAGMA auto_vacuum = INCREMENTAL"  # it takes effect only in a new file
_WAIT_SECONDS = 30  # for another writer
_CACHE_KIB = 16_384  # for each connection, at most


def unusable(folder: Path, error: BaseException) -> DatabaseUnusable:
    is_damaged = getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    remedy = " Mend it with `hardness-monitor database rebuild`, or `database restore` a backup." * is_damaged
    return DatabaseUnusable(f"The curator's database {folder / FILE} cannot be used: {error}.{remedy}")


class SqliteFile:
    def __init__(self, folder: Path) -> None:
        self.folder, self._is_closed = folder, False
        self._engine = sqlalchemy.create_engine(
            "sqlite://", creator=self._connect, poolclass=sqlalchemy.QueuePool, max_overflow=-1, pool_use_lifo=True
        )

    def __str__(self) -> str:
        return str(self.folder / FILE)

    @contextmanager
    def transaction(self, *, writes: bool) -> Iterator[Connection]:
        with self._translated(), self._engine.begin() as db:
            db.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
            yield db

    def prepare(self) -> None:
        own_folder(self.folder)
        with suppress(PermissionError):  # another user's. SQLite gives its other files the same mode.
            own_file(self.folder / FILE).chmod(0o600)
        with self._translated(), closing(self._connect()) as file:
            if not format_of(file, self.folder / FILE):
                file.execute(SHRINKABLE)
            file.execute("PRAGMA journal_mode = WAL")

    def format(self, db: Connection) -> int:
        return int(db.exec_driver_sql("PRAGMA user_version").scalar_one())

    def mark_current(self, db: Connection) -> None:
        db.exec_driver_sql(f"PRAGMA user_version = {FORMAT}")

    def size(self) -> int:
        return self._pragmas("(page_count - freelist_count) * page_size", "page_count", "freelist_count", "page_size")

    def shrink(self, pages: int) -> bool:
        free = self._pragmas("freelist_count * (auto_vacuum = 2)", "freelist_count", "auto_vacuum")
        with self._translated(), closing(self._connect()) as file:
            file.executescript(f"PRAGMA incremental_vacuum({pages})" * bool(free))
            file.executescript("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)")  # or else the next call does
        return bool(free)

    def close(self) -> None:
        self._is_closed = True
        self._engine.dispose()

    def _connect(self) -> sqlite3.Connection:
        if self._is_closed:
            raise sqlite3.OperationalError("the database is closed")
        file = sqlite3.connect(self.folder / FILE, _WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        file.executescript(f"PRAGMA secure_delete = ON; PRAGMA cache_size = -{_CACHE_KIB}")
        return file

    def _pragmas(self, expression: str, *names: str) -> int:
        with self.transaction(writes=False) as db:
            tables = ", ".join(f"pragma_{name}" for name in names)
            return int(db.exec_driver_sql(f"SELECT {expression} FROM {tables}").scalar_one())

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (sqlalchemy.exc.DBAPIError, sqlite3.Error) as error:
            cause = getattr(error, "orig", error)  # without the statement, whose parameters are users' records
            if isinstance(cause, sqlite3.OperationalError):
                raise DatabaseUnavailable(str(cause)) from None
            raise unusable(self.folder, cause) from None


def format_of(file: sqlite3.Connection, path: Path) -> int:
    """0 for a new file."""
    (found,) = file.execute("PRAGMA user_version").fetchone()
    if found > FORMAT:
        raise InputError(f"{path} has format {found}, and this release reads up to {FORMAT}. Upgrade it.")
    return int(found)


def copy(source: Path, target: Path) -> None:
    """Of one moment. It reads every row, and leaves out what was deleted."""
    with closing(_reader(source)) as file:
        with suppress(sqlite3.OperationalError):  # the source is not to change, but the copy still takes it
            file.execute(SHRINKABLE)
        file.execute("VACUUM INTO ?", [str(target)])


def is_older(folder: Path) -> bool:
    with closing(_reader(folder / FILE)) as file:
        return format_of(file, folder / FILE) < FORMAT


def _reader(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", _WAIT_SECONDS, uri=True)


@contextmanager
def sole_user(folder: Path, remedy: str = "Run this process with --role worker.") -> Iterator[None]:
    """Refuse a second curator on the same folder. The lock dies with the process, however that ends."""
    own_folder(folder)
    try:
        lock = sqlite3.connect(folder / LOCK, timeout=2, check_same_thread=False)
        lock.execute("PRAGMA journal_mode = OFF")  # so that the lock takes no room on the disk
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            kind = InputError if error.sqlite_errorcode == sqlite3.SQLITE_CANTOPEN else DatabaseUnusable
            raise kind(f"state.path {folder} cannot be used: {error}.") from None
        raise InputError(f"Another curator is using {folder}. {remedy}") from None
    try:
        yield
    finally:
        lock.close()
