"""Which versions of the model get a snapshot, and from which rows."""

import time
from collections import Counter

import numpy as np
import pytest

import reference
from harness.monitors import sql, tables
from harness.traffic import as_version, split_traffic, traffic, write_reference, write_two_versions
from monitor.formats import to_record
from monitor.labels.versions import gone_versions
from monitor.messages.record import digest_text, digests_of
from monitor.settings import Settings
from monitor.snapshots.refresh.refit import refit
from monitor.snapshots.refresh.selection import select
from monitor.snapshots.refresh.versions import VersionState
from monitor.snapshots.store import Store
from reference.core.options import Options
from reference.data.rows import labeled_rows
from reference.data.tables.files import read_table
from reference.fitting.fit import fit_table
from reference.measures.evidence import Measures

DAY = 86_400


def chosen(desk, path, **standing):
    rows, roles = labeled_rows(read_table(path), Options())
    return select(rows, roles.schema, desk.database, 100_000, None, state=VersionState(**{"most": 3} | standing))


def ago(days):
    return time.strftime("%FT%TZ", time.gmtime(time.time() - days * DAY))


@pytest.fixture
def path(tmp_path):
    return write_reference(tmp_path / "reference.csv", rows=300, version="v1")


def test_a_shadows_prediction_is_kept_and_one_label_teaches_both_versions(desk, path):
    records, labels = traffic(210, seed=1)
    old, new = as_version(records, "v1"), as_version(records, "v2", worse=True)
    desk.review(old[:100] + new[100:], audit=True, risk=0.1)  # either may come first
    for _ in range(2):  # and a replay adds nothing
        assert desk.review(new[:100] + old[100:], audit=True, risk=0.6).reused_ids == 0
    assert sql(desk.database, "SELECT count(*), min(urgency) FROM records WHERE waiting") == [(210, 0.6)]
    desk.label(*({"id": name, "label": label} for name, label in labels.items()))
    first, second = chosen(desk, path).versions
    assert list(first.rows.ids) == list(second.rows.ids)
    for own, sent in ((first, old), (second, new)):
        assert own.model_version == sent[0]["model_version"]
        assert list(own.rows.records.confidence[300:]) == [max(one["probabilities"].values()) for one in sent[:140]]
        assert [record.probabilities for record, _ in own.held_out] == [one["probabilities"] for one in sent[140:]]
    desk.label({"id": "r0", "erase": True})
    assert sql(desk.database, "SELECT count(*) FROM predictions") == [(2 * 209,)]


def test_another_version_may_take_more_features_but_other_values_are_another_record(desk, loans_snapshot):
    def reused(record):
        schema = loans_snapshot.manifest.inputs
        (digest,) = digests_of([to_record(record, "")], schema, schema, b"")
        return desk.review([record | {"digest": digest_text(digest)}]).reused_ids

    (first, second), _ = traffic(2, seed=1, version="v1")
    more = first | {"model_version": "v2", "features": first["features"] | {"x9": 1}}
    assert [reused(one) for one in (first, second, more)] == [0, 0, 0]
    assert reused(second | {"model_version": "v2", "features": first["features"]}) == 1
    assert reused(more | {"features": more["features"] | {"x9": 2}}) == 1


def test_a_version_collects_labels_until_it_has_enough_and_then_keeps_its_snapshot_with_fewer(desk, path):
    records, labels = traffic(200, seed=1, version="v2")
    desk.review(traffic(400, seed=2, prefix="old", version="v1")[0], audit=True)
    desk.answer(records[:150], labels, audit=True)
    choice = chosen(desk, path, in_use=["v1"]).choice
    assert (choice.fitted, choice.labels_needed) == (["v1"], {"v2": 50})
    assert chosen(desk, path, in_use=["v1", "v2"]).choice.fitted == ["v1", "v2"]
    desk.answer(records[150:], labels, audit=True)
    assert chosen(desk, path, in_use=["v1"]).choice[:4] == (["v1", "v2"], None, [], {})


def test_the_main_version_changes_only_when_another_clearly_outweighs_it(desk, tmp_path):
    path, mains = write_two_versions(tmp_path / "both.csv", 250), ["v1"]
    for seed, share in enumerate([0.1, 0.45, 0.55, 0.45, 0.65, 0.9, 0.4, 0.6]):
        desk.review(split_traffic(400, seed, share, f"r{seed}-")[0], audit=True)
        fitted = chosen(desk, path, in_use=[mains[-1], "v1", "v2"]).choice.fitted
        mains.append(fitted[0])
        assert sorted(fitted) == ["v1", "v2"]
    assert mains == ["v1"] * 6 + ["v2"] * 3


