"""Labels, versions and ids as other tools export them."""

import numpy as np
import pandas as pd
import pytest

from reference import InputError
from reference.core.options import Options
from reference.data.tables.table import as_table
from reference.data.training_rows import training_rows
from tests.reference.exports import CLEAN, assert_same_rows, read
from tests.reference.samples import fitted, loans

MARKS = ["NA", "NULL", "\\N", "nan", "None", "n/a", "#N/A", "<NA>", "?", "."]
OUTPUTS = {
    "probabilities": CLEAN,
    "one score": CLEAN.drop(columns=["proba_no", "prediction"]),
    "confidence": loans(60, "confidence"),
    "prediction": loans(60, "prediction"),
}


def every_fourth(frame, mark, column="label"):
    return frame.assign(**{column: frame[column].mask(frame.index % 4 == 3, mark)})


@pytest.mark.parametrize("outputs", OUTPUTS)
@pytest.mark.parametrize("mark", MARKS)
def test_a_null_marker_is_no_label_if_the_model_never_names_it(outputs, mark):
    marked, blank = (every_fourth(OUTPUTS[outputs], own) for own in (mark, ""))
    assert "of 15 rows is read as missing" in assert_same_rows(marked, blank)
    assert read(marked)[1].schema == read(blank)[1].schema


@pytest.mark.parametrize("outputs", OUTPUTS)
@pytest.mark.parametrize("name", ["NA", "None"])
def test_it_is_a_class_if_the_model_names_it(outputs, name):
    rows, _ = read(OUTPUTS[outputs].replace("no", name).rename(columns={"proba_no": f"proba_{name}"}))
    assert rows.labels.tolist() == CLEAN.label.replace("no", name).tolist()
    assert set(rows.records.predictions) == {name, "yes"}


def test_without_outputs_it_is_a_class_with_a_warning():
    rows, roles = read(every_fourth(loans(60, "none"), "NULL"))
    assert (rows.labels == "NULL").sum() == 15
    assert 'The label "NULL" of 15 rows is read as a class' in roles.warnings[0]


@pytest.mark.parametrize("outputs", ["probabilities", "confidence"])
def test_rows_that_r_exports_without_outputs_name_no_class(outputs):
    def exported(mark):
        frame = every_fourth(OUTPUTS[outputs], mark).astype(object)
        frame.loc[:9, frame.columns.str.match("pred|proba|conf")] = mark
        return frame

    assert_same_rows(exported("NA"), exported(""))


@pytest.mark.parametrize("mark", MARKS)
@pytest.mark.parametrize("column", ["model_version", "id"])
def test_a_null_marker_is_no_version_and_no_id(column, mark):
    frame = CLEAN.assign(model_version="v2")
    assert_same_rows(every_fourth(frame, mark, column), every_fourth(frame, "", column))


def test_a_last_row_without_a_version_does_not_make_the_snapshot_judge_its_surrogate():
    manifest = fitted(loans().assign(model_version=["v2"] * 119 + ["NA"])).manifest
    assert (manifest.judges, manifest.model_version) == ("model", "v2")


SPELLINGS = [(False, True), ("FALSE", "TRUE"), (0, 1), ("0.0", "1.0"), ("f", "t")]


def spelled(labels, predictions):
    frame = loans(60, "prediction")
    named = {"label": labels, "prediction": predictions}
    return frame.assign(**{name: [pair[own == "yes"] for own in frame[name]] for name, pair in named.items()})


@pytest.mark.parametrize("labels", SPELLINGS)
@pytest.mark.parametrize("predictions", SPELLINGS)
def test_boolean_labels_take_the_models_spelling(labels, predictions):
    assert_same_rows(spelled(labels, predictions), spelled(predictions, predictions))
    rows, roles = read(spelled(predictions, predictions))
    training = training_rows(as_table(spelled(labels, labels)), roles.schema, Options(), set(rows.labels), 99, None)
    assert training.labels.tolist() == rows.labels.tolist()


@pytest.mark.parametrize(
    "wrap", [lambda names: names, tuple, np.array, str, lambda names: str(names).replace("'", '"')], ids=range(5)
)
def test_a_label_in_a_list_is_unwrapped_and_several_are_refused(wrap):
    blank = every_fourth(CLEAN, "")
    lists = [wrap([name] if name else []) for name in blank.label]
    assert_same_rows(CLEAN.assign(label=pd.Series(lists, dtype=object)), blank)
    with pytest.raises(InputError, match=r'row 60, column "label": .* is not one label'):
        read(CLEAN.assign(label=pd.Series([*lists[:59], wrap(["no", "yes"])], dtype=object)))


@pytest.mark.parametrize("names", [("[0, 10]", "(10, 20]"), ("[UNK]", "[CLS]"), ("[0]", "[1]")])
def test_a_class_that_only_looks_like_a_list_stays(names):
    assert set(read(spelled(names, names))[0].labels) == set(names)


def test_long_ids_that_were_saved_as_floats_draw_a_warning():
    assert "have lost their last digits" in read(CLEAN.assign(id=1.2e18 + 100 * np.arange(60)))[1].warnings[0]
    assert read(CLEAN.assign(id=1.2e15 + np.arange(60)))[1].warnings == []


def test_a_bare_score_is_of_the_models_positive_class_however_the_labels_spell_it():
    rows, _ = read(spelled((False, True), (0, 1)).assign(probabilities=CLEAN.proba_yes))
    np.testing.assert_allclose(rows.records.confidence, OUTPUTS["confidence"].confidence)
