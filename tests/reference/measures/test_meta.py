import numpy as np
from scipy.stats import spearmanr
from sklearn.datasets import make_blobs
from sklearn.ensemble import RandomForestRegressor

import reference
from reference.measures.meta import PAPER_MEASURES, MetaModels


def test_the_arrays_predict_what_scikit_learns_forests_do():
    random = np.random.default_rng(0)
    points, unseen = random.normal(size=(2, 80, 3))
    labeled = {name: random.random(80) for name in PAPER_MEASURES}
    estimates = MetaModels.fit(points, labeled, 3, n_estimators=5).estimates(unseen)
    for name in PAPER_MEASURES:
        forest = RandomForestRegressor(5, random_state=3).fit(points, labeled[name])
        np.testing.assert_allclose(estimates[name], forest.predict(unseen))


def test_a_saved_snapshot_estimates_the_labeled_measures_of_new_records(tmp_path):
    X, y = make_blobs(800, centers=[[0, 0], [3, 0]], random_state=0)
    reference.fit(X[:400], y[:400], meta_models=True).save(tmp_path)
    snapshot = reference.load(tmp_path)
    measures = snapshot.score(X[400:]).measures
    assert {f"meta_{name}" for name in PAPER_MEASURES} <= set(measures) & set(snapshot.baseline.quantiles)
    assert spearmanr(measures["meta_kdn"], reference.measure(X[400:], y[400:])["kdn"]).statistic > 0.5
