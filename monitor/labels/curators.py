"""The curators of one database. All take messages in and serve the site; one, the *leader*, does the rest.

Each renews a lease, by the server's clock. When the leader's has run out, the next to renew its own takes over.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, Double, cast, func, select

from monitor.labels.database import Database
from monitor.labels.errors import DatabaseUnavailable
from monitor.labels.schema import fact, set_facts
from reference.core import InputError, quoted

LEASE_SECONDS, RENEW_SECONDS = 12.0, 1.0
_NOW = select(cast(func.extract("epoch", func.clock_timestamp()), Double))


def live_curators(db: Connection) -> dict[str, float]:
    """The seconds that each one's lease has left. The leader comes first, and then the others by their age."""
    leases = fact(db, "curators") or {}
    now = db.execute(_NOW).scalar_one() if leases else 0
    return {name: until - now for name, until in leases.items() if until > now}


class Membership:
    """With a file for its database, a curator is alone, and leads."""

    def __init__(self, monitor: str) -> None:
        self.name, self._monitor = uuid.uuid4().hex[:12], monitor
        self.place, self.count = 0, 1

    @property
    def leads(self) -> bool:
        return self.place == 0

    def renew(self, database: Database) -> None:
        """One whose lease had run out joins at the end."""
        if database.folder:
            return
        with database.write() as db:
            if (owner := fact(db, "monitor")) not in (None, self._monitor):
                raise InputError(f"{database} belongs to the monitor {quoted(owner)}. Give this one its own state.url.")
            leases = live_curators(db) | {self.name: LEASE_SECONDS}
            _store(db, leases, monitor=self._monitor)
        self.place, self.count = list(leases).index(self.name), len(leases)

    def leave(self, database: Database) -> None:
        """So that the next need not wait."""
        if not database.folder:
            with database.write() as db:
                _store(db, {name: left for name, left in live_curators(db).items() if name != self.name})

    def reads(self, partition: int) -> bool:
        return partition % self.count == self.place


def _store(db: Connection, leases: dict[str, float], **more: str) -> None:
    now = db.execute(_NOW).scalar_one()
    set_facts(db, curators={name: now + left for name, left in leases.items()}, **more)


class Led(Database):
    """The database for a leader's work. It refuses to write once that curator no longer leads."""

    def __init__(self, database: Database, leader: str) -> None:
        self.backend, self.folder, self.damage = database.backend, database.folder, None
        self._database, self.leader = database, leader

    @contextmanager
    def _transaction(self, *, writes: bool) -> Iterator[Connection]:
        with self._database.write() if writes else self._database.read() as db:
            if writes:
                self._check(db, 0)
            yield db

    def fence(self) -> None:
        """Call it just before a write elsewhere, for which it leaves some seconds of the lease."""
        if not self.folder:
            with self.read() as db:
                self._check(db, LEASE_SECONDS / 4)

    def _check(self, db: Connection, seconds: float) -> None:
        name, left = (self.leader, LEASE_SECONDS) if self.folder else next(iter(live_curators(db).items()), ("", 0))
        if name != self.leader or left < seconds:
            raise DatabaseUnavailable("this curator's lease as the leader has run out")
