"""A small reference whose model overlooks one feature, so that the monitor has something to find."""

import numpy as np
import pandas as pd

from reference.core.options import Options
from reference.data.tables.table import as_table
from reference.fitting.fit import fit_table

FEATURES = ["age", "income", "city"]
KINDS = {  # the model's outputs that each kind of reference holds
    "probabilities": ["prediction", "proba_no", "proba_yes"],
    "confidence": ["prediction", "confidence"],
    "prediction": ["prediction"],
    "none": [],
}


def loans(rows=120, kind="probabilities", seed=0):
    rng = np.random.default_rng(seed)
    seen, overlooked = rng.normal(size=(2, rows))
    yes = (1 / (1 + np.exp(-3 * seen))).round(4)
    frame = pd.DataFrame(
        {
            "age": (45 + 10 * seen).round(2),
            "income": (30_000 + 5_000 * overlooked).round(2),
            "city": rng.choice(["Zürich", "São Paulo", "Paris, TX"], rows),
            "prediction": np.where(yes > 0.5, "yes", "no"),
            "confidence": np.maximum(yes, 1 - yes).round(4),
            "proba_no": (1 - yes).round(4),
            "proba_yes": yes,
            "label": np.where(seen + 0.5 * overlooked + 0.1 * rng.normal(size=rows) > 0, "yes", "no"),
        }
    )
    return frame[[*FEATURES, *KINDS[kind], "label"]]


def fitted(frame, **options):
    """The snapshot of a table that holds its own labels and outputs, as a file would."""
    return fit_table(as_table(frame), Options.of(**options))[0]


def warned(snapshot):
    return "\n".join(snapshot.manifest.warnings)


def assert_finite(verdicts):
    assert "invalid" not in verdicts.decision
    assert np.isfinite([verdicts.risk, *verdicts.measures.values()]).all()


def assert_same(first, second):
    np.testing.assert_equal(vars(first), vars(second))
