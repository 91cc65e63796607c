"""A model's outputs under other tools' names and layouts."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from reference import InputError
from reference.core.options import Options
from reference.data.tables.table import as_table
from reference.data.traffic import batch_of
from reference.data.training_rows import training_rows
from tests.reference.exports import CLEAN, assert_same_rows, read
from tests.reference.samples import FEATURES, loans

BARE = CLEAN.drop(columns=["proba_no", "proba_yes"])
PAIRS = CLEAN[["proba_no", "proba_yes"]].to_numpy().tolist()
NAMES = {  # of the prediction, and of the probabilities of no and yes
    "tidymodels": (".pred_class", ".pred_no", ".pred_yes"),
    "H2O": ("predict", "p0", "p1"),
    "caret": ("pred", "no", "yes"),
    "PyCaret": ("prediction_label", "prediction_score_no", "prediction_score_yes"),
    "BigQuery": ("predicted_label", "predicted_probability_no", "predicted_probability"),
    "Azure": ("Scored Labels", "Scored Probabilities_no", "Scored Probabilities_yes"),
    "by hand": ("y_hat", "a", "b"),
    "camel case": ("modelOutput", "scoreNo", "scoreYes"),
}


def renamed(tool):
    return CLEAN.rename(columns=dict(zip(("prediction", "proba_no", "proba_yes"), NAMES[tool], strict=True)))


def assert_scores_as_clean(table, schema):
    found, wanted = (batch_of(as_table(own), schema) for own in (table, CLEAN))
    assert found.valid.all() and wanted.valid.all()
    assert (found.predictions.tolist(), found.texts.tolist()) == (CLEAN.prediction.tolist(), wanted.texts.tolist())
    np.testing.assert_allclose(found.confidence, loans(60, "confidence").confidence)


@pytest.mark.parametrize("tool", NAMES)
def test_outputs_under_other_names_are_recognised(tool):
    assert "are read as the model's probabilities" in assert_same_rows(renamed(tool))


@pytest.mark.parametrize("tool", NAMES)
def test_where_nothing_confirms_them_a_warning_has_the_flag(tool):
    prediction, *scores = NAMES[tool]
    table = (
        renamed(tool)
        .rename(columns={prediction: "model decision"})
        .drop(columns="predicted_probability", errors="ignore")
    )
    scores, warnings = [name for name in scores if name in table], "\n".join(read(table)[1].warnings)
    assert "pass --prediction-column 'model decision'" in warnings
    for column in scores:
        assert re.search(rf"pass --probability-column '?(no|yes|CLASS)={re.escape(column)}\b", warnings)


@pytest.mark.parametrize("tool", NAMES)
def test_once_named_they_are_the_outputs_and_the_schema_remembers_them(tool):
    prediction, no, yes = NAMES[tool]
    options = {"prediction_column": prediction, "probability_columns": {"yes": yes, "no": no}}
    assert assert_same_rows(renamed(tool), **options) == ""
    assert_scores_as_clean(renamed(tool), read(renamed(tool), **options)[1].schema)


def test_features_that_only_resemble_outputs_draw_no_warning():
    others = {"credit_score": 700, "p1": np.tile([3.5, 9.0], 30), "housing": CLEAN.label[::-1].tolist(), "problems": 2}
    assert read(loans(60, "none").assign(**others, share=CLEAN.proba_yes, predator=1))[1].warnings == []


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (renamed("tidymodels"), {"prediction_column": ".pred_class", "probability_prefix": ".pred_"}),
        (BARE.assign(confidence=CLEAN.proba_yes), {"probability_columns": {"yes": "confidence"}}),
        (BARE.assign(p=PAIRS), {"probability_columns": {"no": "p", "yes": "p"}}),
        (BARE.assign(p=[str(pair[::-1]) for pair in PAIRS]), {"probability_columns": {"yes": "p", "no": "p"}}),
        (
            BARE.assign(p=[{"type": 1, "size": None, "indices": None, "values": pair} for pair in PAIRS]),
            {"probability_columns": {"no": "p", "yes": "p"}},
        ),
        (BARE.assign(p=[{"yes": yes, "no": no} for no, yes in PAIRS]), {"probability_columns": {"yes": "p"}}),
        (BARE.assign(proba_yes=CLEAN.proba_yes), {}),
        (BARE.assign(proba_no=CLEAN.proba_no), {}),
        (BARE.assign(probabilities=CLEAN.proba_yes), {}),
        (BARE.assign(probabilities=[[yes] for _, yes in PAIRS]), {}),
        (CLEAN.drop(columns="prediction").rename(columns=str.upper), {}),
        (CLEAN.rename(columns={"id": "key", "label": "truth"}), {"id_column": "KEY", "label": "truth"}),
    ],
    ids=range(12),
)
def test_other_layouts_give_the_clean_rows(table, options):
    assert_same_rows(table, **options)
    assert_scores_as_clean(table, read(table, **options)[1].schema)


def test_confidence_and_version_may_have_other_names():
    frame = loans(60, "confidence").assign(model_version="v2")
    other = frame.rename(columns={"confidence": "score", "model_version": "run"})
    assert_same_rows(other, frame, confidence_column="score", version_column="run")


def test_a_column_with_the_usual_name_is_a_feature_once_another_has_its_role():
    frame = CLEAN.rename(columns={"prediction": "served", "city": "prediction"})
    _, roles = read(frame, prediction_column="served")
    assert (roles.columns["prediction"], roles.columns["served"]) == ("text", "prediction")
    assert batch_of(as_table(frame.drop(columns="served")), roles.schema).valid.all()


@pytest.mark.parametrize("ids", [np.random.default_rng(0).permutation(60), [f"u-{row}" for row in range(60)]])
def test_ids_under_another_name_draw_a_warning_with_the_flag(ids):
    assert "pass --id-column requestId" in read(loans(60).assign(requestId=ids))[1].warnings[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"id_column": "key"}, 'no column "key".*Check --id-column'),
        ({"confidence_column": "confidence"}, "Check --confidence-column"),
        ({"probability_columns": {"yes": "p1"}}, 'no column "p1".*Check --probability-column'),
        ({"probability_prefix": "p_"}, 'no column that starts with "p_"'),
        ({"id_column": "city", "version_column": "city"}, "--id-column and --version-column both name"),
        ({"prediction_column": "label"}, "holds the labels"),
    ],
)
def test_a_name_that_cannot_be_meant_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        read(CLEAN, **options)


def test_a_bare_score_of_classes_that_do_not_tell_which_is_meant_is_not_guessed_at():
    _, roles = read(BARE.assign(probabilities=CLEAN.proba_yes).replace({"yes": "fraud", "no": "ok"}))
    assert roles.schema.outputs == "prediction"
    assert "--probability-column CLASS=probabilities" in roles.warnings[0]


@pytest.mark.parametrize("cut", [0.2, 0.5, 0.7])
def test_one_score_in_the_place_of_confidence_draws_a_warning_and_a_true_confidence_none(cut):
    score = loans(200).proba_yes
    frame = loans(200, "none").assign(prediction=np.where(score > cut, "yes", "no"))
    (warning,) = read(frame.assign(confidence=score))[1].warnings
    assert '"no" has a confidence under a half' in warning
    assert "pass --probability-column yes=confidence" in warning
    assert read(frame.assign(confidence=np.where(score > cut, score, 1 - score)))[1].warnings == []


DUMP = CLEAN[["id", "prediction", "label"]].assign(
    features=CLEAN[FEATURES].to_dict("records"), probabilities=[{"no": no, "yes": yes} for no, yes in PAIRS]
)


@pytest.mark.parametrize("write", [lambda cell: cell, json.dumps], ids=["objects", "JSON text"])
def test_a_dump_of_records_is_a_reference_training_rows_and_traffic(write):
    dump = DUMP.assign(features=DUMP.features.map(write), offset=range(60), context=[{"by": "app"}] * 60)
    assert assert_same_rows(dump) == 'Keys outside of "features" are ignored: "offset".'
    schema = read(dump)[1].schema
    assert schema == read(CLEAN)[1].schema
    assert_scores_as_clean(dump, schema)
    training = training_rows(as_table(dump), schema, Options(), {"no", "yes"}, 99, None)
    assert training.records.numbers.tolist() == CLEAN[["age", "income"]].to_numpy().tolist()


def test_a_records_features_may_be_arrays_and_may_have_the_names_of_its_keys():
    assert_same_rows(DUMP.assign(features=CLEAN[FEATURES].to_numpy().tolist()))
    features = CLEAN[FEATURES].set_axis(["id", "Label", "prediction"], axis=1).to_dict("records")
    assert_same_rows(DUMP.assign(features=features))
    assert read(DUMP.assign(features=features))[1].schema.names == ["id", "Label", "prediction"]


def test_options_name_a_records_features():
    rows, roles = read(DUMP, ignore=["age"], group="city")
    assert (roles.schema.names, set(rows.groups)) == (["income"], set(CLEAN.city))


def test_a_record_whose_features_are_no_object_is_refused():
    with pytest.raises(InputError, match='row 60, column "features": features must be an object'):
        read(DUMP.assign(features=pd.Series([*DUMP.features[:59], 7])))


def test_what_labels_export_says_about_a_label_is_no_feature():
    exported = CLEAN.assign(label_source="topic", reviewer=CLEAN.label, labeled_at="2030-01-31", label_note="unsure")
    assert assert_same_rows(exported.assign(audit=True, digest="5c26a9cbee13aab3")) == ""
    assert read(CLEAN.assign(reviewer=CLEAN.label))[1].columns["reviewer"] == "text"
