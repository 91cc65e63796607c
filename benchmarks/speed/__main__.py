"""Speed, latency and memory, all in one run. docs/benchmarks.md has the method and the figures."""

import argparse
import os
import signal
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.commands import running_from
from benchmarks.speed import large, scoring, streaming, trained
from benchmarks.speed.world import World, fitted, fitted_with_training
from deploy.kafka.broker import Broker

USUAL, TALL, WIDE = World(10_000, 32), World(100_000, 32), World(10_000, 384)
TENFOLD = {"rows": TALL, "features": World(10_000, 320), "classes": World(10_000, 32, 40)}
MANY_CLASSES = World(5_000, 32, 1_000)
SMALL, EVERYTHING = World(2_000, 32), {"history": {"keep_days": 1}, "cases": {"deadline_seconds": 900}}
ROUNDS = 5
PARTS = ("scorer", "growth", "fits", "million", "training", "worker", "latency", "footprint")


def show(title: str, rows: dict) -> None:
    print(
        f"\n{title}\n{pd.DataFrame(rows).T.to_string(float_format=lambda v: f'{v:,.0f}' if v >= 100 else f'{v:.3g}')}",
        flush=True,
    )


def scorer(folder: Path) -> None:
    rates = {str(world): scoring.rates(fitted(world, folder)) for world in (USUAL, TALL, WIDE)}
    print(scoring.vector_instructions())
    show("Records a second on one core", rates)
    ratios = {
        size: {name: row["scorer"] / row[name] for name in row if name != "scorer"} for size, row in rates.items()
    }
    show("The scorer's rate over each other's", ratios)


def growth(folder: Path) -> None:
    costs = {}
    for name, world in ({"usual": USUAL} | TENFOLD).items():
        fit = fitted(world, folder)
        micros = 1e6 / scoring.rates(fit, peers=False)["scorer"]
        costs[name] = pd.Series({"µs a record": micros, "fit, s": fit.seconds, "fit, MiB": fit.megabytes})
    show(f"Costs at {USUAL}, and with ten times as many of each", costs)
    show("The same, over the usual", {name: costs[name] / costs["usual"] for name in TENFOLD})


def fits(folder: Path) -> None:
    fitted(USUAL, folder)  # so that the loops are compiled
    each = [fitted(world, folder) for world in (TALL, MANY_CLASSES)]
    show("Fits", {str(fit.world): {"s": fit.seconds, "MiB": fit.megabytes} for fit in each})


def million(folder: Path) -> None:
    fit = large.fitted_on_a_million(folder)
    rates = large.rates(fit)
    ratios = {f"{name} ÷ faiss flat": rates[name] / rates["faiss flat"] for name in ("scorer", "search by cells")}
    costs = {"fitted rows": fit.snapshot.manifest.training_rows, "fit, s": fit.seconds, "fit, MiB": fit.megabytes}
    show("Training rows, in records a second", {str(fit.world): rates | ratios | costs})
    show("Approximate searches", large.searches())


def in_turns(title: str, folder: Path, against: Path | None, measure: Callable[[Path], dict[str, float]]) -> None:
    """`measure` gets a folder for its fits. Another checkout has its own, and takes turns with this one."""
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(measure(folder))
        if against:
            with running_from(against):
                theirs.append(measure(folder / "against"))
    spread = ["median", "min", "max"]
    show(title, pd.DataFrame(ours).agg(spread).T.to_dict("index"))
    if against:
        show(f"The same ÷ {against}", (pd.DataFrame(ours) / pd.DataFrame(theirs)).agg(spread).T.to_dict("index"))


def training(folder: Path, against: Path | None) -> None:
    if not (data := os.environ.get("HARDNESS_TEST_DATA")):
        print("Scoring with training rows is left out: it needs HARDNESS_TEST_DATA.")
        return
    title = f"Records a second on one core, with {trained.TRAINING_ROWS:,} training rows"
    in_turns(title, folder, against, lambda own: {name: trained.rate(Path(data), name, own) for name in trained.SETS})


def worker(folder: Path, broker: Broker) -> None:
    plain, full = fitted(USUAL, folder), fitted_with_training(SMALL, folder, trained.TRAINING_ROWS)
    with streaming.rig(broker, plain) as usual, streaming.rig(broker, full) as everything:
        usual.fill(streaming.RECORDS)
        everything.fill(streaming.RECORDS)
        streaming.teach(everything)

        def rates(_: Path) -> dict[str, float]:
            found = {"bare consumer": streaming.bare_rate(usual)}
            for name, rig, sections in ("worker", usual, {}), ("with everything on", everything, EVERYTHING):
                rate, cores = streaming.worker_rate(rig, **sections)
                found |= {name: rate, f"{name} ÷ bare": rate / found["bare consumer"], f"{name}, cores": cores}
            return found

        in_turns("Records a second on Apache Kafka", folder, None, rates)
        alone = {"per-record consumer": streaming.per_record_rate(usual), "column watch": scoring.watch_rate(plain)}
    show("Timed once", {"records a second": alone})


def latency(folder: Path, broker: Broker, against: Path | None) -> None:
    def delays(own: Path) -> dict[str, float]:
        with streaming.rig(broker, fitted(USUAL, own)) as rig:
            return streaming.latency(rig)

    in_turns("Milliseconds, at 2,000 records a second", folder, against, delays)


def footprint(folder: Path, broker: Broker) -> None:
    for world in (USUAL, TALL):
        with streaming.rig(broker, fitted(world, folder)) as rig:
            show("A worker with a stored snapshot", {str(world): streaming.footprint(rig)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--fits", type=Path, help="keep the fits in this folder, and use those already there")
    parser.add_argument("--against", type=Path, help="another checkout, to compare training and latency with")
    given = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the broker and the monitor are ended
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        folder = given.fits or Path(scratch)
        for part in (scorer, growth, fits, million):
            if part.__name__ in given.only:
                part(folder)
        if "training" in given.only:
            training(folder, given.against)
        on_kafka = {"worker": worker, "latency": partial(latency, against=given.against), "footprint": footprint}
        if wanted := [part for name, part in on_kafka.items() if name in given.only]:
            with Broker(Path(scratch) / "kafka") as broker:
                for part in wanted:
                    part(folder, broker)


if __name__ == "__main__":
    main()
