from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import reference
from reference.core import InputError, Options, limits
from reference.data.tables.table import as_table
from reference.data.training_rows import training_rows
from reference.fitting import training as fitting
from reference.offline import TableFile, batch_of, fit_rows, fit_training, labeled_rows, training_from_file
from reference.stats.risk_coverage import augrc
from tests.reference.samples import assert_finite, assert_same, warned

OPTIONS = Options()


def board(rows, seed):
    """A chessboard too fine for a small reference to learn. The model errs on a tenth at random, and cannot tell."""
    random = np.random.default_rng(seed)
    a, b = random.uniform(0, 6, size=(2, rows))
    black, wrong = (a.astype(int) + b.astype(int)) % 2 == 0, random.random(rows) < 0.1
    names = np.array(["white", "black"])
    frame = pd.DataFrame({"a": a, "b": b, "city": random.choice(["Oslo", "Rome"], rows), "label": names[1 * black]})
    return frame.assign(prediction=names[1 * (black ^ wrong)], confidence=random.uniform(0.8, 1, rows))


def fitted(frame, training, **options):
    return fit_rows(*labeled_rows(as_table(frame), Options(**options)), Options(**options), training=training)


def taught_by(frame):
    rows, roles = labeled_rows(as_table(board(60, 1)), OPTIONS)
    return fit_training(as_table(frame, "training"), rows, roles.schema, OPTIONS)


@pytest.fixture(scope="module")
def training():
    return taught_by(board(2_000, 0))


@pytest.fixture(scope="module")
def snapshot(training):
    return fitted(board(200, 1), training)


def test_training_rows_find_errors_that_the_reference_alone_cannot(snapshot):
    traffic = board(2_000, 2)
    wrong, risk = (traffic.label != traffic.prediction).to_numpy(), snapshot.score(traffic).risk
    assert augrc(risk, wrong) < 0.6 * augrc(fitted(board(200, 1), None).score(traffic).risk, wrong)
    assert risk.mean() == pytest.approx(wrong.mean(), abs=0.04)
    assert (snapshot.manifest.rows, snapshot.manifest.training_rows) == (200, 2_000)
    assert "training rows" not in warned(snapshot)


def test_verdicts_are_the_same_after_loading_and_in_any_batch(snapshot, tmp_path):
    snapshot.save(tmp_path)
    loaded, traffic = reference.load(tmp_path), board(20, 2)
    singles = [loaded.score(traffic[row : row + 1]) for row in range(len(traffic))]
    assert_same(sum(singles[1:], singles[0]), snapshot.score(traffic))


def test_a_training_row_is_a_neighbour_whose_values_can_be_shown(snapshot):
    row = board(2_000, 0)[6:7]
    scores = snapshot.judge(batch_of(as_table(row), snapshot.manifest.inputs), np.ones(1, bool))[1]
    (neighbours,) = snapshot.nearest_rows(scores, np.arange(1))
    assert neighbours[0] == ("training:row:7", row.label.item(), 0)
    assert {label for _, label, _ in neighbours} == {"white", "black"}
    assert snapshot.row_values("training:row:7")["a"].value == pytest.approx(row.a.item(), abs=1e-5)


def test_a_record_is_familiar_if_it_is_near_either_kind_of_row(training):
    known = board(400, 1)
    known = pd.concat([known[known.a < 3], board(60, 3).assign(a=lambda rows: rows.a / 6 + 20, city="Lima")])
    records = board(3, 2).assign(a=[5.5, 20.5, 12], b=3, city=["Oslo", "Lima", "Oslo"])
    assert fitted(known, training).score(records).reasons["out_of_distribution"].tolist() == [False, False, True]


def test_gaps_and_a_class_that_only_the_reference_has_are_scored(training):
    known = board(200, 1)
    known.loc[:19, ["label", "prediction"]], known.loc[20:29, "b"] = "red", np.nan
    snapshot = fitted(known, training)
    assert 'No training row has these classes: "red"' in warned(snapshot)
    assert_finite(snapshot.score(known))


