"""Who gets which record, and what becomes of their answers."""

import contextlib
import random
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise

import pytest

from harness.monitors import sql
from harness.polling import until
from harness.reviews import review
from monitor.labels import log, records
from monitor.labels.database import Database
from monitor.labels.desk import Seat
from monitor.labels.intake import Intake
from monitor.labels.migrations import SCRIPTS
from monitor.labels.outbox import mark_archived
from monitor.labels.queue import LEASE_SECONDS, Conflict
from monitor.labels.retention import prune
from monitor.labels.sqlite import FILE
from monitor.messages.record import RecordKey
from monitor.settings import StateSettings
from monitor.transport.base import Failure, TransportError
from monitor.transport.memory import MemoryMessage

FIRST = Seat("first", "first")


def logged(room, record):
    with room.database.read() as db:
        entries = log.of_record(db, found) if (found := records.find(db, RecordKey(record))) else []
        return [(one.kind, one.label, one.reviewer, one.stands) for one in entries]


def test_the_riskiest_come_first_with_audits_in_random_order_mixed_in_at_no_fixed_rhythm(room):
    random.seed(0)
    far = {"reasons": ["out_of_distribution"]}  # which is no reason to go first
    room.arrive(*(review(f"r{at}", risk=at / 100, **far if at % 7 == 0 else {}) for at in range(60)))
    room.arrive(*(review(f"a{at}", risk=at % 3 / 100, audit=True) for at in range(20)))
    order = room.work_through("first")
    assert [name for name in order if name[0] == "r"] == [f"r{at}" for at in reversed(range(60))]
    assert [name for name in order if name[0] == "a"] == [
        name for (name,) in sql(room.database, "SELECT id FROM records WHERE audit ORDER BY ticket")
    ]
    places = [at for at, name in enumerate(order[:40]) if name[0] == "a"]
    assert len({later - earlier for earlier, later in pairwise(places)}) > 2


def test_reviewers_at_once_never_share_a_record_while_labels_are_being_read_back(room):
    room.arrive(*(review(f"r{at}", audit=at % 4 == 0) for at in range(200)))
    with ThreadPoolExecutor(4) as pool:
        work = [pool.submit(room.work_through, f"seat{at}") for at in range(4)]
        while not all(one.done() for one in work):
            room.read_back()
    assert sorted(name for one in work for name in one.result()) == sorted(f"r{at}" for at in range(200))
    assert len(room.sent()) == 200


def test_a_labeled_record_leaves_the_queue_and_returns_if_its_label_is_withdrawn(room):
    room.arrive(review("a"))
    assert room.work_through("first") == ["a"]
    room.now += 2 * LEASE_SECONDS
    assert room.take("second") is None
    room.read_back()
    room.label_elsewhere(id="a", label=None)
    assert room.take("second") == "a"


def test_a_label_says_who_and_when_and_has_one_place_in_the_log(room):
    room.arrive(review("a", 0.9), review("b"))
    room.say("first", room.take("first"), note="See the amount.")
    room.work_through("first")
    noted, plain = room.sent()
    assert (plain.pop("labeled_at")[-1], noted["note"]) == ("Z", "See the amount.")
    assert len(plain.pop("digest")) == 16
    assert plain == {"id": "b", "label": "yes", "reviewer": "first"}
    assert room.transport.messages(room.topics.labels)[0].key == b"a"
    assert logged(room, "a") == [("label", "yes", "first", True)]


def test_a_lapsed_lease_passes_on_and_the_late_label_is_refused(room):
    room.arrive(review("a"))
    assert (room.take("first"), room.take("second")) == ("a", None)
    room.now += LEASE_SECONDS
    assert room.take("second") == "a"
    with pytest.raises(Conflict, match="Someone else"):
        room.say("first", "a")
    assert room.sent() == []


def test_an_open_page_keeps_its_record_for_an_hour_and_through_a_long_restart(room):
    room.arrive(review("a"))
    room.take("first")
    for _ in range(60):
        room.now += 60
        room.keep("first", "a")
        assert room.take("second") is None
    room.now += 3 * LEASE_SECONDS
    room.restart()
    room.metric("unsent_labels")  # the upkeep runs, too
    assert room.take("second") is None
    room.say("first", "a", label="no")
    assert room.labels() == {"a": "no"}


