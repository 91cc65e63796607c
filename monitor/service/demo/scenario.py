"""The demo's model, its reference set and its traffic.

The data is the UCI set of handwritten digits (E. Alpaydin and C. Kaynak), as scikit-learn ships it: 1,797 pictures of
8 × 8 pixels. The model sees the ink in each of 16 blocks, and the reviewer sees the picture.
"""

import base64
import csv
import io
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from reference.core import Floats, replacing

TRAINING_ROWS, REFERENCE_ROWS = 300, 800
FEATURES = [f"ink_row{row}_col{column}" for row in range(1, 5) for column in range(1, 5)]
BROKEN_COLUMN, BROKEN_SHARE, PICTURE = "ink_row2_col2", 0.3, "picture"
_BLEND_PARTNERS, _BLACK = 15, 16

Labeled = list[tuple[dict[str, Any], str]]  # a record as the model's server would send it, and its true class


@dataclass(frozen=True)
class Scenario:
    model: Pipeline
    reference: Labeled
    traffic: Labeled
    pixels: Floats  # of the traffic

    @classmethod
    def train(cls) -> "Scenario":
        pixels, digits = load_digits(return_X_y=True)
        order = np.random.default_rng(0).permutation(len(digits))
        pixels, y = pixels[order], digits[order].astype(str).tolist()
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        model.fit(_ink(pixels[:TRAINING_ROWS]), y[:TRAINING_ROWS])
        rest = pixels[TRAINING_ROWS:]
        records = _served(model, rest, _ink(rest))
        served = [({"id": f"scan-{at}"} | record, y[TRAINING_ROWS + at]) for at, record in enumerate(records)]
        return cls(model, served[:REFERENCE_ROWS], served[REFERENCE_ROWS:], rest[REFERENCE_ROWS:])

    def broken(self) -> Labeled:
        """The traffic once more, as the model answers it when a column reaches it as 0 in some of the records."""
        ink = _ink(self.pixels)
        ink[np.random.default_rng(0).random(len(ink)) < BROKEN_SHARE, FEATURES.index(BROKEN_COLUMN)] = 0
        return [
            ({"id": f"again-{first['id']}"} | record, label)
            for record, (first, label) in zip(_served(self.model, self.pixels, ink), self.traffic, strict=True)
        ]

    def blends(self, seed: int | None = None) -> Iterator[dict[str, Any]]:
        """Endless made-up records, each a digit of the traffic moved towards or away from a similar one of its class.

        The digits themselves would come back as their own nearest labeled rows, once someone has labeled them.
        """
        rng, X, y = np.random.default_rng(seed), self.pixels, np.array([label for _, label in self.traffic])
        partners = np.empty((len(X), _BLEND_PARTNERS), np.intp)
        for rows in (np.flatnonzero(y == label) for label in set(y)):
            search = NearestNeighbors(n_neighbors=_BLEND_PARTNERS).fit(X[rows])
            partners[rows] = rows[search.kneighbors(return_distance=False)]
        while True:
            at = rng.integers(len(X))
            step = rng.uniform(0.1, 0.3) * rng.choice([-1, 1])  # only towards others would look like drift
            blend = (X[at] + step * (X[rng.choice(partners[at])] - X[at])).clip(0, _BLACK).round()[None]
            yield {"id": f"blend-{uuid.uuid4().hex[:10]}"} | _served(self.model, blend, _ink(blend))[0]

    def write_reference(self, path: Path) -> None:
        rows = [
            {"id": record["id"], **record["features"], **record["context"], "label": label}
            | {"prediction": record["prediction"]}
            | {f"proba_{name}": share for name, share in record["probabilities"].items()}
            for record, label in self.reference
        ]
        with replacing(path) as partial, partial.open("w", newline="") as file:  # a running monitor may read it
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)


def _ink(pixels: Floats) -> Floats:
    blocks: Floats = pixels.reshape(-1, 4, 2, 4, 2).sum(axis=(2, 4)).reshape(-1, len(FEATURES))
    return blocks


def _picture(pixels: Floats) -> str:
    file, greys = io.BytesIO(), np.pad(255 - pixels.reshape(8, 8) * 255 / _BLACK, 1, constant_values=255)
    Image.fromarray(greys.astype(np.uint8)).save(file, "png")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def _served(model: Pipeline, pixels: Floats, ink: Floats) -> list[dict[str, Any]]:
    classes = model.classes_.tolist()
    return [
        {
            "features": dict(zip(FEATURES, blocks.astype(int).tolist(), strict=True)),
            "prediction": classes[shares.argmax()],
            "probabilities": dict(zip(classes, shares.round(5).tolist(), strict=True)),
            "context": {PICTURE: _picture(own)},
        }
        for own, blocks, shares in zip(pixels, ink, model.predict_proba(ink), strict=True)
    ]
