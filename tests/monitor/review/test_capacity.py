"""policy.reviews_per_day, and second readings."""

import random
from datetime import datetime

import pytest

from harness.monitors import sql
from harness.reviews import review
from monitor.labels import browsing
from monitor.labels.desk import Seat
from monitor.labels.queue import Conflict

DAY = 86_400


@pytest.fixture
def limited(room_with):
    def opened(capacity, **overrides):
        room = room_with(policy={"reviews_per_day": capacity}, **overrides)
        room.now = datetime.fromtimestamp(room.now).replace(hour=9).timestamp()
        room.restart()
        return room

    return opened


def test_a_burst_within_the_capacity_is_reviewed_whole(limited):
    room = limited(200)
    room.arrive(*(review(f"r{at}") for at in range(37)))
    assert len(room.work_through("first")) == 37


def test_a_larger_burst_waits_its_turn_by_cost_and_what_waits_too_long_is_counted(limited):
    room = limited(10)
    room.arrive(*(review(f"r{at}", risk=1 - at / 100, expected_cost=at) for at in range(37)))
    assert room.work_through("first") == [f"r{at}" for at in range(36, 26, -1)]
    room.restart()
    assert (room.take("second"), room.metric("review_capacity_records", part="left")) == (None, 0)
    room.now += DAY
    room.arrive(review("later", expected_cost=25.5))
    assert room.work_through("second")[:3] == ["r26", "later", "r25"]
    room.read_back()
    room.now += 5.9 * DAY
    assert room.metric("expired_reviews_total") == 0
    room.now += 0.2 * DAY
    assert (room.metric("expired_reviews_total"), room.take("first")) == (18, None)


def test_without_a_capacity_nothing_expires(room):
    room.arrive(review("a"))
    room.now += 20 * DAY
    assert (room.metric("expired_reviews_total"), room.metric("review_capacity_records")) == (0, None)
    assert room.take("first") == "a"


def test_open_records_take_up_capacity_and_a_skip_or_an_undo_gives_it_back(limited):
    room = limited(2)
    room.arrive(*(review(name, risk) for name, risk in zip("abcd", (0.9, 0.8, 0.7, 0.6), strict=True)))
    assert [room.take(name) for name in ("first", "second", "third")] == ["a", "b", None]
    room.say("first", "a", "skip")
    room.say("first", room.take("first"), "cannot_tell")
    assert (room.take("first"), room.take("third", before="d")) == (None, None)
    with pytest.raises(Conflict, match="capacity"):
        room.undo("first", sql(room.database, "SELECT key FROM label_log WHERE kind = 'skip'")[0][0])
    assert room.undo("first") == "c"
    room.desk.leave(Seat("first", "first"))
    assert room.take("third") == "a"


def test_audits_share_the_capacity_and_those_answered_are_the_first_in_their_random_line(limited):
    random.seed(0)
    room, audits = limited(60), [f"a{at}" for at in range(200)]
    room.arrive(*(review(name, at / 200, audit=True) for at, name in enumerate(audits)))
    room.arrive(*(review(f"r{at}", 0.99) for at in range(200)))
    done = room.work_through("first")
    room.read_back()
    answered = [name for name in done if name in audits]
    assert (len(done), 10 < len(answered) < 30) == (60, True)
    assert (
        answered
        == [name for (name,) in sql(room.database, "SELECT id FROM records WHERE audit ORDER BY ticket")][
            : len(answered)
        ]
    )
    assert {name for (name,) in sql(room.database, "SELECT id FROM records WHERE asked")} == set(answered)


def test_a_share_of_records_goes_to_a_second_person_whose_answer_alone_changes_no_label(limited):
    room = limited(1_000, review={"second_opinion_rate": 0.05})
    room.arrive(*(review(f"r{at}") for at in range(400)))
    assert len(room.work_through("first")) == 400
    again = room.work_through("second", "no")
    assert 10 <= len(again) <= 30
    assert (set(room.labels().values()), len(room.sent())) == ({"yes"}, 400)
    assert room.metric("disputed_labels") == len(again)
    assert room.metric("review_capacity_records", part="left") == 600 - len(again)
    assert (sorted(room.work_through("third", "no")), room.metric("disputed_labels")) == (sorted(again), 0)
    assert {name for name, label in room.labels().items() if label == "no"} == set(again)


def test_settling_ends_a_dispute_and_leaves_the_agreement_as_it_was(room_with):
    room = room_with(review={"second_opinion_rate": 1})
    room.arrive(review("a", 0.9), review("b", 0.8), review("c"))
    room.work_through("first")
    room.say("second", room.take("second"), label="yes")
    assert room.undo("second") == "a"
    room.say("second", "a", label="no")
    room.say("second", room.take("second"), label="yes")
    room.say("second", room.take("second"), "cannot_tell")
    with room.database.read() as db:
        assert ([pair.id for pair in browsing.disputes(db, 9)], browsing.undecided(db, 9)[0]) == (["a"], 0)
    room.correct("lead", "a", "no", seen=1)
    assert (room.labels(), room.metric("disputed_labels")) == ({"a": "no", "b": "yes", "c": "yes"}, 0)
    with room.database.read() as db:
        assert {pair.id: pair.first_label == pair.second_label for pair in browsing.pairs(db, 0)} == {
            "a": False,
            "b": True,
        }
