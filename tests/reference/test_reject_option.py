import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.multiclass import OutputCodeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

from reference import InputError, RejectOption


def overlapping(rows):
    return make_blobs(rows, centers=[[0, 0], [2.5, 0]], random_state=0)


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([RejectOption(LogisticRegression())])
@pytest.mark.slow
def test_scikit_learns_estimator_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or scikit-learn skips one check
    # The checks fit about a hundred times, and the number of trees has no bearing on the interface.
    monkeypatch.setattr("reference.measures.ensembles._BOOSTED_TREES", 8)
    monkeypatch.setattr("reference.measures.ensembles._RANDOM_TREES", 2)
    check(estimator)


@pytest.mark.filterwarnings("ignore:The measures show no gain")
@pytest.mark.parametrize(
    ("classifier", "outputs"),
    [
        (LogisticRegression(), "probabilities"),
        (RidgeClassifier(), "probabilities"),
        (OutputCodeClassifier(RidgeClassifier(), code_size=4, random_state=0), "prediction"),
    ],
)
def test_it_abstains_at_the_review_rate_where_the_errors_are(classifier, outputs):
    X, y = overlapping(2_500)
    model = RejectOption(classifier, review_rate=0.25, abstain_as=-1).fit(X[:500], y[:500])
    answers, wrong = model.predict(X[500:]), model.estimator_.predict(X[500:]) != y[500:]
    assert model.snapshot_.manifest.inputs.outputs == outputs
    assert hasattr(model, "predict_proba") == hasattr(classifier, "predict_proba")
    assert np.mean(answers == -1) == pytest.approx(0.25, abs=0.06)
    assert wrong[answers != -1].mean() < 0.6 * wrong.mean()


@pytest.mark.filterwarnings("ignore:.*identical rows")
def test_a_classifier_that_memorises_is_judged_on_rows_and_copies_that_it_has_not_seen():
    X, y = overlapping(300)
    manifest = RejectOption(KNeighborsClassifier(1)).fit(np.tile(X, (2, 1)), np.tile(y, 2)).snapshot_.manifest
    assert manifest.judges == "model"
    assert manifest.expected.error > 0.1


def test_the_certified_classifier_has_not_learned_the_calibration_rows():
    X, y = overlapping(6_000)
    model = RejectOption(KNeighborsClassifier(1), max_error=0.08).fit(X[:2_000], y[:2_000])
    manifest, verdicts = model.snapshot_.manifest, model.verdicts(X[2_000:])
    assert model.estimator_.n_samples_fit_ == manifest.rows == 2_000 - manifest.certificate.calibration_rows
    assert verdicts.certified[verdicts.accepted].all()
    assert np.mean((model.predict(X[2_000:]) != y[2_000:])[verdicts.accepted]) <= 0.08


@pytest.mark.filterwarnings("ignore:The measures show no gain")
@pytest.mark.parametrize("outermost", [True, False])
def test_it_works_around_and_inside_a_pipeline_on_a_frame_with_text(outermost):
    X, y = overlapping(300)
    frame = pd.DataFrame(
        {"confidence": X[:, 0], "label": [f"job {row % 12}" for row in range(300)]}, index=range(5, 305)
    )
    encode = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["label"]), remainder="passthrough")
    if outermost:
        model = RejectOption(make_pipeline(encode, LogisticRegression()), abstain_as="ask a person")
    else:
        model = make_pipeline(encode, RejectOption(LogisticRegression(), abstain_as="ask a person"))
    model.fit(frame, pd.Series(np.array(["no", "yes"])[y], index=frame.index))
    answers = model.predict(pd.DataFrame({"confidence": [-1, 3.5, 1.25, 90], "label": ["job 1"] * 4}))
    assert answers.tolist() == ["no", "yes", "ask a person", "ask a person"]


def test_a_marker_that_is_a_class_is_refused():
    with pytest.raises(InputError, match="one of the classes"):
        RejectOption(LogisticRegression(), abstain_as=0).fit(*overlapping(50))


def test_importing_the_library_and_the_commands_loads_no_fitting_library():
    code = "import sys, reference, monitor.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"sklearn", "scipy.sparse", "scipy.stats", "matplotlib", "duckdb"} & set(loaded)


def tickets(rows, seed):
    """Each has words of its own topic and of the other, and many that say nothing."""
    random = np.random.default_rng(seed)
    y = random.integers(2, size=rows)
    topics = (y[:, None] + (random.random((rows, 5)) < 0.3)) % 2
    words = [[f"{'ab'[own]}{random.integers(6)}" for own in row] for row in topics]
    return [" ".join([*row, *(f"w{word}" for word in random.integers(10**5, size=20))]) for row in words], y


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("form", ["texts", "frame", "last step"])
def test_it_works_around_and_after_tf_idf(form):
    wrap = (lambda texts: pd.DataFrame({"body": texts})) if form == "frame" else list
    vectorise = make_column_transformer((TfidfVectorizer(), "body")) if form == "frame" else TfidfVectorizer()
    if form == "last step":
        model = make_pipeline(vectorise, RejectOption(LogisticRegression(), review_rate=0.3, abstain_as=-1))
    else:
        model = RejectOption(make_pipeline(vectorise, LogisticRegression()), review_rate=0.3, abstain_as=-1)
    (known, labels), (new, truth) = tickets(300, 0), tickets(1_000, 1)
    answers = model.fit(wrap(known) if form == "frame" else pd.Series(known), labels).predict(wrap(new))
    plain = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(known, labels).predict(new)
    # A vectoriser that has seen the fitted rows drops the rare words of new ones, which then look surer.
    assert (0.05 if form == "last step" else 0.2) < np.mean(answers == -1) < 0.4
    assert (answers != truth)[answers != -1].mean() < 0.9 * np.mean(plain != truth)
