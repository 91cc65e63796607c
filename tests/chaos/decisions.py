"""The chaos suite with cases: every record gets one decision, whatever is killed. docs/benchmarks.md describes it.

python -m tests.chaos.decisions [--records 100000] [--seed 0]
"""

import argparse
import contextlib
import random
import signal
import tempfile
import time
from collections import Counter
from pathlib import Path

from harness.reviews import Seat
from tests.chaos.failures import broker_killed, worker_killed_at_full_speed, worker_killed_holding_a_batch
from tests.chaos.rig import running_rig


class Reviewers:
    """They give an answer that is not the fallback, on the page and through the labels topic."""

    def __init__(self, rig):
        self._rig, self.in_time = rig, {}

    def on_the_topic(self, most=100):
        ledger, now = self._rig.ledger, time.time()
        waiting = [name for name in ledger.reviews if self._due(name) > now and name not in self._rig.labels]
        names = self._rig.rng.sample(waiting, min(most, len(waiting) // 2))
        self._rig.send_labels((name, "yes") for name in names)
        self._note(names)

    def on_the_page(self, most=5):
        seat = Seat(self._rig.curator.wait_ready().url("API").removeprefix("http://"))
        for _ in range(most):
            if (record := seat.record()) and record["id"] not in self._rig.labels:
                seat.post("label", id=record["id"], digest=record["digest"], label="yes").raise_for_status()
                self._note([record["id"]])

    def _due(self, name):
        return self._rig.ledger.came_at.get(name, 0) + self._rig.settings.cases.deadline_seconds

    def _note(self, names):
        self._rig.labels |= dict.fromkeys(names, "yes")
        self.in_time |= {name: "yes" for name in names if self._due(name) > time.time()}


def curator_killed_while_deciding(rig, reviewers):
    """Some answers are within their time for Undo, and others come while it is down."""
    rig.feed(rig.records_per_failure // 2)
    rig.wait(lambda: len(rig.ledger.inputs) >= rig.sent and not rig.ledger.owed(), "the verdicts")
    reviewers.on_the_page()
    decided = len(rig.ledger.final)
    rig.feed(rig.records_per_failure // 2)
    rig.wait(lambda: len(rig.ledger.final) > decided, "decisions to be under way")
    rig.end(rig.curator)
    reviewers.on_the_topic()
    rig.start_curator()


def curator_down_past_the_deadlines(rig, reviewers):
    rig.end(rig.curator)
    rig.feed()
    rig.wait(lambda: len(rig.ledger.inputs) >= rig.sent and not rig.ledger.owed(), "the verdicts")
    reviewers.on_the_topic()
    until = time.time() + rig.settings.cases.deadline_seconds
    rig.wait(lambda: time.time() > until, "the deadlines to pass")
    rig.start_curator()


def _answering_after(failure):
    return lambda rig, reviewers: (failure(rig), reviewers.on_the_topic())


FAILURES = [
    _answering_after(worker_killed_holding_a_batch),
    curator_killed_while_deciding,
    _answering_after(worker_killed_at_full_speed),
    _answering_after(broker_killed),
    curator_down_past_the_deadlines,
]


@contextlib.contextmanager
def struck(folder, records, rounds, seed=0, deadline=30):
    """Yields the rig and the answers that came in time, once every failure has struck and all is decided."""
    cases = {"deadline_seconds": deadline, "fallback": "no", "undo_seconds": 2}
    share, rng = -(-records // (rounds * len(FAILURES))), random.Random(seed)
    with running_rig(folder, workers=2, records_per_failure=share, rng=rng, refreshing=False, cases=cases) as rig:
        reviewers = Reviewers(rig)
        for failure in FAILURES * rounds:
            failure(rig, reviewers)
        rig.settle()
        rig.wait(lambda: rig.ledger.came_at.keys() <= rig.ledger.final.keys(), "a decision on each record")
        rig.settle()
        yield rig, reviewers.in_time


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos.decisions", description=__doc__.splitlines()[0])
    parser.add_argument("--records", type=int, default=100_000, help="with an id of their own")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="chaos-"))
    print(f"Logs are in {folder}.")
    with struck(folder, -(-options.records * 100 // 97), 2, options.seed, 60) as (rig, in_time):
        final = rig.ledger.final.values()
        rows = Counter(f"decided by {own[0]['decided_by']} {own[0]['reason'] or ''}" for own in final)
        rows = {"records": len(rig.ledger.came_at), **rows, "answers in time": len(in_time)}
        for name, count in (rows | {"decisions that came again": sum(map(len, final)) - len(final)}).items():
            print(f"{name:36}{count:>9,}")
        assert not (problems := rig.ledger.problems_with_decisions(in_time)), "; ".join(problems)
    print("Passed.")


if __name__ == "__main__":
    main()
