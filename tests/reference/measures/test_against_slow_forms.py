"""Each measure against scikit-learn, or against its definition written as a loop."""

from collections import Counter

import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis
from scipy.stats import entropy
from sklearn.datasets import make_classification
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from reference.measures import trees
from reference.measures.encoding.encoder import Points
from reference.measures.evidence import Measures
from reference.measures.mahalanobis import Mahalanobis
from reference.measures.margin import squared_hinge


class Problem:
    def __init__(self, classes):
        points, labels = make_classification(460, 6, n_informative=4, n_classes=classes, flip_y=0.1, random_state=0)
        points = ((points - points[:400].mean(axis=0)) / points[:400].std(axis=0)).astype(np.float32).astype(float)
        self.classes, self.points, self.labels = classes, points[:400], labels[:400]
        self.queries, self.query_labels = points[400:], labels[400:]
        self.fitted = Measures.fit(
            Points(self.points, self.points), self.labels, classes, gower_weights=None, pruning=0.01, seed=0
        )
        evidence = self.fitted.evidence(Points(self.queries, self.queries))
        self.adjusted, self.labeled = evidence.adjusted(), evidence.labeled(self.query_labels)


@pytest.fixture(scope="module", params=[2, 4])
def problem(request):
    return Problem(request.param)


def top_gap(scores):
    ordered = np.sort(scores, axis=1)
    return ordered[:, -1] - ordered[:, -2]


def test_kdn_and_n2_match_a_loop(problem):
    for at, (query, own) in enumerate(zip(problem.queries, problem.query_labels, strict=True)):
        rows = sorted(zip(np.linalg.norm(problem.points - query, axis=1), problem.labels, strict=True))
        votes = Counter(label for _, label in rows[:10])
        enemy = next(distance for distance, label in rows if label != rows[0][1])
        friend = next(distance for distance, label in rows if label == own)
        other = next(distance for distance, label in rows if label != own)
        assert problem.adjusted["kdn"][at] == pytest.approx(entropy(list(votes.values())))
        assert problem.labeled["kdn"][at] == pytest.approx(1 - votes[own] / 10)
        assert problem.adjusted["n2"][at] == pytest.approx(rows[0][0] / enemy)
        assert problem.labeled["n2"][at] == pytest.approx(friend / (friend + other))


def test_cld_matches_gaussian_naive_bayes_with_equal_priors(problem):
    bayes = GaussianNB(priors=np.full(problem.classes, 1 / problem.classes), var_smoothing=1e-3)
    posteriors = bayes.fit(problem.points, problem.labels).predict_proba(problem.queries)
    assert problem.adjusted["cld"] == pytest.approx((1 - top_gap(posteriors)) / 2, abs=1e-7)
    leads = [row[own] - np.delete(row, own).max() for row, own in zip(posteriors, problem.query_labels, strict=True)]
    assert problem.labeled["cld"] == pytest.approx((1 - np.array(leads)) / 2, abs=1e-7)


@pytest.mark.parametrize("alpha", [0.001, 0.0043, 0.011, 0.03, 0.1, 0.9])
def test_tree_measures_match_trees_pruned_by_scikit_learn(problem, alpha):
    def grown(alpha):
        tree = DecisionTreeClassifier(random_state=0, ccp_alpha=alpha).fit(problem.points, problem.labels)
        return tree, (tree.decision_path(problem.queries).toarray().sum(axis=1) - 1) / max(1, tree.get_depth())

    leaves = trees.Trees.fit(problem.points, problem.labels, problem.classes, alpha).leaves(problem.queries)
    (pruned, pruned_depths), (_, depths) = grown(alpha), grown(0)
    np.testing.assert_allclose(leaves.shares, pruned.predict_proba(problem.queries))
    assert leaves.adjusted()["dcp"] == pytest.approx(entropy(pruned.predict_proba(problem.queries), axis=1))
    assert leaves.adjusted()["td_pruned"] == pytest.approx(pruned_depths)
    assert leaves.adjusted()["td_unpruned"] == pytest.approx(depths)


def test_the_pruning_is_the_one_that_a_grid_search_picks(problem, monkeypatch):
    monkeypatch.setattr(trees, "PRUNING_GRID", trees.PRUNING_GRID[:40:3])
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), {"ccp_alpha": trees.PRUNING_GRID}, cv=5)
    best = search.fit(problem.points, problem.labels).best_params_["ccp_alpha"]
    assert best > trees.PRUNING_GRID[0]
    assert trees.best_pruning(problem.points, problem.labels) == best


def liblinear():
    """A large intercept_scaling leaves the intercept all but free."""
    return LinearSVC(C=10, dual=False, intercept_scaling=100, tol=1e-9, max_iter=10_000)


def test_squared_hinge_matches_liblinear(problem):
    weights, intercepts = squared_hinge(problem.points, problem.labels, problem.classes)
    expected = liblinear().fit(problem.points, problem.labels).decision_function(problem.queries)
    expected = np.column_stack([-expected, expected]) if problem.classes == 2 else expected
    np.testing.assert_allclose(problem.queries @ weights + intercepts, expected, atol=0.01)


def test_svm_margin_matches_liblinear_on_nystroem_features(problem):
    landmarks = problem.fitted.svm.landmarks
    basis, spectrum, _ = np.linalg.svd(rbf_kernel(landmarks, gamma=1 / 6))
    whitener = (basis / np.sqrt(spectrum))[:, spectrum > 1e-4]
    svm = liblinear().fit(rbf_kernel(problem.points, landmarks, gamma=1 / 6) @ whitener, problem.labels)
    decisions = svm.decision_function(rbf_kernel(problem.queries, landmarks, gamma=1 / 6) @ whitener)
    expected = np.abs(decisions) if problem.classes == 2 else top_gap(decisions)
    assert problem.adjusted["svm_margin"] == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("pooled", [False, True])
def test_rmd_matches_scipy_on_shrunk_covariances(problem, pooled):
    def squared(query, members, covariance):
        return mahalanobis(query, members.mean(axis=0), np.linalg.inv(covariance + 0.01 * np.eye(6))) ** 2

    classes = [problem.points[problem.labels == code] for code in range(problem.classes)]
    within = sum(np.cov(members.T, bias=True) * len(members) for members in classes) / len(problem.points)
    expected = []
    for query in problem.queries:
        distances = []
        for members in classes:
            trust = 0 if pooled else len(members) / (len(members) + 6)
            distances.append(squared(query, members, trust * np.cov(members.T, bias=True) + (1 - trust) * within))
        expected.append(min(distances) - squared(query, problem.points, np.cov(problem.points.T, bias=True)))
    fitted = Mahalanobis.fit(problem.points, problem.labels, problem.classes, pooled=pooled)
    assert fitted.relative_distances(problem.queries).min(axis=1) == pytest.approx(expected, abs=1e-5)
    if not pooled:
        assert problem.adjusted["rmd"] == pytest.approx(expected, abs=1e-5)
