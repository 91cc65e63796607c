"""The desk on a real database, with the test deciding when the curator reads the labels back."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise

import pytest

from monitor.review.desk import LEASE_SECONDS, Conflict, Desk
from monitor.state.audits import ticket
from monitor.state.database import Database
from monitor.state.ledger import Ledger
from monitor.state.queue import Queue
from monitor.transport.base import Failure, TransportError
from monitor.transport.memory import MemoryTransport
from tests.reviews import review
from tests.traffic import send


class Room:
    def __init__(self, database):
        self.now, self.transport, self.database = 0.0, MemoryTransport(), database
        self.transport.ensure_topics(["review", "labels"], create=True)
        self.sink, self._reader = self.transport.sink(), self.transport.reader(["review", "labels"], {})
        self.desk = Desk(Queue(database), self.sink, "labels", lambda: self.now)

    def arrive(self, *bodies, topic="review"):
        send(self.sink, topic, bodies)
        self.read_back()

    def read_back(self):
        while messages := self._reader.poll(0):
            Ledger(self.database, "labels").write(messages)

    def work_through(self, seat):
        done = []
        while record := self.desk.take(seat):
            self.desk.label(seat, record, "yes", seat)
            done.append(record)
        return done

    def labels(self):
        return dict(self.database.query("SELECT id, label FROM labels"))


@pytest.fixture
def room(tmp_path):
    with closing(Database(tmp_path)) as database:
        yield Room(database)


def test_the_riskiest_come_first_with_audits_in_random_order_mixed_in_at_no_fixed_rhythm(room):
    random.seed(0)
    room.arrive(*(review(f"r{at}", risk=at / 100) for at in range(60)))
    room.arrive(*(review(f"a{at}", risk=at % 3 / 100, audit=True, age=at) for at in range(20)))
    order = room.work_through("first")
    assert [name for name in order if name[0] == "r"] == [f"r{at}" for at in reversed(range(60))]
    assert [name for name in order if name[0] == "a"] == sorted((f"a{at}" for at in range(20)), key=ticket)
    places = [at for at, name in enumerate(order[:40]) if name[0] == "a"]
    assert len({later - earlier for earlier, later in pairwise(places)}) > 2


def test_reviewers_at_once_never_share_a_record_while_labels_are_being_read_back(room):
    room.arrive(*(review(f"r{at}", audit=at % 4 == 0) for at in range(200)))
    with ThreadPoolExecutor(4) as pool:
        work = [pool.submit(room.work_through, f"seat{at}") for at in range(4)]
        while not all(one.done() for one in work):
            room.read_back()
    assert sorted(name for one in work for name in one.result()) == sorted(f"r{at}" for at in range(200))


def test_a_labeled_record_is_held_back_until_its_label_is_read_and_returns_if_that_is_withdrawn(room):
    room.arrive(review("a"))
    assert room.work_through("first") == ["a"]
    room.now += 2 * LEASE_SECONDS
    assert room.desk.take("second") is None
    room.arrive({"id": "a", "label": None}, topic="labels")
    assert room.desk.take("second") == "a"


def test_a_label_says_who_and_when(room):
    room.arrive(review("a"))
    room.work_through("first")
    (message,) = room.transport.messages("labels")
    label = json.loads(message.value)
    assert (message.key, label.pop("labeled_at")[-1]) == (b"a", "Z")
    assert label == {"id": "a", "label": "yes", "reviewer": "first"}


def test_a_lapsed_lease_passes_on_and_the_late_label_is_refused(room):
    room.arrive(review("a"))
    assert (room.desk.take("first"), room.desk.take("second")) == ("a", None)
    room.now += LEASE_SECONDS
    assert room.desk.take("second") == "a"
    with pytest.raises(Conflict):
        room.desk.label("first", "a", "no", "first")
    assert room.transport.messages("labels") == []


def test_a_label_is_taken_after_a_restart_if_nobody_else_has_the_record(room):
    room.arrive(review("a"))
    room.desk.label("unknown seat", "a", "no", "first")
    room.read_back()
    assert room.labels() == {"a": "no"}


def test_a_skipped_record_goes_to_others_and_undo_brings_it_back_while_it_is_free(room):
    room.arrive(review("a", 0.9), review("b", 0.5))
    room.desk.skip("first", room.desk.take("first"))
    assert (room.desk.take("first"), room.desk.undo("first", "first")) == ("b", "a")
    room.desk.skip("first", "a")
    assert room.desk.take("second") == "a"
    with pytest.raises(Conflict):
        room.desk.undo("first", "first")


@pytest.mark.parametrize("read_between", [False, True])
def test_undo_withdraws_the_label_and_keeps_the_record_for_its_reviewer(room, read_between):
    room.arrive(review("a"))
    room.work_through("first")
    if read_between:
        room.read_back()
    assert room.desk.undo("first", "first") == "a"
    room.read_back()
    assert (room.labels(), room.desk.take("second")) == ({"a": None}, None)
    room.desk.label("first", "a", "no", "first")
    room.read_back()
    assert room.labels() == {"a": "no"}


def test_undo_leaves_a_later_correction_alone(room):
    room.arrive(review("a"))
    room.work_through("first")
    room.read_back()
    room.database.query("UPDATE labels SET label = 'no', labeled_at = labeled_at + 1")
    with pytest.raises(Conflict):
        room.desk.undo("first", "first")
    assert len(room.transport.messages("labels")) == 1


def test_an_unacknowledged_label_leaves_the_reviewer_on_the_record(room, monkeypatch):
    room.arrive(review("a", 0.9), review("b"))
    monkeypatch.setattr(type(room.sink), "deliver", lambda *_: [Failure(0, "the broker is away", False)])
    with pytest.raises(TransportError, match="away"):
        room.desk.label("first", room.desk.take("first"), "yes", "first")
    assert (room.desk.take("second"), room.desk.take("first")) == ("b", "a")
