"""In a browser: typing, notes, colleagues, phones and the lead's figures."""

import string
import threading
from datetime import date

import pytest
from playwright.sync_api import expect

from harness.monitors import InMemory
from harness.reviews import Seat, enqueue, review
from harness.traffic import traffic
from monitor.snapshots.store import Store
from monitor.web import team

pytestmark = pytest.mark.slow
on_a_laptop = pytest.mark.parametrize("screen", ["laptop"], indirect=True)
THREE = [review("a", 0.9), review("b", 0.8), review("c", 0.7)]


def sent(run):
    return [(one["id"], one["label"]) for one in run.read(run.topics.labels)]


@pytest.fixture
def opened(screen, tmp_path, loans_snapshot, request):
    def open_with(name="reviewer-1", **settings):
        running = InMemory(tmp_path, loans_snapshot, **settings).running("curator")
        run = running.__enter__()
        request.addfinalizer(lambda: running.__exit__(None, None, None))
        enqueue(run, THREE)
        screen.open(run, name=name)
        return run

    return open_with


@on_a_laptop
def test_a_word_is_a_search_and_with_many_classes_so_is_a_letter(screen, opened):
    run, page = opened(reference={"classes": ["unable to verify"]}), screen.page
    screen.move_on("1")
    page.keyboard.type("unable to verify")
    expect(page.locator("#finder")).to_have_value("unable to verify")
    screen.move_on("\n")
    assert (sent(run), page.locator("#note").input_value()) == ([("a", "no"), ("b", "unable to verify")], "")
    for letter in string.ascii_uppercase[-9:]:  # which a colleague adds
        enqueue(run, [review(letter, 0.1)])
        Seat(run.service.api_address).record("label", id=letter, label=letter)
    expect(page.locator("#classes li")).to_have_count(12)
    screen.press("x\n")
    expect(screen.status).to_have_text("Labeled c as X.")
    assert sent(run)[-1] == ("c", "X")


def test_a_name_takes_no_keys_for_commands_and_is_one_person_in_any_capitals(screen, opened):
    run, page = opened(name=None), screen.page
    expect(page.locator("#reviewer")).to_be_focused()
    expect(screen.shown).to_have_text("a")
    screen.check()
    for keys in ("Desk", "2"):
        screen.press(keys)
        page.wait_for_timeout(1_000)
    expect(page.locator("#reviewer")).to_have_value("Desk2")
    screen.press("\n")
    screen.move_on("1")
    screen.tap(page.locator("#who"))
    page.locator("#reviewer").fill("desk2")
    screen.tap("Go on")
    screen.move_on("2")
    assert [(one["label"], one["reviewer"]) for one in run.read(run.topics.labels)] == [
        ("no", "Desk2"),
        ("yes", "Desk2"),
    ]


def test_a_note_outlives_an_undo_a_lapsed_sign_in_and_a_conflict(screen, opened):
    run, page = opened(api={"token": "sesame"}), screen.page
    note = page.locator("#note")

    def sign_in():
        page.locator("#token").fill("sesame")
        screen.tap("Sign in")

    sign_in()
    note.fill("First thought.")
    screen.tap(screen.choice("no"))
    expect(screen.shown).to_have_text("b")
    expect(note).to_have_value("")
    screen.tap("Undo")
    expect(note).to_have_value("First thought.")

    screen.open(run, "record?id=c")
    note.fill("Second thought.")
    page.context.clear_cookies()
    screen.tap(screen.choice("yes"))
    sign_in()
    expect(screen.status).to_have_text("Your sign-in had lapsed. Your answer “yes” was not saved. Give it again.")
    run.send([{"id": "c", "label": "no"}], run.topics.labels)
    run.wait(lambda: run.metric("review_queue_records") == 2)
    screen.tap(screen.choice("yes"))
    expect(screen.status).to_contain_text("has changed since you opened this page")
    expect(note).to_have_value("Second thought.")


