"""Made-up logs in their own order, for a snapshot and for `backtest`."""

import json
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit
from typer.testing import CliRunner

from monitor.cli import app
from reference.core import Options
from reference.data.tables.table import as_table
from reference.offline import fit_table

MONDAY = 1_893_974_400  # 7 January 2030
COUNTRIES, JOBS = ["ch", "de", "fr", "it"], ["nurse", "driver", "clerk"]


def customers(count, seed, seconds=250.0, **columns):
    """Labeled rows, so many seconds apart. `gain` is mostly 0 and decides where it is not; `weight` means nothing.

    `columns` make further ones from the rows. One called `push` adds to the log-odds, and the model knows that.
    """
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "id": [f"{seed}-{at}" for at in range(count)],
            "time": MONDAY + seconds * np.arange(count),
            "age": rng.integers(18, 80, count),
            "income": rng.normal(50, 10, count).round(2),
            "gain": np.where(rng.random(count) < 0.08, rng.integers(3_000, 20_000, count), 0),
            "weight": rng.lognormal(10, 0.5, count).round(),
            "job": rng.choice(JOBS, count),
            "country": rng.choice(COUNTRIES, count),
        }
    ).assign(**columns)
    return served(rows.assign(label=np.where(rng.random(count) < expit(_odds(rows)), "yes", "no")))


def _odds(rows):
    gain, age = rows["gain"].fillna(0), pd.to_numeric(rows["age"], errors="coerce").fillna(49)
    own = (rows["income"].fillna(50) - 54) / 4 + (age - 49) / 30 + 7 * (gain > 0)
    return own + 0.8 * (rows["job"] == "nurse") + 0.8 * (rows["country"] == "ch") + rows.get("push", 0) - 1


def served(rows):
    """With the answers of a model that knows the truth's odds, from whatever values it is given."""
    share = expit(_odds(rows)).round(4)
    return rows.assign(prediction=np.where(share > 0.5, "yes", "no"), proba_no=(1 - share).round(4), proba_yes=share)


def broken(rows, start, count, share=1.0, **values):
    """As the model answers the rows when these columns reach it with these values."""
    hit = (rows.index >= start) & (rows.index < start + count) & (np.random.default_rng(1).random(len(rows)) < share)
    return served(rows.assign(**{name: rows[name].mask(hit, value) for name, value in values.items()}))


def wrong(rows):
    return (rows["label"] != rows["prediction"]).to_numpy()


def fitted(rows, training=None, **options):
    """Without the option `time`, the rows are shuffled and lose their times."""
    if "time" not in options:
        rows = rows.drop(columns="time").sample(frac=1, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return fit_table(as_table(rows), Options(**options), training=None if training is None else as_table(training))[
            0
        ]


def command(*words, **environment):
    result = CliRunner().invoke(app, list(map(str, words)), env=environment, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def backtest(folder, snapshot, rows, *flags):
    """Its JSON, and its verdicts."""
    snapshot.save(folder / "snapshot")
    rows.to_csv(folder / "traffic.csv", index=False)
    given = "--snapshot", folder / "snapshot", "--json", "--verdicts", folder / "verdicts.jsonl", *flags
    found = command("backtest", folder / "traffic.csv", *given, *["--time", "time"] * ("time" in rows))
    return json.loads(found), pd.read_json(folder / "verdicts.jsonl", lines=True)


def as_records(rows, **more):
    features = rows.drop(columns=["id", "time", "label", "prediction", "proba_no", "proba_yes"], errors="ignore")
    features = features.astype(object).where(features.notna(), None).to_dict("records")
    return [
        {
            "id": row.id,
            "features": own,
            "prediction": row.prediction,
            "probabilities": {"no": row.proba_no, "yes": row.proba_yes},
        }
        | more
        for row, own in zip(rows.itertuples(), features, strict=True)
    ]
