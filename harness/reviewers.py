"""A team that makes mistakes, in front of the curator's real database. It reads whatever the curator asks for."""

import itertools
import json
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harness.audits import Office, certifies_as_stored
from harness.monitors import sql
from monitor.labels import log, reviewers
from monitor.labels.desk import AnswerInput, Seat
from monitor.labels.votes import Votes

AUDITS, TARGET = 1_200, 0.03
HARD_SHARE = 0.2  # of the records. The model errs six times as often on them.
OTHER = {"yes": "no", "no": "yes"}


class Team(NamedTuple):
    rates: Sequence[float]  # of each reviewer's mistakes
    on_hard: float = 1  # how many times likelier a mistake is on a hard record
    shared: float = 0  # the share of the records on which all make the same mistake
    on_errors: float | None = None  # the rate where the model is wrong, if that differs


TEAMS = {
    "perfect": Team([0] * 5),
    "wrong 7% of the time": Team([0.07] * 5),
    "mostly on hard records": Team([0.07] * 5, on_hard=14),
    "one careless among five": Team([0.03] * 4 + [0.23]),
    "all fooled by 4%": Team([0.03] * 5, shared=0.04),
    "miss 30% of the errors": Team([0.01] * 5, on_errors=0.3),
}


class Work:
    def __init__(self, office: Office, team: Team, error: float, audits: int = AUDITS):
        self.office, self.team, self.answers, rng = office, team, 0, office.rng
        hard = rng.random(audits) < HARD_SHARE
        self.ids, _ = office.serve(rng.random(audits) < _tilted(error, hard, 6), rng.uniform(0, 2 * error, audits))
        self._hard, self._fooled = (
            dict(zip(self.ids, own, strict=True)) for own in (hard, rng.random(audits) < team.shared)
        )
        self.names = [f"reviewer-{n}" for n in range(1, len(team.rates) + 1)]

    def read(self, name: str, reviewer: str) -> str:
        self.answers += 1
        truth, team = self.office.truth[name], self.team
        rate = _tilted(team.rates[self.names.index(reviewer)], self._hard[name], team.on_hard)
        rate = team.on_errors if truth == "yes" and team.on_errors is not None else rate
        return OTHER[truth] if self._fooled[name] or self.office.rng.random() < rate else truth

    def on_the_page(self) -> "Work":
        idle, turns = 0, itertools.cycle(self.names)
        while idle < len(self.names):
            if record := self.office.desk.take(seat := Seat(reviewer := next(turns), reviewer)):
                self.office.desk.answer(seat, record.key, AnswerInput("label", self.read(record.id, reviewer)))
            idle = 0 if record else idle + 1
        return self

    def in_bulk(self) -> "Work":
        """Through the labels topic, which is quicker. Each further reading is one that the curator wants."""
        query = """SELECT records.id, votes, reviewer FROM records JOIN label_log ON label_log.seq = word
                   WHERE second_since IS NOT NULL"""
        wanted = dict.fromkeys(self.ids, ())
        while wanted:
            bodies = []
            for name, before in wanted.items():
                reviewer = str(self.office.rng.choice([one for one in self.names if one not in before]))
                bodies.append(
                    {"id": name, "label": self.read(name, reviewer), "reviewer": reviewer, "opinion": bool(before)}
                )
            self.office.write("labels", (json.dumps(body).encode() for body in bodies))
            found = sql(self.office.database, query) if len(self.names) > 1 else ()
            wanted = {
                name: [one.reviewer for one in Votes.read(votes).cast] if votes else [first]
                for name, votes, first in found
            }
        return self

    def outcomes(self, ids: Sequence[str]) -> "Work":
        """As the history hands them to the log."""
        now = time.time() + 1
        with self.office.database.write() as db:
            log.append(
                db, [log.Entry(name, 0, "label", self.office.truth[name], "", None, now, now, "import") for name in ids]
            )
        return self

    def measured(self) -> reviewers.Measured:
        with self.office.database.read() as db:
            return reviewers.measured(db, 0, ["no", "yes"])


def _tilted(rate: float, hard, factor: float):
    return rate * np.where(hard, factor, 1) / (1 + HARD_SHARE * (factor - 1))


def trial(office: Office, team: Team, error: float, outcomes: float = 0) -> dict[str, float]:
    """`outcomes` come for that share of the audits, the oldest."""
    work = Work(office, team, error).in_bulk()
    work.outcomes(work.ids[: round(outcomes * AUDITS)])
    check, measured = office.check(max_error=TARGET), work.measured().by_reviewer
    lower, estimate, upper = check.headline.error
    return {
        "alarms": check.state == "above_target",
        "headline": estimate,
        "holds": lower <= error <= upper,
        "width": upper - lower,
        "more answers": work.answers / AUDITS - 1,
        "the last stands out": measured[work.names[-1]].stands_out if measured else False,
        "another does": any(measured[name].stands_out for name in work.names[:-1]) if measured else False,
    }


def certifies(office: Office, team: Team, error: float, outcomes: float = 0) -> bool:
    work = Work(office, team, error, 2 * AUDITS).in_bulk()
    work.outcomes(work.ids[: round(outcomes * 2 * AUDITS)])
    return certifies_as_stored(office, TARGET)[0]
