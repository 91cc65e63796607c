"""Joins that cannot go wrong in silence, and outcomes that only some predictions can have."""

import json
import time
import uuid
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from harness.histories import rows
from harness.traffic import traffic, write_reference
from monitor.formats import to_record
from monitor.messages.batching import batch_of_records
from monitor.snapshots.refresh.refit import refit
from reference.core import InputError
from tests.one_home.rig import Home

DAY = 86_400
LISTED = "--listed", "yes", "--others", "no", "--after-days", "30"


@pytest.fixture
def home(tmp_path, loans_snapshot):
    home = Home(tmp_path, loans_snapshot, policy={"audit_rate": 0})
    yield home
    home.close()


def served(home, ids, seed=1, days=60):
    """A table of what was served, with its true label."""
    records, truth = traffic(len(ids), seed)
    home.serve([one | {"id": name} for one, name in zip(records, ids, strict=True)], age=days * DAY, reviewed=False)
    columns = {"id": ids, "label": list(truth.values()), "prediction": [one["prediction"] for one in records]}
    return pd.DataFrame(columns).assign(seen=time.time() - days * DAY)


def take(home, table, *flags):
    table.to_csv(path := home.folder / "outcomes.csv", index=False)
    return home.json("outcomes", "import", path, *flags)


def refused(home, cause, table, *flags):
    with pytest.raises(InputError, match=cause):
        take(home, table, *flags)
    assert home.archive.parts("labels") == []


def error_in(*tables):
    return pytest.approx(np.mean(np.concatenate([table.label != table.prediction for table in tables])))


def uuids(count):
    return [str(uuid.uuid5(uuid.NAMESPACE_OID, str(n))) for n in range(count)]


def test_listed_does_not_overrule_a_column_of_labels(home):
    refused(
        home, 'says "no", and --listed would', served(home, list(range(1, 301)))[["id", "label"]], "--listed", "yes"
    )


@pytest.mark.parametrize("flags", [(), LISTED])
def test_ids_in_another_case_are_refused_with_one_of_each_side(home, flags):
    table = served(home, uuids(300)).query("label == 'yes'" if flags else "label == label")
    table["id"] = table.id.mask(table.index % 10 > 0 if flags else table.index >= 0, table.id.str.upper())
    refused(
        home,
        r'ids such as "[-0-9A-F]{36}", which the history writes as "[-0-9a-f]{36}"',
        table[["id", "label"]],
        *flags,
    )


def test_so_are_ids_of_which_none_or_too_few_match(home):
    table = served(home, uuids(300))[["id", "label"]]
    refused(home, 'No id of .* It has "x.*", and the history has "', table.assign(id="x" + table.id))
    refused(home, "Most ids", table.assign(id=table.id.mask(table.index > 30, "x" + table.id), label="yes"), *LISTED)
    assert take(home, table.assign(id="x" + table.id), "--trust-ids")["unmatched"] == 300


def test_numbers_that_match_by_chance_are_refused(home):
    table = served(home, list(range(1, 601)))
    export = table.sample(300, random_state=0).assign(record_id=lambda own: own.id, id=range(1, 301))
    refused(home, "where chance gives .* Check --id-column", export[["id", "label", "record_id"]])
    assert take(home, export, "--id-column", "record_id")["matched"] == 300


def test_dotted_paths_name_the_id_and_the_label_of_a_nested_file(home):
    table = served(home, list(range(1, 101)))
    lines = (json.dumps({"truth": {"data": one.label}, "event": {"id": str(one.id)}}) for one in table.itertuples())
    (path := home.folder / "truth.jsonl").write_text("\n".join(lines))
    with pytest.raises(InputError, match=r'nothing at "event\.key"'):
        home.text("outcomes", "import", path, "--id-column", "event.key", "--label-column", "truth.data")
    home.text("outcomes", "import", path, "--id-column", "event.id", "--label-column", "truth.data")
    assert home.reported().overall.error == error_in(table)


