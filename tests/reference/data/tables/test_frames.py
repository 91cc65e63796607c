"""What Python programs pass to the library."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

import reference
from reference import InputError
from reference.data.tables.outputs import with_columns, with_outputs
from reference.data.tables.table import as_table
from reference.data.traffic import batch_of
from tests.reference.exports import CLEAN, assert_same_rows, read
from tests.reference.samples import FEATURES, assert_same, loans

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SHARES = np.array([[0.7, 0.2, 0.1]])


def named(probabilities, classes):
    columns = with_outputs(as_table({"x": [1]}), None, probabilities, classes, None).columns
    return {name.removeprefix("proba_"): cells[0] for name, cells in columns.items() if name != "x"}


@pytest.mark.parametrize("classes", [["c", "a", "b"], [1, 2, 10], [1, 2, 3], [0, 1, 2], [-1, 0, 1]])
@pytest.mark.parametrize("columns", [None, ["0", "1", "2"], ["column_0", "column_1", "column_2"]])
def test_classes_name_the_columns_of_a_frame_that_only_numbers_them(classes, columns):
    frame = pd.DataFrame(SHARES, columns=columns)
    assert (
        named(frame, classes) == named(pa.table(frame), classes) == dict(zip(map(str, classes), SHARES[0], strict=True))
    )


def test_columns_that_are_named_by_class_keep_their_names():
    assert named(pd.DataFrame(SHARES, columns=["b", "c", "a"]), ["a", "b", "c"]) == {"b": 0.7, "c": 0.2, "a": 0.1}
    assert named(pd.DataFrame([[0.25]]), [0, 1]) == named(np.array([[0.25]]), [0, 1]) == {"1": 0.25}


@pytest.mark.parametrize(
    ("columns", "classes"), [(None, [2, 1, 0]), (["p_b", "p_a", "p_c"], ["a", "b", "c"]), (None, ["a", "b"])]
)
def test_columns_and_classes_that_disagree_are_refused(columns, classes):
    with pytest.raises(InputError, match="probabilities has the"):
        named(pd.DataFrame(SHARES, columns=columns), classes)


@pytest.mark.parametrize("codes", [[3, 1, 2], [3, None, 2], ["3", "1", "2"]])
def test_a_category_of_integers_is_text(codes):
    frame = CLEAN.assign(zone=pd.Categorical(codes * 20))
    for table in (frame, pa.table(frame)):
        rows, roles = read(table)
        assert roles.columns["zone"] == "text"
        assert rows.records.texts[:3, 1].tolist() == [code and str(code) for code in codes]


@pytest.mark.parametrize("gap", [timedelta(0), None])
def test_a_duration_is_seconds(gap):
    waits = [gap, *(timedelta(minutes=row % 7, milliseconds=500) for row in range(59))]
    expected = CLEAN.assign(wait=[None if wait is None else wait.total_seconds() for wait in waits])
    frame = CLEAN.assign(wait=waits)
    arrays = ({**CLEAN, "wait": own} for own in (waits, np.array(waits, "m8[ms]"), frame.wait.astype("m8[ns]")))
    for table in (frame, frame.astype(object), pa.table(frame), *arrays):
        assert_same_rows(table, expected)


@pytest.mark.parametrize("name", ["Label", "LABEL", "label"])
def test_a_feature_called_label_is_kept_unless_it_is_the_label(name):
    features = CLEAN.drop(columns="label")
    table = with_columns(as_table(features.rename(columns={"city": name})), label=CLEAN.label)
    assert "is read as a feature" in assert_same_rows(table)
    assert (
        assert_same_rows(with_columns(as_table(features.assign(**{name: CLEAN.label == "yes"})), label=CLEAN.label))
        == ""
    )


def test_features_called_like_the_outputs_are_kept_beside_the_arguments():
    frame = loans(60, "confidence")
    features = frame[FEATURES].set_axis(["Confidence", "income", "Prediction"], axis=1)

    def table(rows):
        return with_outputs(as_table(features[rows]), frame.prediction[rows], None, None, frame.confidence[rows])

    assert_same_rows(with_columns(table(slice(None)), label=frame.label), frame)
    schema = read(with_columns(table(slice(None)), label=frame.label))[1].schema
    one = batch_of(table(slice(1)), schema)
    assert (one.texts[0, 0], one.predictions[0]) == (frame.city[0], frame.prediction[0])


@pytest.mark.slow
def test_an_arrow_table_and_a_float_array_give_the_frames_verdicts():
    frame = loans().assign(city=lambda own: own.city == "Zürich")
    table, outputs = pa.table(frame), {"probabilities": frame.proba_yes, "classes": ["no", "yes"]}
    snapshot = reference.fit(frame[FEATURES], frame.label, **outputs)
    from_arrow = reference.fit(
        table.select(FEATURES), table["label"], probabilities=table["proba_yes"], classes=["no", "yes"]
    )
    assert from_arrow.manifest.id == snapshot.manifest.id
    for traffic in (table.select(FEATURES), table.select(FEATURES).to_batches()[0], frame[FEATURES].to_numpy(float)):
        assert_same(snapshot.score(traffic, **outputs), snapshot.score(frame[FEATURES], **outputs))


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array, lambda own: sparse.csc_matrix(own).todense()])
def test_a_sparse_matrix_is_its_dense_form(form):
    dense = np.array([[0, 1.5], [2, 0]])
    np.testing.assert_equal(as_table(form(dense)).columns, as_table(dense).columns)


def test_a_very_wide_one_is_an_embedding_that_keeps_distances():
    matrix = sparse.random(40, 50_000, 0.002, "csr", random_state=0)
    matrix += sparse.vstack([matrix[0]] * 40).multiply(np.linspace(0, 3, 40)[:, None])
    table = as_table(matrix)
    (vectors,) = map(np.stack, table.columns.values())
    exact = np.linalg.norm((matrix[1:] - sparse.vstack([matrix[0]] * 39)).toarray(), axis=1)
    np.testing.assert_allclose(np.linalg.norm(vectors[1:] - vectors[0], axis=1), exact, rtol=0.15)
    schema = read(with_columns(table, label=[0, 1] * 20))[1].schema
    assert batch_of(as_table(matrix[:1]), schema).numbers.tolist() == vectors[:1].tolist()
    with pytest.raises(InputError, match="49999 columns"):
        batch_of(as_table(matrix[:, 1:]), schema)
