"""Is a planted slice found, and is none reported where errors fall at random?

python -m benchmarks.slices [--runs 100]

docs/benchmarks.md has the method and the figures.
"""

import argparse
import time

import numpy as np

from harness.slices import PLANTS, made_up, run
from reference.reports.slices.confirmation import find_slices


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--errors", type=float, nargs="+", default=[0.05, 0.1], help="outside the slice")
    arguments = parser.parse_args()
    for error in arguments.errors:
        for plant in (*PLANTS, None):
            hits, counts = np.array([run(plant, error, seed) for seed in range(arguments.runs)]).T
            print(
                f"Error {error:.1%}, {plant or 'nothing'} planted: found in {hits.sum()} of {arguments.runs} runs; "
                f"{(counts > 0).sum()} report any slice, and {(counts > 1).sum()} several",
                flush=True,
            )
    random = np.random.default_rng(0)
    columns = made_up(random, 200_000, 300)
    wrong = random.random(200_000) < np.where(PLANTS["two ranges"](columns, random), 0.15, 0.05)
    start = time.process_time()
    find_slices(columns, wrong)
    print(f"200,000 rows of 300 columns take {time.process_time() - start:.1f} s of one core")


if __name__ == "__main__":
    main()
