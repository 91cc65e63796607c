"""What a refresh fits on, and when its candidate is promoted."""

from collections import Counter

import numpy as np
import pytest

from harness.monitors import InMemory, tables
from harness.traffic import traffic, write_reference, write_table
from monitor.formats import to_record
from monitor.settings import Settings
from monitor.snapshots.refresh.promotion import objection
from monitor.snapshots.refresh.refit import refit
from monitor.snapshots.refresh.selection import select
from monitor.snapshots.store import Store
from reference import InputError
from reference.core.options import Options
from reference.data.rows import labeled_rows
from reference.data.tables.files import read_table
from reference.fitting.fit import fit_table


def selection(desk, path, most=100_000, classes=()):
    rows, roles = labeled_rows(read_table(path), Options())
    return select(rows, roles.schema, desk.database, most, None, classes)


def refreshed(path, **overrides):
    settings = Settings(**tables(path.parent, **overrides))
    outcome = refit(settings, path)
    return outcome, Store(settings.snapshots).load(outcome.snapshot)


def names(snapshot):
    return {name.decode() for name in snapshot.scorer.row_names}


@pytest.fixture
def path(tmp_path):
    return write_reference(tmp_path / "reference.csv", rows=300)


def test_only_the_file_and_the_audit_count_as_random(desk, path):
    desk.answer(*traffic(20, seed=1, prefix="audit"), audit=True)
    desk.answer(*traffic(30, seed=2, prefix="review"))
    records, labels = traffic(5, seed=3, prefix="direct")
    desk.label(*(record | {"label": labels[record["id"]]} for record in records))
    rows = selection(desk, path).main.rows
    kinds = Counter((name.rstrip("0123456789"), random) for name, random in zip(rows.ids, rows.sampled, strict=True))
    assert kinds == {("ref0-", True): 300, ("audit", True): 20, ("review", False): 30, ("direct", False): 5}


def test_withdrawn_withheld_ambiguous_and_misshapen_records_are_left_out(desk, path):
    (withdrawn, withheld, reused, misshapen, array), labels = traffic(5, seed=1)
    array |= {"feature_names": list(array["features"]), "features": list(array["features"].values())}
    desk.answer(
        [withdrawn, withheld | {"withheld": ["features"]}, reused, misshapen | {"features": [1]}, array], labels
    )
    desk.label({"id": "r0", "label": None})
    desk.review([withdrawn | {"id": "r2"}], scored_at="2020-01-01T00:00:00Z")
    chosen = selection(desk, path)
    assert (list(chosen.main.rows.ids[300:]), chosen.unused["unusable"]) == (["r4"], 2)


def test_the_size_limit_favours_recent_rows_and_keeps_every_class(desk, path):
    desk.label(traffic(1, seed=9, prefix="rare")[0][0] | {"label": "maybe", "labeled_at": "2001-01-01T00:00:00Z"})
    desk.answer(*traffic(1000, seed=1))
    rows = selection(desk, path, most=400, classes=["maybe"]).main.rows
    assert len(rows) == 400
    assert {"rare0", *(f"r{at}" for at in range(850, 1000))} <= set(rows.ids)
    assert "r500" not in rows.ids
    assert rows.sampled.sum() == 200  # reviews, however many, leave room for the rows that set thresholds


def test_the_newest_audit_labels_are_held_out_for_the_gate(desk, path):
    desk.answer(*traffic(240, seed=1), audit=True)
    chosen = selection(desk, path)
    assert [record.id for record, _ in chosen.main.held_out] == [f"r{at}" for at in range(160, 240)]
    assert list(chosen.main.rows.ids[300:]) == [f"r{at}" for at in range(160)]


def test_a_new_class_is_taken_in_and_an_erased_row_is_left_out(desk, path):
    records, _ = traffic(30, seed=1, shift=4)
    desk.answer(records, dict.fromkeys((record["id"] for record in records), "maybe"))
    desk.label({"id": "r3", "erase": True}, {"id": "ref0-7", "erase": True})
    _, snapshot = refreshed(path)
    assert snapshot.manifest.classes == ["maybe", "no", "yes"]
    assert len(names(snapshot)) == 328
    assert not names(snapshot) & {"r3", "ref0-7"}


