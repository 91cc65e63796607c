"""A day with more cases than its reviewers can answer. What a case costs, if it falls back and is wrong, is known."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness.reviews import Room

DEADLINE, ANSWER_SECONDS, DAY = 900, 90, 86_400


class Case(NamedTuple):
    id: str
    time: float
    deadline: float
    risk: float
    amount: float


def day(seed: int, *, amounts: bool, overload: float = 2.0, seconds: float = DAY) -> list[Case]:
    """Noon is nine times as busy as midnight. Deadlines range from a third to three times the usual one."""
    rng, count = np.random.default_rng(seed), int(overload * seconds / ANSWER_SECONDS)
    times = rng.uniform(0, seconds, 4 * count)
    times = np.sort(times[rng.random(len(times)) < (5 - 4 * np.cos(2 * np.pi * times / seconds)) / 9][:count])
    left, risk = DEADLINE * 3 ** rng.uniform(-1, 1, count), rng.uniform(0.15, 0.6, count)
    amount = rng.lognormal(0, 1, count) if amounts else np.ones(count)
    return [Case(f"c{at}", *own) for at, own in enumerate(np.c_[times, times + left, risk, amount].tolist())]


def _turns(arrivals: list[Case]):
    """Each moment at which the reviewer is free, with the cases that have come since the last."""
    by_turn = [[] for _ in range(int(max(one.deadline for one in arrivals) / ANSWER_SECONDS) + 1)]
    for one in arrivals:
        by_turn[int(one.time // ANSWER_SECONDS) + 1].append(one)
    return ((turn * ANSWER_SECONDS, new) for turn, new in enumerate(by_turn))


def share_removed(arrivals: list[Case], answered: set[str]) -> float:
    """Of the expected cost."""
    return sum(one.risk * one.amount for one in arrivals if one.id in answered) / sum(
        one.risk * one.amount for one in arrivals
    )


def in_order_of(arrivals: list[Case], key) -> float:
    """It too passes over a case that cannot be answered in time."""
    waiting, answered = [], set()
    for now, new in _turns(arrivals):
        waiting = [one for one in waiting + new if one.deadline >= now + ANSWER_SECONDS and one.id not in answered]
        answered.update(one.id for one in sorted(waiting, key=key)[:1])
    return share_removed(arrivals, answered)


def by_the_queue(arrivals: list[Case], folder: Path) -> float:
    room = Room(folder, cases={"deadline_seconds": DEADLINE}, review={"second_opinion_rate": 0})
    start, held, decided = room.now, None, {}
    for now, new in _turns(arrivals):
        for one in new:
            room.now = start + one.time
            room.open_case(one.id, one.risk, one.risk * one.amount, one.deadline - one.time)
        room.now = start + now
        if held:
            room.say("reviewer", held)
        decided |= room.decide()
        held = room.take("reviewer")
    decided |= room.decide(after=DAY)
    room.close()
    return share_removed(arrivals, {name for name, (_, by, _) in decided.items() if by == "reviewer"})


def compared(arrivals: list[Case], folder: Path) -> dict[str, float]:
    return {
        "the queue": by_the_queue(arrivals, folder),
        "first come, first served": in_order_of(arrivals, lambda one: one.time),
        "highest risk first": in_order_of(arrivals, lambda one: -one.risk),
    }
