"""Awkward references fit, say what is wrong with them, and score sensibly."""

import json

import duckdb
import numpy as np
import pandas as pd
import pytest

import reference
from reference.core.options import Options
from reference.data.rows import labeled_rows
from reference.data.tables.files import read_table
from reference.data.tables.table import as_table
from reference.data.traffic import batch_of
from reference.fitting.fit import fit_table
from reference.measures.encoding.encoder import Encoder
from reference.scoring.explanations import nearest_rows
from reference.stats.risk_coverage import augrc
from tests.reference.samples import FEATURES, KINDS, assert_finite, fitted, loans, warned


def neighbours(snapshot, frame):
    scores = snapshot.scorer.score(batch_of(as_table(frame), snapshot.manifest.inputs))
    return nearest_rows(snapshot.scorer, scores, np.arange(len(frame)))


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_reference_meets_its_review_rate_and_catches_errors(kind):
    snapshot, traffic = fitted(loans(800, kind)), loans(3000, kind, seed=1)
    assert snapshot.manifest.judges == ("surrogate" if kind == "none" else "model")
    assert snapshot.manifest.inputs.outputs == kind
    verdicts = snapshot.score(traffic)
    wrong = verdicts.prediction != traffic.label.to_numpy()
    assert 1 - verdicts.accepted.mean() == pytest.approx(0.10, abs=0.035)
    assert wrong[verdicts.accepted].mean() < 0.6 * wrong.mean()
    assert verdicts.risk.mean() == pytest.approx(wrong.mean(), abs=0.03)


def test_the_risk_beats_a_confidence_that_overlooks_a_feature():
    snapshot, traffic = fitted(loans(400, "confidence")), loans(2000, "confidence", seed=1)
    wrong = (traffic.prediction != traffic.label).to_numpy()
    assert snapshot.manifest.risk_model == "combined"
    assert augrc(snapshot.score(traffic).risk, wrong) < 0.5 * augrc(-traffic.confidence.to_numpy(), wrong)


def test_the_risk_is_the_calibrated_confidence_where_the_features_add_nothing():
    frame, rng = loans(1000, "confidence"), np.random.default_rng(0)
    wrong = rng.random(1000) < (1 - frame.confidence) / 2  # the model is twice as good as it thinks
    frame = frame.assign(label=np.where(wrong != (frame.prediction == "yes"), "yes", "no"), age=rng.normal(size=1000))
    snapshot = fitted(frame.drop(columns="city").assign(income=rng.normal(size=1000)))
    assert snapshot.manifest.risk_model == "confidence"
    assert "no gain over the model's confidence" in warned(snapshot)
    risk = snapshot.score(frame).risk
    assert (np.diff(risk[np.argsort(frame.confidence)]) <= 0).all()
    assert risk.mean() == pytest.approx(wrong.mean(), abs=0.005)


@pytest.mark.parametrize("constant", [1, 0.1, 1e20])
def test_constant_and_doubled_columns_give_finite_scores_and_still_see_a_move(constant):
    frame = loans().assign(constant=constant, doubled=lambda frame: 2 * frame.age)
    snapshot = fitted(frame)
    usual, moved = snapshot.score(frame), snapshot.score(frame.assign(constant=constant * 1e6))
    assert_finite(usual)
    assert_finite(moved)
    assert moved.reasons["out_of_distribution"].all()
    assert abs(usual.measures["rmd"]).max() < 100
    assert usual.measures["svm_margin"].std() > 0.1


def test_more_features_than_rows_give_finite_scores():
    points = np.random.default_rng(0).normal(size=(60, 200))
    assert_finite(fitted(pd.DataFrame(points[:30]).assign(label=[0, 1] * 15)).score(points))


def test_a_column_that_only_one_row_moves_gives_finite_scores():
    frame = pd.DataFrame({"id": range(50), "x": [0.1] * 49 + [0.7], "label": [0, 1] * 25})
    assert_finite(fitted(frame).score({"x": [0.1, 0.7, 1e9]}))


def test_a_class_of_one_row_is_named_in_a_warning():
    frame = loans(600, "none").assign(label=["a"] * 300 + ["b"] * 299 + ["lonely"])
    snapshot = fitted(frame)
    assert 'under 5 rows, get unreliable scores: "lonely"' in warned(snapshot)
    assert_finite(snapshot.score(frame))


