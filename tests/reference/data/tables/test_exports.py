"""The files that warehouses, Spark and spreadsheets write."""

import csv
import io
import os
import sys
import threading
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from reference import InputError
from reference.core import limits
from reference.data.tables.files import TableFile, read_table
from tests.reference.exports import CLEAN, assert_same_rows, read

WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "json": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "snappy.parquet": lambda frame, path: frame.to_parquet(path, index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def in_parts(ending):
    """As a job leaves them: marks, checksums, an empty part, and numbers that do not sort as text."""
    for name in ("_SUCCESS", f"part-0.{ending}"):
        written(f"out/{name}", "")
    for name in (f".part-1.{ending}.crc", "_committed_17", f"_temporary/0/part-3.{ending}"):
        written(f"out/{name}", "junk")
    for number, rows in ((2, CLEAN[:25]), (5, CLEAN[:0]), (9, CLEAN[25:40]), (10, CLEAN[40:].iloc[:, ::-1])):
        WRITERS[ending](rows, f"out/part-{number}.{ending}")


@pytest.mark.parametrize("ending", WRITERS)
def test_a_folder_a_pattern_and_its_matches_are_one_table(ending):
    in_parts(ending)
    matches = [Path(f"out/part-{number}.{ending}") for number in (2, 9, 10)]
    for path in (Path("out"), Path(f"out/part-*.{ending}"), Path("o?t/*"), [Path("out/_SUCCESS"), *matches]):
        assert_same_rows(read_table(path))
    parts = list(TableFile(Path("out")).parts(20))
    assert [name for part in parts for name in part.columns["id"]] == CLEAN.id.tolist()
    assert parts[-1].place(3, "age") == f'out/part-10.{ending}, row 4, column "age"'


@pytest.mark.parametrize("form", ["parquet", "csv"])
@pytest.mark.parametrize("path", ["out", "out/*/*/*", "out/**/data_*"])
def test_the_folders_of_hive_partitions_are_columns(form, path):
    frame = CLEAN.assign(city=CLEAN.city.mask(CLEAN.index < 5))
    duckdb.from_df(frame).query("rows", f"COPY rows TO 'out' (FORMAT {form}, PARTITION_BY (city, label))")
    table = read_table(Path(path))
    assert_same_rows(table, frame.set_index("id", drop=False).loc[table.columns["id"]])
    assert len(table) == len(CLEAN)


def test_a_folder_above_the_table_is_no_column():
    written("year=2030/t.csv", CLEAN.to_csv(index=False))
    assert "year" not in {*read_table(Path("year=2030/t.csv")).columns, *read_table(Path("year=2030")).columns}


def test_parts_without_an_ending_take_their_folders_or_the_one_that_is_named():
    for folder in ("t.parquet", "t"):
        written(f"{folder}/000000_0", CLEAN.to_parquet())
    assert_same_rows(read_table(Path("t.parquet")))
    assert_same_rows(read_table(Path("t"), format="parquet"))
    with pytest.raises(InputError, match="pass --format"):
        read_table(Path("t"))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"_SUCCESS": ""}, "holds no file of a table"),
        ({"a.csv": ""}, "out is empty"),
        ({"a.csv": "x,y\n1,2\n", "b.csv": "3,4\n5,6\n"}, 'only one has the column "3".*same header'),
        ({"a.csv": "x,y\n1,2\n", "b.json": "{}"}, "differ in format"),
        ({"a.csv": "x,y\n1,2\n", "b.csv": "x,y\n1,2\n3\n"}, "b.csv, row 2: 1 cells"),
        ({"a.parquet": "x", "_delta_log/0.json": "{}"}, "Delta table, whose files also hold deleted rows"),
    ],
)
def test_a_folder_that_is_not_one_table_is_refused(files, cause):
    for name, content in files.items():
        written(f"out/{name}", content)
    with pytest.raises(InputError, match=cause):
        read_table(Path("out"))


def test_the_limit_on_rows_is_of_all_parts_together(monkeypatch):
    in_parts("csv")
    monkeypatch.setattr(limits, "MAX_ROWS", 30)
    with pytest.raises(InputError, match="out has more than 30 rows"):
        read_table(Path("out"))


@pytest.mark.parametrize(
    ("ending", "form"), [("csv", None), ("json", "jsonl"), ("snappy.parquet", "parquet"), ("xlsx", "xlsx")]
)
def test_standard_input_is_csv_or_the_format_that_is_named(monkeypatch, ending, form):
    WRITERS[ending](CLEAN, f"t.{ending}")

    def piped(**reading):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(f"t.{ending}").read_bytes())))
        return read_table(Path("-"), **reading)

    assert_same_rows(piped(format=form))
    if form:
        with pytest.raises(InputError, match=r"^standard input.*pass --format"):
            piped()


