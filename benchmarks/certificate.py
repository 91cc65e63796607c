"""How often is a certificate false? docs/benchmarks.md has the method and the figures.

python -m benchmarks.certificate [--trials 500]
"""

import argparse

import numpy as np

from harness.certified_worlds import (
    SCENARIOS,
    SHORT_OF_LABELS,
    follow_advice,
    simulate,
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=500)
    trials, missed = parser.parse_args().trials, []
    print(f"{'scenario':32}certified    false  coverage  false by observed error")
    for seed, (name, scenario) in enumerate(SCENARIOS.items()):
        outcome = simulate(scenario, trials, seed)
        print(
            f"{name:32}{outcome.certified:9.1%}{outcome.false:9.1%}{outcome.coverage:10.0%}{outcome.plain_false:9.1%}"
        )
        if outcome.false > 1 - scenario.policy.certificate_level or (scenario.reachable and outcome.certified < 0.9):
            missed.append(name)
    print(f"\n{'short of labels':32}advised: 10%, median, 90%   then certified   advised none")
    for name, scenario in SHORT_OF_LABELS.items():
        advised, success, hopeless = follow_advice(scenario, trials // 5)
        low, middle, high = np.quantile(advised, [0.1, 0.5, 0.9])
        print(f"{name:32}{low:9,.0f}{middle:8,.0f}{high:8,.0f}{success:17.0%}{hopeless:9} of {hopeless + len(advised)}")
    if missed:
        raise SystemExit(f"missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
