"""`evaluate`, `measure` and `study`, as a user runs them."""

import base64
import csv
import io
import json
import re
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

from monitor.cli import main

CLASSES = np.array(["<script>alert(1)</script>", r"$\oops$ 日本", "=1+1"])


@pytest.fixture
def run(monkeypatch, capsys):
    def invoke(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["hardness-monitor", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        output = capsys.readouterr()
        assert stopped.value.code == code, output.err
        return output

    return invoke


@pytest.fixture
def table(tmp_path):
    X, y = make_blobs(150, centers=[[0, 0], [4, 0], [8, 0]], random_state=0)
    shares = np.exp(-((X[:, :1] - [0, 4, 8]) ** 2) / 2)
    shares /= shares.sum(axis=1, keepdims=True)
    y[np.argmin(X[:, 0])] = 2
    frame = pd.DataFrame({"id": [f"@{row}" for row in range(150)], "$a$": X[:, 0], "b": X[:, 1], "label": CLASSES[y]})
    frame[[f"proba_{name}" for name in CLASSES]] = shares
    frame.assign(prediction=CLASSES[shares.argmax(axis=1)]).to_csv(tmp_path / "rows.csv", index=False)
    return tmp_path / "rows.csv"


def plot_texts(page):
    """Checks that the page is self-contained, and gives the text in each of its plots."""
    assert "<script" not in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert all(source.startswith("data:image/svg+xml;base64,") for source in sources)
    return ["\n".join(ElementTree.fromstring(base64.b64decode(s.partition(",")[2])).itertext()) for s in sources]


def test_evaluate_prints_its_tables_and_keeps_class_names_as_text_in_the_page(run, table, tmp_path):
    printed = run("evaluate", table, "--html", tmp_path / "report.html").out
    assert all(text in printed for text in ("at 20% review", "certified", "Calibration", *CLASSES))
    page = (tmp_path / "report.html").read_text()
    curves, _ = plot_texts(page)
    assert "&lt;script&gt;" in page
    assert all(name in curves for name in ("combined risk", "model's confidence", "kdn", "rmd"))
    assert f"<span>{CLASSES[1]}</span>" in page


def test_evaluate_reports_a_reference_without_errors_in_strict_json(run, tmp_path):
    pd.DataFrame({"a": np.r_[0:15, 100:115], "label": np.repeat([0, 1], 15)}).to_csv(tmp_path / "easy.csv", index=False)
    printed = run("evaluate", tmp_path / "easy.csv", "--json", "--html", tmp_path / "report.html").out
    found = json.loads(printed, parse_constant=pytest.fail)
    assert (found["errors"], found["costs"], found["scores"]["risk"]["caught"]["0.1"]) == (0, [], None)
    assert "nothing to rank" in (tmp_path / "report.html").read_text()


def test_a_page_never_overwrites_the_table_or_goes_nowhere(run, table, tmp_path):
    assert "overwrite" in run("evaluate", table, "--html", table, code=2).err
    assert "folder that exists" in run("study", "blobs", "--html", tmp_path / "no" / "report.html", code=2).err


def test_measure_prints_each_row_in_order_with_formulas_made_text(run, table):
    rows = list(csv.DictReader(io.StringIO(run("measure", table).out)))
    assert ",".join(rows[0]) == "id,label,kdn,n2,cld,dcp,td_pruned,td_unpruned,svm_margin,rmd,suspicion,weight"
    assert [row["id"] for row in rows] == [f"'@{row}" for row in range(150)]
    assert {row["label"] for row in rows} == {*CLASSES[:2], "'=1+1"}


def test_measure_top_lists_the_mislabeled_row_first(run, table):
    top = pd.read_csv(io.StringIO(run("measure", table, "--top", 3, "--kernel", "linear").out))
    assert len(top) == 3
    assert top["id"][0] == f"'@{pd.read_csv(table)['$a$'].argmin()}"
    assert top["suspicion"].is_monotonic_decreasing


def test_study_gives_the_papers_tables_and_figures(run, tmp_path):
    output = run("study", "blobs", "--folds", 2, "--jobs", 1, "--json", "--html", tmp_path / "study.html")
    (found,) = json.loads(output.out)["tables"]
    assert [found[key] for key in ("rows", "features", "classes", "folds")] == [300, 2, 3, 2]
    assert min(found["meta_spearman"]["kdn"], found["adjusted_spearman"]["kdn"]) > 0.5
    assert "fold 2 of 2" in output.err
    page = (tmp_path / "study.html").read_text()
    assert page.count("<table>") == len(plot_texts(page)) == 4
    assert "meta-model" in plot_texts(page)[2]
    assert re.search(r'class="lead "><p>In blobs, \d of \d measures order the rows', page)
    assert "<dt>Spearman correlation</dt>" in page


def test_study_without_meta_models_leaves_their_tables_out(run, table):
    printed = run("study", table, "blobs", "--folds", 2, "--jobs", 1, "--no-meta-models").out
    assert "adjusted against labeled" in printed
    assert "meta-model" not in printed


def test_study_warns_of_copies(run, table):
    pd.concat([pd.read_csv(table)] * 2).to_csv(table, index=False)
    assert "150 rows are copies of others" in run("study", table, "--folds", 2, "--no-meta-models", "--jobs", 1).err


def test_evaluate_takes_training_rows_and_costs(run, table, tmp_path):
    X, y = make_blobs(200, centers=[[0, 0], [4, 0], [8, 0]], random_state=1)
    pd.DataFrame({"$a$": X[:, 0], "b": X[:, 1], "label": CLASSES[y]}).to_csv(tmp_path / "more.csv", index=False)
    printed = run("evaluate", table, "--training", tmp_path / "more.csv", "--cost", f"{CLASSES[2]}=5", "--json").out
    found = json.loads(printed, parse_constant=pytest.fail)
    assert found["training_rows"] == 200
    assert set(found["cost_removed"]["removed"]) == {"expected_cost", "probability_times_cost"}