def test_a_skipped_record_goes_to_others_and_undo_brings_it_back_while_it_is_free(room):
    room.arrive(review("a", 0.9), review("b", 0.5))
    room.say("first", room.take("first"), "skip")
    room.keep("first", "a")  # sent before the skip, and overtaken by it
    assert (room.take("first"), room.undo("first")) == ("b", "a")
    room.say("first", "a", "skip")
    assert room.take("second") == "a"
    with pytest.raises(Conflict, match="Someone else"):
        room.undo("first")


@pytest.mark.parametrize("read_between", [False, True])
def test_undo_withdraws_the_label_after_a_restart_and_keeps_the_record_for_its_reviewer(room, read_between):
    room.arrive(review("a"))
    room.work_through("first")
    if read_between:
        room.read_back()
    room.restart()
    assert room.undo("first") == "a"
    assert (room.labels(), room.take("second")) == ({"a": None}, None)
    room.say("first", "a", label="no")
    assert room.labels() == {"a": "no"}


def test_undo_leaves_a_later_correction_alone_and_goes_on_to_the_step_before(room):
    room.arrive(review("a", 0.9), review("b"))
    room.say("first", room.take("first"))
    room.say("first", room.take("first"), key="of b")
    room.label_elsewhere(id="b", label="no")
    with pytest.raises(Conflict, match="relabeled"):
        room.undo("first", "of b")
    assert (room.undo("first"), room.labels()) == ("a", {"a": None, "b": "no"})


def test_a_retried_label_or_undo_counts_once(room):
    room.arrive(review("a", 0.9), review("b", 0.8), review("c"))
    for record in "aabb":
        room.say("first", record, key=f"of {record}")
    assert [room.undo("first", "of b") for _ in range(2)] == ["b", "b"]
    room.say("first", "b", key="of b")  # the first request, held up on its way
    assert [(one["id"], one["label"]) for one in room.sent()] == [("a", "yes"), ("b", "yes"), ("b", None)]
    with pytest.raises(Conflict):
        room.undo("second", "of a")


@pytest.mark.parametrize(
    ("elsewhere", "notice"), [({"label": "no"}, "labeled no by another"), ({"erase": True}, "erased")]
)
def test_a_record_that_was_labeled_or_erased_meanwhile_takes_no_answer(room, elsewhere, notice):
    room.arrive(review("a"))
    room.take("first")
    room.label_elsewhere(id="a", **elsewhere)
    for action in (lambda: room.keep("first", "a"), lambda: room.say("first", "a")):
        with pytest.raises(Conflict, match=notice):
            action()
    assert len(room.sent()) == 1


def test_a_label_that_kafka_refuses_outlives_a_restart_and_the_size_limit(room, monkeypatch):
    room.arrive(review("a", 0.9), *(review(f"r{at}") for at in range(9)))
    room.say("first", room.take("first"))
    with monkeypatch.context() as patch, pytest.raises(TransportError, match="away"):
        patch.setattr(type(room.sink), "deliver", lambda *_: [Failure(0, "the broker is away", False)])
        room.sender.send()
    list(prune(room.database, StateSettings(max_records=2), room.now))
    room.restart()
    assert room.metric("unsent_labels") == 1
    assert (room.labels(), room.metric("unsent_labels")) == ({"a": "yes"}, 0)
    assert sql(room.database, "SELECT id FROM predictions") == [("a",), ("r7",), ("r8",)]


def test_a_label_that_is_acknowledged_and_never_comes_back_is_sent_again(room):
    room.arrive(review("a"))
    room.work_through("first")
    sql(room.database, "UPDATE outbox SET sent_at = ?", time.time() - 10)
    assert room.sent() == []
    sql(room.database, "UPDATE outbox SET sent_at = ?", time.time() - 4_000)
    assert len(room.sent()) == 1


def test_cannot_tell_takes_a_record_out_of_the_queue_and_counts_against_an_audit(room):
    room.arrive(review("a", audit=True))
    room.work_through("first")
    room.undo("first")
    room.say("first", "a", "cannot_tell")
    assert (room.labels(), room.take("second")) == ({"a": None}, None)
    assert sql(room.database, "SELECT asked, waiting FROM records") == [(1, 0)]
    room.undo("first")
    room.desk.leave(FIRST)
    assert room.take("second") == "a"


