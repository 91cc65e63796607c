import numpy as np
import pandas as pd
import pytest
from sklearn.covariance import MinCovDet
from sklearn.datasets import load_wine, make_blobs
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import reference


@pytest.fixture
def overlapping():
    return make_blobs(200, centers=[[0, 0], [3, 1]], cluster_std=[1.0, 1.5], random_state=0)


def read(folder, name):
    table = pd.read_csv(next((folder / "data").glob(f"{name}.csv*")))
    return table.drop(columns="label"), table["label"]


@pytest.mark.filterwarnings("ignore:.*copies")
@pytest.mark.parametrize("name", ["blobs", "diabetes", "heart", "hospital1", "hospital2"])
def test_gower_and_calibration_reproduce_pyhard(test_data, name):
    measured = reference.measure(*read(test_data, name), distance="gower", calibrate=True)
    expected = pd.read_csv(test_data / "expected" / f"pyhard_{name}.csv")
    np.testing.assert_allclose(pd.DataFrame(measured)[expected.columns], expected, rtol=0, atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*copies")
@pytest.mark.parametrize("name", ["satimage", "letter"])
def test_the_most_suspected_rows_are_the_flipped_ones(test_data, name):
    X, y = read(test_data, name)
    classes, codes = np.unique(y, return_inverse=True)
    random = np.random.default_rng(0)
    flipped = random.permutation(len(y))[: len(y) // 20]
    codes[flipped] = (codes[flipped] + random.integers(1, len(classes), len(flipped))) % len(classes)
    top = np.argsort(-reference.measure(X, codes)["suspicion"])[: len(flipped)]
    assert np.isin(top, flipped).mean() >= 0.8


def test_gower_counts_each_text_column_once_beside_the_numbers():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"size": random.normal(size=60) * 50, "kind": random.choice(list("abcd"), 60)})
    y = random.integers(0, 2, 60)
    size, kind = X["size"].to_numpy(), X["kind"].to_numpy()
    distances = (abs(size[:, None] - size) / np.ptp(size) + (kind[:, None] != kind)) / 2 + np.diag([np.inf] * 60)
    own, other = (np.where(alike, distances, np.inf).min(axis=1) for alike in (y[:, None] == y, y[:, None] != y))
    measured = reference.measure(X, y, distance="gower")
    np.testing.assert_allclose(measured["n2"], own / (own + other))
    np.testing.assert_allclose(measured["kdn"], (y[distances.argsort(axis=1)[:, :10]] != y[:, None]).mean(axis=1))


def test_the_linear_margin_is_the_svms_decision_value_towards_the_label(overlapping):
    X, y = overlapping
    margins = SVC(kernel="linear").fit(scale(X), y).decision_function(scale(X)) * np.where(y, 1, -1)
    measured = reference.measure(X, y, kernel="linear")
    np.testing.assert_allclose(measured["svm_margin"], margins, atol=1e-6)
    np.testing.assert_allclose(measured["weight"], np.exp(margins / 2) / np.exp(margins / 2).max(), atol=1e-6)


def test_robust_rmd_is_the_notebooks(overlapping):
    X, y = overlapping
    first, second, everything = (
        MinCovDet(random_state=0).fit(rows).mahalanobis(X) for rows in (X[y == 0], X[y == 1], X)
    )
    rmd = reference.measure(X, y, covariance="robust")["rmd"]
    np.testing.assert_allclose(rmd, np.minimum(first, second) - everything, atol=1e-5)


def test_pooled_rmd_shares_one_covariance_between_the_classes():
    X, y = load_wine(return_X_y=True)
    X = scale(X)
    means = np.array([X[y == code].mean(axis=0) for code in range(3)])

    def squared(offsets, residuals):
        covariance = residuals.T @ residuals / len(X) + 0.01 * np.eye(X.shape[1])
        return (offsets @ np.linalg.inv(covariance) * offsets).sum(axis=1)

    expected = np.min([squared(X - mean, X - means[y]) for mean in means], axis=0) - squared(X, X)
    np.testing.assert_allclose(reference.measure(X, y, covariance="pooled")["rmd"], expected, atol=1e-8)


@pytest.mark.parametrize(("weight_by", "column", "sign"), [("margin", "svm_margin", 1), ("rmd", "rmd", -1)])
def test_dropping_zeroes_the_weights_of_each_classes_hardest_rows(overlapping, weight_by, column, sign):
    X, y = overlapping
    measured = reference.measure(X, y, weight_by=weight_by, drop=0.2)
    assert measured["weight"].max() == 1
    for code in (0, 1):
        weights = measured["weight"][y == code][np.argsort(sign * measured[column][y == code])]
        assert (weights[:20] == 0).all()
        assert (np.diff(weights[19:]) > 0).all()


def test_results_line_up_with_the_rows_given_even_if_some_lack_a_label(overlapping):
    X, y = overlapping
    frame = pd.DataFrame(X).assign(id=[f"r{row}" for row in range(200)])
    with pytest.warns(UserWarning, match="3 rows with no label"):
        measured = reference.measure(frame, [None] * 3 + y[3:].tolist())
    assert np.isnan(measured["kdn"][:3]).all()
    assert not measured["weight"][:3].any()
    np.testing.assert_array_equal(measured["n2"][3:], reference.measure(X[3:], y[3:])["n2"])


@pytest.mark.parametrize("options", [{}, {"covariance": "robust", "kernel": "linear"}, {"covariance": "pooled"}])
def test_an_awkward_table_gets_finite_measures(options):
    random = np.random.default_rng(0)
    size = random.normal(size=120)
    X = pd.DataFrame({"size": size, "twice": 2 * size, "same": 1.0, "kind": random.choice(list("aaab"), 120)})
    X.iloc[:50] = X.iloc[[0] * 50].to_numpy()
    with pytest.warns(UserWarning, match="Rare classes|copies"):
        measured = reference.measure(X, ["a"] * 55 + ["b"] * 64 + ["c"], **options)
    assert np.isfinite(list(measured.values())).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"kernel": "poly"}, "kernel"), ({"drop": 1}, "drop"), ({"calibrate": True}, '"2" has 1')],
)
def test_bad_options_are_refused_by_name(overlapping, options, message):
    X, y = overlapping
    with pytest.raises(reference.InputError, match=message):
        reference.measure(X, [2, *y[1:]], **options)
