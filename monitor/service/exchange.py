"""What the curator and the store tell each other, in a thread of its own: erasures, and the curator's bulletin."""

import time
from collections.abc import Callable
from contextlib import suppress

from monitor.labels.database import Database
from monitor.labels.erasure import erase_digests, erase_neighbours
from monitor.loops import Periodic
from monitor.snapshots.follower import Follower
from monitor.snapshots.store import BULLETIN_SECONDS, Bulletin, Store
from reference.core import InputError

_SECONDS = 1.0


class Exchange:
    def __init__(self, database: Database, store: Store, follower: Follower, bulletin: Callable[[], Bulletin]) -> None:
        self._database, self._store, self._follower, self._bulletin = database, store, follower, bulletin
        self._posted: Bulletin | None = None
        self._due, self._is_closed = 0.0, False
        self.post = Periodic("Telling the workers", self._post, _SECONDS)
        self.erase = Periodic("Erasing", self._erase, _SECONDS, multiple=10, longest=30)

    def close(self) -> None:
        """So that the database can be replaced at once."""
        self._is_closed = True
        with suppress(InputError, OSError):
            if self._posted:
                self._store.post(self._posted)

    def _post(self) -> None:
        bulletin = self._bulletin()
        is_news = self._posted is None or bulletin.model_copy(update={"work": self._posted.work}) != self._posted
        if self._follower.in_use and (is_news or time.time() > self._due) and not self._is_closed:
            self._store.post(bulletin.model_copy(update={"at": time.time()}))
            self._posted, self._due = bulletin, time.time() + BULLETIN_SECONDS

    def _erase(self) -> None:
        in_store = self._follower.erased.digests
        if (known := erase_digests(self._database, in_store)) - in_store:
            self._store.note_erased(known)
            self._follower.check()
        erase_neighbours(self._database, known)
