"""Cases in which two parts of the monitor could tell different stories."""

import shutil
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from harness.audits import Office
from harness.histories import Remembering, rows
from harness.monitors import sql
from harness.traffic import as_version, traffic
from monitor.cli.upkeep import erase_stored
from monitor.history import upkeep
from monitor.history.archive import today
from monitor.history.views import Views
from monitor.labels import recovery
from monitor.labels.database import Database
from monitor.labels.desk import AnswerInput, Seat
from monitor.labels.retention import prune
from monitor.labels.schema import set_facts
from monitor.labels.sqlite import FILE
from monitor.settings import StateSettings
from reference import InputError
from tests.one_home.rig import Home, name_of

DAY, OTHER = 86_400, {"yes": "no", "no": "yes"}
RELEASED = Path(__file__).parents[1] / "samples" / "release-2"


@pytest.fixture
def home_with(tmp_path, loans_snapshot):
    homes = []
    yield lambda **overrides: homes.append(Home(tmp_path, loans_snapshot, **overrides)) or homes[-1]
    homes[0].close()


@pytest.fixture
def home(home_with):
    return home_with()


def customers(count, ids=100):
    return [one | {"id": f"customer-{at % ids}"} for at, one in enumerate(traffic(count, seed=1)[0])]


def answers(verdicts, is_wrong):
    """Labels as a tool sends them that copies the id and the digest."""
    pairs = zip(verdicts, is_wrong, strict=True)
    return [
        {"id": one["id"], "digest": one["digest"], "label": OTHER[one["prediction"]] if wrong else one["prediction"]}
        for one, wrong in pairs
    ]


def test_errors_on_records_with_a_customers_id_raise_the_alarm(home_with):
    home = home_with(policy={"max_error": 0.05})
    verdicts = home.serve([one for pair in zip(customers(1000), traffic(1000, seed=2)[0], strict=True) for one in pair])
    assert home.metric("review_queue_records") == 2000
    home.tell(*answers(verdicts, np.random.default_rng(0).random(2000) < np.tile([0.25, 0.02], 1000)))
    metric = home.metrics()
    assert (metric("audit_state", state="above_target"), metric("review_queue_records")) == (1, 0)
    assert metric("audited_error_ratio", bound="observed") == pytest.approx(0.135, abs=0.025)


def test_labels_that_could_mean_several_records_are_counted_and_prove_nothing(home_with):
    home = home_with(policy={"max_error": 0.05})
    verdicts = home.serve(customers(600), age=60)
    home.tell(*({"id": one["id"], "label": one["prediction"]} for one in verdicts[:100]))
    metric = home.metrics()
    assert (metric("unused_labels", reason="ambiguous"), metric("audit_state", state="too_few_labels")) == (100, 1)
    assert (home.exported(), "100 labels are not used" in str(home.reported().warnings)) == ({}, True)
    assert home.import_outcomes({("customer-1", None): "no", name_of(verdicts[2]): "no"})["ambiguous"] == 1
    with pytest.raises(InputError, match="add a column `digest`"):
        home.import_outcomes({("customer-1", None): "yes"}, "--others", "no", "--after-days", 0)


def test_with_privacy_a_merge_keeps_every_record_of_an_id_and_the_digest_hides_its_values(home_with):
    home = home_with(privacy={"features": ["job"]})
    for _ in range(2):
        verdicts = home.serve(customers(1000))
    assert upkeep.merge(home.archive, time.time() + 700) == 1
    assert len(rows(home.archive)) == len({one["digest"] for one in verdicts}) == 1000
    home._in_use = home._in_use._replace(secret=b"")  # as one who tries values would have to work it out
    assert home.serve(customers(1))[0]["digest"] != verdicts[0]["digest"]


def test_a_label_on_one_of_two_records_with_one_id_is_that_ones_alone(home):
    first, second = home.serve(customers(2, ids=1))
    home.correct(name_of(second), "yes")
    assert home.exported() == home.fitted() == {name_of(second): "yes"}
    assert {one["digest"]: one["label"] for one in home.json("explain", "customer-0")["verdicts"]} == {
        first["digest"]: None,
        second["digest"]: "yes",
    }


