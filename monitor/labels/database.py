"""The curator's database: opening it, its transactions, and all that is particular to SQLite."""

import sqlite3
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import sqlalchemy
from sqlalchemy import Connection, select

from monitor.labels import schema
from monitor.labels.schema import FORMAT, facts, set_facts
from reference.core import InputError, own_file, own_folder

FILE = "curator.sqlite"
LOCK = "curator.lock"
RESERVE = "reserve"  # a file that holds back the room that opening and deleting need
SHRINKABLE = "PRAGMA auto_vacuum = INCREMENTAL"  # it takes effect only in a new file
Transaction = Connection  # to other packages, only something to pass on to this one's functions
_WAIT_SECONDS = 30  # for another writer
_CACHE_KIB = 16_384  # for each connection, at most
_FACT = select(facts.c.value).where(facts.c.name == sqlalchemy.bindparam("name"))


class DatabaseUnavailable(OSError):
    """It cannot be written for now, as on a full disk."""


class DatabaseUnusable(InputError):
    """It is damaged, or cannot be opened. Scoring does not need it, and goes on."""


def unusable(folder: Path, error: BaseException) -> DatabaseUnusable:
    is_damaged = getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    remedy = " Mend it with `hardness-monitor database rebuild`, or `database restore` a backup." * is_damaged
    return DatabaseUnusable(f"The curator's database {folder / FILE} cannot be used: {error}.{remedy}")


class Database:
    """Any thread may use it. Opening it brings the file up to date, which only its curator may do: see `existing`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._is_closed = folder, False
        self.damage: DatabaseUnusable | None = None  # as any thread has met it
        self._engine = sqlalchemy.create_engine(
            "sqlite://", creator=self._connect, poolclass=sqlalchemy.QueuePool, max_overflow=-1, pool_use_lifo=True
        )
        try:
            try:
                self._prepare()
            except DatabaseUnavailable:
                if not (folder / RESERVE).exists():
                    raise
                (folder / RESERVE).unlink()  # it may have been for lack of room
                self._prepare()
        except (OSError, InputError) as error:
            self.close()
            raise error if isinstance(error, InputError) else unusable(folder, error) from None

    def read(self) -> AbstractContextManager[Connection]:
        """It sees one moment, and nobody waits for it."""
        return self._transaction("BEGIN")

    def write(self) -> AbstractContextManager[Connection]:
        """All of it is stored, or nothing. It waits for other writers, so none may be begun within it."""
        return self._transaction("BEGIN IMMEDIATE")

    def fact(self, name: str) -> Any:
        with self.read() as db:
            return msgspec.json.decode(db.scalar(_FACT, {"name": name}) or "null")

    def set_facts(self, **values: Any) -> None:
        with self.write() as db:
            set_facts(db, **values)

    def size(self) -> int:
        """The bytes in use."""
        return self._pragmas("(page_count - freelist_count) * page_size", "page_count", "freelist_count", "page_size")

    def shrink(self, pages: int) -> bool:
        """Give some free pages back to the disk, and empty the write-ahead log. False if there were none to give."""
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

    def _prepare(self) -> None:
        own_folder(self.folder)
        with suppress(PermissionError):  # another user's. SQLite gives its other files the same mode.
            own_file(self.folder / FILE).chmod(0o600)
        with self._translated(), closing(self._connect()) as file:
            if not (found := format_of(file, self.folder / FILE)):
                file.execute(SHRINKABLE)
            file.execute("PRAGMA journal_mode = WAL")
        if found < FORMAT:
            with self.write() as db:
                if found:
                    from monitor.labels.migrations import upgrade

                    upgrade(db, found)
                else:
                    schema.metadata.create_all(db)
                    schema.upsert(db, schema.revision, [{"version_num": str(FORMAT)}])
                db.exec_driver_sql(f"PRAGMA user_version = {FORMAT}")
        if self.fact("curator_id") is None:
            self.set_facts(curator_id=uuid.uuid4().hex)

    def _pragmas(self, expression: str, *names: str) -> int:
        with self.read() as db:
            tables = ", ".join(f"pragma_{name}" for name in names)
            return int(db.exec_driver_sql(f"SELECT {expression} FROM {tables}").scalar_one())

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self._translated(), self._engine.begin() as db:
            db.exec_driver_sql(begin)
            yield db

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (sqlalchemy.exc.DBAPIError, sqlite3.Error) as error:
            cause = getattr(error, "orig", error)  # without the statement, whose parameters are users' records
            if isinstance(cause, sqlite3.OperationalError):
                raise DatabaseUnavailable(str(cause)) from None
            self.damage = unusable(self.folder, cause)
            raise self.damage from None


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


@contextmanager
def existing(folder: Path, *, to_write: bool = False) -> Iterator[Database]:
    """For a command. An earlier release's curator may be using the file, so it is a copy that is brought up to date."""
    if not (folder / FILE).exists():
        raise InputError(f"There is no curator's database in {folder}. Run this where the curator runs.")
    with tempfile.TemporaryDirectory(prefix="hardness-") as scratch:
        try:
            with closing(_reader(folder / FILE)) as file:
                is_older = format_of(file, folder / FILE) < FORMAT
            if is_older and to_write:
                raise InputError(f"{folder / FILE} is from an earlier release. Start this release's curator first.")
            if is_older:
                copy(folder / FILE, Path(scratch) / FILE)
        except sqlite3.Error as error:
            raise unusable(folder, error) from None
        with closing(Database(Path(scratch) if is_older else folder)) as database:
            yield database


def _reader(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", _WAIT_SECONDS, uri=True)


@contextmanager
def sole_user(folder: Path) -> Iterator[None]:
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
        raise InputError(f"Another curator is using {folder}. Run this process with --role worker.") from None
    try:
        yield
    finally:
        lock.close()