@pytest.mark.parametrize("options", [{}, {"max_error": 0.1}, {"distance": "gower"}, {"drop_noise": True}], ids=str)
@pytest.mark.parametrize("rows", [2, 3, 7])
def test_tiny_references_fit(rows, options):
    frame = loans(rows).assign(label=(["yes", "no"] * rows)[:rows])
    snapshot = fitted(frame, **options)
    assert not snapshot.manifest.certified
    assert_finite(snapshot.score(loans(20, seed=1)))


def test_a_model_without_errors_gives_a_surrogate_and_a_warning():
    snapshot = fitted(loans().assign(label=lambda frame: frame.prediction))
    assert snapshot.manifest.judges == "surrogate"
    assert "makes no error" in warned(snapshot)
    assert_finite(snapshot.score(loans(seed=1)))


def test_outputs_on_the_models_own_training_rows_get_a_warning():
    frame = loans(400).assign(label=lambda frame: frame.prediction)
    frame.loc[0, "label"] = "no" if frame.label[0] == "yes" else "yes"
    assert "Was it trained on these rows?" in warned(fitted(frame))


def test_identical_rows_with_two_labels_are_the_hardest_case():
    frame = loans(kind="none").assign(id=range(120))
    frame.loc[:19, [*FEATURES, "label"]] = [70.0, 30_000.0, "Zürich", "yes"]
    frame.loc[19, "label"] = "no"
    verdicts = fitted(frame).score(frame[:1])
    assert_finite(verdicts)
    assert verdicts.measures["n2"] == [1]


@pytest.mark.parametrize("with_ids", [False, True])
def test_a_doubled_export_gives_the_snapshot_of_the_single_one(with_ids):
    frame = loans(300).assign(id=range(300)) if with_ids else loans(300)
    doubled = fitted(pd.concat([frame, frame]), max_error=0.2)
    assert doubled.manifest.id == fitted(frame, max_error=0.2).manifest.id
    assert ("300 rows repeat a record" if with_ids else "300 identical rows count once") in warned(doubled)


@pytest.mark.parametrize(
    ("no", "yes", "names"),
    [(10, 2.0, ["10", "2"]), (False, "TRUE", ["false", "true"]), ("007", "7", ["007", "7"]), ("NA", "None", None)],
)
def test_classes_are_the_users_text_and_probabilities_match_them_by_name(no, yes, names):
    def renamed(frame):
        frame = frame.astype({"label": object, "prediction": object}).rename(
            columns={"proba_no": f"proba_{no}", "proba_yes": f"proba_{yes}"}
        )
        return frame.replace({"no": no, "yes": yes})

    snapshot, traffic = fitted(renamed(loans(60))), loans(60, seed=1)
    verdicts = snapshot.score(renamed(traffic).iloc[:, ::-1])
    assert snapshot.manifest.classes == (names or [no, yes])
    assert verdicts.prediction.tolist() == [snapshot.manifest.classes[name == "yes"] for name in traffic.prediction]
    assert verdicts.risk == pytest.approx(fitted(loans(60)).score(traffic).risk)


def test_the_served_class_is_judged_even_when_it_is_not_the_most_probable():
    def cut_low(frame):
        return frame.assign(prediction=np.where(frame.proba_yes > 0.2, "yes", "no"))

    frame, traffic = cut_low(loans(400)), cut_low(loans(1000, seed=1))
    snapshot = fitted(frame)
    verdicts, unlikely = snapshot.score(traffic), traffic.proba_yes.between(0.201, 0.5).to_numpy()
    assert snapshot.manifest.expected.error == pytest.approx((frame.prediction != frame.label).mean())
    assert set(verdicts.prediction[unlikely]) == {"yes"}
    assert verdicts.risk[unlikely].mean() > 0.5


def test_predicting_a_class_without_labeled_rows_is_maximally_doubtful():
    frame = loans().assign(proba_maybe=0.0)
    frame.loc[0, ["prediction", "proba_no", "proba_yes", "proba_maybe"]] = ["maybe", 0, 0, 1]
    snapshot = fitted(frame, review_rate=0)
    verdicts = snapshot.score(frame)
    assert 'always reviewed: "maybe"' in warned(snapshot)
    assert (verdicts.risk[0], verdicts.decision[0]) == (1, "review")
    assert verdicts.accepted[1:].all()


def test_rows_without_a_label_are_left_out_and_counted():
    frame = loans()
    frame.loc[:2, "label"] = ["", None, " "]
    snapshot = fitted(frame)
    assert snapshot.manifest.rows == 117
    assert "3 rows with no label are left out" in warned(snapshot)