def test_a_label_by_id_alone_stays_with_its_record_when_the_id_comes_again(home):
    earlier, later = customers(2, ids=1)
    (first,) = home.serve([earlier], age=60)
    home.tell({"id": "customer-0", "label": "yes"})
    home.serve([later], age=-1)
    assert (home.exported(), home.on_the_site(name_of(first))) == ({name_of(first): "yes"}, "yes")


def test_a_replay_with_its_keys_in_another_order_counts_once(home):
    bodies = traffic(50, seed=1)[0]
    home.serve(bodies)
    home.serve([one | {"features": dict(reversed(one["features"].items()))} for one in bodies])
    assert home.reported().overall.records == home.metric("review_queue_records") == 50


@pytest.mark.parametrize("later", ["no", None])
def test_of_two_labels_with_one_time_the_later_stands_everywhere(home, later):
    (verdict,) = home.serve(traffic(1, seed=1)[0])
    for label in ("yes", later):
        home.tell({"id": "r0", "label": label, "labeled_at": "2026-01-31T14:00:00Z"})
        home.upkeep.hand_labels_over()
    assert home.exported().get(name_of(verdict)) == home.json("explain", "r0")["label"] == later
    assert home.on_the_site(name_of(verdict)) == later


def test_an_import_over_a_leads_label_and_a_withdrawal_that_kafka_has_not_seen_show_everywhere(home):
    overruled, withdrawn = map(name_of, home.serve(traffic(2, seed=1)[0]))
    for name in (overruled, withdrawn):
        home.correct(name, "yes")
    home.upkeep.hand_labels_over()
    home.correct(withdrawn, None)
    home.import_outcomes({("r0", None): "no"})
    assert (home.exported(), home.read(home.topics.labels)) == ({overruled: "no"}, [])
    home.upkeep.read_outcomes()
    assert (home.fitted(), home.on_the_site(overruled), home.on_the_site(withdrawn)) == ({overruled: "no"}, "no", None)


def test_a_new_class_is_an_error_in_the_metrics_and_in_the_report(home):
    verdicts = home.serve(traffic(600, seed=1)[0])
    home.tell(
        *({"id": one["id"], "label": one["prediction"] if at % 5 else "maybe"} for at, one in enumerate(verdicts))
    )
    home.upkeep.hand_labels_over()
    home.upkeep.read_outcomes()
    metric = home.metrics()
    assert home.reported().overall.error == metric("realised_error_ratio", records="all", bound="observed") == 0.2
    assert metric("corrected_error_ratio", records="all", bound="estimate") == pytest.approx(0.2, abs=0.01)


def test_unreviewed_records_are_not_among_the_accepted_in_either_figure(home):
    bodies, labels = traffic(4500, seed=1)
    verdicts = home.serve([one for one in bodies if max(one["probabilities"].values()) < 0.8])
    assert sum(one["decision"] == "unreviewed" for one in verdicts) > 20
    home.tell(*({"id": one["id"], "label": labels[one["id"]]} for one in verdicts))
    home.upkeep.hand_labels_over()
    home.upkeep.read_outcomes()
    metric, accepted = home.metrics(), [one for one in verdicts if one["decision"] == "accept"]
    figures = [
        home.reported().overall.accepted_error,
        metric("realised_error_ratio", records="accepted", bound="observed"),
        metric("audited_error_ratio", bound="observed"),
    ]
    assert figures == pytest.approx([np.mean([one["prediction"] != labels[one["id"]] for one in accepted])] * 3)


def test_a_shadows_errors_count_only_for_its_own_version(home):
    bodies, labels = traffic(750, seed=1)
    home.serve(served := as_version(bodies, "v1"))
    home.serve(as_version(bodies[:600], "v2", worse=True))
    home.tell(*({"id": name, "label": label} for name, label in labels.items()))
    error, report = np.mean([one["prediction"] != labels[one["id"]] for one in served]), home.reported("model_version")
    assert (report.overall.records, report.overall.error) == (750, pytest.approx(error))
    assert {one.value: (one.records, one.error > error + 0.02) for one in report.by.groups} == {
        "v1": (750, False),
        "v2": (600, True),
    }
    assert home.metric("corrected_error_ratio", records="all", bound="estimate") == pytest.approx(error, abs=0.01)


