"""Draw the pictures in docs/images, from data that river and scikit-learn ship.

python -m benchmarks.pictures risk-coverage | hardness-maps | site | guides
"""

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pandas as pd
from playwright.sync_api import Page, expect, sync_playwright
from river.datasets import ImageSegments
from sklearn.model_selection import train_test_split

from harness.browsers import QUIET
from harness.cases import MODELS, production_model
from harness.kafka_fixtures import KafkaUnderTest
from harness.manual import API, Reader
from harness.monitors import InMemory
from harness.reviews import Seat
from monitor.service.demo.scenario import PICTURE, Scenario
from reference.core.options import Options
from reference.data.rows import labeled_rows
from reference.data.tables.outputs import with_outputs
from reference.data.tables.table import as_table
from reference.reports.evaluation import evaluate_rows
from reference.reports.pages import evaluation, study
from reference.reports.pages.page import plot_style
from reference.reports.study import Subject, blobs, run_study

IMAGES = Path(__file__).parent.parent / "docs" / "images"


def risk_coverage() -> None:
    """The picture is of the first model. All are printed, since the gain depends on the model."""
    table = pd.DataFrame([features | {"label": label} for features, label in ImageSegments()])
    train, held_out = train_test_split(table, test_size=0.5, random_state=0)
    for kind in MODELS:
        model = production_model(kind, 0).fit(train.drop(columns="label"), train["label"])
        X = held_out.drop(columns="label")
        served = with_outputs(as_table(held_out), model.predict(X), model.predict_proba(X), model.classes_, None)
        found = evaluate_rows(*labeled_rows(served, Options()), Options())
        print(f"{kind}: {found.errors} errors in {found.rows} rows. {found.conclusion}")
        if kind == MODELS[0]:
            with plot_style():
                evaluation.risk_coverage(found).figure.savefig(IMAGES / "risk-coverage.png", dpi=150)


def hardness_maps() -> None:
    options = Options(distance="gower", meta_models=True)
    found = run_study(Subject.of("blobs", blobs(), options, None), options, jobs=-1)
    with plot_style():
        study.hardness_maps(found).figure.savefig(IMAGES / "hardness-maps.png", dpi=120)


@contextmanager
def digits_monitor(folder: Path, **settings: dict) -> Iterator[tuple[InMemory, Scenario]]:
    """The demo's monitor after two healthy hours. Its audits have the data set's labels."""
    (scenario := Scenario.train()).write_reference(folder / "reference.csv")
    own = {
        "reference": {"path": folder / "reference.csv"},
        "review": {"media": [PICTURE]},
        "policy": {"audit_rate": 0.3},
    }
    with InMemory(folder, topic="digits", **own | settings).running() as run:
        run.process_over([record for record, _ in scenario.traffic], minutes=120, ago=60)
        audited = {one["id"] for one in run.read(run.topics.review) if one["audit"]}
        run.label({record["id"]: label for record, label in scenario.traffic if record["id"] in audited})
        yield run, scenario


@contextmanager
def browser_page() -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.add_init_script("localStorage.reviewer = 'reviewer-1'")
        yield page


def site() -> None:
    """The review page, the team page after some work, and then the status during an incident."""
    with (
        tempfile.TemporaryDirectory() as folder,
        digits_monitor(Path(folder)) as (run, scenario),
        browser_page() as page,
    ):
        address, truth = run.service.api_address, {record["id"]: label for record, label in scenario.traffic}
        page.goto(f"http://{address}/")
        expect(page.locator(".others img").first).to_be_visible()
        page.screenshot(path=IMAGES / "review.png")
        for name, answers in {"reviewer-2": 14, "reviewer-3": 9, "reviewer-4": 6}.items():
            seat = Seat(address, name)
            for _ in range(answers):
                record = seat.record()
                seat.post("label", id=record["id"], digest=record["digest"], label=truth[record["id"]])
        page.goto(f"http://{address}/team")
        page.screenshot(path=IMAGES / "team.png")
        run.process_over([record for record, _ in scenario.broken()], minutes=60)
        run.wait(lambda: run.service.pipeline.condition.overview(afresh=True).open_incidents)
        page.goto(f"http://{address}/status")
        page.screenshot(path=IMAGES / "status.png")


def guides() -> None:
    """What the examples of the manual lead to. It needs Java and Maven."""
    with (
        tempfile.TemporaryDirectory() as logs,
        tempfile.TemporaryDirectory() as folder,
        KafkaUnderTest(Path(logs)) as broker,
        closing(Reader(Path(folder), broker)) as reader,
        browser_page() as page,
    ):
        for name in ("tutorial", "guides/trying-it-offline", "guides/true-error", "guides/connecting-a-model"):
            reader.follow(f"{name}.md")
        for picture, file, height in [("backtest", "march.html", 865), ("report", "report.html", 900)]:
            page.goto(Path(folder, file).as_uri())
            to_the_first_chart = {"x": 140, "y": 0, "width": 1000, "height": height}
            page.screenshot(path=IMAGES / f"{picture}.png", full_page=True, clip=to_the_first_chart)
        page.goto(f"http://{reader.addresses[API]}/")
        expect(page.locator("#record h2")).to_be_visible()
        page.screenshot(path=IMAGES / "tutorial.png")


if __name__ == "__main__":
    pictures = {"risk-coverage": risk_coverage, "hardness-maps": hardness_maps, "site": site, "guides": guides}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", choices=pictures)
    pictures[parser.parse_args().picture]()
