from contextlib import closing

import pytest

from harness.monitors import sql
from harness.traffic import traffic
from monitor.labels.database import Database
from monitor.labels.sqlite import FILE, sole_user
from monitor.settings import StateSettings
from monitor.transport.base import Partition
from reference import InputError
from tests.monitor.conftest import Desk

RECORDS, LABELS = traffic(50, seed=1)
FIRST = RECORDS[0]


on_a_file = pytest.mark.parametrize("new_state", ["sqlite"], indirect=True)


@pytest.fixture
def desk(tmp_path, state):
    with closing(Database(StateSettings(path=tmp_path / "state", **state).place)) as database:
        yield Desk(database)


def contents(desk):
    return [set(sql(desk.database, f"SELECT * FROM {table}")) for table in ("records", "label_log", "facts", "offsets")]


def test_a_replay_changes_nothing(desk):
    messages = [desk.review_message(record) for record in RECORDS]
    messages += [desk.message("labels", {"id": "r0", "label": label}) for label in ("yes", "no", None, "no")]
    desk.intake.write(messages)
    before = contents(desk)
    assert desk.intake.write(messages).labels == {"ignored": 4}
    assert contents(desk) == before


def test_a_label_may_arrive_before_its_record(desk):
    desk.label({"id": "r0", "label": "no"})
    revision = desk.database.fact("revision")
    desk.review(RECORDS[:2])
    assert (desk.waiting, desk.labels) == ({"r1"}, {"r0": "no"})
    assert desk.database.fact("revision") != revision


def test_a_later_label_corrects_or_withdraws_an_earlier_one(desk):
    desk.review([FIRST])
    desk.label({"id": "r0", "label": "no"}, {"id": "r0", "label": 1.0})
    assert (desk.labels, desk.waiting) == ({"r0": "1"}, set())
    assert desk.label({"id": "r0", "label": None}) == {"withdrawn": 1}
    assert (desk.labels, desk.waiting) == ({"r0": None}, {"r0"})


def test_labeled_at_orders_labels_but_a_time_in_the_future_blocks_nothing(desk):
    desk.label({"id": "a", "label": "new", "labeled_at": "2020-01-02T00:00:00Z"})
    desk.label({"id": "a", "label": "old", "labeled_at": "2020-01-01T00:00:00"})
    desk.label({"id": 7, "label": "early", "labeled_at": "2999-01-01T00:00:00Z"}, {"id": "7", "label": "fixed"})
    assert desk.labels == {"a": "new", "7": "fixed"}


@pytest.mark.parametrize(
    "body",
    [b"\xff", b"[]", {"id": "a"}, {"label": "no"}, {"id": "a", "label": ["no"]}, {"id": "a", "label": "x" * 300}],
)
def test_a_bad_label_is_skipped_and_logged_with_its_position(desk, body, caplog):
    assert desk.label(body, {"id": "b", "label": "no"}) == {"invalid": 1, "labeled": 1}
    assert "labels:0:0" in caplog.text
    assert desk.intake.offsets() == {Partition("labels", 0): 2}


@on_a_file
def test_offsets_and_labels_are_stored_together_or_not_at_all(desk):
    sql(desk.database, "CREATE TRIGGER full BEFORE INSERT ON offsets BEGIN SELECT RAISE(ABORT, 'disk full'); END")
    with pytest.raises(InputError, match="disk full"):
        desk.label({"id": "a", "label": "no"})
    assert (desk.labels, desk.intake.offsets()) == ({}, {})


def test_each_record_of_an_id_waits_and_is_labeled_by_itself(desk):
    first, second = (one | {"id": "r0", "digest": digest * 16} for one, digest in zip(RECORDS, "12", strict=False))
    assert (desk.review([first, first]).reused_ids, desk.review([second]).reused_ids) == (0, 1)
    desk.label({"id": "r0", "digest": "2" * 16, "label": "no"}, {"id": "r0", "label": "yes"})
    stored = sql(desk.database, "SELECT digest, waiting, label FROM records WHERE time > 0 ORDER BY seq")
    assert stored == [(int("1" * 16, 16), 1, None), (int("2" * 16, 16), 0, "no")]


