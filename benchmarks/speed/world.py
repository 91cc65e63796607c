"""Made-up references of any size: overlapping Gaussian classes, and a model that is a little off."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

import reference
from benchmarks.commands import measured


@dataclass(frozen=True)
class World:
    rows: int
    features: int
    classes: int = 4

    def __str__(self) -> str:
        return f"{self.rows:,} × {self.features}" + (f", {self.classes} classes" if self.classes != 4 else "")

    def draw(self, count: int, seed: int) -> pd.DataFrame:
        fixed, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
        centres = fixed.normal(size=(self.classes, self.features)) * 2.5 / self.features**0.5
        believed = centres + fixed.normal(size=centres.shape) / self.features**0.5
        labels = rng.integers(self.classes, size=count)
        X = (centres[labels] + rng.normal(size=(count, self.features))).round(4)
        shares = softmax(X @ believed.T - (believed**2).sum(axis=1) / 2, axis=1).round(5)
        columns = [pd.DataFrame(X).add_prefix("x"), pd.DataFrame(shares).add_prefix("proba_c")]
        return pd.concat(columns, axis=1).assign(
            label=[f"c{c}" for c in labels], prediction=[f"c{c}" for c in shares.argmax(1)]
        )

    def records(self, count: int, seed: int) -> list[dict]:
        table = self.draw(count, seed)
        shares = table.filter(like="proba_").rename(columns=lambda name: name.removeprefix("proba_"))
        parts = table.filter(regex=r"^x").to_dict("records"), table["prediction"], shares.to_dict("records")
        return [
            {"id": f"{seed}-{at}", "features": features, "prediction": prediction, "probabilities": probabilities}
            for at, (features, prediction, probabilities) in enumerate(zip(*parts, strict=True))
        ]


@dataclass(frozen=True)
class Fitted:
    world: World
    path: Path
    seconds: float
    megabytes: float

    @property
    def stored(self) -> Path:
        return self.path.with_name("snapshot")

    @cached_property
    def snapshot(self) -> reference.Snapshot:
        return reference.load(self.stored)


def fitted(world: World, folder: Path) -> Fitted:
    """By the real command. A fit already in `folder` is used again."""
    path = folder / f"{world.rows}-{world.features}-{world.classes}" / "reference.csv"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        world.draw(world.rows, 0).to_csv(path, index=False)
    return measured_fit(world, path)


def fitted_with_training(world: World, folder: Path, rows: int) -> Fitted:
    path = folder / f"{world.rows}-{world.features}-{world.classes}-{rows}" / "reference.csv"
    if not (training := path.with_name("training.csv")).exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        world.draw(world.rows, 0).to_csv(path, index=False)
        world.draw(rows, 3).filter(regex=r"^(x|label)").to_csv(training, index=False)
    return measured_fit(world, path, "--training", training)


def measured_fit(world: World, path: Path, *flags: object) -> Fitted:
    if not (figures := path.with_name("figures")).exists():
        took = measured("fit", path, "--out", path.with_name("snapshot"), *flags)
        figures.write_text(f"{took.seconds} {took.megabytes}")
    return Fitted(world, path, *map(float, figures.read_text().split()))
