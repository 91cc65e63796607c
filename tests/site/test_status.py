"""/status, any record by its id, and the report, with workers in processes of their own and in a browser."""

import re
import time

import httpx
import pytest
from playwright.sync_api import expect

from harness.histories import Remembering
from harness.monitors import InMemory
from harness.reviews import enqueue, review
from harness.traffic import split_traffic, traffic
from monitor.service.service import Service
from monitor.snapshots.workers import Slot, WorkerLog, WorkerReport
from monitor.web import condition
from monitor.web.charts import PERIODS, charts

PAGE = {"accept": "text/html"}


@pytest.fixture(autouse=True)
def always_fresh(monkeypatch):
    monkeypatch.setattr(condition, "_FRESH_SECONDS", 0)


def text_of(run, path):
    page = httpx.get(f"http://{run.service.api_address}/{path}", headers=PAGE, follow_redirects=True, trust_env=False)
    return " ".join(re.sub(r"<[^>]*>", " ", page.text).replace("&#34;", '"').split())


def test_it_adds_up_all_workers_by_the_records_own_time_and_says_when_they_have_gone(tmp_path, loans_snapshot):
    run = InMemory(tmp_path, loans_snapshot)
    for seed in (1, 2):  # the ids repeat
        with run.running("worker"):
            run.process_over(traffic(600, seed)[0], minutes=120)
            run.wait(lambda: "The curator is not running" in text_of(run, "status"))
            assert "1 worker" in text_of(run, "status")
    with run.running("curator"):
        run.wait(lambda: f"Waiting for review {len(run.read(run.topics.review))} " in text_of(run, "status"))
        assert "No worker is running" in text_of(run, "history")
        overview = run.service.pipeline.condition.overview(afresh=True)
    assert [sum(one.records for one in slots.values()) for slots in (overview.minutes, overview.hours)] == [1200, 1200]
    doubted = sum(one["decision"] != "accept" for one in run.read(run.topics.verdicts))
    assert sum(one.doubted for one in overview.hours.values()) == doubted
    drawn = charts(overview, PERIODS["hours"], loans_snapshot, time.time())
    assert 40 <= sum(height is not None for height in drawn.over_time[0].heights) <= 42
    assert {"risk", "kdn"} <= {one.title for one in drawn.distributions if len(one.outline) == len(one.heights)}


def test_a_stalled_worker_a_silent_one_and_a_store_that_fails_are_each_named(tmp_path, loans_snapshot, monkeypatch):
    with InMemory(tmp_path, loans_snapshot).running("curator") as run:
        workers, now, own = WorkerLog(run.settings.snapshots), time.time(), run.service.pipeline.condition

        def troubles_with(**report):
            workers.write("other", WorkerReport(**{"at": now, "busy_at": now, "hours": {1: Slot(1)}} | report))
            own.overview(afresh=True)
            return " ".join(own.troubles())

        assert troubles_with(lag=5) == troubles_with(busy_at=now - 500) == ""
        assert "stalled" in troubles_with(lag=5, busy_at=now - 500)
        assert "Kafka does not answer" in troubles_with(broker_up=False)
        assert "No worker is running" in troubles_with(at=now - 100)
        (tmp_path / "state/snapshots/changes").mkdir()
        (tmp_path / "state/snapshots/changes/worker-1.json").write_text("{")
        assert re.fullmatch("The status is stale. .* is damaged.*", troubles_with())
        workers.write("old", WorkerReport(at=now - 8 * 86_400))
        workers.prune()
        assert list(workers.read()) == ["other"]


def test_a_record_is_explained_without_a_history_as_far_as_privacy_allows(tmp_path, loans_snapshot):
    with InMemory(tmp_path, loans_snapshot, privacy={"features": ["x0"]}).running("curator") as run:
        enqueue(run, [review("a", 0.75)])
        run.label({"a": "no"})
        shown = text_of(run, "explain?id=a")
        assert all(part in shown for part in ("a: review", "Risk 0.7500", "x0 0.1", "The one that stands: no"))
        assert "nurse" not in shown
        assert "Set history.keep_days" in text_of(run, "record?id=b")


@pytest.mark.parametrize("path", ["nowhere/at/all", "report", "status?period=x", "export?format=x", "record?digest=x"])
def test_a_browser_gets_a_page_where_a_program_gets_json(curator, path):
    url = f"http://{curator.service.api_address}/{path}"
    for_browser, for_program = (
        httpx.get(url, headers=one, follow_redirects=True, trust_env=False) for one in (PAGE, {})
    )
    assert 400 < for_browser.status_code == for_program.status_code < 500
    assert ("<h1>This page cannot be shown" in for_browser.text, list(for_program.json())) == (True, ["detail"])


