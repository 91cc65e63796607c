"""The cases of the quality benchmark: a production model, its held-out reference, and traffic."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

DATA_SETS = ("phoneme", "magic", "letter", "satimage", "spambase", "adult", "bank", "credit_g")
MODELS = ("logistic", "forest", "boosting")
RARE_SHARE, RARE_CUT = 0.015, 0.2


@dataclass(frozen=True)
class Part:
    features: pd.DataFrame
    encoded: np.ndarray  # as the production model sees them
    labels: np.ndarray
    predictions: np.ndarray
    probabilities: np.ndarray

    @property
    def wrong(self) -> np.ndarray:
        return self.predictions != self.labels


@dataclass(frozen=True)
class Case:
    classes: list[str]
    reference: Part
    traffic: Part


def read(folder: Path, name: str) -> pd.DataFrame:
    return pd.read_csv(next((folder / "data").glob(f"{name}.csv*")), dtype={"label": str})


def production_model(kind: str, seed: int) -> Pipeline:
    encode = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector(dtype_exclude="number")),
    )
    classifier = {
        "logistic": LogisticRegression(max_iter=1000),
        "forest": RandomForestClassifier(100, random_state=seed),
        "boosting": HistGradientBoostingClassifier(random_state=seed),
    }[kind]
    return make_pipeline(encode, classifier)


def make_case(table: pd.DataFrame, kind: str, shuffle: int, *, thinned: bool = False) -> Case:
    """Shuffle, keep at most 15,000 rows, and cut in thirds. `thinned` makes the smaller class rare."""
    table = table.sample(frac=1, random_state=shuffle)
    rare = table["label"].value_counts().index[-1]
    if thinned:
        positive = table["label"] == rare
        wanted = round((~positive).sum() * RARE_SHARE / (1 - RARE_SHARE))
        table = table[~positive | (positive.cumsum() <= wanted)].sample(frac=1, random_state=shuffle)
    third = min(len(table), 15_000) // 3
    train, *held_out = (table.iloc[at * third : (at + 1) * third] for at in range(3))
    model = production_model(kind, shuffle).fit(train.drop(columns="label"), train["label"])
    classes = [str(name) for name in model.classes_]

    def serve(rows: pd.DataFrame) -> Part:
        features = rows.drop(columns="label")
        probabilities = model.predict_proba(features)
        served = probabilities.argmax(axis=1)
        if thinned:
            code = classes.index(rare)
            served = np.where(probabilities[:, code] >= RARE_CUT, code, 1 - code)
        labels = rows["label"].to_numpy(str)
        return Part(features, model[0].transform(features), labels, np.array(classes)[served], probabilities)

    return Case(classes, *map(serve, held_out))
