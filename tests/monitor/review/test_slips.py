"""In a browser: slips of the hand, and faults on the way, make no wrong label and lose none."""

import string
import threading
import time
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from harness.monitors import InMemory, sql
from harness.reviews import Seat, enqueue, review
from monitor.labels import outbox, queue
from monitor.snapshots.follower import InUse
from monitor.transport.base import Failure

pytestmark = pytest.mark.slow
THREE = [review("a", 0.9), review("b", 0.8), review("c", 0.7)]
WORDS = "options => options.map((one) => [...one.children].map((part) => part.textContent).join(' '))"


def sent(run):
    return [(one["id"], one["label"]) for one in run.read(run.topics.labels)]


def sit_down(screen, run, **options):
    enqueue(run, THREE)
    screen.open(run, **options)
    expect(screen.shown).to_have_text("a")


def restarted(run, **overrides):
    """The same monitor, on the same port."""
    api = {"listen": str(run.service.api_address)}
    return InMemory(run.settings.state.path.parent, transport=run.transport, api=api, **overrides).running("curator")


def test_a_double_click_or_tap_labels_one_record(screen, run):
    sit_down(screen, run)
    page, box = screen.page, screen.choice("no").bounding_box()
    place = box["x"] + 30, box["y"] + 15
    page.wait_for_timeout(200)
    # Each press bears its time, so that a busy machine does not make two slow presses of them.
    protocol, first = page.context.new_cdp_session(page), time.time()
    for count, at in enumerate((first, first + 0.4), start=1):
        point = {"x": place[0], "y": place[1]}
        if screen.size == "phone":
            for kind, points in (("touchStart", [point]), ("touchEnd", [])):
                protocol.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points, "timestamp": at})
        else:
            for kind in ("mousePressed", "mouseReleased"):
                event = {"type": kind, "button": "left", "clickCount": count, "timestamp": at}
                protocol.send("Input.dispatchMouseEvent", point | event)
        expect(screen.shown).to_have_text("b")
    page.wait_for_timeout(600)
    assert sent(run) == [("a", "no")]


def test_two_records_with_one_id_are_shown_and_labeled_apart(screen, run):
    jobs = {"1" * 16: "pilot", "2" * 16: "baker"}
    run.send(
        [review("a", 1 - int(own[0]) / 10, digest=own, features={"job": job}) for own, job in jobs.items()],
        run.topics.review,
    )
    run.wait(lambda: run.metric("review_queue_records") == 2)
    screen.open(run)
    for job, choice in zip(jobs.values(), ("yes", "no"), strict=True):
        expect(screen.page.locator("#record")).to_contain_text(job)
        screen.tap(screen.choice(choice))
    expect(screen.page.locator("#empty")).to_be_visible()
    assert [(one["digest"][0], one["label"]) for one in run.read(run.topics.labels)] == [("1", "yes"), ("2", "no")]
    screen.page.goto(f"http://{run.service.api_address}/record?id=a")  # which lists both
    screen.page.locator("a.id").last.click()
    expect(screen.page.locator("#record")).to_contain_text("baker")
    expect(screen.page.locator("h1")).to_contain_text("Labeled no")


def test_with_26_classes_the_buttons_stay_put_and_the_letters_act_with_alt(screen, tmp_path, loans_snapshot):
    classes = {"classes": [f"class {letter}" for letter in string.ascii_uppercase[:24]]}
    with InMemory(tmp_path, loans_snapshot, reference=classes).running("curator") as run:
        sit_down(screen, run)
        page, skip = screen.page, screen.page.locator("#skip")
        expect(page.locator("#classes li")).to_have_count(26)
        place = skip.bounding_box()
        for button, check in [("Model’s view", "Predicted"), ("Skip", "Skipped a"), ("Undo", "Took back")]:
            page.locator("#finder").fill("class k")
            assert skip.bounding_box() == place
            screen.tap(button)
            expect(page.locator("main")).to_contain_text(check)
        for keys, then in [("Alt+s", "b"), ("Alt+u", "a")]:
            page.keyboard.press(keys)
            expect(screen.shown).to_have_text(then)
        screen.move_on("class q\n")
        page.keyboard.press("Alt+m")
        expect(page.locator("#model")).to_be_visible()
        assert sent(run) == [("a", "class Q")]


def test_undo_and_the_open_record_outlive_a_reload_and_a_restart(screen, tmp_path, loans_snapshot, monkeypatch):
    with InMemory(tmp_path, loans_snapshot).running("curator") as run:
        sit_down(screen, run)
        assert [screen.move_on(key) for key in "12"] == ["a", "b"]
        enqueue(run, [review("urgent", 1)])
        screen.page.reload()
        expect(screen.shown).to_have_text("c")
        assert screen.move_on("u") == "c"
    monkeypatch.setattr(queue, "_GRACE_SECONDS", 0)
    with restarted(run) as run:
        assert [Seat(run.service.api_address, name).record()["id"] for name in "xy"] == ["urgent", "c"]
        screen.tap("Undo")
        expect(screen.shown).to_have_text("a")
        screen.move_on("2")
        assert sent(run) == [("a", "no"), ("b", "yes"), ("b", None), ("a", None), ("a", "yes")]