@on_a_laptop
def test_typing_on_does_not_dismiss_the_notice_of_a_label_from_elsewhere(screen, opened):
    run, page = opened(), screen.page
    screen.move_on("1")
    page.locator("#note").focus()
    run.send([{"id": "b", "label": "yes"}], run.topics.labels)
    while not page.locator("#lost").is_visible():
        page.keyboard.type("so ", delay=30)
    page.keyboard.type(" as u see", delay=30)
    page.wait_for_timeout(600)
    expect(page.locator("#lost")).to_be_visible()
    assert sent(run) == [("a", "no"), ("b", "yes")]


@on_a_laptop
def test_an_answer_that_waits_through_a_restart_is_followed_by_a_whole_record(
    screen, tmp_path, loans_snapshot, monkeypatch
):
    with InMemory(tmp_path, loans_snapshot).running("curator") as run:
        enqueue(
            run, [review(one["id"], 1 - at / 9, features=one["features"]) for at, one in enumerate(traffic(2, 1)[0])]
        )
        screen.open(run)
        expect(screen.shown).to_have_text("r0")
    screen.press("1")
    expect(screen.status).to_contain_text("Trying again")
    load = Store.load
    monkeypatch.setattr(Store, "load", lambda *given: threading.Event().wait(2.5) or load(*given))
    with InMemory(tmp_path, transport=run.transport, api={"listen": str(run.service.api_address)}).running("curator"):
        expect(screen.shown).to_have_text("r1")
        assert screen.page.locator(".comparison .chip").count() > 0
        assert screen.page.locator("#classes li", has_text="new").count() == 0


def test_the_teams_figures_add_up_and_what_nobody_could_tell_is_put_back_or_dismissed(screen, opened, monkeypatch):
    monkeypatch.setattr(team, "ROWS", 5)
    run, page = opened(review={"second_opinion_rate": 0}), screen.page
    screen.open(run, "team")
    enqueue(run, [review(f"odd{at}", 0.1) for at in range(6)])
    seat = Seat(run.service.api_address)
    for at in range(6):
        seat.post("cannot-tell", id=f"odd{at}").raise_for_status()
    seat.post("leave")
    seat.post("correct", id="c", label="café").raise_for_status()
    page.reload()
    today = page.locator(".tiles div", has_text="Answered today").locator("b")
    expect(today).to_have_text("6")
    assert page.locator("#pace tbody td").all_inner_texts()[:5] == ["6", "0", "6", "0", "1"]
    screen.tap(page.get_by_role("link", name="Older ones"))
    page.wait_for_url("**/team?before=*")
    screen.check()
    screen.tap("Dismiss")
    expect(screen.status).to_have_text("odd0 stays without a label.")
    screen.open(run, "team")
    screen.tap(page.get_by_role("button", name="Put back").first)
    expect(page.locator("#undecided h2")).to_have_text("Cannot tell 4")
    assert (today.inner_text(), page.locator("#pace tbody td").first.inner_text()) == ("5", "5")
    assert seat.record(id="odd5")["id"] == "odd5"
    with page.expect_download() as download:
        screen.tap("Export all labels")
    assert download.value.suggested_filename == f"loans-labels-{date.today()}.csv"
    assert download.value.path().read_text("utf-8").startswith("\ufeffid,")


@pytest.mark.parametrize("screen", ["phone"], indirect=True)
def test_on_a_phone_the_record_stays_in_view_either_way_up_and_one_can_sign_out(screen, opened):
    run, page = opened(api={"token": "sesame"}), screen.page
    enqueue(run, [review("whole", 1, features=traffic(1, 1)[0][0]["features"])])
    page.locator("#token").fill("sesame")
    screen.tap("Sign in")
    value = page.locator("td.own").first
    page.locator(".comparison tbody tr").first.locator("td").last.scroll_into_view_if_needed()
    assert page.locator("#record").evaluate("part => part.scrollLeft") > 0
    for size in ({"width": 360, "height": 700}, {"width": 740, "height": 360}):
        page.set_viewport_size(size)
        for part in (value, page.get_by_role("button", name="Sign out"), page.locator("#skip"), screen.choice("no")):
            expect(part).to_be_in_viewport(ratio=0.9)
