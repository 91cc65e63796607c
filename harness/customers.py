"""Customers who come back: each has many rows that are nearly alike, and the model errs on all of them or on none."""

import warnings

import numpy as np
import pandas as pd

import reference

TARGET = 0.05


def customers(count, each, seed, error=0.2, jitter=0.05, features=6):
    """Nothing in a new customer's features says whether the model errs on them."""
    random = np.random.default_rng(seed)
    own = np.repeat(np.arange(count), each)
    values = random.normal(size=(count, features))[own] + jitter * random.normal(size=(len(own), features))
    served, wrong = values[:, 0] > 0, (random.random(count) < error)[own]
    return (
        pd.DataFrame(values)
        .add_prefix("x")
        .assign(
            prediction=np.where(served, "yes", "no"),
            confidence=random.uniform(0.7, 1, count)[own],
            label=np.where(served != wrong, "yes", "no"),
        )
        .sample(frac=1, random_state=seed)
    )


def fitted(table, **options):
    with warnings.catch_warnings(action="ignore"):
        return reference.fit(table.drop(columns="label"), table.label, max_error=TARGET, **options)


def is_falsely_certified(seed, error=0.2, **world):
    """Every threshold accepts new customers at that `error`, so any certificate is false."""
    assert error > TARGET
    return fitted(customers(200, 10, seed, error, **world)).manifest.certified
