"""The role that each column gets, and how its cells are read."""

import numpy as np
import pandas as pd
import pytest

from reference import InputError
from reference.core.options import Options
from reference.data.rows import labeled_rows
from reference.data.tables.table import as_table
from tests.reference.samples import loans

ROWS = 60


def read(frame=None, options=None, **columns):
    frame = loans(ROWS) if frame is None else frame
    return labeled_rows(as_table(frame.assign(**columns)), Options.of(**options or {}))


@pytest.mark.parametrize(
    ("name", "cells", "why"),
    [
        ("note", "", "it is empty"),
        ("note", np.nan, "it is empty"),
        ("note", [f"customer {row}" for row in range(ROWS)], "its own text"),
        ("day", [f"{row % 28 + 1}/01/2024" for row in range(ROWS)], "dates"),
        ("day", pd.date_range("2024-01-01", periods=ROWS), "dates"),
        ("day", pd.date_range("2024-01-01", periods=ROWS, tz="UTC"), "dates"),
        ("day", [None, *pd.date_range("2024-01-01", periods=ROWS - 1).date], "dates"),
        ("Unnamed: 0", range(ROWS), "index"),
        ("index", range(ROWS), "index"),
        ("extra", [{"a": 1}] * ROWS, "nested"),
        ("extra", [[[1, 2], [3, 4]]] * ROWS, "nested"),
        ("extra", pd.Series([np.array(1.0)] * ROWS, dtype=object), "nested"),
    ],
)
def test_a_useless_column_is_ignored_with_a_warning_that_names_it(name, cells, why):
    _, roles = read(**{name: cells})
    assert roles.columns[name] == "ignored"
    (warning,) = roles.warnings
    assert f'"{name}" is ignored' in warning
    assert why in warning
    assert roles.schema.positions[-1] == name


@pytest.mark.parametrize("row", [0, 11])
@pytest.mark.parametrize("cell", ["#DIV/0!", "about 5", "5%", "(5)"])
def test_one_word_among_numbers_is_refused_with_its_row_and_column(row, cell):
    ages = loans(ROWS).age.astype(str).mask(np.arange(ROWS) == row, cell)
    with pytest.raises(InputError, match=f'row {row + 1}, column "age": .* is not a number.*--categorical'):
        read(age=ages)
    assert read(age=ages, options={"categorical": ["age"]})[1].columns["age"] == "text"


def test_words_for_nothing_are_missing_numbers():
    rows, roles = read(age=["", "NaN", "n/a", "NULL", "-", "1.5"] * 10)
    assert roles.columns["age"] == "number"
    np.testing.assert_equal(rows.records.numbers[:6, 0], [np.nan] * 5 + [1.5])


def test_infinity_in_a_reference_is_refused():
    with pytest.raises(InputError, match='row 2, column "age": infinity'):
        read(age=[1, np.inf] * 30)


@pytest.mark.parametrize("name", ["Proba Yes", "probability_yes", "y_pred", "Model Version"])
def test_a_feature_named_like_a_models_output_gets_a_warning(name):
    assert f'"{name}" is read as a feature' in read(**{name: 0.5})[1].warnings[0]


def test_a_number_that_only_rises_is_left_out():
    _, roles = read(counter=5.5 + np.arange(ROWS))
    assert (roles.columns["counter"], "rises with every row" in roles.warnings[0]) == ("ignored", True)


def test_nullable_categorical_and_boolean_columns_keep_their_values():
    frame = pd.DataFrame(
        {
            "id": pd.array([2**60 + 1, None, 2**60 + 2, 7], "Int64"),
            "count": pd.array([1, None, 3, 4], "Int64"),
            "share": pd.array([0.5, 1.5, None, 2], "Float64"),
            "plan": pd.Categorical(["a", None, "b", "a"]),
            "member": [True, False, True, True],
            "agreed": pd.array([True, None, False, True], "boolean"),
            "note": pd.array(["x", "y", None, "x"], "string"),
            "label": pd.array([1, 2, 2, None], "Int64"),
        },
        index=[9, 3, 3, 0],
    )
    for table in (as_table(frame), as_table(frame.astype(object).to_numpy(), positions=list(frame))):
        rows, _ = labeled_rows(table, Options())
        assert rows.ids.tolist() == [str(2**60 + 1), None, str(2**60 + 2)]
        assert rows.labels.tolist() == ["1", "2", "2"]
        np.testing.assert_equal(rows.records.numbers, [[1, 0.5], [np.nan, 1.5], [3, np.nan]])
        texts = [["a", "true", "true", "x"], [None, "false", None, "y"], ["b", "true", "false", None]]
        assert rows.records.texts.tolist() == texts


def test_a_column_may_be_both_ignored_and_the_group():
    rows, roles = read(options={"group": "city", "ignore": ["city"]})
    assert len(set(rows.groups)) == 3
    assert roles.schema.texts == []


def test_labels_in_a_column_named_prediction_are_not_the_models_outputs():
    rows, roles = read(loans(ROWS, "prediction"), {"label": "prediction", "ignore": ["label"]})
    assert roles.schema.outputs == "none"
    assert set(rows.records.predictions) == {None}


@pytest.mark.parametrize(
    ("frame", "options", "cause"),
    [
        (loans().assign(label="yes"), {}, 'only one class, "yes"'),
        (loans().assign(label=""), {}, "no row with a label"),
        (loans()[:0], {}, "a header but no rows"),
        (loans().drop(columns="label"), {}, 'no column "label".*--label'),
        (loans(), {"ignore": ["label"]}, "holds the labels"),
        (loans(), {"ignore": ["agee"]}, 'no column "agee"'),
        (loans()[["prediction", "label"]], {}, "no usable feature"),
        (loans(kind="confidence").drop(columns="prediction"), {}, 'no "prediction"'),
        (loans(kind="confidence").assign(confidence=87), {}, "row 1: confidence must be a number from 0 to 1"),
        (loans(kind="prediction").assign(prediction=1), {}, "no class in common"),
        (loans().assign(w=0), {"weight": "w"}, 'row 1, column "w": "0" is not a positive number'),
    ],
)
def test_an_unusable_reference_is_refused_with_the_cause(frame, options, cause):
    with pytest.raises(InputError, match=cause):
        read(frame, options)
