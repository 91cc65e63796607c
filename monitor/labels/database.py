"""The curator's database: opening it, and its transactions. sqlite.py and postgres.py have what differs."""

import sqlite3
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import SecretStr
from sqlalchemy import Connection

from monitor.labels import schema, sqlite
from monitor.labels.errors import DatabaseUnavailable, DatabaseUnusable
from monitor.labels.schema import FORMAT, set_facts
from monitor.labels.sqlite import FILE, RESERVE, SqliteFile
from reference.core import InputError

if TYPE_CHECKING:
    from monitor.labels.postgres import PostgresServer

Place = Path | SecretStr  # a folder, or a server's URL
Transaction = Connection  # to other packages, only something to pass on to this one's functions


class Database:
    """Any thread may use it. Opening it brings it up to date, which only its curator may do: see `existing`."""

    def __init__(self, place: Place) -> None:
        self.backend = SqliteFile(place) if isinstance(place, Path) else _server(place)
        self.folder = folder = self.backend.folder  # None on a server
        self.damage: DatabaseUnusable | None = None  # as any thread has met it
        try:
            try:
                self._prepare()
            except DatabaseUnavailable:
                if not (folder and (folder / RESERVE).exists()):
                    raise
                (folder / RESERVE).unlink()  # it may have been for lack of room
                self._prepare()
        except (OSError, InputError) as error:
            self.close()
            problem = DatabaseUnusable(f"The curator's database {self} cannot be used: {error}.")
            raise error if isinstance(error, InputError) else problem from None

    def __str__(self) -> str:
        return str(self.backend)

    def read(self) -> AbstractContextManager[Connection]:
        """It sees one moment, and nobody waits for it."""
        return self._transaction(writes=False)

    def write(self) -> AbstractContextManager[Connection]:
        """All of it is stored, or nothing. It waits for other writers, so none may be begun within it."""
        return self._transaction(writes=True)

    def fact(self, name: str) -> Any:
        with self.read() as db:
            return schema.fact(db, name)

    def set_facts(self, **values: Any) -> None:
        with self.write() as db:
            set_facts(db, **values)

    def size(self) -> int | None:
        """The bytes in use, where that is known."""
        return self.backend.size()

    def shrink(self, pages: int) -> bool:
        """Give some free pages back to the disk, and empty the write-ahead log. False if there were none to give."""
        return self.backend.shrink(pages)

    def close(self) -> None:
        self.backend.close()

    def _prepare(self) -> None:
        self.backend.prepare()
        with self.read() as db:
            found = self.backend.format(db)
        if found > FORMAT:
            raise InputError(f"{self} has format {found}, and this release reads up to {FORMAT}. Upgrade it.")
        if found == FORMAT and self.fact("curator_id"):
            return
        with self.write() as db:
            if not (found := self.backend.format(db)):  # again, since another curator may have come first
                schema.metadata.create_all(db)
                schema.upsert(db, schema.revision, [{"version_num": str(FORMAT)}])
            elif found < FORMAT:
                from monitor.labels.migrations import upgrade

                upgrade(db, found)
            self.backend.mark_current(db)
            set_facts(db, curator_id=schema.fact(db, "curator_id") or uuid.uuid4().hex)

    @contextmanager
    def _transaction(self, *, writes: bool) -> Iterator[Connection]:
        try:
            with self.backend.transaction(writes=writes) as db:
                yield db
        except DatabaseUnusable as error:
            self.damage = error
            raise


def _server(url: SecretStr) -> "PostgresServer":
    try:
        from monitor.labels.postgres import PostgresServer
    except ImportError as error:
        raise InputError(f"PostgreSQL needs the extra `postgres`: {error}.") from None
    return PostgresServer(url)


def is_at_hand(place: Place) -> bool:
    return isinstance(place, SecretStr) or (place / FILE).exists()


@contextmanager
def existing(place: Place, *, to_write: bool = False) -> Iterator[Database]:
    """For a command. An earlier release's curator may be using a file, so it is a copy that is brought up to date."""
    if not is_at_hand(place):
        raise InputError(f"There is no curator's database in {place}. Run this where the curator runs.")
    with tempfile.TemporaryDirectory(prefix="hardness-") as scratch:
        if isinstance(folder := place, Path):
            try:
                if sqlite.is_older(folder):
                    if to_write:
                        raise InputError(
                            f"{folder / FILE} is from an earlier release. Start this release's curator first."
                        )
                    sqlite.copy(folder / FILE, (place := Path(scratch)) / FILE)
            except sqlite3.Error as error:
                raise sqlite.unusable(folder, error) from None
        with closing(Database(place)) as database:
            yield database
