"""Entries of the log on their way out: the desk's to the labels topic, and every reading to the history."""

import threading
import time
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec
from sqlalchemy import Connection, bindparam, delete, func, select, update

from monitor.labels import log
from monitor.labels.database import Database
from monitor.labels.log import Entry, Kind
from monitor.labels.schema import in_parts, label_log, outbox
from monitor.loops import Periodic
from monitor.messages.label import Label
from monitor.messages.record import digest_text
from monitor.transport.base import Outgoing, Sink, TransportError

KEY_HEADER = "hardness-answer"  # on the topic, it tells the desk's own labels from those of other tools
PATIENCE_SECONDS = 3.0
_LOST_SECONDS = 3_600  # for one that is acknowledged and does not come back, as when the topic was made anew
_IDLE_SECONDS, _AT_ONCE = 0.1, 500
_o, _l = outbox.c, label_log.c
_to_topic, _to_history = _o.destination == "topic", _o.destination == "history"
_WAITING = log.ENTRIES.join(outbox, _o.entry == _l.seq).order_by(_o.entry)
_DUE = _WAITING.where(_to_topic, _o.sent_at.is_(None) | (_o.sent_at < bindparam("lost"))).limit(_AT_ONCE)
_UNSENT = select(func.count()).where(_to_topic, _o.sent_at.is_(None))
_UNSENT_ENDS = _UNSENT.with_only_columns(func.min(_o.entry), func.max(_o.entry))


def unarchived(db: Connection, most: int | None = None) -> list[Entry]:
    return log.read(db, _WAITING.where(_to_history).limit(most))


def mark_archived(db: Connection, entries: Sequence[Entry] | None) -> None:
    """None stands for all, where no history is kept."""
    if entries is None:
        db.execute(delete(outbox).where(_to_history))
    for part in in_parts(entries or ()):
        db.execute(delete(outbox).where(_to_history, _o.entry.in_([entry.seq for entry in part])))


def came_back(db: Connection, entries: Sequence[Entry]) -> list[Kind]:
    """Of these from the topic, the desk's own have now arrived. Returns their kinds."""
    kinds = []
    for part in in_parts(entries):
        read = {(entry.id, entry.key) for entry in part}
        found = log.read(db, _WAITING.where(_to_topic, _l.key.in_([key for _, key in read])))
        if own := [entry for entry in found if (entry.id, entry.key) in read]:
            db.execute(delete(outbox).where(_to_topic, _o.entry.in_([entry.seq for entry in own])))
            kinds += [entry.kind for entry in own]
    return kinds


def unsent(database: Database) -> int:
    with database.read() as db:
        return db.execute(_UNSENT).scalar_one()


class Sender:
    """Gets the desk's labels to the labels topic, however long Kafka is away."""

    def __init__(self, database: Database, sink: Sink | None, topic: str) -> None:
        """Without a `sink` it only watches, as the leading curator sends them."""
        self._database, self._sink, self._topic = database, sink, topic
        self._wanted, self._sent = threading.Event(), threading.Condition()
        self._behind_since: float | None = None
        self._acknowledged: list[int] = []  # and not yet marked so, as on a full disk
        self._try = Periodic("Sending the reviewers' labels, which are kept,", self.send, 0)

    @property
    def stuck(self) -> int:
        """How many labels wait for a Kafka that does not answer; 0 while it does."""
        since = self._behind_since
        return unsent(self._database) if since and time.monotonic() - since >= PATIENCE_SECONDS else 0

    def flush(self) -> bool:
        """Whether Kafka has acknowledged every label. It waits a little for that, unless it has waited in vain."""
        self._wanted.set()
        if self.stuck:
            return False
        deadline, (first, last) = time.monotonic() + PATIENCE_SECONDS, self._unsent()
        while first and last and first <= last:  # those that come meanwhile are not waited for
            if time.monotonic() > deadline:
                self._behind_since = self._behind_since or deadline - PATIENCE_SECONDS
                return False
            with self._sent:
                self._sent.wait(_IDLE_SECONDS / 2)
            first = self._unsent()[0]
        return True

    def step(self) -> None:
        self._wanted.wait(_IDLE_SECONDS / (1 if self._database.folder else 4))  # other curators cannot wake it
        self._wanted.clear()
        self._try()
        with self._sent:
            self._sent.notify_all()

    def send(self) -> None:
        if self._sink is None:
            self._behind_since = self._behind_since if self._behind_since and unsent(self._database) else None
            return
        self._mark_sent()
        while entries := self._due():
            self._behind_since = self._behind_since or time.monotonic()
            failures = self._sink.deliver([self._message(entry) for entry in entries])
            failed = {failure.position for failure in failures}
            self._acknowledged = [entry.seq for at, entry in enumerate(entries) if at not in failed]
            self._mark_sent()
            if failures:
                raise TransportError(failures[0].cause)
            self._behind_since = None
        self._behind_since = None

    def _unsent(self) -> tuple[int | None, int | None]:
        """The numbers of the first and the last."""
        with self._database.read() as db:
            first, last = db.execute(_UNSENT_ENDS).one()
        return first, last

    def _due(self) -> list[Entry]:
        with self._database.read() as db:
            return log.read(db, _DUE, lost=time.time() - _LOST_SECONDS)

    def _mark_sent(self) -> None:
        if self._acknowledged:
            with self._database.write() as db:
                db.execute(update(outbox).where(_to_topic, _o.entry.in_(self._acknowledged)), {"sent_at": time.time()})
            self._acknowledged = []

    def _message(self, entry: Entry) -> Outgoing:
        label = Label(
            id=entry.id,
            digest=digest_text(entry.digest) if entry.digest else None,
            label=entry.label,
            reviewer=entry.reviewer or None,
            labeled_at=datetime.fromtimestamp(entry.at, UTC),
            note=entry.note,
        )
        header = KEY_HEADER, str(entry.key).encode()
        return Outgoing(self._topic, entry.id.encode(), msgspec.json.encode(label), (header,))
