"""The cases of the quality benchmarks: a production model, its held-out reference, and traffic."""

import argparse
import os
import warnings
from collections.abc import Iterable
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

import reference

DATA_SETS = ("phoneme", "magic", "letter", "satimage", "spambase", "adult", "bank", "credit_g")
MODELS = ("logistic", "forest", "boosting")
RARE_SHARE, RARE_CUT = 0.015, 0.2
FAULTS = {
    "null": lambda values: values * np.nan,
    "zero": lambda values: values * 0,
    "× 100": lambda values: values * 100,
    "÷ 100": lambda values: values / 100,
    "stuck": lambda values: values * 0 + values.quantile(0.9),
}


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
    training: Part
    reference: Part
    traffic: Part
    model: Pipeline


def arguments(description: str, shuffles: Iterable[int]) -> argparse.ArgumentParser:
    parser, data = argparse.ArgumentParser(description=description), os.environ.get("HARDNESS_TEST_DATA")
    parser.add_argument("--data", type=Path, default=data, required=data is None, help="or set HARDNESS_TEST_DATA")
    parser.add_argument("--shuffles", type=int, nargs="+", default=list(shuffles), help="the seed of each")
    return parser


def read(folder: Path, name: str) -> pd.DataFrame:
    return pd.read_csv(next((folder / "data").glob(f"{name}.csv*")), dtype={"label": str})


def production_model(kind: str, seed: int, **settings) -> Pipeline:
    encode = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector(dtype_exclude="number")),
    )
    classifier = {
        "logistic": LogisticRegression(max_iter=1000),
        "forest": RandomForestClassifier(100, random_state=seed),
        "boosting": HistGradientBoostingClassifier(random_state=seed),
    }[kind]
    return make_pipeline(encode, classifier.set_params(**settings))


def rare_class(table: pd.DataFrame) -> str:
    return table["label"].value_counts().index[-1]


def thinned(table: pd.DataFrame, share: float, shuffle: int) -> pd.DataFrame:
    """Shuffled, with so few of the smaller class that they make up this share."""
    table = table.sample(frac=1, random_state=shuffle)
    positive = table["label"] == rare_class(table)
    return table[~positive | (positive.cumsum() <= round((~positive).sum() * share / (1 - share)))]


def make_case(table: pd.DataFrame, kind: str, shuffle: int, *, rare: bool = False) -> Case:
    """Shuffle, keep at most 15,000 rows, and cut in thirds. `rare` thins the smaller class."""
    table = (thinned(table, RARE_SHARE, shuffle) if rare else table).sample(frac=1, random_state=shuffle)
    third = min(len(table), 15_000) // 3
    parts = [table.iloc[at * third : (at + 1) * third] for at in range(3)]
    return _served(production_model(kind, shuffle), parts, rare_class(table) if rare else None)


def production_case(table: pd.DataFrame, shuffle: int, *, served_from_cut: str | None = None, **settings) -> Case:
    """Of at most 30,000 rows, traffic is a quarter and the reference a fifth, both capped. The rest train the model."""
    table = table.sample(frac=1, random_state=shuffle)[:30_000]
    traffic, known = min(len(table) // 4, 6_000), min(len(table) // 5, 1_500)
    parts = [table[traffic + known :], table[traffic : traffic + known], table[:traffic]]
    return _served(production_model("boosting", shuffle, **settings), parts, served_from_cut)


def _served(model: Pipeline, parts: list[pd.DataFrame], served_from_cut: str | None) -> Case:
    """The first part trains the model. `served_from_cut` is a class that it serves from a probability of RARE_CUT."""
    model.fit(parts[0].drop(columns="label"), parts[0]["label"])
    classes = [str(name) for name in model.classes_]

    def serve(rows: pd.DataFrame) -> Part:
        features = rows.drop(columns="label")
        probabilities = model.predict_proba(features)
        served = probabilities.argmax(axis=1)
        if served_from_cut:
            code = classes.index(served_from_cut)
            served = np.where(probabilities[:, code] >= RARE_CUT, code, 1 - code)
        labels = rows["label"].to_numpy(str)
        return Part(features, model[0].transform(features), labels, np.array(classes)[served], probabilities)

    return Case(classes, *map(serve, parts), model)


def monitor(case: Case, **policy) -> tuple[reference.Snapshot, reference.Verdicts]:
    known, traffic = case.reference, case.traffic
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        snapshot = reference.fit(
            known.features,
            known.labels,
            prediction=known.predictions,
            probabilities=known.probabilities,
            classes=case.classes,
            ids=known.features.index.to_numpy(),
            **policy,
        )
    outputs = {"prediction": traffic.predictions, "probabilities": traffic.probabilities, "classes": case.classes}
    return snapshot, snapshot.score(traffic.features, **outputs)


def geometric_mean(values: pd.Series) -> float:
    return float(np.exp(np.log(values).mean()))
