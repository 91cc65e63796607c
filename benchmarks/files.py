"""How the time and memory of `score` and `backtest` grow with the length of a file.

python -m benchmarks.files [--rows 1000000]
"""

import argparse
import itertools
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.commands import measured
from harness.traffic import traffic, write_reference

REFERENCE_ROWS = 2_000
KINDS = ("csv", "jsonl", "parquet")


def write_traffic(folder: Path, rows: int) -> None:
    """The same labeled records, a second apart, as two flat tables and in the stream's own layout."""
    records, labels = traffic(rows, seed=1)
    seen = pd.date_range("2026-01-01", periods=rows, freq="s").strftime("%Y-%m-%dT%H:%M:%SZ")
    nested = pd.DataFrame(records).assign(seen=seen, label=list(labels.values()))
    nested.to_json(folder / "traffic.jsonl", orient="records", lines=True)
    features, shares = (pd.DataFrame(nested.pop(name).tolist()) for name in ("features", "probabilities"))
    flat = pd.concat([nested, features, shares.add_prefix("proba_")], axis=1)
    flat.to_csv(folder / "traffic.csv", index=False)
    flat.to_parquet(folder / "traffic.parquet", index=False)


def measure_all(folder: Path, rows: int) -> dict[str, tuple[float, float]]:
    write_traffic(folder, rows)
    flags = {"score": [], "backtest": ["--time", "seen", "--by", "id", "--verdicts", folder / "verdicts.jsonl"]}
    figures = {}
    for (command, own), kind in itertools.product(flags.items(), KINDS):
        took = measured(command, folder / f"traffic.{kind}", "--snapshot", folder / "snapshot", *own)
        figures[f"{command}, {kind}"] = took.seconds, took.megabytes
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the long file; the short one has a tenth")
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measured("fit", write_reference(folder / "reference.csv", REFERENCE_ROWS), "--out", folder / "snapshot")
        measure_all(folder, 100)  # so that no figure includes compiling the loops
        short, long = measure_all(folder, rows // 10), measure_all(folder, rows)
    print(f"At {rows:,} rows, and over the same at {rows // 10:,}:")
    for case, (seconds, megabytes) in long.items():
        time_ratio, memory_ratio = seconds / short[case][0], megabytes / short[case][1]
        print(f"{case:18} {megabytes:4.0f} MiB ({memory_ratio:.2f} ×) {seconds:4.0f} s ({time_ratio:.1f} ×)")


if __name__ == "__main__":
    main()
