"""Slices and `--segment` in `evaluate` and `fit`."""

import json

import numpy as np
import pandas as pd
import pytest

import reference
from tests.monitor.cli.test_analysis import run  # noqa: F401


@pytest.fixture
def frame(tmp_path):
    random = np.random.default_rng(0)
    shop, a = random.choice(["<north>", "south", "east", ""], 600), random.normal(size=600)
    wrong = random.random(600) < np.where(shop == "<north>", 0.6, 0.03)
    frame = pd.DataFrame({"a": a, "shop": shop, "clerk": np.arange(600) % 70, "prediction": (a > 0) * 1})
    frame = frame.assign(label=((a > 0) ^ wrong) * 1.0, weight=random.integers(1, 3, 600))
    frame.loc[:9, "label"] = np.nan
    frame.to_csv(tmp_path / "rows.csv", index=False)
    return frame.dropna()


def test_evaluate_finds_the_weak_slice_and_reports_by_each_segment(run, frame, tmp_path):  # noqa: F811
    flags = ["--ignore", "clerk", "--weight", "weight", "--segment", "shop", "--segment", "clerk"]
    found = json.loads(run("evaluate", tmp_path / "rows.csv", *flags, "--json", "--html", tmp_path / "page.html").out)
    assert [own["description"] for own in found["slices"]["found"]] == ['shop is "<north>"']
    shops, clerks = found["segments"]
    for value in shops["values"]:
        own = frame[frame.shop == (value["value"] or "")]
        assert value["error"] == pytest.approx(np.average(own.label != own.prediction, weights=own.weight))
    assert len(clerks["values"]) == 50
    assert sum(own["rows"] for own in (*clerks["values"], clerks["others"])) == len(frame)
    page = (tmp_path / "page.html").read_text()
    assert all(words in page for words in ("Weak slices", "(all other values)", "&lt;north&gt;"))
    assert "<north>" not in page


@pytest.mark.usefixtures("frame")
def test_evaluate_refuses_a_segment_that_the_table_lacks(run, tmp_path):  # noqa: F811
    assert 'no column "land"' in run("evaluate", tmp_path / "rows.csv", "--segment", "land", code=2).err


@pytest.mark.usefixtures("frame")
def test_fit_reports_by_a_segment_warns_of_an_absent_one_and_scores_as_without(run, tmp_path):  # noqa: F811
    table = tmp_path / "rows.csv"
    printed = run("fit", table, "--out", tmp_path / "with", "--segment", "shop", "--segment", "land")
    assert 'By "shop"' in printed.out
    assert 'no column "land"' in printed.err
    run("fit", table, "--out", tmp_path / "without")
    risks = [reference.load(tmp_path / name).score(pd.read_csv(table)).risk for name in ("with", "without")]
    np.testing.assert_array_equal(*risks)


def test_a_segment_may_be_a_key_of_the_context_in_a_csv_file(run, frame, tmp_path):  # noqa: F811
    context = [json.dumps({"desk": f"desk-{clerk % 2}"}) for clerk in frame["clerk"]]
    frame[["a", "prediction", "label"]].assign(context=context).to_csv(path := tmp_path / "context.csv", index=False)
    assert "desk-1" in run("fit", path, "--out", tmp_path / "snapshot", "--segment", "desk").out
