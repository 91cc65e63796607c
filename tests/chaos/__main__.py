"""The long chaos suite. docs/benchmarks.md describes it.

python -m tests.chaos [--records 2000000] [--failures 100] [--workers 3] [--seed 0] [--only FAILURE]...
"""

import argparse
import random
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from tests.chaos.failures import ALL
from tests.chaos.rig import PARTITIONS, running_rig

BROKERS = 3
LEAST_RECORDS_PER_FAILURE = 1_000  # so that every worker has reviews to send


def main():
    by_name = {failure.__name__: failure for failure in ALL}
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description="Inject failures, and account for all.")
    parser.add_argument("--records", type=int, default=2_000_000, help="at least this many")
    parser.add_argument("--failures", type=int, default=100, help="each kind comes once before any comes again")
    parser.add_argument("--workers", type=int, default=3, choices=range(1, PARTITIONS))
    parser.add_argument(
        "--seed", type=int, default=0, help="fixes the records and the order of failures, not the timing"
    )
    parser.add_argument("--only", action="append", choices=by_name, metavar="FAILURE", help=", ".join(by_name))
    options = parser.parse_args()
    if options.failures < 1:
        parser.error("--failures must be at least 1")

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the broker and the monitors are ended
    rng, kinds, plan = random.Random(options.seed), [by_name[name] for name in options.only or by_name], []
    while len(plan) < options.failures:
        plan += rng.sample(kinds, min(len(kinds), options.failures - len(plan)))
    share = max(LEAST_RECORDS_PER_FAILURE, -(-options.records // len(plan)))
    folder = Path(tempfile.mkdtemp(prefix="chaos-"))
    print(f"Logs are in {folder}, which is deleted if all goes well.", file=sys.stderr)
    with running_rig(folder, workers=options.workers, records_per_failure=share, rng=rng, brokers=BROKERS) as rig:
        try:
            for number, failure in enumerate(plan, start=1):
                started = time.monotonic()
                failure(rig)
                rig.settle(thorough=number % 10 == 0 or number == len(plan))
                done = f"{rig.sent:>9,} records {sum(rig.ledger.duplicates().values()):>7,} duplicates"
                print(f"{number:3} {failure.__name__:32} {done} {time.monotonic() - started:4.0f} s", file=sys.stderr)
        finally:
            report(rig)
    print(f"Passed: {len(plan)} failures, {options.workers} workers, seed {options.seed}.")
    shutil.rmtree(folder)


def report(rig):
    outcomes = rig.ledger.outcomes()
    rows = {"inputs": outcomes.total()}
    rows |= {name: outcomes[name] for name in ("accepted", "reviewed", "unreviewed", "dead-lettered")}
    rows |= {"deleted unread, and reported": outcomes["expired"], "lost": outcomes["lost"]}
    rows |= {f"duplicates on {topic}": count for topic, count in rig.ledger.duplicates().items()}
    rows |= {"labels": len(rig.labels), "snapshots used": len(rig.ledger.snapshots)}
    for name, count in rows.items():
        print(f"{name:36}{count:>9,}")


if __name__ == "__main__":
    main()
