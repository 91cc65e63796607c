"""What searching only some cells does to the ranking of errors, on real data. See docs/benchmarks.md.

python -m benchmarks.approximate --data FOLDER [--sets NAME ...] [--embeddings banking77.npy]
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks.production import SETS
from benchmarks.text import REFERENCE_ROWS, outputs
from harness.cases import arguments, production_case, read
from reference.core import Options
from reference.data.tables.table import as_table
from reference.measures.search.cells import CellSearch
from reference.measures.search.exact import ExactSearch
from reference.offline import fit_rows, fit_training, labeled_rows
from reference.stats.risk_coverage import augrc

MOST_MOVED = 0.01
Case = tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]  # the training rows, the reference and the traffic


def ratios(training: pd.DataFrame, reference: pd.DataFrame, traffic: pd.DataFrame) -> dict[str, float]:
    """The training rows are fitted once, and searched both ways, whichever their size would choose."""
    rows, roles = labeled_rows(as_table(reference), Options())
    fitted = fit_training(as_table(training), rows, roles.schema, Options())
    measures = fitted.assessor.measures
    known = measures.index.points[np.argsort(measures.index.rows)], measures.labels, len(fitted.assessor.classes)
    wrong = (traffic.prediction != traffic.label).to_numpy()
    found, top = {}, augrc(-traffic.probabilities.map(lambda shares: max(shares.values())).to_numpy(), wrong)
    for name, index in (("exact", ExactSearch.fit(*known)), ("cells", CellSearch.fit(*known, seed=0))):
        own = replace(fitted, assessor=replace(fitted.assessor, measures=replace(measures, index=index)))
        found[name] = augrc(fit_rows(rows, roles, Options(), training=own).score(traffic).risk, wrong) / top
    chosen = isinstance(measures.index, CellSearch)
    return found | {"moved": found["cells"] - found["exact"], "rows": len(measures.labels), "chosen by size": chosen}


def cases(folder: Path, names: list[str], embeddings: Path | None) -> Iterator[tuple[str, Case]]:
    for name in names:
        case = production_case(read(folder, name), 0)
        classes = np.array(case.classes)
        served = [
            part.features.assign(label=part.labels, **outputs(part.probabilities, classes, len(classes)))
            for part in (case.reference, case.traffic)
        ]
        yield name, (case.training.features.assign(label=case.training.labels), *served)
    if embeddings:
        table, vectors = read(folder, "banking77"), np.load(embeddings)
        trains, table = (table["split"] == "train").to_numpy(), table[["label"]].assign(embedding=list(vectors))
        model = LogisticRegression(C=30, max_iter=1000).fit(vectors[trains], table["label"][trains])
        shares = model.predict_proba(vectors[~trains]).astype(float)
        served = (
            table[~trains].assign(**outputs(shares, model.classes_, len(model.classes_))).sample(frac=1, random_state=0)
        )
        yield "banking77", (table[trains], served[:REFERENCE_ROWS], served[REFERENCE_ROWS:])


def main() -> None:
    parser = arguments(__doc__, shuffles=range(1))
    parser.add_argument("--sets", nargs="*", default=SETS)
    parser.add_argument("--embeddings", type=Path)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    found = pd.DataFrame({name: ratios(*case) for name, case in cases(given.data, given.sets, given.embeddings)}).T
    print(found.to_string(float_format="{:.3f}".format))
    if found["moved"].abs().max() > MOST_MOVED:
        raise SystemExit("missed: the ratio moves too far")


if __name__ == "__main__":
    main()
