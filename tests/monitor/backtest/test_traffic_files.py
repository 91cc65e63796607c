"""What `backtest` reads: the tables of `score`, records, and a column of times."""

import json
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from harness.traffic import NUMBERS, traffic, write_table
from monitor.history.backtest.traffic import TrafficFile
from reference.core import ColumnNames, Reading
from reference.data.tables.files import read_table
from reference.data.traffic import batch_of

RECORDS, LABELS = traffic(40, 5)
START = pd.Timestamp("2030-01-31T14:00Z")
SEEN = pd.Series(pd.date_range(START, periods=40, freq="D"))
SECONDS = SEEN.map(pd.Timestamp.timestamp)


@pytest.fixture
def frame(run):
    run.in_parts_of(16)
    return pd.read_csv(write_table(Path("t.csv"), RECORDS, LABELS))


def saved(frame, name="t.csv", **style):
    if "parquet" in name:
        duckdb.from_df(frame).write_parquet(name)
    elif "jsonl" in name:
        frame.to_json(name, orient="records", lines=True)
    else:
        frame.to_csv(name, index=False, **style)
    return name


def logged(records):
    Path("log.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return "log.jsonl"


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.jsonl", "t.jsonl.gz", "t.parquet"])
def test_each_format_gives_the_verdicts_of_score(run, frame, name):
    frame.loc[20, "proba_no"], frame.loc[30, "id"], frame.loc[35, "x1"] = 3, None, None
    verdicts = run.verdicts(saved(frame, name))
    assert verdicts == run.scored(name)
    assert (verdicts[20]["decision"], verdicts[30]["id"]) == ("invalid", "row:31")
    found = run.report(name)
    assert (found["overall"]["records"], found["overall"]["invalid"], found["overall"]["labeled"]) == (40, 1, 39)
    assert f"{name}, row 21: probabilities must be" in found["warnings"][0]


def test_local_numbers_and_encodings_are_read_when_named(run, frame):
    expected = run.verdicts("t.csv")
    saved(frame, sep=";", decimal=",", encoding="utf-16")
    assert run.verdicts("t.csv", "--decimal", ",", "--encoding", "utf-16") == expected
    assert "pass --decimal" in run.report("t.csv", "--encoding", "utf-16")["warnings"][0]
    assert "--decimal is" in run.refusal("t.csv", "--decimal", "comma")


@pytest.mark.parametrize(
    ("cells", "flags", "code"),
    [
        (["987", *["0"] * 19, "1.234", *[""] * 17, "2.500", "3.000"], [], 2),
        (["987", "1.234", "2.500", "3.000", *["5"] * 35, "0.5"], [], 0),
        (["1.234", *["5"] * 38, "1.5"], ["--decimal", ","], 2),
        (["1.234,5", *["5"] * 38, "0.125"], ["--decimal", ","], 2),
    ],
)
def test_whether_a_point_marks_thousands_is_judged_on_the_whole_file(run, frame, cells, flags, code):
    saved(frame.assign(**dict.fromkeys(NUMBERS, 1) | {"x3": cells}, proba_no=0, proba_yes=1))
    printed = [run(command, "t.csv", *flags, code=code).err.splitlines()[-1] for command in ("score", "backtest")]
    assert (printed[0] == printed[1]) == bool(code)


def test_an_upper_case_header_names_a_class_that_a_part_never_predicts(frame, loans_snapshot):
    path = Path(saved(frame.sort_values("prediction").rename(columns=str.upper)))
    schema = loans_snapshot.manifest.inputs.model_copy(update={"costed": ("yes",)})
    parts = TrafficFile(
        [path], loans_snapshot.manifest.model_copy(update={"inputs": schema}), Reading(), ColumnNames()
    ).parts()
    whole = batch_of(read_table(path), schema)
    assert [share for part in parts for share in part.batch.costed.tolist()] == whole.costed.tolist()


def test_a_missing_column_is_named(run, frame):
    assert 'no column "when"' in run.refusal("t.csv", "--time", "when")
    assert 'no column "team"' in run.refusal(logged(RECORDS), "--by", "team")
    assert run.refusal(saved(frame.drop(columns="x4"))) == run("score", "t.csv", code=2).err.strip()


def test_records_give_what_their_table_gives(run, frame):
    expected = run.report(saved(frame.assign(seen=SEEN)), "--time", "seen", "--by", "job")
    records = [
        record | {"label": LABELS[record["id"]], "context": {"seen": seen}}
        for record, seen in zip(RECORDS, SECONDS, strict=True)
    ]
    records[3] = records[3] | {"features": list(records[3]["features"].values())}
    for name in ("seen", "context.seen"):
        assert run.report(logged(records), "--time", name, "--by", "job") == expected


def test_a_key_that_only_late_records_have_can_group_them(run, frame):
    by = run.report(logged([*RECORDS, RECORDS[0] | {"context": {"team": "new"}}]), "--by", "team")["by"]
    assert [(own["value"], own["records"]) for own in by["groups"]] == [(None, 40), ("new", 1)]


def test_a_record_that_a_worker_could_not_read_is_invalid_and_needs_no_time(run, frame):
    timed = [record | {"seen": 1.9e9} for record in RECORDS[:2]]
    verdicts = run.verdicts(logged([{"id": 7}, timed[0], RECORDS[0] | {"id": []}, timed[1]]), "--time", "seen")
    assert [(verdict["id"], verdict.get("error")) for verdict in verdicts] == [
        ("7", '"features" is missing'),
        ("r0", None),
        ("row:3", '"id" must be text or a number, not an array'),
        ("r1", None),
    ]


TIMES = {
    "z.csv": SEEN.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
    "no zone.csv": SEEN.dt.strftime("%Y-%m-%d %H:%M:%S.%f"),
    "offset.csv": SEEN.dt.tz_convert("Etc/GMT-12"),
    "warehouse.csv": SEEN.dt.strftime("%Y-%m-%d %H:%M:%S UTC"),
    "dates.csv": SEEN.dt.date,
    "compact.jsonl": SEEN.dt.strftime("%Y%m%d").astype(int),
    "seconds.csv": SECONDS + 0.5,
    "milliseconds.jsonl": (1000 * SECONDS).astype(int),
    "zoned.parquet": SEEN,
    "plain.parquet": SEEN.dt.tz_localize(None),
}


@pytest.mark.parametrize("name", TIMES)
def test_ways_of_writing_a_time_give_the_same_periods(run, frame, name):
    found = run.report(saved(frame.assign(seen=TIMES[name]), name), "--time", "seen")
    assert (found["axis"], found["warnings"], found["periods"][0]["start"]) == ("time", [], "2030-01-28T00:00:00Z")
    assert [own["records"] for own in found["periods"]] == [4, 7, 7, 7, 7, 7, 1]


@pytest.mark.parametrize("cell", ["01/02/2030", "", "19" + "0" * 21, "20300131140000", "inf", "-5", "0001-01-01"])
def test_a_cell_that_is_no_time_is_refused_with_its_place(run, frame, cell):
    error = run.refusal(saved(frame.assign(seen=[*SECONDS[:39], cell])), "--time", "seen")
    assert error.startswith('error: t.csv, row 40, column "seen": ')
    assert cell in error
    assert "ISO 8601" in error


def test_a_file_out_of_time_order_is_warned_of(run, frame):
    (warning,) = run.report(saved(frame.assign(seen=[*SECONDS[24:], *SECONDS[:24]])), "--time", "seen")["warnings"]
    assert "time goes back at 1 of its rows, first at row 17" in warning


def test_a_spreadsheets_days_are_not_taken_for_seconds_in_1970(run, frame):
    error = run.refusal(saved(frame.assign(seen=SECONDS // 86_400 + 25_569)), "--time", "seen")
    assert 'row 1, column "seen": "47514.0" is not a usable time' in error
