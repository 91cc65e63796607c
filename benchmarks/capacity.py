"""Weeks of bursty traffic, three workers and a team of limited capacity. docs/benchmarks.md has the figures.

python -m benchmarks.capacity [--runs 3]
"""

import argparse
import json
import random
import tempfile
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from harness.monitors import tables
from harness.reviews import Room
from harness.traffic import traffic, write_table
from monitor.formats import to_record
from monitor.metrics import Registry
from monitor.settings import Settings
from monitor.snapshots.follower import InUse
from monitor.worker.judge import Judge
from monitor.worker.metrics import WorkerMetrics
from monitor.worker.routes import Routes
from monitor.worker.watch import StreamWatch
from reference import Snapshot
from reference.core import Options
from reference.data.tables.files import read_table
from reference.fitting.fit import fit_table

CAPACITY, RECORDS_A_DAY, WORKERS, MISS_COST, GOAL = 200, 5_000, 3, 20, 0.9
SLOTS, DAYS = 96, 28  # quarter hours in a day; days in a run
# The hours in which a team works, and how many records it could answer in a quarter of an hour.
TEAMS = {
    "from 9 to 17": (range(9, 17), 7),
    "around the clock": (range(24), 2.2),
    "all at 9": (range(9, 10), CAPACITY),
    "all at midnight": (range(24), CAPACITY),
}
ALL_DAY = ["from 9 to 17", "around the clock"]  # the others never see most of a week's last day within that week


class Traffic(NamedTuple):
    reviews: list[list[dict]]  # the messages of each slot
    records: pd.DataFrame  # by id: its score, what it costs if nobody reviews it, and its day
    labels: dict[str, str]


def with_amounts(count: int, seed: int) -> tuple[list[dict], dict[str, str]]:
    records, labels = traffic(count, seed, prefix=f"{seed}-")
    for record, amount in zip(records, np.random.default_rng(seed).lognormal(0, 1, count).tolist(), strict=True):
        record["features"]["amount"] = round(amount, 2)
    return records, labels


def judged_traffic(snapshot: Snapshot, settings: Settings, seed: int) -> Traffic:
    """Traffic follows the sun, and about half of it comes in a tenth of the quarter hours."""
    rng, routes = np.random.default_rng(seed), Routes(settings)
    load = (1.3 - np.cos(2 * np.pi * np.arange(DAYS * SLOTS) / SLOTS)) * rng.gamma(0.5, size=DAYS * SLOTS)
    counts = rng.multinomial(DAYS * RECORDS_A_DAY, load / load.sum())
    records, labels = with_amounts(DAYS * RECORDS_A_DAY, seed)
    each = [WorkerMetrics(Registry("loans")) for _ in range(WORKERS)]
    judges = [Judge(settings.policy, StreamWatch("loans", None, metrics), metrics) for metrics in each]
    reviews, scores = [[] for _ in counts], {}
    for slot, (end, count) in enumerate(zip(counts.cumsum(), counts, strict=True)):
        for worker, judge in enumerate(judges):
            if own := records[end - count : end][worker::WORKERS]:
                judged = judge.decide(InUse.of(snapshot), [to_record(record, "") for record in own])
                judge.account(judged)
                scores |= dict(zip(judged.ids, judged.verdicts.expected_cost, strict=True))
                reviews[slot] += [json.loads(message.value) for message in routes.for_judged(judged)]

    def cost(record: dict) -> float:
        truth = labels[record["id"]]
        return (record["prediction"] != truth) * (MISS_COST * record["features"]["amount"] if truth == "yes" else 1)

    table = pd.DataFrame({"cost": [cost(one) for one in records]}, list(labels)).assign(score=pd.Series(scores))
    return Traffic(reviews, table.assign(day=np.repeat(np.arange(DAYS * SLOTS) // SLOTS, counts)), labels)


def worked(sent: Traffic, folder: Path, hours: range, pace: float) -> pd.DataFrame:
    """Three reviewers take turns at the real desk. Returns each answer's id and day, second readings included."""
    start = (datetime.now() - timedelta(DAYS + 2)).replace(hour=0, minute=0, second=0)
    answers, turns = [], 0.0
    with closing(Room(folder, policy={"reviews_per_day": CAPACITY})) as room:
        for slot, reviews in enumerate(sent.reviews):
            now = start + timedelta(days=(slot + 0.99) / SLOTS)
            room.now = now.timestamp()
            room.arrive(*reviews)
            room.desk.keep_up()
            turns = turns % 1 + pace * (now.hour in hours)
            for _ in range(int(turns)):
                if (record := room.take(name := random.choice("abc"))) is None:
                    break
                room.say(name, record, label=sent.labels[record])
                answers.append((record, slot // SLOTS))
            room.read_back()
    return pd.DataFrame(answers, columns=["id", "day"])


def removed(sent: Traffic, answers: pd.DataFrame, days: int) -> dict[str, float]:
    """In the first days. Hindsight knows all their records, accepted ones too, and has the same audits to answer."""
    answered = set(answers["id"][answers["day"] < days])
    audits = [one["id"] for reviews in sent.reviews for one in reviews if one["audit"] and one["id"] in answered]
    costs = sent.records[sent.records["day"] < days].sort_values("score", ascending=False)["cost"]
    return {
        "days": days,
        "busiest day": answers["day"].value_counts().max(),
        "audits": len(audits) / days,
        "removed": costs[list(answered)].sum(),
        "hindsight": costs[audits].sum() + costs.drop(audits)[: days * CAPACITY - len(audits)].sum(),
        "no audits": costs[: days * CAPACITY].sum(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=3)
    seeds, runs = range(1, parser.parse_args().runs + 1), []
    random.seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        folder, options = Path(scratch), Options(costs={"yes": MISS_COST}, cost_scale={"yes": "amount"})
        snapshot = fit_table(read_table(write_table(folder / "reference.csv", *with_amounts(3_000, 0))), options)[0]
        for seed in seeds:
            sent = judged_traffic(snapshot, Settings(**tables(folder, topics={"verdicts": None})), seed)
            for team, how in TEAMS.items():
                answers = worked(sent, folder / f"{seed} {team}", *how)
                runs += [{"team": team} | removed(sent, answers, days) for days in (7, DAYS)]
    groups = pd.DataFrame(runs).eval("ratio = removed / hindsight").groupby(["days", "team"])
    sums = groups.sum()
    found = {
        "busiest day": groups["busiest day"].max(),
        "audits a day": groups["audits"].mean(),
        "of hindsight": sums["removed"] / sums["hindsight"],
        "in the worst run": groups["ratio"].min(),
        "of hindsight without audits": sums["removed"] / sums["no audits"],
    }
    print(pd.DataFrame(found).round(3).to_string())
    ratios = found["of hindsight"]
    if found["busiest day"].max() > CAPACITY or min(ratios[7][ALL_DAY].min(), ratios[DAYS].min()) < GOAL:
        raise SystemExit(f"missed: at most {CAPACITY} a day, and {GOAL} of what hindsight removes")


if __name__ == "__main__":
    main()
