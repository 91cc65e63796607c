"""Scoring awkward records, and snapshots on disk."""

import io
import json
import subprocess
import sys
from functools import reduce
from itertools import pairwise
from operator import add

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
from reference import InputError
from reference.data.tables.table import as_table
from reference.data.traffic import batch_of
from reference.snapshot.snapshot import from_files
from tests.reference.samples import FEATURES, assert_finite, assert_same, fitted, loans

RECORD = {"age": 58.5, "income": 31000, "city": "Zürich", "prediction": "yes", "proba_no": 0.02, "proba_yes": 0.98}
STYLES = {
    "model": (loans(300), {}),
    "surrogate": (loans(300, "none"), {"distance": "gower", "meta_models": True, "support_vector_rule": True}),
    "certified": (loans(600).assign(model_version="v1"), {"max_error": 0.15, "distance": "cosine"}),
}


@pytest.fixture(scope="module")
def snapshots():
    return {name: fitted(frame, **options) for name, (frame, options) in STYLES.items()}


@pytest.fixture(scope="module")
def reloaded(snapshots, tmp_path_factory):
    folder = tmp_path_factory.mktemp("snapshots")
    for name, snapshot in snapshots.items():
        snapshot.save(folder / name)
    return {name: reference.load(folder / name) for name in snapshots}


@pytest.fixture
def snapshot(snapshots):
    return snapshots["model"]


def columns(*changes):
    return {name: [(RECORD | change)[name] for change in changes] for name in RECORD}


def test_order_extra_columns_and_numbers_as_text_give_the_same_verdict(snapshot):
    plain = snapshot.score(columns({}))
    assert plain.decision == ["accept"]
    assert_same(snapshot.score({"note": ["x"]} | {name: [f" {RECORD[name]}"] for name in reversed(RECORD)}), plain)
    outputs = {"prediction": ["yes"], "probabilities": {"yes": [0.98], "no": [0.02]}}
    assert_same(snapshot.score([[58.5, 31000, "Zürich"]], **outputs), plain)


def test_null_and_nan_are_scored_as_missing_and_counted(snapshot):
    records = columns({"age": None}, {"age": float("nan")}, {"age": "NaN"}, {"city": None})
    verdicts, schema = snapshot.score(records), snapshot.manifest.inputs
    assert_finite(verdicts)
    assert len(set(verdicts.risk[:3])) == 1
    assert batch_of(as_table(records), schema).missing(schema).sum(axis=0).tolist() == [3, 0, 1]


def test_an_unseen_category_is_unlike_every_known_one_and_counted(snapshot):
    records = columns(*({"city": city} for city in ("Oslo", "Zürich", "São Paulo", "Paris, TX")))
    scores = snapshot.scorer.score(batch_of(as_table(records), snapshot.manifest.inputs))
    assert scores.unseen[:, 0].tolist() == [True, False, False, False]
    assert ((scores.points[1:] - scores.points[0]) ** 2).sum(axis=1) == pytest.approx([2, 2, 2])


@pytest.mark.parametrize("style", ["model", "surrogate"])
def test_huge_values_are_out_of_distribution_with_finite_scores(snapshots, style):
    verdicts = snapshots[style].score(columns(*({"age": age} for age in (1e39, -1e200, 10**400, "inf", 10_045))))
    assert_finite(verdicts)
    assert verdicts.reasons["out_of_distribution"].all()
    assert set(verdicts.decision) == {"review"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (dict.fromkeys(FEATURES), "none of the features is present"),
        ({"age": "old"}, 'the feature "age" must be a number: got "old"'),
        ({"age": [1]}, 'the feature "age" must be a number'),
        ({"city": {"name": "Oslo"}}, 'the feature "city" must be a single value'),
        ({"proba_no": -0.02}, "probabilities must be numbers from 0 to 1"),
        ({"proba_no": 1, "proba_yes": 1}, "probabilities must sum to 1: got 2"),
        ({"proba_no": 1.5, "proba_yes": 1.5}, "probabilities must be numbers from 0 to 1"),
        ({"proba_no": None, "proba_yes": None}, "probabilities are missing"),
        ({"prediction": "maybe"}, "the prediction has no entry in probabilities"),
    ],
)
def test_a_bad_record_is_invalid_with_its_cause_and_spares_the_next(snapshot, change, cause):
    verdicts = snapshot.score(columns(change, {}))
    assert verdicts.decision.tolist() == ["invalid", "accept"]
    assert cause in verdicts.error[0]
    assert np.isnan(verdicts.risk[0])
    assert verdicts.risk[1] == snapshot.score(columns({})).risk[0]


def test_a_table_of_the_wrong_shape_is_refused(snapshot):
    with pytest.raises(InputError, match="2 columns, and the reference had 3"):
        snapshot.score([[1, 2]])
    with pytest.raises(InputError, match='no column "income"'):
        snapshot.score(loans().drop(columns="income"))


def test_no_records_give_no_verdicts(snapshots):
    assert [len(snapshot.score(loans()[:0])) for snapshot in snapshots.values()] == [0, 0, 0]


def test_a_surrogate_sends_another_served_class_to_review(snapshots):
    served = [{"prediction": name, "proba_no": None, "proba_yes": None} for name in (None, "yes", "no")]
    verdicts = snapshots["surrogate"].score(columns(*served))
    assert verdicts.prediction.tolist() == ["yes", "yes", "no"]
    assert verdicts.reasons["disagreement"].tolist() == [False, False, True]
    assert verdicts.decision[2] == "review"


