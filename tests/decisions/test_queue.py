"""The queue and the rules of deciding, on a real database, by a clock that the test sets."""

import pytest

from harness.reviews import Room, review
from harness.waiting import compared, day
from monitor.labels import cases
from monitor.messages.decision import Judgement
from monitor.messages.record import RecordKey

ANSWERED, LATE = ("yes", "reviewer", None), ("no", "fallback", "deadline")


@pytest.fixture
def room(tmp_path, state):
    room = Room(tmp_path, state=state, cases={"deadline_seconds": 900}, review={"second_opinion_rate": 0})
    yield room
    room.close()


def test_an_answer_is_final_once_the_time_for_undo_has_passed(room):
    room.open_case("a")
    room.say("first", room.take("first"), label="no")
    assert room.decide(after=9) == {}
    room.undo("first")
    assert room.decide(after=20) == {}
    room.say("first", "a")
    assert (room.decide(after=9), room.decide(after=2)) == ({}, {"a": ANSWERED})
    room.undo("first")
    room.say("first", "a", label="no")
    assert (room.decide(after=2_000), room.labels()) == ({}, {"a": "no"})


def test_an_answer_just_before_the_deadline_outlasts_it_and_one_just_after_does_not(room):
    for name in "abc":
        room.open_case(name)
    room.now += 899
    room.say("first", "a")
    room.now += 2
    room.say("first", "b")
    assert (room.decide(), room.decide(after=10)) == ({"b": LATE, "c": LATE}, {"a": ANSWERED})


@pytest.mark.parametrize("batches", [[["accept", "review"]], [["accept"], ["review"]]])
def test_a_record_that_is_doubted_after_it_was_accepted_is_found_with_its_first_decision(room, batches):
    with room.database.write() as db:
        for verdicts in batches:
            cases.add(db, [Judgement("a", 7, verdict, "yes", room.now) for verdict in verdicts], room.now)
        assert cases.of_record(db, RecordKey("a", 7)).decided_by == "model"


def test_a_label_that_is_misspelt_decides_nothing(room):
    room.open_case("a")
    room.say("first", "a", label="YES")
    assert (room.decide(after=20), room.decide(after=900)) == ({}, {"a": LATE})


def test_cannot_tell_falls_back_unless_a_lead_is_there(room):
    room.open_case("a")
    room.say("first", "a", "cannot_tell")
    assert room.decide(after=20, has_lead=True) == {}
    assert room.decide() == {"a": ("no", "fallback", "cannot_tell")}


def test_cases_go_ahead_of_audits_by_their_stake_and_the_time_left(room):
    room.arrive(*(review(f"audit{at}", audit=True) for at in range(5)), review("nobody waits", 0.99))
    room.open_case("small", stake=1)
    room.open_case("large", stake=50)
    room.open_case("urgent", stake=0.9, seconds=100)
    done = room.work_through("first")
    assert (done[:3], len(done)) == (["large", "urgent", "small"], 9)


def test_identical_records_share_one_task_whose_stake_is_theirs_together(room):
    room.open_case("other", stake=5)
    for at in range(10):
        room.open_case(f"twin{at}", stake=1, content=7)
    assert room.work_through("first") == ["twin0", "other"]
    assert room.decide(after=11) == dict.fromkeys(["other", *(f"twin{at}" for at in range(10))], ANSWERED)
    room.open_case("late twin", content=7)
    assert (room.take("first"), room.decide()) == (None, {"late twin": ANSWERED})


def test_a_task_stays_for_its_twin_when_its_own_deadline_has_passed(room):
    room.open_case("a", content=7)
    room.now += 800
    room.open_case("b", content=7)
    assert room.decide(after=101) == {"a": LATE}
    assert (room.work_through("first"), room.decide(after=11)) == (["a"], {"b": ANSWERED})


def test_on_a_busy_day_its_order_removes_more_cost_than_the_simple_ones(tmp_path):
    ours, *others = compared(day(0, amounts=True, seconds=30_000), tmp_path).values()
    assert ours > max(others) + 0.1
