"""Each page of the site, in a browser."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import reference
from harness.histories import Remembering
from harness.monitors import InMemory
from harness.reviews import Seat, enqueue, review
from harness.traffic import traffic, write_reference
from monitor.service.service import Service

pytestmark = pytest.mark.slow
on_a_laptop = pytest.mark.parametrize("screen", ["laptop"], indirect=True)


def sign_in(screen, token="sesame"):
    expect(screen.page.locator("#token")).to_be_focused()
    screen.page.keyboard.type(f"{token}\n")


@pytest.fixture(scope="module")
def tickets():
    topics = np.random.default_rng(0).choice([f"lost_{thing}" for thing in ("card", "phone", "pin")], 150)
    texts = [f"I {topic.replace('_', ' my ')} on day {at}" for at, topic in enumerate(topics)]
    return reference.fit(pd.DataFrame({"body": texts}), topics, text=["body"])


@on_a_laptop
def test_labels_given_by_keyboard_reach_the_next_snapshot(screen, tmp_path, loans_snapshot):
    reference = {"path": write_reference(tmp_path / "reference.csv", rows=1200), "classes": ["maybe"]}
    run = InMemory(tmp_path, loans_snapshot, policy={"audit_rate": 0})
    with run.running():
        run.process(traffic(300, seed=3)[0])
        screen.open(run)
        given = {screen.move_on(keys): label for keys, label in [("1", "no"), ("2", "yes"), ("/ye\n", "yes")]}
        skipped, undone = screen.move_on("s"), screen.move_on("1")
        screen.move_on("u")
        assert screen.move_on("x") == undone
        screen.press("/maybe\n")  # Enter alone adds no class
        screen.page.keyboard.press("ArrowDown")
        screen.press("\n")
        screen.page.keyboard.press("Tab")
        given |= {screen.move_on("\n"): "maybe", screen.move_on("3"): "maybe"}
        run.wait(lambda: run.metric("labels_total") == 7)

    with InMemory(tmp_path, transport=run.transport, reference=reference).running("curator") as run:
        run.wait(lambda: run.service.pipeline.follower.current.manifest.id != loans_snapshot.manifest.id)
        scorer = run.service.pipeline.follower.current.scorer
    rows = zip(scorer.row_names.tolist(), scorer.assessor.measures.labels, strict=True)
    fitted = {name.decode(): scorer.assessor.classes[label] for name, label in rows if not name.startswith(b"ref")}
    assert fitted == given
    assert not {skipped, undone} & set(fitted)


def test_a_text_comes_with_its_neighbours_texts_and_the_classes_with_their_descriptions(screen, tmp_path, tickets):
    settings = {"review": {"descriptions": {"lost_pin": "Forgot the secret number."}}, "policy": {"reviews_per_day": 2}}
    with InMemory(tmp_path, tickets, **settings).running("curator") as run:
        said = {"features": {"body": "I lost my pin"}, "prediction": "its guess", "probabilities": None}
        said |= {"rests_on": "nothing"}
        enqueue(run, [review(name, risk, **said) for name, risk in [("a", 0.9), ("b", 0.8), ("c", 0.7)]])
        page = screen.page
        screen.open(run)
        expect(page.locator(".nearby li").first).to_contain_text("I lost my pin on day")
        assert "its guess" not in page.content()
        screen.tap("Model’s view")
        expect(page.locator("#model")).to_contain_text("Predicted: its guess")
        expect(page.locator("#model")).to_contain_text("rests on nothing yet")
        screen.check()
        page.locator("#note").fill("Says so itself.")
        page.locator("#finder").fill("secret")
        screen.move_on("\n")
        assert "its guess" not in page.content()
        screen.tap("Cannot tell")
        expect(page.locator("#empty")).to_contain_text("Today’s capacity is used")
        (label,) = run.read(run.topics.labels)
        assert (label["label"], label["note"]) == ("lost_pin", "Says so itself.")


def test_an_awkward_and_wide_record_stays_text_and_its_header_stays_in_view(screen, run):
    markup, name = "<img src=x onerror=alert(1)>", "days_since_the_last_payment"
    features = {markup: markup, name: 0.1234567891234, "long": "word " * 10_000 + "END", "vector": [0.515] * 768}
    features |= {"big": 2**62 + 1} | {f"f{at}": at for at in range(60)}
    odd = {"context": {markup: [markup]}, "withheld": ["features"], "suspect_features": ["f7"]}
    enqueue(run, [review(markup + "x" * 200, features=features, **odd)])
    screen.open(run)
    page, record = screen.page, screen.page.locator("#record")
    for text in (markup, "0.1234567891234", "an embedding of 768 numbers", str(2**62 + 1), "Withheld"):
        expect(record).to_contain_text(text)
    expect(record.locator("tr", has_text="may be broken").locator("th")).to_have_text("f7")
    assert (page.locator("img").count(), "0.515" in page.content(), "END" in page.content()) == (0, False, False)
    lines_of_each_word = """(cell) => [...cell.childNodes].filter((node) => node.data).map((node) => {
        const range = new Range(); range.selectNode(node); return range.getClientRects().length })"""
    assert record.get_by_text(name).evaluate(lines_of_each_word) == [1] * 5
    screen.check()
    screen.tap("Show all 50,003 characters")
    expect(record).to_contain_text("END")
    record.get_by_text("f59").scroll_into_view_if_needed()
    expect(record.get_by_text("This record")).to_be_in_viewport()
    expect(page.locator("#skip")).to_be_in_viewport()


@on_a_laptop
def test_a_thousand_classes_are_found_by_typing_and_an_empty_queue_fills_by_itself(screen, tmp_path, loans_snapshot):
    classes = {"classes": [f"Café {at}" for at in range(998)]}
    with InMemory(tmp_path, loans_snapshot, reference=classes).running("curator") as run:
        screen.open(run)
        expect(screen.page.locator("#empty")).to_be_visible()
        screen.check()
        enqueue(run, [review("a", 0.9), review("b")])
        expect(screen.page.get_by_placeholder("Find among 1,000 classes")).to_be_enabled()
        screen.move_on("/cafe 42\n")
        screen.press("/")
        screen.page.keyboard.press("Alt+s")
        screen.tap("Show the record that you skipped")
        expect(screen.shown).to_have_text("b")
        assert [label["label"] for label in run.read(run.topics.labels)] == ["Café 42"]


def test_a_lead_signs_in_settles_a_dispute_corrects_a_label_and_exports(screen, tmp_path, loans_snapshot):
    page, settings = screen.page, {"api": {"token": "sesame"}, "review": {"second_opinion_rate": 1}}
    with InMemory(tmp_path, loans_snapshot, **settings).running("curator") as run:
        enqueue(run, [review("a", 0.9), review("b/2?", 0.8), review("c", 0.7)])
        for name, labels in [("first", ["yes", "yes", None]), ("second", ["no", "yes"])]:
            seat = Seat(run.service.api_address, name, authorization="Bearer sesame")
            for label in labels:
                seat.record(
                    "label" if label else "cannot-tell", id=seat.record()["id"], label=label or "", note="Hard."
                )
            seat.post("leave")
        screen.open(run, "team", name="lead")
        screen.check()
        sign_in(screen, " sesame ")
        expect(page.locator(".tiles")).to_contain_text("1 of 2")
        expect(page.locator("#pace tr", has_text="first").locator("td").first).to_have_text("3")
        expect(page.locator("#undecided tbody")).to_contain_text("Hard.")
        screen.check()
        screen.tap(page.locator("#disputes a"))
        expect(page.locator("#answers")).to_contain_text("Reviewers disagree")
        expect(page.locator("#record")).to_contain_text("nurse")
        screen.check()
        screen.tap(screen.choice("no"))
        expect(screen.status).to_have_text("Labeled it as no.")
        expect(page.locator("#answers")).not_to_contain_text("disagree")

        screen.tap(page.get_by_role("link", name="Labels"))
        expect(page.locator("tbody tr")).to_have_count(6)
        screen.check()
        page.get_by_label("Reviewer").select_option("first")
        page.get_by_label("Class").select_option("yes")
        screen.tap("Filter")
        expect(page.locator("tbody tr")).to_have_count(2)
        page.get_by_role("searchbox").fill("b/")
        screen.tap("Search")
        screen.tap(page.get_by_role("link", name="b/2?"))
        expect(page.locator("#record")).to_contain_text("nurse")
        screen.tap("Withdraw the label")
        expect(screen.status).to_have_text("Withdrew the label.")
        run.wait(lambda: run.metric("labels_total") == 4)
        screen.open(run, "history")
        with page.expect_download() as download:
            screen.tap("Export all labels")
        assert [line.split(",")[:2] for line in download.value.path().read_text("utf-8-sig").splitlines()[1:]] == [
            ["a", "no"]
        ]
        screen.tap("Sign out")
        expect(page.locator("#token")).to_be_visible()


def test_several_monitors_are_listed_and_the_review_page_switches_between_them(screen, tmp_path, loans_snapshot):
    run, page = InMemory(tmp_path / "loans", loans_snapshot), screen.page
    cards = InMemory(tmp_path / "cards", transport=run.transport, topic="cards", reference={"bootstrap": True})
    with Service([run.settings, cards.settings], run.connect, "curator") as run.service:
        run.wait(lambda: not any(one.served.down for one in run.service.monitors))
        enqueue(run, [review("a")])
        screen.open(run)
        expect(page.locator("tr", has_text="loans")).to_contain_text("1 waiting")
        screen.check()
        screen.tap(page.get_by_role("link", name="loans", exact=True))
        expect(screen.shown).to_have_text("a")
        screen.tap(page.locator("summary"))
        screen.tap(page.get_by_role("link", name="cards"))
        expect(page.locator("#notices")).to_contain_text("Nothing is scored until cards has")


def test_the_api_is_described(screen, tmp_path, loans_snapshot):
    with InMemory(tmp_path, loans_snapshot).running("worker") as run:
        screen.open(run, "docs")
        expect(screen.page.locator("#example")).to_contain_text('"job": "a category"')
        screen.check()


@on_a_laptop
def test_the_curator_serves_the_report_with_its_plots_behind_the_token(screen, tmp_path, loans_snapshot):
    run, (records, labels) = Remembering(tmp_path, loans_snapshot, api={"token": "sesame"}), traffic(600, seed=1)
    with run.running("worker"):
        run.process(records)
    run.take(labels)
    with run.running("curator"):
        assert screen.open(run, "report?by=job").status == 401
        sign_in(screen)
        expect(screen.page.locator("body")).to_contain_text("nurse")
    assert screen.page.locator("main img").first.evaluate("image => image.naturalWidth") > 0