def test_labels_that_were_not_sampled_at_random_certify_nothing(desk, path):
    policy = {"max_error": 0.05}
    _, before = refreshed(path, policy=policy)
    records, _ = traffic(1500, seed=1)
    desk.answer(records, {record["id"]: record["prediction"] for record in records})  # flattering, and not random
    _, after = refreshed(path, policy=policy)
    assert after.manifest.rows == before.manifest.rows + 1500
    assert after.manifest.certificate.calibration_rows == before.manifest.certificate.calibration_rows


def test_the_threshold_follows_recent_audits_only_once_they_are_labeled(desk, path):
    records, labels = traffic(4000, seed=1)
    harder = [record for record in records if max(record["probabilities"].values()) < 0.8]

    def reviewed(snapshot):
        rest = harder[600:]
        outputs = {name: [record["probabilities"][name] for record in rest] for name in ("no", "yes")}
        return 1 - snapshot.score([list(r["features"].values()) for r in rest], probabilities=outputs).accepted.mean()

    assert reviewed(refreshed(path)[1]) > 0.17
    desk.review(harder[:600], audit=True)
    assert reviewed(refreshed(path)[1]) > 0.17
    desk.label(*({"id": record["id"], "label": labels[record["id"]]} for record in harder[:600]))
    assert reviewed(refreshed(path)[1]) == pytest.approx(0.1, abs=0.04)


def test_after_a_redeploy_old_rows_are_neighbours_and_only_new_outputs_calibrate(desk, tmp_path):
    path = write_reference(tmp_path / "reference.csv", rows=400, version="v1")
    records, labels = traffic(450, seed=1, version="v2")
    for record in records:  # the new model is the old one, upside down
        shares = dict(zip(record["probabilities"], reversed(record["probabilities"].values()), strict=True))
        record |= {"probabilities": shares, "prediction": max(shares, key=shares.get)}
    desk.answer(records[:100], labels, audit=True)
    manifest = refreshed(path)[1].manifest
    assert (manifest.model_version, manifest.rows, manifest.expected.error < 0.25) == ("v1", 500, True)
    desk.answer(records[100:], labels, audit=True)
    outcome, snapshot = refreshed(path)
    assert (snapshot.manifest.model_version, snapshot.manifest.expected.error > 0.75) == ("v2", True)
    assert "ref0-0" in names(snapshot)
    assert outcome.held_back is None


def test_a_candidate_that_ranks_errors_worse_is_kept_but_not_activated(desk, tmp_path):
    records, labels = traffic(1500, seed=0, prefix="ref")
    path = write_table(tmp_path / "reference.csv", records, labels)
    first, _ = refreshed(path)
    write_table(path, records, {name: "no" if label == "yes" else "yes" for name, label in labels.items()})
    desk.answer(*traffic(600, seed=1), audit=True)
    second, _ = refreshed(path)
    store = Store(Settings(**tables(tmp_path)).snapshots)
    assert "significantly worse on the newest 200 audit labels" in second.held_back
    assert (store.active(), store.published()[0].held_back) == (first.snapshot, second.held_back)


def test_an_equally_good_candidate_or_too_few_labels_raise_no_objection(path, tmp_path, loans_snapshot):
    records, labels = traffic(300, seed=1)
    held_out = [(to_record(record, ""), labels[record["id"]]) for record in records]
    other, _ = fit_table(read_table(write_reference(path, rows=2000, seed=2)), Options())
    assert objection(other, loans_snapshot, held_out) is None
    known, truth = traffic(300, seed=3)
    flipped = {name: "no" if label == "yes" else "yes" for name, label in truth.items()}
    bad, _ = fit_table(read_table(write_table(path, known, flipped)), Options())
    assert objection(bad, loans_snapshot, held_out)
    assert objection(bad, loans_snapshot, held_out[:40]) is None