@pytest.mark.parametrize(
    "spell", [lambda at: at, lambda at: at + 20, lambda at: f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d}"]
)
def test_ids_that_repeat_are_joined_by_their_time_or_not_at_all(home, spell):
    ids = [f"customer{n}" for n in range(200)]
    months = served(home, ids, 1, days=80), served(home, ids, 2, days=50)
    assert take(home, months[0], "--dry-run")["ambiguous"] == 200
    both = pd.concat(months).assign(seen=lambda own: own.seen.map(spell))
    assert take(home, both, "--dry-run")["ambiguous"] == 200
    assert take(home, both, "--time", "seen")["matched"] == 400
    assert home.reported().overall.error == error_in(*months)
    assert take(home, both, "--time", "seen")["unchanged"] == 400


def test_a_later_time_means_the_record_before_it_if_there_is_only_one(home):
    first, second = served(home, ["a", "b"], 1, days=80), served(home, ["a"], 2, days=50)
    early, late = (take(home, own.assign(seen=own.seen + 9 * DAY), "--time", "seen") for own in (first, second))
    assert (early["matched"], late["matched"], late["ambiguous"]) == (2, 0, 1)
    coming = pd.concat(
        [first[1:], first[1:].assign(seen=time.time(), label="no" if first.label[1] == "yes" else "yes")]
    )
    assert [take(home, coming, "--time", "seen")[name] for name in ("unchanged", "changed", "unmatched")] == [1, 0, 1]


def test_an_import_can_be_tried_and_taken_back_whole(home):
    table = served(home, uuids(300))
    assert (take(home, table, "--dry-run")["new"], home.archive.parts("labels")) == (300, [])
    right = take(home, table[:200])
    wrong = take(home, table.assign(label="yes")[table.prediction == "yes"], *LISTED)
    assert wrong["changed"] and wrong["presumed"]
    assert [one["id"] for one in home.json("outcomes", "list")] == [right["id"], wrong["id"]]
    home.text("outcomes", "undo", wrong["id"])
    overall = home.reported().overall
    assert (overall.labeled, overall.labeled_error, len(rows(home.archive, "labels"))) == (
        200,
        error_in(table[:200]),
        200,
    )
    with pytest.raises(InputError, match="has no import"):
        home.text("outcomes", "undo", wrong["id"])


def test_a_list_that_has_declined_records_too_needs_no_question(home):
    table = served(home, uuids(600))
    take(home, table[table.label == "yes"][["id"]], *LISTED)
    assert home.reported().overall.error == error_in(table)


@pytest.mark.parametrize("as_list", [True, False])
def test_outcomes_of_approved_cases_say_nothing_of_the_declined(home, as_list):
    table = served(home, uuids(1_000))
    approved = table[table.prediction == "no"]
    if as_list:
        refused(home, "Then pass --outcomes-for no", listed := approved[approved.label == "yes"][["id"]], *LISTED)
    take(home, *((listed, *LISTED, "--outcomes-for", "no") if as_list else (approved,)))
    found, pair = home.reported(), (approved.label, approved.prediction)
    assert (found.known_for, found.complete.records) == (["no"], len(approved))
    assert found.complete.error == pytest.approx(1 - metrics.accuracy_score(*pair))
    assert {own.name: (own.precision, own.recall) for own in found.classes} == {
        "no": (pytest.approx(metrics.precision_score(*pair, pos_label="no")), None),
        "yes": (None, None),
    }
    assert (found.overall.error, found.headline) == (None, None)
    assert 'only for the records predicted "no"' in " ".join(home.text("report").split())


def test_a_refresh_on_them_does_not_worsen_the_risk_of_the_declined(tmp_path, loans_snapshot):
    path = write_reference(tmp_path / "reference.csv", 2_000)
    home = Home(tmp_path, loans_snapshot, policy={"audit_rate": 0}, reference={"path": path})
    table = served(home, uuids(6_000))
    take(home, table.query("prediction == 'no' and label == 'yes'")[["id"]], *LISTED, "--outcomes-for", "no")
    home.upkeep.read_outcomes()
    refreshed = home.store.load(refit(home.settings, path).snapshot)
    home.close()
    records, truth = traffic(6_000, 3)
    declined = [one for one in records if one["prediction"] == "yes"]
    batch = batch_of_records([to_record(one, "") for one in declined], refreshed.manifest.inputs)
    wrong = [truth[one["id"]] == "no" for one in declined]
    before, after = (
        metrics.brier_score_loss(wrong, own.judge_all(batch, batch.valid).risk) for own in (loans_snapshot, refreshed)
    )
    assert after <= before
