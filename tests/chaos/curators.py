"""The chaos suite with three curators on PostgreSQL, cases, and reviewers at work. docs/benchmarks.md describes it.

python -m tests.chaos.curators [--failures 100] [--records 100000] [--seed 0]
"""

import argparse
import contextlib
import json
import random
import signal
import tempfile
import threading
import time
import uuid
from collections import Counter
from pathlib import Path

import httpx

from harness.postgres_fixtures import Postgres
from monitor.labels.curators import LEASE_SECONDS
from tests.chaos.failures import worker_killed_at_full_speed
from tests.chaos.rig import running_rig

CURATORS, TAKEOVER_SECONDS = 3, 30


class Team:
    """Each reviewer asks any curator, and another if that one does not answer, as a page behind a balancer does."""

    def __init__(self, rig, size=4):
        self._rig, self._stop, self._lock = rig, threading.Event(), threading.Lock()
        self._threads = [
            threading.Thread(target=self._work, args=(f"reviewer-{at}",), daemon=True) for at in range(size)
        ]
        self.addresses, self.answered, self.shared, self._open = [], {}, [], {}

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception):
        self._stop.set()
        for thread in self._threads:
            thread.join(60)

    def _work(self, name):
        with httpx.Client(timeout=5, trust_env=False) as client:
            while not self._stop.wait(0.1):
                if record := self._ask(client, "next", seat=name, reviewer=name)["record"]:
                    with self._lock:
                        if self._open.setdefault(record["id"], name) != name or record["id"] in self.answered:
                            self.shared.append(record["id"])
                    time.sleep(0.4)
                    answer = {"id": record["id"], "digest": record["digest"], "label": "yes", "key": uuid.uuid4().hex}
                    self._ask(client, "label", seat=name, reviewer=name, **answer)
                    self.answered[record["id"]] = time.time()

    def _ask(self, client, action, **order):
        while True:
            with contextlib.suppress(httpx.TransportError):
                reply = client.post(f"{random.choice(self.addresses)}/review/{action}", json=order)
                if reply.status_code != 503:
                    if reply.is_success:
                        return reply.json()
                    self.shared.append(reply.text)
                    return {"record": None}
            time.sleep(0.2)


class Curators:
    def __init__(self, rig, server, team):
        self.rig, self.server, self._team = rig, server, team
        self.all, self.takeovers = [rig.curator], []
        self.refill()

    def refill(self):
        while len(self.all) < CURATORS:
            self.rig.start_curator()
            self.all.append(self.rig.curator)
        self._team.addresses = [one.url("API") for one in self.all]
        self.rig.wait(lambda: len(self._live()) == CURATORS and self.leader(), "three curators and one leader")

    def leader(self, but=None):
        """The one that says so, if there is just one."""
        found = [one for one in self.all if one is not but and one.metric("curator_leads")]
        return found[0] if len(found) == 1 else None

    def pick(self, *, leads):
        leader = self.rig.wait(self.leader, "one leader")
        self.rig.feed()
        time.sleep(self.rig.rng.uniform(0, 1))  # into the work on it
        return leader if leads else self.rig.rng.choice([one for one in self.all if one is not leader])

    def await_successor(self, gone):
        started = time.monotonic()
        self.rig.wait(lambda: time.sleep(0.2) or self.leader(but=gone), "another curator to lead")
        self.takeovers.append(time.monotonic() - started)

    def kill(self, one):
        self.all.remove(one)
        self.rig.end(one)

    def _live(self):
        ((leases,),) = self.rig.sql("SELECT value FROM facts WHERE name = 'curators'")
        return [until for until in json.loads(leases).values() if until > time.time() + LEASE_SECONDS / 2]


def leader_killed(curators):
    curators.kill(leader := curators.pick(leads=True))
    curators.await_successor(leader)


def leader_paused(curators):
    with paused(leader := curators.pick(leads=True)):
        curators.await_successor(leader)


def follower_killed(curators):
    curators.kill(curators.pick(leads=False))


