"""Gets the desk's stored labels to the labels topic, however long Kafka is away."""

import logging
import sqlite3
import threading
import time

from monitor.labels import transit
from monitor.labels.database import Database
from monitor.transport.base import Outgoing, Sink, TransportError

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 3.0
_IDLE_SECONDS, _RETRY_SECONDS, _FULL_DISK_SECONDS = 0.1, 1, 30
_AT_ONCE = 500


class Sender:
    def __init__(self, database: Database, sink: Sink, topic: str) -> None:
        self._database, self._sink, self._topic = database, sink, topic
        self._wanted, self._sent = threading.Event(), threading.Condition()
        self._behind_since: float | None = None
        self._paused_until, self._problem = 0.0, ""

    @property
    def stuck(self) -> int:
        """How many labels wait for a Kafka that does not answer; 0 while it does."""
        since = self._behind_since
        return transit.unsent(self._database) if since and time.monotonic() - since >= PATIENCE_SECONDS else 0

    def flush(self) -> bool:
        """Whether Kafka has acknowledged every label. It waits a little for that, unless it has waited in vain."""
        self._wanted.set()
        with self._sent:
            return not self.stuck and self._sent.wait_for(lambda: not transit.unsent(self._database), PATIENCE_SECONDS)

    def step(self) -> None:
        self._wanted.wait(_IDLE_SECONDS)
        self._wanted.clear()
        if time.monotonic() < self._paused_until:
            return
        try:
            self.send()
        except (TransportError, sqlite3.OperationalError) as error:
            # If they cannot be marked as sent, each further try sends them again.
            pause = _FULL_DISK_SECONDS if isinstance(error, sqlite3.OperationalError) else _RETRY_SECONDS
            self._paused_until = time.monotonic() + pause
            if str(error) != self._problem:
                log.error("Reviewers' labels are kept, and sent again until Kafka has them: %s", error)
            self._problem = str(error)
        with self._sent:
            self._sent.notify_all()

    def send(self) -> None:
        while parcels := transit.due(self._database, time.time(), _AT_ONCE):
            self._behind_since = self._behind_since or time.monotonic()
            failures = self._sink.deliver([self._message(one) for one in parcels])
            failed = {failure.position for failure in failures}
            transit.mark_sent(self._database, [one for at, one in enumerate(parcels) if at not in failed], time.time())
            if failures:
                raise TransportError(failures[0].cause)
            self._behind_since = None
        self._behind_since, self._problem = None, ""

    def _message(self, parcel: transit.Parcel) -> Outgoing:
        return Outgoing(self._topic, parcel.id.encode(), parcel.message, ((transit.KEY_HEADER, parcel.key.encode()),))