@pytest.fixture(scope="module")
def curator(tmp_path_factory, loans_snapshot):
    with InMemory(tmp_path_factory.mktemp("curator"), loans_snapshot).running("curator") as run:
        yield run


@pytest.mark.slow
def test_the_person_on_call_follows_an_incident_to_its_records_and_calls_it_expected(screen, tmp_path, loans_snapshot):
    page, run = screen.page, Remembering(tmp_path, loans_snapshot, cases={"deadline_seconds": 900})
    page.clock.install()
    with run.running():
        run.process_over(split_traffic(600, 1, 0.2)[0], minutes=100)
        screen.open(run, "status")
        expect(page.locator("h1")).to_have_text("No problem is seen, but the true error is not known.")
        expect(page.locator("#versions")).to_contain_text("v2")
        expect(page.locator("#headline")).to_contain_text("Not known")
        screen.check()

        run.remember(split_traffic(700, 2, 0, "later", zeroed=0.5)[0])
        run.wait(lambda: "Open incidents" in text_of(run, "status"))
        page.clock.run_for(10_000)
        expect(page.locator(".incident")).to_contain_text(re.compile(r"x0.* since .*points of error", re.S))
        expect(page.locator("#waiting")).to_contain_text("Open cases")
        if screen.size == "laptop":
            expect(page.locator("#charts svg").last).to_be_in_viewport(ratio=1)
        screen.check()

        accepted = next(
            one["id"] for one in run.read(run.topics.verdicts) if one["decision"] == "accept" and not one["audit"]
        )
        page.get_by_role("searchbox").fill(f" {accepted}")
        screen.tap("Look up")
        expect(page.locator("main")).to_contain_text(f"{accepted}: accept")
        expect(page.locator(".trouble")).to_contain_text('Incident: "x0"')
        screen.check()

        screen.tap(page.get_by_role("link", name="Report"))
        expect(page.locator(".lead p").first).to_contain_text('Still going on: "x0"')
        page.get_by_label("Split by").fill("model_version")
        screen.tap("Show")
        page.wait_for_url("**by=model_version")
        verdict = page.get_by_role("cell", name="too early").first
        verdict.evaluate("cell => scrollBy(0, cell.getBoundingClientRect().top - 100)")
        expect(verdict).to_be_in_viewport(ratio=1)
        screen.check()

        screen.tap(page.get_by_role("link", name="See the status"))
        screen.tap("Expected")
        expect(page.locator("#incidents")).to_contain_text("Expected by a lead")
        expect(page.locator("h1")).to_contain_text("No problem is seen")
        run.wait(lambda: run.metric("column_fault_ratio") is None)
    page.evaluate("document.activeElement.blur()")
    page.clock.run_for(10_000)
    expect(page.locator("#stale")).to_contain_text("The monitor does not answer")


@pytest.mark.slow
def test_a_curator_that_is_down_says_so_and_why_on_its_pages_and_in_the_list(screen, tmp_path, loans_snapshot):
    run, page = InMemory(tmp_path / "loans", loans_snapshot), screen.page
    first_day = InMemory(tmp_path / "cards", transport=run.transport, topic="cards", reference={"bootstrap": True})
    (tmp_path / "loans/state/curator.sqlite").write_bytes(b"not a database" * 100)
    with Service([run.settings, first_day.settings], run.connect) as run.service:
        run.wait(lambda: "is down" in text_of(run, "loans/status") and "It has 0" in text_of(run, "cards/status"))
        screen.open(run)
        expect(page.locator("tr", has_text="loans")).to_contain_text(
            re.compile("The curator is down.*database rebuild")
        )
        screen.check()
        for path in ("", "history", "team", "record?id=a"):
            assert screen.open(run, f"loans/{path}").status == 503
            expect(page.locator("main")).to_contain_text("The curator is down")
        screen.check()
        screen.tap(page.get_by_role("link", name="Status", exact=True))
        expect(page.locator("#waiting")).to_contain_text("Not known")
        expect(page.locator("#running")).to_contain_text("1 worker")
        screen.open(run, "cards/status")
        expect(page.locator("main")).to_contain_text("Nothing is scored until cards has 100 records")
        screen.check()