def test_a_named_pipe_is_read():
    os.mkfifo("pipe")
    threading.Thread(target=written, args=("pipe", CLEAN.to_csv(index=False)), daemon=True).start()
    assert_same_rows(read_table(Path("pipe")))


@pytest.mark.parametrize("kind", [pa.decimal128(38, 0), pa.decimal128(38, 9), pa.decimal256(50, 2)])
@pytest.mark.parametrize("first", [1_234_567_890_123_456_789, 10**26])
def test_decimal_ids_keep_their_digits(kind, first):
    ids = [None, *range(first, first + 59)]
    table = pa.table(CLEAN.drop(columns=["id", "income"])).append_column("id", pa.array(ids, kind))
    table = table.add_column(1, "income", pa.array([Decimal(str(own)) for own in CLEAN.income], pa.decimal128(9, 2)))
    parquet.write_table(table, "t.parquet")
    for form in (read_table(Path("t.parquet")), table, table.to_pandas()):
        assert_same_rows(form, CLEAN.assign(id=[name and str(name) for name in ids]))


def test_parquets_own_types_become_plain_cells():
    columns = {
        "map": pa.array([[("yes", 0.5)], None], pa.map_(pa.string(), pa.float64())),
        "long": pa.array([2**62 + 1, None]),
        "old text": pa.array(["é".encode(), None]),
        "coded": pa.array(["a", None]).dictionary_encode(),
        "wait": pa.array([timedelta(minutes=2), None]),
        "seen": pa.array([datetime(2030, 1, 31, 14), None], pa.timestamp("ms", "UTC")),
    }
    parquet.write_table(pa.table(columns), "t.parquet")
    firsts = [{"yes": 0.5}, 2**62 + 1, "é", "a", 120, "2030-01-31T14:00:00.000"]
    assert [cells.tolist() for cells in read_table(Path("t.parquet")).columns.values()] == [[c, None] for c in firsts]


@pytest.mark.parametrize("cell", ['cook, "chef"', '5" disk', 'say "a", then b', '"', 'C:\\"x"\\'])
def test_quotes_as_spark_writes_them_are_read_when_that_is_named(cell):
    frame = CLEAN.assign(city=cell)
    path = written("t.csv", frame.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, doublequote=False, escapechar="\\"))
    with pytest.raises(InputError, match=r"as Spark does\. Pass --backslash-escapes") as refusal:
        read_table(path)
    assert "not closed" not in str(refusal.value)
    assert_same_rows(read_table(path, backslash_escapes=True), frame)


def test_a_backslash_that_escapes_nothing_stays():
    path = written("t.csv", 'x,y,z\n\\N,C:\\new,"\\"a\\""\n')
    assert [cells[0] for cells in read_table(path, backslash_escapes=True).columns.values()] == [
        "\\N",
        "C:\\new",
        '"a"',
    ]


def test_a_long_cell_is_read_up_to_the_limit():
    assert len(read_table(written("t.csv", f'x,y\n1,"{"word " * 50_000}."\n')).columns["y"][0]) == 250_001
    with pytest.raises(InputError, match="line 2: a cell has over 8,388,608 characters"):
        read_table(written("t.csv", f"x,y\n1,{'w' * (limits.MAX_CELL_LENGTH + 1)}\n"))


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("t.xlsx")
    return Path("t.xlsx")


SHEET = [CLEAN.columns.tolist(), *CLEAN.to_numpy().tolist()]


def test_a_sheet_may_be_as_untidy_as_csv_and_its_numbers_have_no_style():
    rows = [["Loans"], [], *([None, *row] for row in SHEET[:9]), [], *([None, *row] for row in SHEET[9:])]
    assert_same_rows(read_table(workbook(loans=rows), decimal=","))
    table = read_table(workbook(loans=[["x", "flag", "label"], [987, 0, "a"], *[[1.234, False, "b"]] * 3, [0]]))
    assert table.columns["x"].tolist() == [987, 1.234, 1.234, 1.234, 0]
    assert read(table)[0].records.numbers[1, 0] == 1.234


def test_of_several_sheets_one_must_be_named():
    path = workbook(notes=[["Ask the team"]], loans=SHEET)
    with pytest.raises(InputError, match=r'sheets "notes", "loans"\. Name one with --sheet'):
        read_table(path)
    with pytest.raises(InputError, match='no sheet "loan"'):
        read_table(path, sheet="loan")
    assert_same_rows(read_table(path, sheet="loans"))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([], "is empty"),
        ([*SHEET, ["#DIV/0!", *SHEET[1][1:]]], 'row 61, column "age": "#DIV/0!" is not a number'),
        ([*SHEET, ["Total", 1e6]], "row 61.*row of totals"),
    ],
)
def test_a_sheet_is_refused_as_csv_would_be(rows, cause):
    with pytest.raises(InputError, match=cause):
        read(read_table(workbook(loans=rows)))
