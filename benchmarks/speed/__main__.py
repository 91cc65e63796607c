"""Speed, latency and memory, all in one run. docs/performance.md has the method and the figures."""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.speed import scoring, streaming
from benchmarks.speed.world import World, fitted
from deploy.kafka.broker import Broker

USUAL, TALL, WIDE = World(10_000, 32), World(100_000, 32), World(10_000, 384)
TENFOLD = {"rows": TALL, "features": World(10_000, 320), "classes": World(10_000, 32, 40)}
PARTS = ("scorer", "growth", "worker", "footprint")


def show(title: str, rows: dict) -> None:
    print(
        f"\n{title}\n{pd.DataFrame(rows).T.to_string(float_format=lambda v: f'{v:,.0f}' if v >= 100 else f'{v:.3g}')}",
        flush=True,
    )


def scorer(folder: Path) -> None:
    rates = {str(world): scoring.rates(fitted(world, folder)) for world in (USUAL, TALL, WIDE)}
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


def worker(folder: Path, broker: Broker) -> None:
    with streaming.rig(broker, fitted(USUAL, folder)) as rig:
        rates = streaming.throughput(rig)
    rates["column watch"] = scoring.watch_rate(fitted(USUAL, folder))
    others = ("bare consumer", "per-record consumer", "column watch", "worker with history")
    ratios = {f"worker ÷ {name}": rates["worker"] / rates[name] for name in others}
    show("Records a second on Apache Kafka", {str(USUAL): rates | ratios})
    with streaming.rig(broker, fitted(USUAL, folder)) as rig:
        show("Milliseconds, at a tenth of that load", {str(USUAL): streaming.latency(rig, rates["worker"] / 10)})


def footprint(folder: Path, broker: Broker) -> None:
    for world in (USUAL, TALL):
        with streaming.rig(broker, fitted(world, folder)) as rig:
            show("A worker with a stored snapshot", {str(world): streaming.footprint(rig)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--fits", type=Path, help="keep the fits in this folder, and use those already there")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        folder = given.fits or Path(scratch)
        for part in (scorer, growth):
            if part.__name__ in given.only:
                part(folder)
        if on_kafka := [part for part in (worker, footprint) if part.__name__ in given.only]:
            with Broker(Path(scratch) / "kafka") as broker:
                for part in on_kafka:
                    part(folder, broker)


if __name__ == "__main__":
    main()