def test_a_text_column_of_5000_values_takes_few_columns():
    frame = loans(15_000).assign(city=[f"city {row % 5000}" for row in range(15_000)])
    rows, roles = labeled_rows(as_table(frame), Options())
    points, unseen = Encoder.fit(rows.records, roles.schema, None, rows.coded()[1], seed=0).encode(rows.records)
    assert roles.columns["city"] == "text"
    assert points.standard.shape[1] < 70
    assert not unseen.any()


@pytest.mark.parametrize(("given", "name"), [("1.0", "1"), (None, "2")])
def test_only_one_model_versions_outputs_are_judged(given, name):
    frame = loans().assign(model_version=[1.0] * 80 + [2.0] * 40)
    snapshot, own = fitted(frame, model_version=given), frame[frame.model_version == int(name)]
    assert (snapshot.manifest.model_version, snapshot.manifest.judges) == (name, "model")
    assert snapshot.manifest.expected.error == pytest.approx((own.prediction != own.label).mean(), abs=1e-6)


def test_gower_distance_is_the_mean_of_the_differences_over_their_ranges():
    frame = loans(40, "none")
    snapshot, records = fitted(frame, distance="gower"), loans(5, "none", seed=1)
    records.loc[0, "city"] = "never seen"
    for record, found in zip(records.itertuples(), neighbours(snapshot, records), strict=True):
        numbers = sum(abs(frame[name] - getattr(record, name)) / np.ptp(frame[name]) for name in ("age", "income"))
        distances = (numbers + (frame.city != record.city)) / 3
        nearest = distances.nsmallest(4)
        assert [name for name, _, _ in found[:4]] == [f"row:{row + 1}" for row in nearest.index]
        assert [distance for _, _, distance in found[:4]] == pytest.approx(nearest.tolist(), abs=1e-6)
        assert {label for _, label, _ in found} == {"yes", "no"}


def test_embeddings_from_each_format_are_compared_by_cosine(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(90, 12)).round(4)
    frame = pd.DataFrame({"text": vectors[:80].tolist(), "label": np.where(vectors[:80, 0] > 0, "a", "b")})
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    frame.to_csv(tmp_path / "t.csv", index=False)
    duckdb.from_df(frame).write_parquet(str(tmp_path / "t.parquet"))
    snapshots = [fit_table(read_table(path), Options())[0] for path in sorted(tmp_path.iterdir())]
    snapshot = snapshots[0]
    assert {each.manifest.id for each in snapshots} == {snapshot.manifest.id}
    assert snapshot.manifest.distance == "cosine"

    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    found = neighbours(snapshot, pd.DataFrame({"text": list(7 * vectors[80:])}))
    assert [rows[0][2] for rows in found] == pytest.approx((1 - unit[80:] @ unit[:80].T).min(axis=1), abs=1e-5)
    verdicts = snapshot.score({"text": [[0.0] * 12, json.dumps([1] * 12), [1, 2], [None] * 12, "hello"]})
    assert np.isfinite(verdicts.risk[:2]).all()
    assert all('"text" must be a list of 12 finite numbers' in error for error in verdicts.error[2:])


def test_the_python_api_takes_outputs_as_arguments_and_raises_its_warnings():
    frame = loans()
    with pytest.warns(UserWarning, match='"note" is ignored'):
        snapshot = reference.fit(
            frame[FEATURES].assign(note=None),
            frame.label,
            prediction=frame.prediction.tolist(),
            probabilities=frame[["proba_yes", "proba_no"]].to_numpy(),
            classes=["yes", "no"],
        )
    assert snapshot.manifest.id == fitted(frame.assign(note=None)).manifest.id


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"y": [0, 1]}, "label must have one value for each of the 4 rows"),
        ({"X": [1, 2, 3, 4]}, "two dimensions"),
        ({"X": {"age": 41}}, '"age" must hold a value for each row'),
        ({"probabilities": np.ones((4, 2)) / 2}, "pass classes="),
        ({"review_rate": 10}, "review_rate"),
        ({"review_rate": float("nan")}, "review_rate"),
        ({"max_miss": {"fraud": 0.1}}, 'max_miss names "fraud"'),
    ],
)
def test_the_python_api_refuses_bad_arguments(arguments, cause):
    with pytest.raises(reference.InputError, match=cause):
        reference.fit(**{"X": np.eye(4), "y": [0, 1, 0, 1]} | arguments)
