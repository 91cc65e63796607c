"""How often is a certificate false, through a whole fit with training rows or costs? See docs/benchmarks.md.

python -m benchmarks.certified_fits [--trials 100]

Each trial fits a snapshot on a new reference. The chance of an error is known for every record, so the true error
among the accepted is its mean over a large sample of traffic.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit

from harness.customers import is_falsely_certified
from reference.core import Options
from reference.data.tables.table import as_table
from reference.offline import fit_rows, fit_training, labeled_rows

TARGET, REFERENCE_ROWS, TRAINING_ROWS, TRAFFIC_ROWS = 0.12, 1_200, 5_000, 20_000
COSTS = {"costs": {"yes": 20}, "cost_scale": {"yes": "amount"}}
SCENARIOS = {  # whether there are training rows, the share of the reference that is among them, and the options
    "training rows": (True, 0.0, {}),
    "costs": (False, 0.0, COSTS),
    "both, and a third of the reference was trained on": (True, 1 / 3, COSTS),
}


def draw(rows: int, random: np.random.Generator) -> pd.DataFrame:
    """The model overlooks an interaction. Amounts are largest where it is surest, so costs take safe records."""
    a, b, c = random.normal(size=(3, rows))
    chance, stated = expit(3 * a + 2 * b * c), expit(3 * a)
    columns = {"a": a, "b": b, "c": c, "amount": np.exp(3 * abs(a)), "proba_yes": stated}
    return pd.DataFrame(columns).assign(
        prediction=np.where(stated > 0.5, "yes", "no"),
        label=np.where(random.random(rows) < chance, "yes", "no"),
        chance_of_error=np.where(stated > 0.5, 1 - chance, chance),
    )


def simulate(has_training: bool, overlap: float, costs: dict, trials: int, seed: int) -> pd.Series:
    random, options = np.random.default_rng(seed), Options(max_error=TARGET, ignore=["chance_of_error"], **costs)
    trained_on, traffic, training, results = draw(TRAINING_ROWS, random), draw(TRAFFIC_ROWS, random), None, []
    for _ in range(trials):
        shared = trained_on.sample(round(overlap * REFERENCE_ROWS), random_state=random)
        rows, roles = labeled_rows(as_table(pd.concat([shared, draw(REFERENCE_ROWS - len(shared), random)])), options)
        if has_training:
            training = training or fit_training(as_table(trained_on), rows, roles.schema, options)
        snapshot = fit_rows(rows, roles, options, training=training)
        accepted, certified = snapshot.score(traffic).accepted, snapshot.manifest.certified
        error = traffic["chance_of_error"][accepted].mean()
        coverage = accepted.mean() if certified else np.nan
        results.append({"certified": certified, "false": certified and error > TARGET, "coverage": coverage})
    return pd.DataFrame(results).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=100)
    trials = parser.parse_args().trials
    found = {name: simulate(*scenario, trials, seed) for seed, (name, scenario) in enumerate(SCENARIOS.items())}
    for error in (0.2, 0.055):
        false = np.mean([is_falsely_certified(seed, error) for seed in range(trials)])
        found[f"200 customers of ten rows, who err {error:.1%}"] = pd.Series({"certified": false, "false": false})
    print(pd.DataFrame(found).T.round(3).to_string())
    if missed := [name for name, own in found.items() if own["false"] > 1 - Options().certificate_level]:
        raise SystemExit(f"missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