def test_a_class_that_only_the_training_rows_have_is_judged():
    def with_red(frame):
        return frame.assign(label=frame.label.mask(frame.a > 5, "red"))

    known = board(100, 1).assign(prediction=lambda rows: rows.prediction.mask(rows.index == 0, "red"))
    snapshot = fitted(known, taught_by(with_red(board(100, 0))))
    assert "always reviewed" not in warned(snapshot)
    assert snapshot.score(known).risk[0] < 1


def test_training_rows_never_calibrate(training):
    with_them, without = (fitted(board(300, 1), own, max_error=0.2).manifest for own in (training, None))
    assert with_them.certificate.calibration_rows == without.certificate.calibration_rows < 200


def test_reference_rows_that_are_training_rows_are_left_out(training):
    snapshot = fitted(pd.concat([board(100, 1), board(2_000, 0)[:30]]), training)
    assert "30 of 130 reference rows are also training rows, and are left out" in warned(snapshot)
    assert snapshot.manifest.rows == 100


def test_training_rows_that_hold_the_whole_reference_are_not_used(training):
    snapshot = fitted(board(2_000, 0)[:100], training)
    assert "so the training rows are not used" in warned(snapshot)
    assert (snapshot.manifest.rows, snapshot.manifest.training_rows) == (100, 0)


def test_rows_that_repeat_by_nature_are_kept():
    snapshot = fitted(board(100, 1).round({"a": 0, "b": 0}), taught_by(board(300, 0).round({"a": 0, "b": 0})))
    assert "They are kept" in warned(snapshot)
    assert snapshot.manifest.rows == 100


def test_a_column_in_another_unit_is_named_and_keeps_its_own_baseline(training):
    snapshot = fitted(board(100, 1).assign(b=lambda rows: rows.b * 100), training)
    assert 'The training rows differ much from the reference in "b"' in warned(snapshot)
    assert snapshot.baseline.column_means[0] == training.column_means[0]
    assert snapshot.baseline.column_means[1] > 100


def test_a_refresh_takes_the_fit_over_until_the_file_changes_or_a_row_is_erased(tmp_path, monkeypatch):
    path, (rows, roles) = tmp_path / "training.csv", labeled_rows(as_table(board(60, 1)), OPTIONS)
    board(80, 0).rename_axis("id").to_csv(path)
    first = fit_rows(rows, roles, OPTIONS, training=training_from_file(path, rows, roles.schema, OPTIONS))
    first.save(tmp_path / "snapshot")
    earlier = reference.load(tmp_path / "snapshot")

    def again(**given):
        return training_from_file(path, rows, roles.schema, OPTIONS, earlier=earlier, **given)

    with monkeypatch.context() as patch:
        patch.setattr(fitting, "TableFile", pytest.fail)
        assert fit_rows(rows, roles, OPTIONS, training=again(is_erased="x".__eq__)).manifest.id == first.manifest.id
    assert set(earlier.scorer.training.row_names) - set(again(is_erased="7".__eq__).row_names) == {b"training:7"}
    board(70, 0).to_csv(path)
    assert len(again().row_names) == 70


def test_a_sample_keeps_a_rare_class_and_the_digest_of_every_row():
    frame = board(12_000, 0)
    frame.loc[11_000:11_004, "label"] = "red"
    schema = labeled_rows(as_table(board(60, 1)), OPTIONS)[1].schema
    sample = training_rows(as_table(frame), schema, OPTIONS, {"white", "black"}, 500, None)
    assert (len(sample.records), sum(sample.labels == "red"), len(sample.digests)) == (500, 5, 12_000)
    assert frame.a[int(sample.names[-1].rpartition(":")[2]) - 1] == sample.records.numbers[-1, 0]


