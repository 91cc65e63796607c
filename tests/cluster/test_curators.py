"""Several curators on one PostgreSQL."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx
import pytest
from pydantic import SecretStr

from harness.monitors import InMemory, sql
from harness.recordings import Recording
from harness.reviews import Seat, review
from harness.traffic import send, traffic
from monitor.labels import curators, postgres
from monitor.labels.browsing import search
from monitor.labels.curators import Led, Membership
from monitor.labels.database import Database
from monitor.labels.errors import DatabaseUnavailable, DatabaseUnusable
from monitor.labels.intake import Intake
from monitor.service.reading import Reading
from monitor.settings import SnapshotSettings
from monitor.snapshots.store import Store
from monitor.transport.base import Outgoing
from monitor.transport.memory import MemoryTransport
from reference import InputError

pytestmark = pytest.mark.slow


@pytest.fixture
def url(request):
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def database(url):
    with closing(Database(SecretStr(url))) as opened:
        yield opened


def test_all_take_messages_in_and_serve_the_site_and_another_takes_over(tmp_path, loans_snapshot, url):
    transport, settings = (
        MemoryTransport(),
        {"state": {"url": url}, "cases": {"deadline_seconds": 600, "undo_seconds": 0}},
    )
    transport.create_topic("loans.review", 4)
    first, second = (InMemory(tmp_path, loans_snapshot, transport, **settings) for _ in range(2))
    with ExitStack() as leading:
        leading.enter_context(first.running())
        with second.running("curator"):
            first.wait(lambda: first.service.pipeline.membership.count == 2)
            assert [one.metric("curator_leads") for one in (first, second)] == [1, 0]
            records = [one | {"id": f"customer-{at % 150}"} for at, one in enumerate(traffic(300, seed=1)[0])]
            first.process(records)
            reviews = first.read(first.topics.review)
            first.wait(lambda: first.metric("review_queue_records") == len(reviews))
            assert second.metric("review_queue_records") is None

            def take(at):
                seat = Seat((first, second)[at % 2].service.api_address, f"reviewer-{at}")
                return seat, seat.record()

            with ThreadPoolExecutor(12) as pool:
                taken = list(pool.map(take, range(12)))
                assert len({(record["id"], record["digest"]) for _, record in taken}) == 12
                seat, record = taken[1]
                address = (
                    f"http://{second.service.api_address}/v1/decisions/{record['id']}?digest={record['digest']}&wait=60"
                )
                waiting = pool.submit(httpx.get, address, trust_env=False, timeout=90)
                assert seat.post("label", id=record["id"], digest=record["digest"], label="no").json()["sent"]
                assert (waiting.result().json()["answer"], len(first.read(first.topics.labels))) == ("no", 1)

            leading.close()
            second.wait(lambda: second.metric("review_queue_records") == len(reviews) - 1)
            assert (second.metric("curator_leads"), second.metric("role_failures_total")) == (1, 0)
            seat, record = taken[3]
            seat.post("label", id=record["id"], digest=record["digest"], label="yes").raise_for_status()
            second.wait(
                lambda: sum(one["decided_by"] == "reviewer" for one in second.read(second.topics.decisions)) == 2
            )


def test_the_rules_see_one_monitor_in_three_curators_and_give_one_alert_for_one_cause(tmp_path, loans_snapshot, url):
    transport, recording = MemoryTransport(), Recording(tmp_path, minutes=5)
    settings = {"state": {"url": url}, "policy": {"max_error": 0.2}}
    leader, *_ = runs = [InMemory(tmp_path, loans_snapshot, transport, **settings) for _ in range(3)]

    def record(*pages):
        for _ in range(8):
            recording.add(*pages)

    with ExitStack() as stack:
        for run in runs:
            stack.enter_context(run.running("curator"))
        leader.send([review(f"r{at}") for at in range(7)], leader.topics.review)
        leader.wait(lambda: leader.metric("review_queue_records") == 7)
        pages = [run.page() for run in runs]
        record(*pages)
        recording.expect("ALERTS", holds=False)
        for name in ("review_queue_records", "curator_leads"):
            recording.expect(f"sum(hardness_{name}) == {leader.metric(name)}")
        recording.expect("hardness_error_target_ratio != 0.2", holds=False)
        record(pages[0], pages[1])
        recording.expect("ALERTS", holds=False)
    record()
    recording.expect('count(ALERTS{alertstate="firing"}) == 1')
    recording.expect_alert("NoCurator")
    recording.verify()


def test_two_that_read_one_partition_write_each_message_once(database):
    transport = MemoryTransport()
    transport.create_topic("review", 2)
    one, other = (
        Reading(transport, ["review"], Intake(database, "labels"), Membership("loans"), print) for _ in range(2)
    )
    for turn, (ahead, behind) in enumerate([(one, other), (other, one), (one, other)]):
        bodies = (json.dumps(review(f"{turn}-{at}")).encode() for at in range(4))
        transport.sink().deliver([Outgoing("review", None, body, partition=at % 2) for at, body in enumerate(bodies)])
        for reading in (ahead, ahead, behind, behind):
            reading.step(0)
    assert sql(database, "SELECT messages FROM versions") == [(12,)]


def test_a_leader_that_was_paused_can_change_neither_the_database_nor_the_store(
    database, tmp_path, loans_snapshot, monkeypatch
):
    old, new = Membership("loans"), Membership("loans")
    for one in (old, new, old):
        one.renew(database)
    led = Led(database, old.name)
    store = Store(SnapshotSettings(url=str(tmp_path)), led.fence)
    store.publish(loans_snapshot)
    assert ([one.reads(1) for one in (old, new)], new.leads) == ([False, True], False)
    monkeypatch.setattr(curators, "LEASE_SECONDS", 0)
    old.renew(database)  # and then no more
    monkeypatch.undo()
    for one in (new, old):
        one.renew(database)
        for harm in (lambda: led.set_facts(fitted="old"), lambda: store.retire([None])):
            with pytest.raises(DatabaseUnavailable, match="lease"):
                harm()
    assert (new.leads, old.leads, list(store.versions())) == (True, False, [None])


def test_a_writer_that_falls_silent_is_ended_and_its_write_is_undone(url, database, monkeypatch):
    monkeypatch.setattr(postgres, "_EVICT", postgres._EVICT.replace("'8 s'", "'1 s'"))
    with closing(Database(SecretStr(url))) as other, pytest.raises(DatabaseUnavailable), database.write() as db:
        db.exec_driver_sql("INSERT INTO facts VALUES ('half', '1')")
        other.set_facts(whole=1)
    assert (database.fact("half"), database.fact("whole")) == (None, 1)


def test_curators_that_start_at_once_make_one_database(url):
    together = threading.Barrier(3)

    def curator_id(_):
        together.wait()
        with closing(Database(SecretStr(url))) as database:
            return database.fact("curator_id")

    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(curator_id, range(3)))) == 1


def test_any_text_is_stored_and_found_as_it_came(database):
    names = ["a\0b", "a\1\1b", "a\1\2", "A", "é" * 256, "a%"]
    transport = MemoryTransport()
    transport.ensure_topics(["review", "labels"], create=True)
    send(transport.sink(), "review", [review(name, model_version="\U0001f600" * 2_000) for name in names])
    send(transport.sink(), "labels", [{"id": name, "label": name, "note": "\0"} for name in names])
    Reading(transport, ["review", "labels"], Intake(database, "labels"), Membership("loans"), print).step(0)
    with database.read() as db:
        assert [(one.id, one.label) for one, _ in search(db, "", 9)] == [(name, name) for name in sorted(names)]
        assert [one.id for one, _ in search(db, "a\0", 9)] == ["a\0b"]


def test_a_wrong_database_is_named_and_its_password_is_not(url, database):
    Membership("loans").renew(database)
    with pytest.raises(InputError, match='belongs to the monitor "loans"'):
        Membership("cards").renew(database)
    with pytest.raises(DatabaseUnusable, match="does not exist") as refusal:
        Database(SecretStr(f"{url}x"))
    assert "sesame" not in str(refusal.value)
    with pytest.raises(InputError, match="Percent-encode") as refusal:
        Database(SecretStr(url.replace("sesame", "ses%zame")))
    assert "zame" not in str(refusal.value)


def test_a_worker_that_starts_first_gives_the_review_topic_partitions_to_share(tmp_path, loans_snapshot, url):
    with InMemory(tmp_path, loans_snapshot, state={"url": url}).running("worker") as run:
        assert run.transport.partition_count(run.topics.review) == 6