def test_a_new_feature_is_incompatible_but_rearranged_columns_keep_the_array_order(desk, path):
    _, first = refreshed(path)
    records, labels = traffic(300, seed=1)
    write_table(path, [record | {"features": dict(reversed(record["features"].items()))} for record in records], labels)
    outcome, second = refreshed(path)
    assert (outcome.held_back, second.manifest.inputs.positions) == (None, first.manifest.inputs.positions)
    extra = np.random.default_rng(0).random(300)
    write_table(
        path, [r | {"features": r["features"] | {"new": x}} for r, x in zip(records, extra, strict=True)], labels
    )
    assert "needs the new feature 'new'" in refreshed(path)[0].held_back


def test_manual_promotion_activates_only_the_first_snapshot(desk, path):
    manual = {"promotion": "manual"}
    assert refreshed(path, snapshots=manual)[0].held_back is None
    assert refreshed(write_reference(path, rows=300, seed=1), snapshots=manual)[0].held_back == "promotion is manual"


def test_a_store_that_another_curator_owns_is_refused(path, tmp_path):
    Store(Settings(**tables(tmp_path)).snapshots).claim("another")
    with pytest.raises(InputError, match="belongs to another curator"):
        refreshed(path)


def test_the_settings_drop_noise_and_add_meta_estimates_to_verdicts_and_histograms(tmp_path):
    records, labels = traffic(400, seed=0)
    clearest = max(records, key=lambda record: record["probabilities"]["yes"])["id"]
    path = write_table(tmp_path / "reference.csv", records, labels | {clearest: "no"})
    _, snapshot = refreshed(path, reference={"drop_noise": True, "meta_models": True})
    assert clearest not in names(snapshot)
    assert len(names(snapshot)) > 380
    with InMemory(tmp_path).running("worker") as run:
        run.process(traffic(50, seed=1)[0])
        estimates = [verdict["measures"]["meta_kdn"] for verdict in run.read(run.topics.verdicts)]
        assert 0 < sum(estimates) == pytest.approx(run.metric("measure_sum", measure="meta_kdn"))


def test_a_row_whose_id_was_exported_as_a_float_is_erased_under_either_spelling(desk, path):
    records, labels = traffic(50, seed=0, prefix="")
    write_table(path, [r | {"id": f"{r['id']}.0"} for r in records], {f"{n}.0": label for n, label in labels.items()})
    desk.label({"id": 12, "erase": True}, {"id": "13.0", "erase": True})
    assert {f"{name}.0" for name in labels} - set(selection(desk, path).main.rows.ids) == {"12.0", "13.0"}


def test_a_label_with_features_and_no_outputs_changes_only_the_label_of_the_files_row(desk, path):
    (record, *_), _ = traffic(300, seed=0, prefix="ref0-")
    desk.label({"id": record["id"], "features": record["features"], "label": "maybe"})
    rows = selection(desk, path, classes=["maybe"]).main.rows
    assert (len(rows), rows.labels[0], rows.records.predictions[0]) == (300, "maybe", record["prediction"])


def test_a_few_labels_picked_out_of_the_audit_are_fitted_but_are_no_random_sample(desk, path):
    records, labels = traffic(1000, seed=1)
    desk.review(records, audit=True)
    desk.label(*({"id": name, "label": labels[name]} for name in list(labels)[::20]))
    chosen = selection(desk, path)
    assert (len(chosen.main.rows), chosen.main.rows.sampled.sum(), len(chosen.main.skipped.rows)) == (350, 300, 0)


def test_a_skipped_audit_counts_against_the_certificate_even_after_it_is_forgotten(desk, path):
    records, labels = traffic(100, seed=1)
    desk.review(records, audit=True)
    desk.label(*({"id": name, "label": label} for at, (name, label) in enumerate(labels.items()) if at % 10 != 3))
    skipped = selection(desk, path).main.skipped
    assert len(skipped.rows) >= 8
    desk.prune(max_records=90)
    assert (selection(desk, path).main.skipped.forgotten, skipped.forgotten) == (len(skipped.rows), 0)
