"""The demo's model, its reference set and its traffic.

The data is the UCI Image Segmentation set (Vision Group, University of Massachusetts), as river ships it: 2,310
patches of outdoor photographs, each described by 18 numbers and labeled as one of seven surfaces.
"""

import csv
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from river.datasets import ImageSegments
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from reference.core import replacing

TRAINING_ROWS, REFERENCE_ROWS = 300, 1_000
BROKEN_COLUMN, BROKEN_SHARE = "region-centroid-row", 0.3
_BLEND_PARTNERS = 15


@dataclass(frozen=True)
class Scenario:
    model: Pipeline
    reference: list[tuple[dict[str, Any], str]]  # a record as the model's server would send it, and its true class
    traffic: list[tuple[dict[str, Any], str]]

    @classmethod
    def train(cls) -> "Scenario":
        patches = list(ImageSegments())
        patches = [patches[at] for at in np.random.default_rng(0).permutation(len(patches))]
        X, y = np.array([list(features.values()) for features, _ in patches]), [label for _, label in patches]
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        model.fit(X[:TRAINING_ROWS], y[:TRAINING_ROWS])
        records = _served(model, [features for features, _ in patches[TRAINING_ROWS:]])
        served = [({"id": f"patch-{at}"} | record, y[TRAINING_ROWS + at]) for at, record in enumerate(records)]
        return cls(model, served[:REFERENCE_ROWS], served[REFERENCE_ROWS:])

    def broken(self) -> list[tuple[dict[str, Any], str]]:
        """The traffic once more, as the model answers it when a column reaches it as 0 in some of the records."""
        hits = np.random.default_rng(0).random(len(self.traffic)) < BROKEN_SHARE
        patches = [
            record["features"] | ({BROKEN_COLUMN: 0} if hit else {})
            for (record, _), hit in zip(self.traffic, hits, strict=True)
        ]
        return [
            ({"id": f"again-{first['id']}"} | record, label)
            for record, (first, label) in zip(_served(self.model, patches), self.traffic, strict=True)
        ]

    def blends(self, seed: int | None = None) -> Iterator[dict[str, Any]]:
        """Endless made-up records, each a patch of the traffic moved towards or away from a similar one of its class.

        The patches themselves would come back as their own nearest labeled rows, once someone has labeled them.
        """
        rng, names = np.random.default_rng(seed), list(self.traffic[0][0]["features"])
        X = np.array([list(record["features"].values()) for record, _ in self.traffic])
        y, points = np.array([label for _, label in self.traffic]), self.model[0].transform(X)
        partners = np.empty((len(X), _BLEND_PARTNERS), np.intp)
        for rows in (np.flatnonzero(y == label) for label in set(y)):
            search = NearestNeighbors(n_neighbors=_BLEND_PARTNERS).fit(points[rows])
            partners[rows] = rows[search.kneighbors(return_distance=False)]
        while True:
            at = rng.integers(len(X))
            step = rng.uniform(0.1, 0.3) * rng.choice([-1, 1])  # only towards others would look like drift
            blend = (X[at] + step * (X[rng.choice(partners[at])] - X[at])).clip(X.min(axis=0), X.max(axis=0))
            (record,) = _served(self.model, [dict(zip(names, blend.round(4).tolist(), strict=True))])
            record["id"] = f"blend-{uuid.uuid4().hex[:10]}"
            yield with_hint(record, y[at], "Made up: a blend of two similar image patches")

    def write_reference(self, path: Path) -> None:
        rows = [
            {"id": record["id"], **record["features"], "label": label, "prediction": record["prediction"]}
            | {f"proba_{name}": share for name, share in record["probabilities"].items()}
            for record, label in self.reference
        ]
        with replacing(path) as partial, partial.open("w", newline="") as file:  # a running monitor may read it
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)


def with_hint(record: dict[str, Any], label: str, origin: str) -> dict[str, Any]:
    """Nobody can tell a surface from 18 numbers, and guessed labels would spoil the audit."""
    return record | {"context": {"origin": origin, "hint": f"The data set says {label}."}}


def _served(model: Pipeline, patches: list[dict[str, float]]) -> list[dict[str, Any]]:
    classes, rows = model.classes_.tolist(), [list(features.values()) for features in patches]
    return [
        {
            "features": features,
            "prediction": classes[shares.argmax()],
            "probabilities": dict(zip(classes, shares.round(5).tolist(), strict=True)),
        }
        for features, shares in zip(patches, model.predict_proba(rows), strict=True)
    ]
