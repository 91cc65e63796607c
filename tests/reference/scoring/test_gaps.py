"""With no stream to go by, a gap in a column that never had one is still suspect."""

import numpy as np
import pandas as pd
import pytest

import reference
from harness.traffic import NUMBERS, traffic


def table(count, seed):
    records, labels = traffic(count, seed)
    features = pd.DataFrame([record["features"] for record in records])
    features.loc[::10, "x3"] = np.nan
    shares = pd.DataFrame([record["probabilities"] for record in records])
    return features, list(labels.values()), shares


@pytest.fixture(scope="module", params=["euclidean", "gower"])
def score(request):
    features, labels, shares = table(1500, seed=0)
    served = {"prediction": shares.idxmax(axis=1), "probabilities": shares}
    snapshot = reference.fit(features, labels, **served, max_error=0.15, distance=request.param)
    features, _, shares = table(600, seed=1)
    return lambda *lost, rows=slice(None): snapshot.score(
        features.assign(**dict.fromkeys(lost, np.nan))[rows], probabilities=shares[rows]
    )


def test_a_gap_raises_the_risk_by_what_its_column_is_worth(score):
    whole, vital, idle = score(), score("x0"), score("x5")
    assert vital.risk.mean() > whole.risk.mean() + 0.1
    assert idle.risk.mean() == pytest.approx(whole.risk.mean(), abs=0.02)
    assert (vital.suspect_features[0], idle.suspect_features[0]) == (["x0"], ["x5"])
    assert (whole.certified[whole.accepted].all(), vital.certified.any(), idle.certified.any()) == (True, False, False)


def test_a_gap_where_the_reference_had_some_is_not_suspect(score):
    assert not any(score("x3").suspect_features)


def test_a_record_with_one_of_its_features_is_not_accepted(score):
    assert set(score(*NUMBERS).decision) == {"review"}


def test_a_suspect_record_has_the_same_risk_in_any_batch(score):
    assert score("x0", rows=slice(290, 300)).risk.tolist() == pytest.approx(score("x0").risk[290:300].tolist())
