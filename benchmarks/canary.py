"""How many labels it takes to call a canary worse, and how often an equal one is called anything."""

import numpy as np

from harness.canaries import answers, looks

RUNS, LOOKS = 400, 40
SPLITS = {"shadow": None, "50/50": 0.5, "90/10": 0.1}


def labels_needed(error: float, share: float | None) -> float:
    """By which 97.5% of the canaries with twice the error were called worse."""
    most = int(800 / error / {None: 4, 0.5: 1.5, 0.1: 0.3}[share])
    first = [
        next(
            (
                at
                for at, one in enumerate(looks(answers(seed, most, (error, 2 * error), share), LOOKS), 1)
                if one.verdict == "worse"
            ),
            np.inf,
        )
        for seed in range(RUNS)
    ]
    return np.quantile(first, 0.975, method="higher") * most / LOOKS


def false_calls(error: float, share: float | None) -> int:
    runs = (looks(answers(seed, 20_000, (error, error), share), 100) for seed in range(100))
    return sum(any(one.verdict != "too early" for one in run) for run in runs)


if __name__ == "__main__":
    print("| Older version's error | " + " | ".join(SPLITS) + " |")
    for error in (0.02, 0.05, 0.1, 0.2):
        print(
            f"| {error:.0%} | " + " | ".join(f"{labels_needed(error, share):,.0f}" for share in SPLITS.values()) + " |",
            flush=True,
        )
    print("Equal canaries called better or worse, of 100 runs with 100 looks each:")
    print({name: false_calls(0.1, share) for name, share in SPLITS.items()})