def follower_paused(curators):
    with paused(curators.pick(leads=False)):
        time.sleep(curators.rig.rng.uniform(1, 1.3 * LEASE_SECONDS))


def database_restarted(curators):
    rig, one = curators.rig, curators.pick(leads=False)
    curators.server.stop()
    rig.feed()
    rig.wait(lambda: len(rig.ledger.inputs) >= rig.sent and not rig.ledger.owed(), "the workers to go on scoring")
    rig.wait(
        lambda: "database cannot be" in httpx.get(f"{one.url('API')}/status", trust_env=False).text,
        "the site to say why",
    )
    curators.server.start()


def worker_killed(curators):
    worker_killed_at_full_speed(curators.rig)


@contextlib.contextmanager
def paused(one):
    one.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        one.process.send_signal(signal.SIGCONT)


FAILURES = [leader_killed, leader_paused, follower_killed, follower_paused, database_restarted, worker_killed]


def strike(folder, plan, records, *, seed=0, deadline=60, workers=2, refresh_seconds=None, say=lambda _: None):
    """Returns the figures and the problems, once every failure has struck and all is decided."""
    settings = {
        "cases": {"deadline_seconds": deadline, "fallback": "no", "undo_seconds": 2},
        "review": {"second_opinion_rate": 0},
    }
    if refresh_seconds:
        settings["reference"] = {"path": folder / "reference.csv", "refresh_seconds": refresh_seconds}
    size = {"workers": workers, "records_per_failure": -(-records // len(plan)), "rng": random.Random(seed)}
    with (
        Postgres(durable=True) as server,
        running_rig(folder, **size, refreshing=False, state={"url": server.new_database()}, **settings) as rig,
    ):
        curators = Curators(rig, server, team := Team(rig))
        with team:
            for number, failure in enumerate(plan, start=1):
                failure(curators)
                curators.refill()
                say(f"{number:3} {failure.__name__:20} {rig.sent:>9,} records {len(team.answered):>7,} labels")
        rig.labels |= dict.fromkeys(team.answered, "yes")
        rig.settle()
        rig.wait(lambda: rig.ledger.came_at.keys() <= rig.ledger.final.keys(), "a decision on each record")
        rig.settle()
        in_time = {name: "yes" for name, at in team.answered.items() if at < rig.ledger.came_at.get(name, 0) + deadline}
        problems = rig.ledger.problems_with_decisions(in_time)
        problems += [f"Open for two reviewers, or refused: {team.shared[:5]}"] * bool(team.shared)
        problems += [f"A takeover took {seconds:.0f} s" for seconds in curators.takeovers if seconds > TAKEOVER_SECONDS]
        on_the_topic = {json.loads(one.value)["id"] for one in rig.transport.latest([rig.topics.labels], 10**6)}
        problems += ["Labels are missing from their topic"] * bool(team.answered.keys() - on_the_topic)
        figures = {"records": rig.sent, "labels": len(team.answered), "answers in time": len(in_time)}
        figures |= Counter(f"decided by {own[0]['decided_by']}" for own in rig.ledger.final.values())
        figures |= {"snapshots used": len(rig.ledger.snapshots), "takeovers": len(curators.takeovers)}
        return figures | {"slowest takeover, in seconds": round(max(curators.takeovers, default=0))}, problems


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos.curators", description=__doc__.splitlines()[0])
    for name, default in {"failures": 100, "records": 100_000, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder, rng = Path(tempfile.mkdtemp(prefix="chaos-")), random.Random(options.seed)
    print(f"Logs are in {folder}.")
    plan = [failure for _ in range(options.failures) for failure in rng.sample(FAILURES, len(FAILURES))][
        : options.failures
    ]
    figures, problems = strike(folder, plan, options.records, seed=options.seed, refresh_seconds=120, say=print)
    for name, count in figures.items():
        print(f"{name:36}{count:>9,}")
    assert not problems, "; ".join(problems)
    print("Passed.")


if __name__ == "__main__":
    main()