def test_a_correction_is_refused_if_the_label_changed_after_its_page_was_opened(room):
    room.arrive(review("a"))
    room.work_through("first")
    room.correct("lead", "a", "no", seen=1, key="once")
    room.correct("lead", "a", "no", seen=1, key="once")
    with pytest.raises(Conflict, match="has changed"):
        room.correct("other", "a", "maybe", seen=1)
    assert room.labels() == {"a": "no"}
    assert logged(room, "a") == [("label", "no", "lead", True), ("label", "yes", "first", False)]


def test_a_correction_counts_though_the_label_came_from_a_clock_that_runs_ahead(room):
    room.arrive(review("a"))
    ahead = MemoryMessage(room.topics.labels, 9, 0, int(time.time() + 600) * 1000, None, b'{"id": "a", "label": "yes"}')
    Intake(room.database, room.topics.labels).write([ahead])
    room.correct("lead", "a", "no", seen=1)
    assert room.labels() == {"a": "no"}


@pytest.mark.parametrize("seed", range(5))
def test_whatever_happens_the_answer_that_stands_is_the_label_that_counts(room_with, seed):
    room, rng = room_with(review={"second_opinion_rate": 0.5}), random.Random(seed)
    room.arrive(*(review(f"r{at}", audit=at % 3 == 0) for at in range(12)))

    def answer(name):
        if record := room.take(name):
            room.say(name, record, rng.choice(["label", "label", "skip", "cannot_tell"]), rng.choice("xy"))

    def elsewhere(_):
        room.label_elsewhere(id=f"r{rng.randrange(12)}", label=rng.choice(["x", None, None]))

    for _ in range(150):
        room.now += rng.choice([0, 1, 400])
        with contextlib.suppress(Conflict):
            rng.choice([answer, answer, room.undo, elsewhere, lambda _: room.read_back()])(rng.choice("ab"))
    labels = {name: label for name, label in room.labels().items() if label}
    standing = sql(room.database, "SELECT own.id, own.label, kind FROM label_log AS own JOIN records ON word = own.seq")
    assert {name: label for name, label, _ in standing if label} == labels
    decided = {name for name, _, kind in standing if kind != "withdrawal"}
    assert {name for (name,) in sql(room.database, "SELECT id FROM records WHERE NOT waiting")} == decided


def test_the_log_keeps_every_answer_until_its_record_goes_and_erasure_leaves_no_note(room, tmp_path):
    room.arrive(review("a"))
    room.say("first", room.take("first"), note="PRIVATE")
    room.label_elsewhere(id="a", erase=True)
    for at in range(150):
        room.label_elsewhere(id="b", label=at, note={"not": "text"})
    assert (len(logged(room, "b")), logged(room, "b")[0][1], logged(room, "a")) == (150, "149", [])
    assert room.labels() == {"b": "149"}
    with room.database.write() as db:
        mark_archived(db, None)
    list(prune(room.database, StateSettings(retention_days=1), room.now + 2 * 86_400))
    assert logged(room, "b") == []
    assert all(b"PRIVATE" not in path.read_bytes() for path in (tmp_path / "state").glob("*"))
    assert "PRIVATE" not in str(sql(room.database, "SELECT note FROM label_log"))


def test_an_earlier_database_gets_its_labels_logged_and_is_ranked_by_risk(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE)) as db, db:
        db.executescript(f"{SCRIPTS[0].read_text()} PRAGMA user_version = 1")
        rows = [("far", 1.25, b'{"risk": 0.25}'), ("costly", 40, b'{"expected_cost": 40}')]
        db.executemany("INSERT INTO records VALUES (NULL, ?, 0, 0, 0, ?, 'no', NULL, 0, 1, ?)", rows)
        db.execute("INSERT INTO labels VALUES ('old', 'no', 'first', 5, '', NULL)")
    with closing(Database(tmp_path)) as database:
        assert sql(database, "SELECT id, urgency FROM records WHERE waiting ORDER BY seq") == [
            ("far", 0.25),
            ("costly", 40),
        ]
        assert sql(database, "SELECT id, label, reviewer, at FROM label_log") == [("old", "no", "first", 5)]


def test_a_long_queue_is_counted_by_the_upkeep_and_not_for_each_request(room, monkeypatch):
    def waiting():
        with room.database.read() as db:
            return room.desk.queue.size(db)[0]

    monkeypatch.setattr("monitor.labels.queue._LONG", 2)
    counts = []
    for name in "abcd":
        room.arrive(review(name))
        counts.append(waiting())
    assert counts == [1, 2, 3, 3]
    until(lambda: room.desk.recount() or waiting() == 4)
