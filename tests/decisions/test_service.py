"""Cases through whole services, asked as an application asks."""

import asyncio
import contextlib
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import httpx
import numpy as np
import pytest

from deploy.kafka.broker import free_ports
from harness.monitors import InMemory, sql
from harness.reviews import Seat
from harness.traffic import traffic
from monitor.client import AsyncClient, Client
from monitor.labels import recovery
from monitor.settings import Settings
from monitor.transport.base import TransportError
from monitor.web.classes import Classes

CASES = {"deadline_seconds": 600, "fallback": "no", "undo_seconds": 0.2}
BASE = traffic(1, seed=1)[0][0]


def doubtful(name, seed=0, **more):
    features = BASE["features"] | {"x0": 0.01 * seed, "x1": 0.01, "x2": -1.2}
    return {"id": name, "features": features, "prediction": "yes", "probabilities": {"yes": 0.501, "no": 0.499}} | more


def sure(name):
    features = BASE["features"] | {"x0": 1.5, "x1": -1.5, "x2": 1}
    return {"id": name, "features": features, "prediction": "yes", "probabilities": {"yes": 0.998, "no": 0.002}}


def soon(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


def decided(run, count):
    run.wait(lambda: len({one["id"] for one in run.read(run.topics.decisions)}) >= count)
    return {one["id"]: (one["answer"], one["decided_by"], one["reason"]) for one in run.read(run.topics.decisions)}


def answer_next(run, label="yes"):
    seat = Seat(run.service.api_address)
    record = run.wait(seat.record)
    seat.post("label", id=record["id"], digest=record["digest"], label=label).raise_for_status()
    return record


def get(run, path):
    return httpx.get(f"http://{run.service.api_address}/{path}", trust_env=False, timeout=60)


@pytest.fixture
def monitor(tmp_path, loans_snapshot):
    return InMemory(tmp_path, loans_snapshot, cases=CASES, policy={"audit_rate": 0}, review={"second_opinion_rate": 0})


@pytest.fixture
def run(monitor):
    with monitor.running() as run, Client(f"http://{run.service.api_address}", timeout=30) as run.client:
        yield run


def test_each_kind_of_record_gets_its_decision(run):
    invalid = doubtful("invalid", features={"x0": "about 5"})
    no_id = {key: value for key, value in sure("").items() if key != "id"}
    run.process([sure("sure"), doubtful("late", 1, deadline=soon(-1)), invalid, no_id])
    assert decided(run, 2) == {"sure": ("yes", "model", None), "late": ("no", "fallback", "deadline")}
    run.wait(lambda: sql(run.service.pipeline.database, "SELECT 1 FROM records WHERE id = 'invalid' AND priority"))
    assert answer_next(run)["id"] == "invalid"
    assert decided(run, 3)["invalid"] == ("yes", "reviewer", None)
    assert [message.key for message in run.transport.messages(run.topics.decisions)][-1] == b"invalid"
    run.wait(lambda: run.metric("decisions_total") == 3 and run.metric("open_cases") == 0)
    assert (run.metric("decisions_total", decided_by="fallback"), run.metric("case_duration_seconds_count")) == (1, 2)
    assert "1 got no answer from a reviewer" in get(run, "team").text


def test_a_record_over_the_budget_falls_back_at_once(tmp_path, loans_snapshot):
    with InMemory(tmp_path, loans_snapshot, cases=CASES, policy={"max_review_rate": 0.01}).running() as run:
        run.process(traffic(2_000, seed=2)[0])
        verdicts = Counter(one["decision"] for one in run.read(run.topics.verdicts))
        found = Counter(own[1:] for own in decided(run, 2_000 - verdicts["review"]).values())
    assert verdicts["unreviewed"] > 50
    assert found == {("model", None): verdicts["accept"], ("fallback", "unreviewed"): verdicts["unreviewed"]}


def test_asking_a_moment_after_the_verdict_and_asking_again_later(run):
    name = "order/7 ?é.."
    assert (run.client.check(doubtful(name)).decision, run.client.decision(name)) == ("review", None)
    assert run.client.check(sure("sure")).accepted
    for other in ("sure", "never seen"):
        with pytest.raises(LookupError, match="no case"):
            run.client.decision(other)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(run.client.decision, name, wait=60)
        record = answer_next(run, "no")
    assert (waiting.result().answer, waiting.result().decided_by) == ("no", "reviewer")
    assert run.client.check(doubtful(name)).decided == waiting.result()
    assert run.client.answer(doubtful(name), wait=0) == "no"
    assert "changes its label, and not that decision" in Seat(run.service.api_address).post("undo").json()["decided"]
    assert "and not that decision" in get(run, "record?" + str(httpx.QueryParams(id=record["id"]))).text


def test_a_returning_id_gets_a_decision_for_each_of_its_records(run):
    first, second = (run.client.check(doubtful("customer", at, deadline=soon(at * 500 - 1))) for at in (0, 1))
    assert run.client.decision("customer", digest=first.digest, wait=30).reason == "deadline"
    assert run.client.decision("customer", digest=second.digest) is None
    assert get(run, "v1/decisions/customer").status_code == 202


def test_150_retries_are_one_task_with_one_answer(run):
    run.process([doubtful(f"try-{at % 140}") for at in range(150)])
    run.wait(lambda: len(sql(run.service.pipeline.database, "SELECT 1 FROM decisions WHERE task")) == 140)
    assert run.metric("records_total", decision="unreviewed")  # they are more than the budget allows
    answer_next(run)
    assert Seat(run.service.api_address).record() is None
    assert set(decided(run, 140).values()) == {("yes", "reviewer", None)}


def test_erasing_an_open_case_tells_whoever_waits_and_then_forgets_it(run):
    run.client.check(doubtful("a"))
    assert run.client.decision("a") is None
    run.send([{"id": "a", "erase": True}], run.topics.labels)
    assert decided(run, 1) == {"a": ("no", "fallback", "erased")}
    run.wait(lambda: not sql(run.service.pipeline.database, "SELECT 1 FROM decisions"))


@pytest.mark.parametrize("loss", ["restart", "restored", "deleted"])
@pytest.mark.slow
def test_deadlines_hold_and_decisions_stay_through(monitor, tmp_path, loss):
    folder = monitor.settings.state.path
    with monitor.running() as run:
        run.process([doubtful("answered")])
        run.wait(lambda: run.metric("open_cases"))
        recovery.back_up(folder, tmp_path / "backup")
        answer_next(run)
        before, curator = decided(run, 1), run.service.pipeline.database.fact("curator_id")
        first = run.read(run.topics.decisions)
        run.send([{"id": "answered", "label": "no"}], run.topics.labels)
    with monitor.running("worker") as run:
        run.process([doubtful("waits", 1, deadline=soon(0.5))])
    if loss == "restored":
        recovery.restore(folder, tmp_path / "backup", curator)
    elif loss == "deleted":
        for file in folder.glob("*.sqlite*"):
            file.unlink()
        recovery.rebuild(folder, curator)
    with monitor.running() as run:
        assert decided(run, 2) == before | {"waits": ("no", "fallback", "deadline")}
        assert get(run, "v1/decisions/answered").json() == first[0]
    assert all(one == first[0] for one in run.read(run.topics.decisions) if one["id"] == "answered")


def test_a_worker_apart_from_the_curator_passes_the_question_on(monitor, tmp_path):
    other = InMemory(tmp_path, None, monitor.transport, cases=CASES, policy={"audit_rate": 0})
    with other.running("worker") as worker, Client(f"http://{worker.service.api_address}", timeout=30) as client:
        assert get(worker, "v1/decisions/a").status_code == 503
        with monitor.running("curator") as curator:
            worker.wait(lambda: get(worker, "v1/decisions/a").status_code == 404)
            client.check(doubtful("a"))
            assert get(worker, "v1/decisions/a").status_code == 202
            answer_next(curator, "no")
            decision = client.decision("a", wait=60)
            assert decision.answer == "no"
            assert worker.wait(lambda: client.check(doubtful("a")).decided) == decision
        assert (client.decision("a"), client.check(sure("b")).accepted) == (None, True)


def test_without_cases_there_are_no_new_topics_series_or_routes(tmp_path, loans_snapshot):
    with InMemory(tmp_path, loans_snapshot).running() as run:
        run.process([doubtful("a", deadline=soon(-5)), doubtful("invalid", features={"x0": "about 5"})])
        assert [one["id"] for one in run.read(run.topics.review)] == ["a"]
        assert (run.metric("decisions_total"), run.metric("open_cases")) == (None, None)
        assert "hardness-case" not in get(run, "v1/decisions/a").headers
        with pytest.raises(TransportError, match="No such topic"):
            run.transport.offset_ranges("loans.decisions")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"cases": {"fallback": "no"}}, "no cases without deadline_seconds"),
        ({"cases": CASES, "policy": {"shadow": True}}, "cannot be combined"),
        ({"topics": {"input": "loans", "decisions": "final"}}, "need cases.deadline_seconds"),
    ],
)
def test_settings_that_would_leave_an_application_waiting_are_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        Settings(**{"kafka": {"bootstrap_servers": "memory:0"}, "topics": {"input": "loans"}} | settings)


