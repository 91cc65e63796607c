"""Draw the pictures in docs/images, from data that river and scikit-learn ship.

python -m benchmarks.pictures risk-coverage | hardness-maps | review
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import pandas as pd
from playwright.sync_api import expect, sync_playwright
from river.datasets import ImageSegments
from sklearn.model_selection import train_test_split

from harness.cases import MODELS, production_model
from harness.programs import running_demo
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


def review() -> None:
    """The demo's page, after one label and with the model's view open."""
    with (
        tempfile.TemporaryDirectory() as folder,
        running_demo(Path(folder), token="") as (address, _),
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 850})
        page.goto(f"http://{address}/")
        page.locator("#reviewer").fill("reviewer-1")
        hint = page.get_by_text("The data set says").inner_text()
        page.wait_for_timeout(500)
        page.get_by_role("option", name=hint.rstrip(".").split()[-1]).click()
        expect(page.locator("#status")).to_contain_text("Labeled")
        page.mouse.move(0, 0)
        page.keyboard.press("m")
        expect(page.locator("#model")).to_be_visible()
        page.screenshot(path=IMAGES / "review.png")


if __name__ == "__main__":
    pictures = {"risk-coverage": risk_coverage, "hardness-maps": hardness_maps, "review": review}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", choices=pictures)
    pictures[parser.parse_args().picture]()
