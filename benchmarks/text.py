"""A text classifier with 77 classes, judged from embeddings, or from raw text and its five best classes.

python -m benchmarks.text --data FOLDER --embeddings banking77.npy      (benchmarks/embed.py writes that file)
"""

import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from harness.cases import arguments, read
from reference.core import Options
from reference.data.tables.table import as_table
from reference.offline import fit_rows, fit_training, labeled_rows
from reference.stats.risk_coverage import augrc

REFERENCE_ROWS, BEST = 1_500, 5
GOALS = {"embeddings": 0.80, "raw text, five best classes": 0.88}


def outputs(probabilities: np.ndarray, classes: np.ndarray, count: int) -> dict[str, list]:
    best = np.argsort(-probabilities, axis=1)[:, :count]
    named = [dict(zip(classes[top], own[top], strict=True)) for own, top in zip(probabilities, best, strict=True)]
    return {"prediction": list(classes[best[:, 0]]), "probabilities": named}


def ratios(training: pd.DataFrame, served: pd.DataFrame, options: Options, shuffles: list[int]) -> dict[str, float]:
    """The training rows are the same for every shuffle, so they are fitted once, as in a refresh."""
    runs, fitted, seconds = [], None, {}
    for shuffle in shuffles:
        shuffled = served.sample(frac=1, random_state=shuffle)
        traffic = shuffled[REFERENCE_ROWS:]
        rows, roles = labeled_rows(as_table(shuffled[:REFERENCE_ROWS]), options)
        start = time.perf_counter()
        fitted = fitted or fit_training(as_table(training), rows, roles.schema, options)
        snapshot = fit_rows(rows, roles, options, training=fitted)
        seconds["refresh, s" if seconds else "fit, s"] = time.perf_counter() - start
        verdicts = snapshot.score(traffic)
        alone = fit_rows(rows, roles, options).score(traffic)
        wrong, top = (
            (traffic.prediction != traffic.label).to_numpy(),
            traffic.probabilities.map(lambda p: max(p.values())),
        )
        runs.append([augrc(doubt, wrong) for doubt in (-top.to_numpy(), verdicts.risk, alone.risk)])
        if (invalid := verdicts.decision == "invalid").any():
            raise SystemExit(f"{invalid.sum()} records are invalid: {verdicts.error[invalid][0]}")
    top, with_training, without = np.mean(runs, axis=0)
    return {"with training rows": with_training / top, "without": without / top} | seconds


def main() -> None:
    parser = arguments(__doc__, shuffles=range(3))
    parser.add_argument("--embeddings", type=Path, required=True)
    parser.add_argument("--views", nargs="*", default=list(GOALS), choices=list(GOALS))
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    table, vectors = read(given.data, "banking77"), np.load(given.embeddings)
    table, trains = table.assign(embedding=list(vectors)), (table["split"] == "train").to_numpy()
    model = LogisticRegression(C=30, max_iter=1000).fit(vectors[trains], table["label"][trains])
    probabilities, results = model.predict_proba(vectors[~trains]).astype(float), {}
    for view in given.views:
        column, count = ("embedding", len(model.classes_)) if view == "embeddings" else ("text", BEST)
        served = table[~trains][[column, "label"]].assign(**outputs(probabilities, model.classes_, count))
        options = Options(text=["text"] if column == "text" else [])
        results[view] = ratios(table[trains][[column, "label"]], served, options, given.shuffles)
    print(pd.DataFrame(results).T.round(3).to_string())
    if missed := [view for view, found in results.items() if found["with training rows"] > GOALS[view]]:
        raise SystemExit(f"missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