def test_past_the_stated_number_those_in_use_keep_their_places(desk, path):
    for at, version in enumerate(["v2", "v3"]):
        desk.answer(*traffic(200, seed=at, prefix=version, version=version), audit=True)
    for at, (version, count) in enumerate([("v1", 150), ("v2", 30), ("v3", 200)]):
        desk.review(traffic(count, seed=at, prefix=f"new{version}", version=version)[0], audit=True)
    selection = chosen(desk, path, in_use=["v1", "v2"], most=2)
    assert (selection.choice.fitted, selection.choice.crowded_out) == (["v1", "v2"], ["v3"])
    assert "reference.max_versions is 2" in selection.warnings[0]
    assert chosen(desk, path, in_use=["v1", "v2"], most=2, gone=["v2"]).choice.fitted == ["v1", "v3"]


def test_a_file_without_a_version_stays_with_the_first_one_while_a_canary_gets_its_own(desk, tmp_path):
    desk.answer(*traffic(20, seed=1, prefix="a", version="v1"), audit=True)
    desk.answer(*traffic(300, seed=2, prefix="b", version="v2"), audit=True)
    choice = chosen(desk, write_reference(tmp_path / "plain.csv", rows=300)).choice
    assert (choice.fitted, choice.guessed) == ([None, "v2"], "v1")


def test_a_version_has_gone_only_after_both_time_and_traffic_went_on_without_it(desk):
    def gone():
        with desk.database.read() as db:
            return gone_versions(db, DAY)

    desk.review(traffic(5, seed=1, prefix="a", version="v1")[0], scored_at=ago(3))
    desk.review(traffic(200, seed=2, prefix="b", version="v2")[0], scored_at=ago(2.5))
    assert gone() == set()
    desk.review(traffic(5, seed=3, prefix="c", version="v3")[0])
    assert gone() == {"v1"}
    desk.review(traffic(1, seed=4, prefix="d", version="v1")[0])
    assert gone() == set()


def test_a_new_version_in_every_record_cannot_grow_the_list(desk):
    desk.review([record | {"model_version": record["id"]} for record in traffic(500, seed=1)[0]])
    assert sql(desk.database, "SELECT count(*) FROM versions") == [(200,)]


@pytest.mark.slow
@pytest.mark.parametrize("policy", [{}, {"max_error": 0.2}])
def test_what_versions_have_in_common_is_fitted_once_and_held_once(desk, tmp_path, monkeypatch, policy):
    path, fits, fit = write_two_versions(tmp_path / "both.csv"), Counter(), Measures.fit
    desk.answer(*split_traffic(90, seed=1, share=0.3), audit=True)
    monkeypatch.setattr(Measures, "fit", lambda *given, **more: fits.update(["fit"]) or fit(*given, **more))
    settings = Settings(**tables(tmp_path, policy=policy))
    outcome, store = refit(settings, path), Store(settings.snapshots)
    assert (fits.total(), outcome.held, set(store.versions())) == (6, {}, {"v1", "v2"})
    old, apart = (store.load(store.versions()[version]) for version in ("v1", "v2"))
    new = apart.sharing_with([old])
    assert new.scorer.assessor.measures is old.scorer.assessor.measures
    held = {id(array) for array in old.stored.arrays.values()}
    own = [array for name, array in new.stored.arrays.items() if id(array) not in held and name != "outline"]
    assert max(array.size for array in own) <= 500  # the quantiles of a score, or a residual for each row
    assert new.manifest.expected.error > old.manifest.expected.error
    assert new.files()["manifest.json"] == apart.files()["manifest.json"]
    table = read_table(path).columns
    np.testing.assert_array_equal(new.score(table).risk, apart.score(table).risk)


@pytest.mark.slow
def test_each_versions_snapshot_is_the_one_that_fit_gives_for_it(tmp_path):
    path, settings = write_two_versions(tmp_path / "both.csv", 250), Settings(**tables(tmp_path))
    refit(settings, path)
    store, table = Store(settings.snapshots), read_table(path)
    for version, snapshot_id in store.versions().items():
        fit_table(table, Options(model_version=version))[0].save(tmp_path / version)
        assert reference.load(tmp_path / version).manifest.id == snapshot_id


def test_a_damaged_snapshot_that_no_fit_would_replace_is_retired(tmp_path, path, two_snapshots):
    settings = Settings(**tables(tmp_path))
    store, damaged = Store(settings.snapshots), two_snapshots[1].manifest.id
    store.publish(two_snapshots[1])
    (tmp_path / "state" / "snapshots" / damaged / "arrays.npz").write_bytes(b"")
    outcome = refit(settings, path)
    assert store.versions() == {"v1": outcome.snapshot}
    assert f"The damaged snapshot {damaged} is retired, and this one judges its version." in outcome.warnings