@pytest.mark.parametrize(("listed", "is_reported"), [([], True), (["No"], False)])
def test_a_fallback_that_is_no_class_is_reported_once(tmp_path, loans_snapshot, caplog, listed, is_reported):
    monitor = InMemory(tmp_path, loans_snapshot, cases=CASES | {"fallback": "No"}, reference={"classes": listed})
    with monitor.running() as run:
        if is_reported:
            run.wait(lambda: "cases.fallback" in get(run, "review/queue").text)
        classes = Classes(run.settings, run.service.pipeline.database, run.service.pipeline.follower)
        caplog.clear()
        classes.check_fallback()
        classes.check_fallback()
    assert caplog.text.count('cases.fallback is "No", which is none of the classes ("no", "yes")') == is_reported


def test_the_client_imports_no_numerical_library():
    code = "import sys, monitor.client; print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )
    assert "monitor.client" in loaded
    assert not loaded & {"numpy", "sklearn", "duckdb", "pyarrow"}


def test_a_monitor_that_is_away_or_silent_gives_no_verdict():
    async def ask():
        async def silent(reader, writer):
            with contextlib.closing(writer):
                await reader.read()

        async with await asyncio.start_server(silent, "127.0.0.1", 0) as server:
            for port, cause in (
                (free_ports(1)[0], "ConnectError"),
                (server.sockets[0].getsockname()[1], "within 0.5 s"),
            ):
                async with AsyncClient(f"http://127.0.0.1:{port}", timeout=0.5) as client:
                    verdict = await client.check(sure("a"))
                    assert (verdict.decision, verdict.accepted, cause in verdict.error) == ("no_verdict", False, True)
                    assert await client.answer(sure("a"), wait=0) is None

    asyncio.run(ask())


def test_published_records_wait_for_a_monitor_that_is_away(tmp_path, loans_snapshot):
    listen = f"127.0.0.1:{free_ports(1)[0]}"
    with Client(f"http://{listen}") as client:
        assert client.publish(sure("a") | {"context": np.arange(2)})
        time.sleep(0.1)
        with InMemory(tmp_path, loans_snapshot, cases=CASES, api={"listen": listen}).running() as run:
            assert decided(run, 1) == {"a": ("yes", "model", None)}