def test_a_record_that_is_read_for_longer_than_its_lease_stays_with_its_reader(screen, run):
    sit_down(screen, run)
    database = run.service.pipeline.database
    sql(database, "UPDATE records SET held_until = ?", time.time() + 30)  # as after nine and a half minutes
    run.wait(lambda: sql(database, "SELECT held_until FROM records WHERE seat NOT NULL")[0][0] > time.time() + 60, 20)
    assert run.seat.record()["id"] == "b"
    screen.tap(screen.choice("yes"))
    expect(screen.status).to_have_text("Labeled a as yes.")


def test_half_a_name_becomes_a_class_only_when_confirmed_and_no_key_changes(
    screen, tmp_path, loans_snapshot, monkeypatch
):
    def keys():
        expect(screen.shown).to_be_visible()
        return [text.split()[:2] for text in screen.page.locator("#classes li").evaluate_all(WORDS)]

    with InMemory(tmp_path, loans_snapshot).running("curator") as run:
        sit_down(screen, run)
        page, options = screen.page, screen.page.locator("#classes li")
        page.locator("#finder").fill("ye")
        screen.tap(options.nth(1))
        expect(page.locator("#confirm")).to_contain_text("There is already a class “yes”.")
        screen.check()
        page.keyboard.press("Enter")  # which cancels
        expect(page.locator("#confirm")).to_be_hidden()
        page.locator("#finder").fill("a ye")
        screen.tap(options.last)
        screen.tap("Add the class")
        expect(screen.shown).to_have_text("b")
        assert keys() == [["1", "no"], ["2", "yes"], ["3", "a"]]
        page.locator("#finder").fill("ye")
        expect(options.first).to_contain_text("yes")
    sorted_first = loans_snapshot.manifest.model_copy(update={"classes": ["a ye", "no", "yes"]})
    with restarted(run) as run:
        run.service.pipeline.follower.in_use = InUse.of(replace(loans_snapshot, manifest=sorted_first))  # a refresh
        page.reload()
        assert (keys(), sent(run)) == ([["1", "no"], ["2", "yes"], ["3", "a"]], [("a", "a ye")])
        expect(screen.choice("a ye")).not_to_contain_text("new")


def test_a_record_that_is_labeled_or_erased_elsewhere_gives_a_notice(screen, run):
    sit_down(screen, run)
    page, notice = screen.page, screen.page.locator("#lost")
    page.route("**/review/keep", lambda route: route.abort())  # so that the label is the first to find out
    run.label({"a": "yes"})
    screen.press("1")
    expect(notice).to_contain_text("a was labeled yes by another tool")
    expect(screen.status).not_to_contain_text("Labeled")
    screen.check()
    page.unroute("**/review/keep")
    screen.tap("Next record")
    expect(screen.shown).to_have_text("b")
    run.send([{"id": "b", "erase": True}], run.topics.labels)
    expect(notice).to_contain_text("erased")
    screen.press("1")
    assert ("nurse" in page.content(), len(run.read(run.topics.labels))) == (False, 2)


def test_a_label_or_an_undo_whose_reply_is_lost_counts_once(screen, run):
    def lose(route):
        route.fetch()
        route.abort()

    sit_down(screen, run)
    screen.move_on("1")
    for action, key, then in [("label", "2", "c"), ("undo", "u", "b")]:
        screen.page.route(f"**/review/{action}", lose, times=1)
        screen.press(key)
        expect(screen.status).to_contain_text("Trying again")
        screen.press("1")
        expect(screen.shown).to_have_text(then)
    assert sent(run) == [("a", "no"), ("b", "yes"), ("b", None)]


def test_while_kafka_hangs_the_page_says_saving_and_then_what_became_of_the_label(screen, run, monkeypatch):
    kind, thawed = type(run.transport.sink()), threading.Event()
    sit_down(screen, run)
    with monkeypatch.context() as patch:
        patch.setattr(outbox, "PATIENCE_SECONDS", 1)
        patch.setattr(kind, "deliver", lambda *_: thawed.wait() and [Failure(0, "KafkaTimeoutError", False)])
        screen.press("1")
        expect(screen.status).to_have_text("Saving…")
        expect(screen.status).to_have_text("Labeled a as no. Kafka does not answer, so it is kept and sent later.")
        expect(screen.page.locator("#notices")).to_contain_text("1 so far")
    thawed.set()
    expect(screen.status).to_have_text("Labeled a as no. Kafka has it now.")
    expect(screen.page.locator("#notices")).not_to_contain_text("Kafka")
    assert sent(run) == [("a", "no")]
