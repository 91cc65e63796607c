"""How soon the column watch finds a fault, and how seldom it finds one that is not there. See docs/benchmarks.md.

python -m benchmarks.column_watch [--records 1000000] [--runs 20]
"""

import argparse

import numpy as np

from harness.columns import FAULTS, false_faults, records_to_find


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