def test_a_file_too_large_for_a_table_is_read_in_parts_and_gives_the_same_sample(tmp_path, monkeypatch):
    (frame := board(25_000, 0)).to_parquet(tmp_path / "training.parquet")
    given = labeled_rows(as_table(board(60, 1)), OPTIONS)[1].schema, OPTIONS, {"white", "black"}, 500, None
    whole = training_rows(as_table(frame), *given)
    monkeypatch.setattr(limits, "MAX_CELLS", 30_000)
    in_parts = training_rows(TableFile(tmp_path / "training.parquet"), *given)
    np.testing.assert_equal((in_parts.records.numbers, *in_parts[1:]), (whole.records.numbers, *whole[1:]))
    monkeypatch.setattr(limits, "MAX_ROWS", 24_999)
    with pytest.raises(InputError, match="more than 24,999 rows"):
        training_rows(TableFile(tmp_path / "training.parquet"), *given)


@pytest.mark.parametrize(("last", "message"), [("1.5", None), ("7", 'row 1, column "a".*two ways'), ("x", "row 12000")])
def test_the_last_part_of_a_file_counts_as_much_as_the_first(last, message):
    frame = board(12_000, 0).assign(a=["1.234", "987"] * 5_999 + ["987", last])
    schema = labeled_rows(as_table(board(60, 1)), OPTIONS)[1].schema
    with pytest.raises(InputError, match=message) if message else nullcontext():
        assert len(training_rows(as_table(frame), schema, OPTIONS, {"white", "black"}, 500, None).digests) == 12_000


def test_the_library_takes_arrays_and_samples_past_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "FITTED_TRAINING_ROWS", 100)
    known, more = board(60, 1), board(300, 0)
    snapshot = reference.fit(known[["a", "b"]], known.label, training=(more[["a", "b"]].to_numpy(), more.label))
    assert (snapshot.manifest.training_rows, snapshot.manifest.judges) == (100, "surrogate")


def test_the_training_rows_keep_their_points_when_the_encoder_is_extended(training):
    known = board(60, 1).assign(city="Lima", a=lambda rows: rows.a.where(rows.a > 1))
    rows, roles = labeled_rows(as_table(known), OPTIONS)
    wider, records = (
        training.encoder.extended(rows.records, roles.schema),
        batch_of(as_table(board(9, 2)), roles.schema),
    )
    records = replace(records, texts=np.where(np.arange(9)[:, None] % 2, records.texts, "Bern"))
    assert len(wider.owners) == len(training.encoder.owners) + 2
    narrowed = wider.encode(records)[0].only(wider.columns_of(training.encoder))
    np.testing.assert_equal(narrowed.standard, training.encoder.encode(records)[0].standard)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop(columns="b"), 'no column "b".*Training rows need every feature'),
        (lambda rows: rows.drop(columns="label"), "need their true classes"),
        (lambda rows: rows.assign(label=rows.label + "s"), "no class in common"),
        (lambda rows: rows.assign(label="white"), "at least two classes"),
        (lambda rows: rows.assign(label=None), "no row with a label"),
        (lambda rows: rows.assign(a=rows.a.astype(object).mask(rows.index == 4, "five")), 'row 5: the feature "a"'),
        (lambda rows: rows.assign(a=rows.a.mask(rows.index == 4, np.inf)), 'row 5, column "a": infinity'),
    ],
)
def test_unusable_training_rows_are_refused_with_the_cause(change, message):
    with pytest.raises(InputError, match=message):
        taught_by(change(board(20, 0)))


def test_leaving_out_the_signals_without_weight_changes_no_score(snapshot):
    batch, every = batch_of(as_table(board(300, 2)), snapshot.manifest.inputs), replace(snapshot.scorer)
    assert snapshot.scorer._idle & set(snapshot.scorer.risk_model.names)
    vars(every)["_idle"] = set()
    np.testing.assert_array_equal(snapshot.scorer.score(batch).doubts, every.score(batch).doubts)


@pytest.mark.filterwarnings('ignore:Column "label" is read as a feature')
def test_a_feature_called_label_is_not_taken_for_the_training_labels():
    def apart(frame):
        return frame[["a", "b", "city"]].rename(columns={"city": "label"}), frame["label"]

    known = board(100, 1)
    snapshot = reference.fit(
        *apart(known), prediction=known["prediction"], training=apart(board(200, 0)), categorical="label"
    )
    assert snapshot.scorer.training.assessor.classes == ["black", "white"]
