"""The demo's model, its reference set and its traffic.

The data is the UCI Image Segmentation set (Vision Group, University of Massachusetts), as river ships it: 2,310
patches of outdoor photographs, each described by 18 numbers and labeled as one of seven surfaces.
"""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from river.datasets import ImageSegments
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

TRAINING_ROWS, REFERENCE_ROWS = 300, 1_000


@dataclass(frozen=True)
class Scenario:
    reference: list[tuple[dict[str, Any], str]]  # a record as the model's server would send it, and its true class
    traffic: list[tuple[dict[str, Any], str]]

    @classmethod
    def train(cls) -> "Scenario":
        patches = list(ImageSegments())
        patches = [patches[at] for at in np.random.default_rng(0).permutation(len(patches))]
        X, y = np.array([list(features.values()) for features, _ in patches]), [label for _, label in patches]
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        model.fit(X[:TRAINING_ROWS], y[:TRAINING_ROWS])
        classes = model.classes_.tolist()
        served: list[tuple[dict[str, Any], str]] = []
        for (features, label), shares in zip(
            patches[TRAINING_ROWS:], model.predict_proba(X[TRAINING_ROWS:]), strict=True
        ):
            record = {
                "id": f"patch-{len(served)}",
                "features": features,
                "prediction": classes[shares.argmax()],
                "probabilities": dict(zip(classes, shares.round(5).tolist(), strict=True)),
            }
            served.append((record, label))
        return cls(served[:REFERENCE_ROWS], served[REFERENCE_ROWS:])

    def write_reference(self, path: Path) -> None:
        rows = [
            {"id": record["id"], **record["features"], "label": label, "prediction": record["prediction"]}
            | {f"proba_{name}": share for name, share in record["probabilities"].items()}
            for record, label in self.reference
        ]
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
