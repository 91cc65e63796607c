import json
import sys

import pytest

import reference
from monitor.cli import main
from monitor.formats import to_record
from tests.reference.samples import fitted, loans


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """The command in this process, from an empty folder: its exit code, stdout and stderr."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["hardness-monitor", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    return run


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    folder = tmp_path_factory.mktemp("snapshot")
    fitted(loans(300)).save(folder)
    return folder


def verdicts_in(output):
    return [json.loads(line, parse_constant=pytest.fail) for line in output.splitlines()]


def test_fit_prints_roles_and_a_summary_and_writes_the_librarys_snapshot(run):
    frame = loans(600).assign(note="", customer=range(600), zone=[1, 2, 3] * 200).rename(columns={"label": "truth"})
    frame.to_csv("loans.csv", index=False)
    flags = "--label truth --categorical zone --group customer --max-error 0.15 --max-miss yes=0.2"
    code, out, err = run("fit", "loans.csv", "--out", "new/snapshot", *flags.split())
    options = {"categorical": ["zone"], "group": "customer", "max_error": 0.15, "max_miss": {"yes": 0.2}}
    expected = fitted(frame, label="truth", **options).manifest.id
    assert code == 0
    assert reference.load("new/snapshot").manifest.id == expected
    words = " ".join(out.split())
    for line in ("number age, income", "category city, zone", "label truth", "group customer", f"Snapshot {expected}"):
        assert line in words
    assert "Certified yes, at level 0.95: error among accepted is at most 0.15" in words
    assert "Fold 5 of 5" in err
    assert 'warning: Column "note" is ignored' in err


def test_users_text_stays_text(run):
    names = {"yes": "[bold]<script>\x1b[31m", "no": "=1+1"}
    frame = loans(60, "prediction").replace(names).assign(id="=A1").rename(columns={"age": "[/red]"})
    frame.drop(columns="id").to_csv("loans.csv", index=False)
    frame.to_csv("traffic.csv", index=False)
    code, out, _ = run("fit", "loans.csv", "--out", "snapshot", "--max-miss", "=1+1=0.1")
    assert code == 0
    assert "[bold]<script>\\x1b[31m" in out
    assert "[/red]" in out
    assert "\x1b" not in out
    verdicts = verdicts_in(run("score", "traffic.csv", "--snapshot", "snapshot")[1])
    assert {(v["id"], v["prediction"]) for v in verdicts} == {("=A1", name) for name in names.values()}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fit nowhere.csv --out s", "nowhere.csv: no such file"),
        ("fit *.parquet --out s", "*.parquet: no such file"),
        ("fit loans.csv --out loans.csv", "a snapshot is a folder"),
        ("fit loans.csv --out s --review-rate 10", "review_rate"),
        ("fit loans.csv --out s --max-miss yes", "CLASS=RATE"),
        ("fit loans.csv --out s --max-miss yes=few", "max_miss.yes"),
        ("fit loans.csv --out s --when-uncertified shrug", "review_all"),
        ("fit loans.csv --out s --decimal x", "--decimal"),
        ("fit loans.csv --out s --encoding klingon", "unknown encoding"),
        ("score loans.csv --snapshot .", "is not a snapshot"),
    ],
)
def test_a_mistake_exits_2_with_its_cause_and_writes_nothing(run, tmp_path, arguments, cause):
    loans(20).to_csv("loans.csv", index=False)
    code, out, err = run(*arguments.split())
    assert (code, out) == (2, "")
    assert cause in err
    assert [path.name for path in tmp_path.iterdir()] == ["loans.csv"]


def test_score_gives_the_librarys_verdicts_in_order(run, snapshot):
    traffic = loans(2500, seed=1)
    traffic.iloc[:, ::-1].to_csv("traffic.csv", sep=";")
    code, out, err = run("score", "traffic.csv", "--snapshot", snapshot)
    verdicts, expected = verdicts_in(out), reference.load(snapshot).score(traffic)
    assert code == 0
    assert [verdict["id"] for verdict in verdicts] == [f"row:{row}" for row in range(1, 2501)]
    assert [verdict["risk"] for verdict in verdicts] == expected.risk.tolist()
    assert [verdict["decision"] for verdict in verdicts] == expected.decision.tolist()
    assert err.startswith(f"{expected.accepted.sum():,} accept")


def test_score_keeps_going_past_bad_rows_and_writes_strict_json(run, snapshot, tmp_path):
    outputs = {"prediction": "yes", "proba_no": 0.02, "proba_yes": 0.98}
    ages = [58.5, "58.5", float("nan"), None, 1e200, "58,5"]
    records = [{"age": age, "income": 31000, "city": "Zürich"} | outputs for age in ages]
    records += [{"income": 31000, "city": "Zürich"} | outputs, outputs]
    (tmp_path / "traffic.jsonl").write_text("\n".join(map(json.dumps, records)))
    code, out, err = run("score", "traffic.jsonl", "--snapshot", snapshot)
    plain, as_text, nan, null, huge, comma, absent, empty = verdicts_in(out)
    assert code == 0
    assert plain["risk"] == as_text["risk"] != nan["risk"] == null["risk"] == absent["risk"]
    assert "out_of_distribution" in huge["reasons"]
    assert None not in [huge["risk"], *huge["measures"].values()]
    assert (comma["decision"], empty["decision"]) == ("invalid", "invalid")
    assert "none of the features" in empty["error"]
    assert 'row 6: the feature "age" must be a number' in err
    assert "--decimal" in err
    assert 'missing values: 3 in "age"\n' in err


def test_score_counts_unseen_categories(run, snapshot):
    loans(3).assign(city=["Oslo", "Zürich", "Bergen"]).to_csv("traffic.csv", index=False)
    assert 'values that the reference lacks: 2 in "city"' in run("score", "traffic.csv", "--snapshot", snapshot)[2]


def test_score_of_a_header_alone_prints_no_verdict(run, snapshot):
    loans(0).to_csv("traffic.csv", index=False)
    assert run("score", "traffic.csv", "--snapshot", snapshot) == (0, "", "0 accept, 0 review, 0 invalid\n")


def test_score_does_not_guess_whether_a_point_marks_thousands(run, snapshot):
    loans(4).assign(income=["950", "31.000", "28.500", "33.250"]).to_csv("traffic.csv", sep=";", decimal=",")
    code, _, err = run("score", "traffic.csv", "--snapshot", snapshot)
    assert code == 2
    assert "can be read in two ways" in err
    assert "0 invalid" in run("score", "traffic.csv", "--snapshot", snapshot, "--decimal", ",")[2]


def test_an_id_is_written_as_the_stream_writes_it(run, snapshot, tmp_path):
    ids = ["12.0", 12.0, "TRUE", "007"]
    rows = [row | {"id": name} for name, row in zip(ids, loans(4).to_dict("records"), strict=True)]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    written = [json.loads(line)["id"] for line in run("score", "t.jsonl", "--snapshot", snapshot)[1].splitlines()]
    assert written == [to_record({"id": name, "features": {}}, "").id for name in ids] == ["12.0", "12", "TRUE", "007"]


def test_training_rows_text_and_costs_go_from_files_to_verdicts(run):
    def rows(count, seed):
        frame = loans(count, seed=seed).drop(columns="proba_no")
        return frame.assign(
            note=[f"Lives in {city}, aged {age:.0f}" for city, age in zip(frame.city, frame.age, strict=True)]
        )

    rows(120, 0).to_csv("loans.csv", index=False)
    rows(200, 1).drop(columns=["prediction", "proba_yes"]).to_json("training.jsonl", orient="records", lines=True)
    rows(2, 2).assign(income=[1e6, None]).to_csv("traffic.csv", index=False)
    flags = "--training training.jsonl --text note --cost yes=0.001 --cost-scale yes=income"
    code, out, _ = run("fit", "loans.csv", "--out", "snapshot", *flags.split())
    assert code == 0
    for line in (
        "free text note",
        "120 rows and 200 training rows",
        "Threshold expected cost",
        "a record gets through",
    ):
        assert line in " ".join(out.split())
    known, unknown = verdicts_in(run("score", "traffic.csv", "--snapshot", "snapshot")[1])
    assert known["expected_cost"] > 0
    assert (unknown["expected_cost"], unknown["decision"], unknown["reasons"][-1]) == (None, "review", "high_stakes")