def test_in_a_backlog_versions_are_compared_by_their_records_own_time(home):
    vars(home.settings.history)["keep_days"] = None  # so that the verdict comes from the curator's audits
    for day, version, error in [(6, "v1", 0.02), (5, "v1", 0.02), (4, "v2", 0.4), (3, "v2", 0.4)]:
        verdicts = home.serve(traffic(200, day, f"{day}-", version=version)[0], age=day * DAY)
        home.tell(*answers(verdicts, np.random.default_rng(day).random(200) < error))
    vars(home.settings.reference)["retire_after_seconds"] = 30 * DAY
    assert home.metric("canary_verdict", verdict="too_early") == 1


def test_a_rebuild_during_an_alarm_keeps_the_alarm(home_with):
    home = home_with(policy={"max_error": 0.05})
    for seed, count, error, age in [(1, 2500, 0.0, 7200), (2, 500, 0.3, 0)]:
        verdicts = home.serve(traffic(count, seed, f"{seed}-")[0], age=age)
        home.tell(*answers(verdicts, np.random.default_rng(seed).random(count) < error))
    assert home.metric("audit_state", state="above_target") == 1
    sql(home.database, "DELETE FROM predictions WHERE id LIKE '1-%'")  # as damaged pages lose them
    home.close()
    recovery.rebuild(home.database.folder, None)
    home.open()
    home.take_in()
    assert sql(home.database, "SELECT count(label) FROM records WHERE time") == [(3000,)]
    assert home.metric("audit_state", state="above_target") == 1


def test_the_riskiest_record_comes_first_though_it_is_an_audit_and_passes_no_other_over(tmp_path, monkeypatch):
    monkeypatch.setattr("monitor.labels.queue.AUDIT_SHARE", 0)
    with Office(tmp_path) as office:
        office.serve(np.zeros(50, bool), 0.5, "review", audit_rate=0, age=3 * DAY)
        office.audit(99, 0.0, age=3 * DAY)
        (riskiest,), _ = office.serve([True], 0.99, "review", age=3 * DAY)
        office.label(office.audit(1, 0.0))
        assert office.drop_audits() == 100
        office.work(1)
        assert sql(office.database, "SELECT id, asked FROM records WHERE label = 'yes'") == [(riskiest, 0)]
        assert sql(office.database, "SELECT count(*) FROM records WHERE asked") == [(1,)]


def test_pruning_spares_a_record_that_was_answered_after_it_was_chosen(home):
    home.serve(traffic(30, seed=1)[0])
    steps, seat = prune(home.database, StateSettings(max_records=1), time.time(), step=1), Seat("first", "first")
    next(steps)
    for _ in range(5):
        home.desk.answer(seat, home.desk.take(seat).key, AnswerInput("label", "no"))
    list(steps)
    assert sql(home.database, "SELECT count(time), count(label) FROM records") == [(5, 5)]


def test_labels_that_wait_for_the_history_push_no_record_out_of_the_queue(home):
    home.serve(traffic(30, seed=1)[0])
    home.tell(*({"id": f"other{at}", "label": "no"} for at in range(100)))
    list(prune(home.database, StateSettings(max_records=40), time.time()))
    assert sql(home.database, "SELECT sum(waiting), count(label) FROM records") == [(30, 100)]


def test_a_second_writer_waits_for_the_first(tmp_path):
    with closing(Database(tmp_path)) as curator, closing(Database(tmp_path)) as refit:
        second = threading.Thread(target=refit.set_facts, kwargs={"turn": 2})
        with curator.write() as db:
            second.start()
            second.join(0.3)
            assert second.is_alive()
            set_facts(db, turn=1)
        second.join()
        assert curator.fact("turn") == 2


def test_a_query_outlives_a_merge_and_the_replaced_files_go_later(home):
    def work(query):
        views = Views(query, ())
        home.serve(traffic(10, seed=3, prefix=f"{time.time()}")[0])
        assert upkeep.merge(home.archive, time.time() + 700) == 1
        return query.rows(f"SELECT count(DISTINCT features) FROM {views.rows}")

    for seed in (1, 2):
        home.serve(traffic(10, seed, f"{seed}-")[0])
    assert (home.archive.query(work), len(rows(home.archive))) == ([(20,)], 30)
    upkeep.merge(home.archive, time.time() + upkeep.GRACE_SECONDS + 1)
    assert len(list(Path(home.settings.history.url).glob("v1/verdicts/*/*"))) == 1


