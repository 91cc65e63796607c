"""How soon the column watch finds a fault, and how seldom it finds one that is not there. See docs/columns.md.

python -m benchmarks.column_watch [--records 1000000] [--runs 20]
"""

import argparse

import numpy as np

from reference.core.arrays import chunks
from tests.columns import FAULTS, World


def false_faults(columns: int, records: int, seed: int) -> list[str]:
    world = World(columns, seed)
    watch = world.watch()
    for part in chunks(records, 5_000):
        world.feed(watch, world.draw(part.stop - part.start))
    return [fault.describe() for fault in watch.found]


def records_to_find(kind: str, share: float, seed: int, rows: int = 1_000, most: int = 10_000) -> float:
    """From the onset, until a fault names the right columns. Infinite if none does."""
    world, (columns, _) = World(10, seed, rows), FAULTS[kind]
    watch = world.watch()
    world.feed(watch, world.draw(3_000 + int(world.rng.integers(1_000))))
    for seen in range(50, most + 1, 50):
        world.feed(watch, world.broken(50, kind, share))
        if any(set(fault.features) == set(columns) for fault in watch.running):
            return seen
    return np.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=20)
    given = parser.parse_args()
    for share, goal, rows in ((0.2, 300, 1_000), (0.02, 5_000, 1_000), (0.02, 5_000, 5_000)):
        for kind in FAULTS:
            took = np.array([records_to_find(kind, share, seed, rows) for seed in range(given.runs)])
            print(f"{kind} in {share:.0%}, {rows:,} rows: median {np.median(took):,.0f} records", end="; ")
            print(f"within {goal:,} in {np.mean(took <= goal):.0%}", flush=True)
    for columns, seeds in ((10, 10), (500, 1)):
        found = [fault for seed in range(seeds) for fault in false_faults(columns, given.records, seed)]
        print(
            f"{seeds} × {given.records:,} clean records of {columns} columns: {len(found)} faults {found}", flush=True
        )


if __name__ == "__main__":
    main()