@pytest.mark.parametrize("style", ["model", "surrogate"])
def test_a_replay_of_the_fitted_rows_is_never_out_of_distribution(snapshots, style):
    assert not snapshots[style].score(STYLES[style][0]).reasons["out_of_distribution"].any()


def test_only_valid_records_of_the_snapshots_model_version_are_certified(snapshots):
    records = columns({}, {}, {}, {"age": "old"}) | {"model_version": ["v1", "v2", None, "v1"]}
    assert snapshots["certified"].score(records).certified.tolist() == [True, False, False, False]


cells = st.one_of(st.floats(), st.floats(20, 70), st.integers(), st.none(), st.text(max_size=4), st.booleans())
changes = st.dictionaries(st.sampled_from(list(RECORD)), cells | st.lists(cells, max_size=2), max_size=3)


@given(st.sampled_from(list(STYLES)), st.lists(changes, min_size=1, max_size=6))
def test_any_record_gets_the_same_verdict_alone_and_after_a_save_and_load(snapshots, reloaded, style, changed):
    together = snapshots[style].score(columns(*changed))
    assert_same(reloaded[style].score(columns(*changed)), together)
    alone = reduce(add, (snapshots[style].score(columns(change)) for change in changed))
    for field in ("decision", "risk", "reasons", "error"):
        np.testing.assert_equal(getattr(alone, field), getattr(together, field))
    valid = together.decision != "invalid"
    assert np.isfinite([together.risk, *together.measures.values()])[:, valid].all()
    assert (together.risk[together.accepted] <= snapshots[style].manifest.threshold).all()


@pytest.mark.parametrize("style", STYLES)
def test_verdicts_do_not_depend_on_the_batch_size_or_a_save_and_load(snapshots, reloaded, style):
    traffic = loans(4500, seed=1)
    edges = [0, 1, 2, 9, 264, 521, 3000, 4500]
    parts = [reloaded[style].score(traffic[start:stop]) for start, stop in pairwise(edges)]
    assert_same(reduce(add, parts), snapshots[style].score(traffic))
    assert reloaded[style].manifest == snapshots[style].manifest


def test_the_id_depends_on_the_rows_and_options_alone(snapshot):
    frame = loans(300)
    assert fitted(frame).manifest.id == snapshot.manifest.id
    others = fitted(frame, seed=1), fitted(frame, review_rate=0.2), fitted(pd.concat([frame, loans(1, seed=1)]))
    assert snapshot.manifest.id not in {other.manifest.id for other in others}


def with_manifest(files, **fields):
    return files | {"manifest.json": json.dumps(json.loads(files["manifest.json"]) | fields).encode()}


def with_arrays(files, **arrays):
    packed = io.BytesIO()
    np.savez(packed, **dict(np.load(io.BytesIO(files["arrays.npz"]))) | arrays)
    return files | {"arrays.npz": packed.getvalue()}


DAMAGE = {
    "arrays cut short": (lambda files: files | {"arrays.npz": files["arrays.npz"][:-100]}, "is damaged"),
    "empty arrays": (lambda files: files | {"arrays.npz": b""}, "is damaged"),
    "manifest cut short": (lambda files: files | {"manifest.json": files["manifest.json"][:200]}, "is damaged"),
    "another manifest": (lambda files: files | {"manifest.json": b"[]"}, "is damaged"),
    "threshold changed": (lambda files: with_manifest(files, threshold=0.99), "does not match its id"),
    "certificate claimed": (lambda files: with_manifest(files, certified=True), "does not match its id"),
    "array changed": (lambda files: with_arrays(files, **{"3": [0]}), "does not match its id"),
    "pickle": (lambda files: with_arrays(files, extra=np.array([{}])), "Object arrays cannot be loaded"),
    "newer format": (lambda files: with_manifest(files, format=3), "has format 3, and this release reads up to 2"),
    "no arrays": (lambda files: {"manifest.json": files["manifest.json"]}, "not a snapshot.*arrays.npz"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_snapshot_is_refused_with_the_cause(snapshot, tmp_path, kind):
    damage, cause = DAMAGE[kind]
    for name, content in damage(snapshot.files()).items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        reference.load(tmp_path)


def test_a_changed_byte_is_refused_or_changes_nothing(snapshot):
    files, refusals = snapshot.files(), 0
    size = len(files["arrays.npz"])
    headers = [at + 10 for at in range(size) if files["arrays.npz"].startswith(b"\x93NUMPY", at)]
    for at in [*headers, *range(0, 160, 4), *range(size - 120, size, 3), *range(0, size, size // 20)]:
        arrays = bytearray(files["arrays.npz"])
        arrays[at] ^= 0x58
        try:
            loaded = from_files(files["manifest.json"], bytes(arrays), "it")
        except InputError:
            refusals += 1
        else:
            assert loaded.files() == files
    assert refusals > len(headers)


def test_loading_and_scoring_import_no_scikit_learn(snapshots, tmp_path):
    snapshots["surrogate"].save(tmp_path)
    script = (
        "import sys, reference\n"
        "verdicts = reference.load(sys.argv[1]).score([[58.5, 31000, 'Oslo']])\n"
        "print(verdicts.prediction[0], [name for name in ('sklearn', 'pandas', 'duckdb') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "yes []\n"
