import pytest
from sklearn.datasets import load_iris, make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

import reference
from reference.measures.margin import margin_towards
from reference.measures.support_vectors import LinearSvm
from reference.measures.weights import margin_weights


def sepals():
    X, y = load_iris(return_X_y=True)
    return train_test_split(X[y > 0, :2], y[y > 0] - 1, test_size=0.2, random_state=11)


@pytest.fixture(scope="module")
def notebook():
    X, _, y, _ = sepals()
    return X, y, LinearSvm.fit(X, y, 2, c=1000)


def test_the_notebooks_iris_run_is_reproduced(notebook):
    X, y, svm = notebook
    signed = svm.decisions(X)[:, 1]
    threshold = signed[svm.support].max()
    above, right = signed > threshold, (signed > 0) == y
    assert len(svm.support) == 56
    assert threshold == pytest.approx(1.244, abs=5e-4)
    assert (above.sum(), right[above].mean(), right[~above].mean()) == (10, 1.0, 0.6)
    assert set(y[above]) == {1}


def test_the_absolute_margin_accepts_both_classes(notebook):
    X, y, svm = notebook
    accepted = svm.accepts(X, svm.decisions(X).argmax(axis=1))
    assert set(y[accepted]) == {0, 1}
    assert accepted.sum() == 5
    assert not accepted[svm.support].any()


def test_weights_from_the_signed_margin_lose_accuracy_and_those_towards_the_label_do_not(notebook):
    X, X_test, y, y_test = sepals()
    decisions = notebook[2].decisions(X)
    weightings = (None, margin_weights(decisions[:, 1]), margin_weights(margin_towards(decisions, y)))
    assert [LogisticRegression().fit(X, y, weights).score(X_test, y_test) for weights in weightings] == [
        0.85,
        0.8,
        0.85,
    ]


def test_support_vectors_are_rows_of_the_table_when_it_is_sampled():
    X, y = make_blobs(4_000, centers=[[0, 0], [5, 0]], random_state=0)
    svm = LinearSvm.fit(X, y, 2)
    assert (svm.decisions(X)[svm.support, y[svm.support]] < 1.01).all()


def test_as_a_policy_it_accepts_only_the_class_that_the_svm_is_sure_of(tmp_path):
    X, y = make_blobs(300, centers=[[0, 0], [4, 0]], random_state=0)
    reference.fit(X, y, prediction=(X[:, 0] > 2).astype(int), support_vector_rule=True).save(tmp_path)
    verdicts = reference.load(tmp_path).score([[-1, 0], [5, 0], [2, 0], [5, 0]], prediction=[0, 1, 1, 0])
    assert verdicts.decision.tolist() == ["accept", "accept", "review", "review"]
    assert verdicts.reasons["low_confidence"][2:].all()
    assert not verdicts.certified.any()