@pytest.mark.parametrize("first", [True, False])
def test_a_column_that_a_later_release_added_survives_a_merge(home, first):
    home.serve(traffic(5, seed=1)[0])
    (part,) = home.archive.parts("verdicts")
    table = home.archive.query(lambda query: query.table(f"FROM {query.source('verdicts', [part])}"))
    table = table.drop(["filename", "file_row_number"]).set_column(0, "id", pa.array(list("abcde")))
    home.archive.add("verdicts", today(), table.append_column("mood", pa.array(["good"] * 5)))
    if first:
        home.serve(traffic(5, seed=2, prefix="later")[0])
        home.archive.files.remove(part.name)
    upkeep.merge(home.archive, time.time() + 700)
    assert sorted(str(row["mood"]) for row in rows(home.archive)) == ["None"] * 5 + ["good"] * 5


def test_a_report_outlives_a_damaged_database_and_says_what_it_may_lack(home, caplog):
    home.serve(traffic(5, seed=1)[0])
    home.close()
    (home.database.folder / FILE).write_bytes(b"no database" * 100)
    assert (home.reported().overall.records, "newest labels may be missing" in caplog.text) == (5, True)


def test_an_import_brings_no_erased_id_back(home):
    home.serve(traffic(2, seed=1)[0])
    home.tell({"id": "r0", "erase": True})
    home.upkeep.erase()
    home.import_outcomes({("r0", None): "no", ("r1", None): "no"})
    assert [row["id"] for row in rows(home.archive, "labels")] == ["r1"]


def test_an_erasure_that_a_damaged_file_of_the_history_stops_is_an_error(home):
    home.serve(traffic(2, seed=1)[0])
    home.archive.files.write(home.archive.parts("verdicts")[0].name, b"damaged")
    with pytest.raises(InputError, match=r"(?s)not complete.*the history"):
        erase_stored(home.settings, ["r0"])


@pytest.fixture
def released(tmp_path):
    shutil.copytree(RELEASED / "state", tmp_path / "state")
    shutil.copytree(RELEASED / "history", tmp_path / "state" / "history")
    return Remembering(tmp_path, history={"keep_days": 100_000})


def test_an_export_beside_an_earlier_releases_curator_leaves_its_database_alone(released, tmp_path):
    before = (tmp_path / "state" / FILE).read_bytes()
    assert "Wrote 2" in released.text("labels", "export", "--out", tmp_path / "out.csv")
    with pytest.raises(InputError, match="earlier release"):
        released.store.activate(released.store.active(), pin=False)
        released.text("snapshots", "rebaseline")
    assert (tmp_path / "state" / FILE).read_bytes() == before


def test_an_earlier_releases_history_and_database_that_disagree_are_merged_by_the_one_rule(released, tmp_path):
    with closing(sqlite3.connect(tmp_path / "state" / FILE)) as db, db:
        found = db.execute("SELECT id, label, labeled_at FROM labels JOIN records USING (id) WHERE label NOT NULL")
        (overruled, was, _), (withdrawn, _, at), *_ = found.fetchall()
        # In the same instant as its label, and never handed to the history.
        db.execute("UPDATE answers SET stands = 0 WHERE id = ?", [withdrawn])
        db.execute(
            "INSERT INTO answers (id, kind, reviewer, at, via, stands) VALUES (?, 'withdrawal', '', ?, 'topic', 1)",
            (withdrawn, at),
        )
        db.execute("UPDATE labels SET label = NULL WHERE id = ?", [withdrawn])
    outcome = {"id": [overruled], "label": [OTHER[was]], "source": ["import"]}
    released.archive.add(
        "labels", today(), pa.table(outcome | {"labeled_at": pa.array([0], pa.timestamp("us", "UTC"))})
    )
    with closing(Home(tmp_path, released.store.load(released.store.active()), history={"keep_days": 100_000})) as home:
        home.upkeep.hand_labels_over()
        home.upkeep.read_outcomes()
        exported = {name: label for (name, _), label in home.exported().items()}
        for name, label in ((overruled, OTHER[was]), (withdrawn, None)):
            assert home.on_the_site((name, "")) == exported.get(name) == home.json("explain", name)["label"] == label
