"""The error, the alarm and the certificate when reviewers make mistakes. See docs/benchmarks.md.

python -m benchmarks.reviewers [--runs 100]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor

import pandas as pd

from harness.audits import each_run
from harness.reviewers import TEAMS, Team, certifies, trial

ALONE = {"one reviewer, perfect": Team([0]), "one reviewer, wrong 7% of the time": Team([0.07])}
CASES = [  # the team, the true error, and the share of audits with an outcome
    *((name, 0.02, 0) for name in (*ALONE, *TEAMS)),
    *((name, 0.02, 0.5) for name in ("one reviewer, wrong 7% of the time", *list(TEAMS)[2:5])),
    *((name, 0.08, 0) for name in list(TEAMS)[1:4]),
    *((name, 0.08, 0.5) for name in list(TEAMS)[2:4]),
]


def figures(name: str, error: float, outcomes: float, runs: int) -> pd.Series:
    return pd.DataFrame(each_run(trial, runs, (ALONE | TEAMS)[name], error, outcomes)).mean()


def false_certificates(name: str, runs: int) -> float:
    return sum(each_run(certifies, runs, TEAMS[name], 0.0305)) / runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=100)
    runs = parser.parse_args().runs
    with ProcessPoolExecutor(2) as pool:
        pending = {case: pool.submit(figures, *case, runs) for case in CASES}
        certified = {name: pool.submit(false_certificates, name, runs) for name in TEAMS if not TEAMS[name].shared}
        found = pd.DataFrame({case: own.result() for case, own in pending.items()}).T
        false = pd.Series({name: own.result() for name, own in certified.items()})
    print(found.round(4).to_string(), "\nCertificates at a true error of 3.05%:", false.to_string(), sep="\n")
    healthy, broken = (found.loc["wrong 7% of the time", error, 0] for error in (0.02, 0.08))
    perfect, alone = (found.loc[name, 0.02, 0] for name in ("perfect", "one reviewer, perfect"))
    targets = {
        "false alarms": healthy["alarms"] <= 0.05,
        "the headline": abs(healthy["headline"] - 0.02) <= 0.01 and healthy["holds"] >= 0.9,
        "true alarms": broken["alarms"] >= 0.9,
        "answers": max(healthy["more answers"], broken["more answers"]) <= 1 / 3,
        "width": perfect["width"] <= 1.2 * alone["width"],
        "false certificates": false.max() <= 0.05,
    }
    if missed := [name for name, is_met in targets.items() if not is_met]:
        raise SystemExit(f"missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
