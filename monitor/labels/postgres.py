"""The database on a server, for any number of curators: all that is particular to PostgreSQL."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import psycopg
import sqlalchemy
from psycopg.conninfo import conninfo_to_dict
from pydantic import SecretStr
from sqlalchemy import Connection, select

from monitor.labels import schema
from monitor.labels.errors import DatabaseUnavailable, DatabaseUnusable
from reference.core import InputError

CONNECTIONS = 20  # of one process, at most
_WAIT_SECONDS, _SILENT_SECONDS = 30, 8
_DEFAULTS = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 5, "keepalives_interval": 2}
_NO_JIT = "set_config('jit', 'off', true)"  # which takes longer than these queries do
_READ = f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT {_NO_JIT}"
# One writer at a time, as in SQLite. So what a transaction has read stays true, and numbers rise as they commit.
_LOCK = 0x68617264
_WRITE = (
    "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '2s'; "
    f"SELECT {_NO_JIT}, pg_advisory_xact_lock({_LOCK})"
)
# A curator that is paused or cut off in the middle of a write would hold up all others.
_EVICT = f"""
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND objid = {_LOCK} AND granted AND datname = current_database()
      AND wait_event_type = 'Client' AND state_change < clock_timestamp() - interval '{_SILENT_SECONDS} s'"""


class PostgresServer:
    folder = None

    def __init__(self, url: SecretStr) -> None:
        try:
            given: dict[str, Any] = conninfo_to_dict(url.get_secret_value().strip())
        except psycopg.Error:  # whose message may show the password
            raise InputError(
                "The database's URL cannot be read. Percent-encode any @, / or % in its password."
            ) from None
        self._given: dict[str, Any] = (
            _DEFAULTS | {"application_name": "hardness-monitor"} | given | {"client_encoding": "utf8"}
        )
        self._writing, self._is_closed = threading.Lock(), False  # so that writers wait without a connection each
        self._engine = sqlalchemy.create_engine(
            "postgresql+psycopg://", creator=self._connect, pool_size=CONNECTIONS, max_overflow=0, pool_use_lifo=True
        )

    def __str__(self) -> str:
        host = str(self._given.get("host", "")).rpartition("@")[2]
        return f"postgresql://{host}/{self._given.get('dbname', '')}"

    @contextmanager
    def transaction(self, *, writes: bool) -> Iterator[Connection]:
        with self._translated(), self._writing if writes else nullcontext(), self._engine.connect() as db:
            self._lock(db) if writes else db.exec_driver_sql(_READ)
            yield db
            db.commit()  # also of a read, since a rollback would make the client forget its prepared statements

    def prepare(self) -> None:
        with self.transaction(writes=False) as db:
            if (encoding := db.exec_driver_sql("SHOW server_encoding").scalar()) not in ("UTF8", "SQL_ASCII"):
                raise InputError(f"{self} has the encoding {encoding}, which cannot hold every text. Use UTF8.")

    def format(self, db: Connection) -> int:
        inspector = sqlalchemy.inspect(db)
        if not inspector.has_table(schema.revision.name):
            return 0
        if not inspector.has_table(schema.label_log.name):
            raise InputError(f"{self} holds another application's tables. Give the monitor a database of its own.")
        return int(db.execute(select(schema.revision.c.version_num)).scalar_one())

    def mark_current(self, db: Connection) -> None:
        """Also after rows have come with their numbers."""
        for table in (table.name for table in schema.metadata.tables.values() if "seq" in table.c):
            db.exec_driver_sql(f"SELECT setval(pg_get_serial_sequence('{table}', 'seq'), max(seq)) FROM {table}")

    def size(self) -> None:
        """A server's files do not shrink when rows go, so their size says nothing of how many should."""

    def shrink(self, pages: int) -> bool:
        return False

    def close(self) -> None:
        self._is_closed = True
        self._engine.dispose()

    def _connect(self) -> psycopg.Connection:
        if self._is_closed:
            raise psycopg.OperationalError("the database is closed")
        return psycopg.connect(**self._given)

    def _lock(self, db: Connection) -> None:
        deadline = time.monotonic() + _WAIT_SECONDS
        while True:
            try:
                db.exec_driver_sql(_WRITE)
                return
            except sqlalchemy.exc.OperationalError as error:
                if not isinstance(error.orig, psycopg.errors.LockNotAvailable) or time.monotonic() > deadline:
                    raise
            db.rollback()
            db.exec_driver_sql(_EVICT)
            db.commit()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except sqlalchemy.exc.TimeoutError:
            raise DatabaseUnavailable(f"all {CONNECTIONS} connections to {self} are busy") from None
        except (sqlalchemy.exc.DBAPIError, psycopg.Error) as error:
            cause = getattr(error, "orig", error)
            words = str(cause).partition("\n")[0]  # without the statement or the details, which hold users' records
            if isinstance(cause, psycopg.OperationalError | psycopg.InterfaceError):
                raise DatabaseUnavailable(words) from None
            raise DatabaseUnusable(f"The curator's database {self} cannot be used: {words}.") from None
