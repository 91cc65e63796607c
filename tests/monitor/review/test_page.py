"""The review page in headless Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright

from monitor.review.desk import Desk
from monitor.transport.base import Failure
from tests.histories import Remembering
from tests.monitors import InMemory
from tests.programs import program
from tests.reviews import enqueue, review
from tests.traffic import traffic, write_reference

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        page, problems = context.new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        yield page
        assert problems == []


@pytest.fixture
def run(tmp_path, loans_snapshot):
    with InMemory(tmp_path, loans_snapshot).running("curator") as run:
        yield run


def sit_down(page, run, token=None):
    page.goto(f"http://{run.service.api_address}/")
    if token:
        expect(page.locator("#token")).to_be_focused()
        page.keyboard.type(f"{token}\n")
    expect(page.locator("#reviewer")).to_be_focused()
    page.keyboard.type("reviewer-1\n")


def shown(page):
    return page.locator("#record h2")


def move_on(page, keys):
    """Returns the id of the record that the keys were pressed on."""
    name = shown(page).inner_text()
    page.keyboard.type(keys)
    expect(shown(page)).not_to_have_text(name)
    return name


def test_labels_given_by_keyboard_reach_the_next_snapshot(page, tmp_path, loans_snapshot):
    reference = {"path": write_reference(tmp_path / "reference.csv", rows=1200), "classes": ["maybe"]}
    run = InMemory(tmp_path, loans_snapshot, api={"token": "sesame"}, policy={"audit_rate": 0})
    with run.running():
        run.process(traffic(300, seed=3)[0])
        sit_down(page, run, "sesame")
        given = {move_on(page, keys): label for keys, label in [("1", "no"), ("2", "yes"), ("/ye\n", "yes")]}
        skipped, undone = move_on(page, "s"), move_on(page, "1")
        move_on(page, "u")
        assert move_on(page, "s") == undone
        name = shown(page).inner_text()
        page.keyboard.type("/maybe\n")  # Enter alone adds no class
        page.keyboard.press("ArrowDown")
        assert move_on(page, "\n") == name
        given |= {name: "maybe", move_on(page, "3"): "maybe"}
        run.wait(lambda: run.metric("labels_total") == 7)
        assert {label["reviewer"] for label in run.read(run.topics.labels)} == {"reviewer-1"}

    with InMemory(tmp_path, transport=run.transport, reference=reference).running("curator") as run:
        run.wait(lambda: run.service.pipeline.follower.current.manifest.id != loans_snapshot.manifest.id)
        scorer = run.service.pipeline.follower.current.scorer
    rows = zip(scorer.row_names.tolist(), scorer.assessor.measures.labels, strict=True)
    fitted = {name.decode(): scorer.assessor.classes[label] for name, label in rows if not name.startswith(b"ref")}
    assert fitted == given
    assert not {skipped, undone} & set(fitted)


def test_the_models_view_is_fetched_only_when_asked_for_and_is_hidden_again_for_the_next_record(page, run):
    enqueue(run, [review("a", 0.9, prediction="its guess"), review("b", prediction="its guess")])
    sit_down(page, run)
    expect(shown(page)).to_have_text("a")
    assert "its guess" not in page.content()
    page.keyboard.press("m")
    expect(page.locator("#model")).to_contain_text("Predicted: its guess")
    move_on(page, "1")
    assert "its guess" not in page.content()


def test_awkward_records_stay_text_and_fit_a_narrow_screen(page, run):
    markup = "<img src=x onerror=alert(1)>"
    features = {markup: markup, "long": "word" * 10_000, "vector": [0.5] * 768, "big": 2**62 + 1}
    enqueue(run, [review(markup + "x" * 200, features=features, context={markup: [markup]}, withheld=["features"])])
    page.set_viewport_size({"width": 360, "height": 700})
    sit_down(page, run)
    for text in (markup, "20,000 more characters", "768 numbers", str(2**62 + 1), "Withheld"):
        expect(page.locator("#record")).to_contain_text(text)
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_thousand_classes_are_chosen_by_typing_and_an_empty_queue_fills_by_itself(page, run, monkeypatch):
    monkeypatch.setattr(Desk, "recent_labels", lambda _: {f"Café {at}" for at in range(998)})
    sit_down(page, run)
    expect(page.locator("#empty")).to_be_visible()
    enqueue(run, [review("a", 0.9), review("b", 0.8), review("c")])
    expect(page.locator("#queue")).to_contain_text("3 waiting")
    expect(page.get_by_placeholder("Find among 1,000 classes")).to_be_focused()
    move_on(page, "cafe 42\n")
    page.keyboard.press("Alt+s")
    expect(shown(page)).to_have_text("c")
    assert [label["label"] for label in run.read(run.topics.labels)] == ["Café 42"]


def test_the_page_stays_on_a_record_until_its_label_is_acknowledged(page, run, monkeypatch):
    enqueue(run, [review("a", 0.9), review("b")])
    sit_down(page, run)
    expect(shown(page)).to_have_text("a")
    with monkeypatch.context() as patch:
        patch.setattr(type(run.transport.sink()), "deliver", lambda *_: [Failure(0, "the broker is away", False)])
        page.keyboard.press("1")
        expect(page.locator("#status")).to_contain_text("the broker is away")
    assert move_on(page, "1") == "a"


def test_a_suspect_value_is_marked(page, run):
    enqueue(run, [review("a", features={"age": 41, "duration": 0}, suspect_features=["duration"])])
    sit_down(page, run)
    expect(page.locator("#record tr", has_text="may be broken").locator("th")).to_have_text("duration")


def test_the_curator_serves_the_report_with_its_plots_behind_the_token(page, tmp_path, loans_snapshot):
    run, (records, labels) = Remembering(tmp_path, loans_snapshot, api={"token": "sesame"}), traffic(600, seed=1)
    with run.running("worker"):
        run.process(records)
    run.take(labels)
    with run.running("curator"):
        assert page.goto(f"http://{run.service.api_address}/report").status == 401
        sit_down(page, run, "sesame")
        page.goto(f"http://{run.service.api_address}/report?by=job")
    expect(page.locator("body")).to_contain_text("nurse")
    assert page.locator("img").first.evaluate("image => image.naturalWidth") > 0
