"""Can reviewers who answer only some audits mute the alarm, or earn a false certificate?

python -m benchmarks.audit [--runs 100]

docs/benchmarks.md has the method and the figures. Made-up verdicts and labels go through the curator's real database.
"""

import argparse

from harness.audits import TARGET, alarms, certifies, share


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=100)
    runs = parser.parse_args().runs
    for where, on_the_page in (("on the page", True), ("in another tool", False)):
        true, false = share(alarms, runs, 0.15, on_the_page), share(alarms, runs, TARGET, on_the_page, 10_000)
        print(f"30% labeled {where}: an error of 15% alarms in {true:.0%} of runs.", end=" ")
        print(f"At the target, {false:.0%} do, where audits_per_false_alarm = 10,000 allows 9%.", flush=True)
    for error, skipped in ((0.07, 0.5), (0.0505, 0.2), (0.02, 0.5)):
        counted, left_out = share(certifies, runs, error, skipped)
        print(f"Error {error:.2%}, {skipped:.0%} of it skipped: {counted:.0%} certify, or {left_out:.0%} without skips")


if __name__ == "__main__":
    main()
