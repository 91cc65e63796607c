"""Speed, latency and memory, all in one run. docs/benchmarks.md has the method and the figures."""

import argparse
import signal
import tempfile
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.speed import large, scoring, streaming
from benchmarks.speed.world import World, fitted
from deploy.kafka.broker import Broker

USUAL, TALL, WIDE = World(10_000, 32), World(100_000, 32), World(10_000, 384)
TENFOLD = {"rows": TALL, "features": World(10_000, 320), "classes": World(10_000, 32, 40)}
MANY_CLASSES = World(5_000, 32, 1_000)
PARTS = ("scorer", "growth", "fits", "million", "worker", "latency", "footprint")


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


def worker(folder: Path, broker: Broker) -> None:
    with streaming.rig(broker, fitted(USUAL, folder)) as rig:
        rounds = streaming.throughput(rig)
    rounds["column watch"] = scoring.watch_rate(fitted(USUAL, folder))
    for name in ("bare consumer", "per-record consumer", "column watch", "worker with history"):
        rounds[f"worker ÷ {name}"] = rounds["worker"] / rounds[name]
    show(f"Records a second on Apache Kafka at {USUAL}, by round", rounds.T.assign(median=rounds.median()).T.to_dict())


def latency(folder: Path, broker: Broker) -> None:
    def delays() -> dict[str, float]:
        with streaming.rig(broker, fitted(USUAL, folder)) as rig:
            return streaming.latency(rig)

    rounds = pd.DataFrame([delays() for _ in range(streaming.ROUNDS)])
    show("Milliseconds, at 2,000 records a second", rounds.agg(["median", "min", "max"]).T.to_dict())


def footprint(folder: Path, broker: Broker) -> None:
    for world in (USUAL, TALL):
        with streaming.rig(broker, fitted(world, folder)) as rig:
            show("A worker with a stored snapshot", {str(world): streaming.footprint(rig)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--fits", type=Path, help="keep the fits in this folder, and use those already there")
    given = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the broker and the monitor are ended
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        folder = given.fits or Path(scratch)
        for part in (scorer, growth, fits, million):
            if part.__name__ in given.only:
                part(folder)
        if on_kafka := [part for part in (worker, latency, footprint) if part.__name__ in given.only]:
            with Broker(Path(scratch) / "kafka") as broker:
                for part in on_kafka:
                    part(folder, broker)


if __name__ == "__main__":
    main()
