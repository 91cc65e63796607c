"""The figures of docs/benchmarks.md that `study` does not print: label noise, memory and retraining.

python -m benchmarks.measures --data FOLDER
"""

import argparse
import os
import warnings
from pathlib import Path

import numpy as np

import reference
from benchmarks.commands import measured
from harness.cases import production_model, read

REPEATS = 3
RETRAINING = {
    "weighted by margin": {"weight_by": "margin"},
    "weighted by rmd": {"weight_by": "rmd"},
    "10% dropped by margin": {"weight_by": "margin", "drop": 0.1},
    "10% dropped by rmd": {"weight_by": "rmd", "drop": 0.1},
}


def flip(labels: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Move a share of the labels to another class, at random."""
    classes, codes = np.unique(labels, return_inverse=True)
    random = np.random.default_rng(seed)
    rows = random.permutation(len(codes))[: int(share * len(codes))]
    codes[rows] = (codes[rows] + random.integers(1, len(classes), len(rows))) % len(classes)
    return classes[codes]


def peak_memory(folder: Path) -> None:
    for distance in ("euclidean", "gower"):
        seconds, peak, printed = measured("measure", folder / "data/adult.csv.gz", "--distance", distance)
        print(f"adult, {distance}: {len(printed.splitlines()) - 1:,} rows, peak {peak:.0f} MiB, {seconds:.0f} s")


def label_noise(folder: Path) -> None:
    for name in ("satimage", "letter"):
        table, precisions = read(folder, name), []
        labels = table.pop("label").to_numpy(str)
        for seed in range(REPEATS):
            noisy = flip(labels, 0.05, seed)
            flipped = noisy != labels
            top = np.argsort(-reference.measure(table, noisy)["suspicion"], kind="stable")[: flipped.sum()]
            precisions.append(flipped[top].mean())
        print(f"{name}: precision of --top at the number flipped: {np.round(precisions, 3)}")


def retraining(folder: Path) -> None:
    """Accuracy on true labels of a logistic regression that is trained on half of at most 4,000 rows."""
    print("data, labels flipped: unweighted,", ", ".join(RETRAINING))
    for name in ("diabetes", "phoneme", "satimage"):
        for share in (0, 0.1):
            accuracy = np.mean([_accuracies(folder, name, share, seed) for seed in range(REPEATS)], axis=0)
            print(f"{name}, {share:.0%}: {accuracy.round(3)}")


def _accuracies(folder: Path, name: str, share: float, seed: int) -> list[float]:
    table = read(folder, name).sample(frac=1, random_state=seed)[:4_000]
    labels, half = table.pop("label").to_numpy(str), len(table) // 2
    X, y = table[:half], flip(labels[:half], share, seed)
    weightings = [np.ones(half)]
    for options in RETRAINING.values():
        weights = reference.measure(X, y, **options)["weight"]
        weightings.append(weights > 0 if "drop" in options else weights / weights.mean())
    models = (production_model("logistic", seed).fit(X, y, logisticregression__sample_weight=w) for w in weightings)
    return [model.score(table[half:], labels[half:]) for model in models]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    default = os.environ.get("HARDNESS_TEST_DATA")
    parser.add_argument("--data", type=Path, default=default, required=not default, help="the folder that holds data/")
    folder = parser.parse_args().data
    warnings.filterwarnings("ignore", ".*copies")
    for benchmark in (peak_memory, label_noise, retraining):
        benchmark(folder)