def test_an_ambiguous_label_stays_so_when_its_records_are_forgotten_and_its_id_comes_again(desk):
    desk.review([one | {"id": "r0"} for one in RECORDS[:2]], scored_at="2001-01-01T00:00:00Z")
    desk.label({"id": "r0", "label": "no", "reviewer": "reviewer-1"})
    assert desk.prune()["age"] == {"review": 2}
    desk.review([RECORDS[2] | {"id": "r0"}])
    assert desk.waiting == {"r0"}


def test_a_label_that_was_sent_twice_does_not_overtake_its_correction_in_a_replay(desk):
    said = ({"id": "r0", "label": label, "labeled_at": "2026-01-01T00:00:00Z"} for label in ("yes", "yes", "no"))
    messages = [desk.message("labels", one) for one in said]
    for _ in range(2):
        desk.intake.write(messages)
        assert desk.labels == {"r0": "no"}


def test_an_erased_record_is_gone_from_the_file_and_no_replay_brings_it_back(desk, tmp_path):
    record = FIRST | {"id": "PRIVATE-ID", "context": "PRIVATE-NOTE"}
    desk.answer([record], {"PRIVATE-ID": "no"})
    assert desk.label({"id": "PRIVATE-ID", "erase": True}) == {"erased": 1}
    desk.answer([record], {"PRIVATE-ID": "no"})
    assert (desk.labels, desk.waiting) == ({}, set())
    desk.prune()
    assert all(b"PRIVATE" not in path.read_bytes() for path in (tmp_path / "state").glob("*"))


def test_by_age_a_persons_label_goes_only_if_labels_have_a_retention(desk):
    old = {"label": "no", "labeled_at": "2001-01-02T00:00:00Z"}
    desk.review(RECORDS[:11], scored_at="2001-01-01T00:00:00Z")
    desk.label(old | {"id": "r0"}, {"id": "r10", "label": "no"}, old | {"id": "alone"}, old | RECORDS[20])
    desk.label(old | {"id": "signed", "reviewer": "reviewer-1"})
    assert desk.prune(retention_days=30)["age"] == {"review": 9, "unmatched_label": 1}
    assert set(desk.labels) == {"r0", "r10", "r20", "signed"}
    desk.prune(label_retention_days=30)
    assert sql(desk.database, "SELECT id FROM records") == [("r10",)]


def test_by_count_the_longer_queue_gives_way_first_and_a_persons_label_never(desk):
    desk.answer(RECORDS[:10], LABELS)
    desk.review(RECORDS[10:15], audit=True)
    desk.review(RECORDS[15:])
    assert desk.prune(max_records=21)["size"] == {"review": 29}
    assert (len(desk.labels), desk.waiting) == (10, {f"r{at}" for at in (*range(10, 15), *range(44, 50))})
    desk.label({"id": "r10", "label": "no"}, {"id": "nobody", "label": "no"})
    assert desk.prune(max_records=8)["size"] == {"audit": 4, "review": 6, "unmatched_label": 1}
    assert set(desk.labels) == {f"r{at}" for at in range(11)}


@on_a_file
def test_retention_by_size_stops_the_file_growing(desk, tmp_path):
    for turn in range(6):
        desk.review([record | {"id": f"{turn}-{record['id']}", "context": "x" * 20_000} for record in RECORDS])
        desk.prune(max_megabytes=0.5)
    assert (tmp_path / "state" / FILE).stat().st_size < 1.8e6  # the limit, and one turn's megabyte
    assert "5-r49" in desk.waiting


@on_a_file
def test_a_database_from_a_later_release_is_refused(desk, tmp_path):
    sql(desk.database, "PRAGMA user_version = 99")
    with pytest.raises(InputError, match="format 99"):
        Database(tmp_path / "state")


def test_a_second_curator_on_the_same_folder_is_refused(tmp_path):
    with sole_user(tmp_path), pytest.raises(InputError, match="Another curator"), sole_user(tmp_path):
        pass
