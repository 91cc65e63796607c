"""Ordinary tables give the right figure, or a refusal that names the cause."""

import gzip
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from harness.histories import Remembering
from harness.traffic import traffic, write_reference
from reference.core import InputError, limits
from reference.core.options import Options
from reference.data.rows import labeled_rows
from reference.data.tables.files import TableFile, read_table
from reference.data.tables.table import as_table
from reference.fitting.fit import fit_table, prepared
from reference.reports.evaluation import evaluate_rows


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return pd.read_csv(write_reference(tmp_path_factory.mktemp("clean") / "clean.csv", 400))


def read(table, **options):
    rows, roles = labeled_rows(as_table(table), own := Options(**options))
    return prepared(rows, roles, own, None)[0], roles


def test_two_spellings_of_a_class_are_one_as_the_model_spells_it(clean):
    mixed = clean.assign(label=np.where(np.arange(400) % 3, clean.label.str.title(), clean.label.str.upper()))
    assert read(mixed)[0].labels.tolist() == clean.label.tolist()
    assert set(read(mixed[["x0", "label"]])[0].labels) == {"Yes", "No"}


@pytest.mark.parametrize("pair", [("a", "A"), ("us", "US")])
def test_classes_that_the_model_tells_apart_by_case_stay_apart(clean, pair):
    named = clean[["x0", "label", "prediction"]].replace(dict(zip(("yes", "no"), pair, strict=True)))
    assert set(read(named)[0].labels) == set(pair)


@pytest.mark.parametrize(
    ("prediction", "share"), [("y_pred", "y_prob"), ("Predicted Label", "probability"), ("pred", "predict_proba")]
)
@pytest.mark.parametrize("of", ["proba_yes", "proba_no", "confidence"])
def test_the_usual_names_of_outputs_are_outputs(clean, prediction, share, of):
    table = clean.assign(confidence=clean[["proba_no", "proba_yes"]].max(axis=1))
    table = table.rename(columns={"prediction": prediction, of: share}).replace({"yes": "fraud", "no": "ok"})
    rows, roles = read(table.drop(columns=["proba_no", "proba_yes", "confidence"], errors="ignore"))
    assert roles.schema.names == read(clean)[1].schema.names
    assert rows.records.confidence == pytest.approx(read(clean)[0].records.confidence, abs=1e-4)


def test_a_snapshot_remembers_them_and_judges_the_model(clean):
    table = clean.rename(columns={"prediction": "y_pred", "proba_yes": "y_prob"}).drop(columns="proba_no")
    snapshot, wanted = (fit_table(as_table(one), Options())[0] for one in (table, clean))
    assert snapshot.manifest.judges == "model"
    assert snapshot.score(table).risk == pytest.approx(wanted.score(clean).risk, abs=1e-3)


def test_a_column_that_only_has_such_a_name_stays_a_feature_and_a_doubt_is_refused(clean):
    bare = clean[["x0", "label"]]
    assert read(bare.assign(pred=clean.x1, probability=clean.proba_yes))[1].schema.outputs == "none"
    with pytest.raises(InputError, match='"y_pred" and "pred" both look like'):
        read(bare.assign(y_pred=clean.prediction, pred=clean.prediction))
    with pytest.raises(InputError, match="nothing says of which class"):
        read(bare.assign(y_prob=clean.proba_yes).replace({"yes": "cat", "no": "dog"}))


def test_a_customers_id_drops_none_of_their_records(clean):
    assert len(read(clean.assign(id=np.arange(400) % 40))[0]) == 400


@pytest.mark.slow
def test_an_export_is_calibrated_on_its_audits_alone(tmp_path, loans_snapshot):
    records, truth = traffic(3_000, 1)
    with Remembering(tmp_path, loans_snapshot, policy={"audit_rate": 0.1}).running() as monitor:
        monitor.remember([one | {"id": f"customer{at % 500}", "context": one["id"]} for at, one in enumerate(records)])
        reviews = monitor.read(monitor.topics.review)
        labels = [{"id": one["id"], "digest": one["digest"], "label": truth[one["context"]]} for one in reviews]
        monitor.send(labels, monitor.topics.labels)
        monitor.wait(lambda: monitor.metric("labels_total") == len(labels))
        monitor.text("labels", "export", "--out", path := tmp_path / "export.csv")
    wrong = pd.Series([one["prediction"] != truth[one["context"]] for one in reviews])
    audited = wrong[[one["audit"] for one in reviews]].mean()
    assert wrong.mean() > 1.5 * audited
    snapshot, roles = fit_table(read_table(path), Options())
    assert (snapshot.manifest.rows, roles.schema.names) == (len(reviews), loans_snapshot.manifest.inputs.names)
    assert snapshot.manifest.expected.error == pytest.approx(audited, abs=1e-5)
    assert evaluate_rows(*labeled_rows(read_table(path), Options()), Options()).error == pytest.approx(audited)
    export = pd.read_csv(path)
    for table, cause in ((export[~export.audit], "with 0 audits"), (export.drop(columns="audit"), "Export it again")):
        with pytest.raises(InputError, match=cause):
            read(table)


@pytest.mark.parametrize(("name", "opening"), [("a.csv.gz", b""), ("a.jsonl.gz", b'{"a": "'), ("a.json.gz", b"[\n")])
def test_a_line_of_2_gb_is_refused_before_it_is_read(tmp_path, name, opening):
    piece = gzip.compress(b"1" * 2**24 + b"\n" * name.endswith("json.gz"))
    (tmp_path / name).write_bytes(gzip.compress(opening) + piece * 128)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="characters, the limit"):
            read_table(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 2**30
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("bound", ["cells", "rows"])
def test_a_table_of_too_many_rows_is_not_read_to_its_end(tmp_path, monkeypatch, bound):
    monkeypatch.setattr(limits, "MAX_ROWS", 1_000)
    (tmp_path / "a.csv").write_bytes(b"x,label\n" + b"1,a\n" * 50_000 + b"\xff")
    with pytest.raises(InputError, match="more than 1,000 rows"):
        TableFile(tmp_path / "a.csv", bounded=bound)
