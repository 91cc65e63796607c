"""However a table was saved, it gives the same rows, or is refused with the cause."""

import csv
import gzip
import json

import duckdb
import numpy as np
import pytest

from reference import InputError
from reference.core.options import Options
from reference.data.rows import labeled_rows
from reference.data.tables.files import read_table
from reference.data.tables.table import as_table
from reference.fitting.fit import fit_table
from tests.reference.samples import fitted, loans

FRAME = loans(60)


def text(frame=FRAME, **style):
    return frame.to_csv(index=False, **style)


def each_line(content, change):
    return "".join(change(line) + "\n" for line in content.splitlines())


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, **options)

    return read


def assert_is_the_frame(table):
    found, expected = (labeled_rows(each, Options())[0] for each in (table, as_table(FRAME)))
    np.testing.assert_equal(vars(found.records), vars(expected.records))
    np.testing.assert_equal(found.labels, expected.labels)


SAVED = {
    "clean": text(),
    "semicolons": text(sep=";"),
    "tabs": text(sep="\t"),
    "pipes": text(sep="|"),
    "byte-order mark before a quote": "\ufeff" + text(quoting=csv.QUOTE_ALL),
    "CRLF": text(lineterminator="\r\n"),
    "CR": text(lineterminator="\r"),
    "mixed line ends": text().replace("\n", "\r\n", 9),
    "no last line end": text().rstrip(),
    "spaces around names and cells": text(sep=";").replace(";", " ; "),
    "a space before each quote": text(sep=";", quoting=csv.QUOTE_ALL).replace(";", "; "),
    "Label": text().replace("label", "Label"),
    "upper-case header": text(FRAME.rename(columns=str.upper)),
    "empty rows": "\n" + text().replace("\n", "\n\n,,,,,,\n", 5) + "  \n",
    "trailing separator": each_line(text(), lambda line: line + ","),
    "trailing separator below the header": text().replace("\n", ",\n").replace("label,", "label"),
    "empty first column": each_line(text(), lambda line: "," + line),
    "title": "Loans\n\n" + text(),
    "padded titles": "Loans,,,,,,\nExported,2024-01-31,,,,,\n" + text(),
    "title with commas above semicolons": "Loans, north, 2024\n" + text(sep=";"),
    "sep line": "sep=;\n" + text(sep=";"),
    "pandas index": FRAME.to_csv(),
    "decomposed accents and no-break spaces": text().replace("ü", "u\u0308").replace("o P", "o\u00a0P"),
}


@pytest.mark.parametrize("form", SAVED)
def test_ways_of_saving_give_the_same_rows(read, form):
    assert_is_the_frame(read(SAVED[form]))


def test_an_untidy_file_gives_the_snapshot_of_the_clean_one(read):
    untidy = "\ufeffLoans\r\n\r\n" + text(sep=";", lineterminator=";\r\n").replace(";", " ; ").replace("label", "Label")
    assert fit_table(read(untidy), Options())[0].manifest.id == fitted(FRAME).manifest.id


def test_gzip_json_and_parquet_give_the_same_rows(read, tmp_path):
    lines = FRAME.to_json(orient="records", lines=True)
    assert_is_the_frame(read(gzip.compress(text().encode()), "TABLE.CSV.GZ"))
    assert_is_the_frame(read("\ufeff" + lines.replace("\n", "\r\n\r\n"), "table.jsonl"))
    assert_is_the_frame(read(gzip.compress(lines.encode()), "table.jsonl.gz"))
    assert_is_the_frame(read(FRAME.to_json(orient="records", indent=2), "table.json"))
    duckdb.from_df(FRAME).write_parquet(str(tmp_path / "plain.parquet"))
    assert_is_the_frame(read((tmp_path / "plain.parquet").read_bytes(), "loans[2024]*.parquet"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(read, encoding):
    with pytest.raises(InputError, match=r"not UTF-8.*--encoding"):
        read(text().encode(encoding))
    assert_is_the_frame(read(text().encode(encoding), encoding=encoding))


def incomes(write):
    return FRAME.assign(income=[write(f"{income:,.2f}") for income in FRAME.income])


@pytest.mark.parametrize(
    ("content", "mark"),
    [
        (text(sep=";", decimal=","), ","),
        (text(decimal=","), ","),
        (text(incomes(str)), "."),
        (text(incomes(lambda cell: cell.translate(str.maketrans(",.", ".,"))), sep=";", decimal=","), ","),
        (text(incomes(lambda cell: cell.translate(str.maketrans(",.", "\u00a0,"))), sep=";", decimal=","), ","),
    ],
    ids=["decimal commas", "quoted decimal commas", "thousands commas", "thousands points", "thousands spaces"],
)
def test_local_numbers_are_refused_until_the_decimal_mark_is_named(read, content, mark):
    with pytest.raises(InputError, match=r"row 1, column .* is not a number.*--decimal"):
        labeled_rows(read(content), Options())
    assert_is_the_frame(read(content, decimal=mark))


def test_a_point_that_may_mark_thousands_is_not_guessed_at(read):
    content = "x;label\n987;a\n1.234;b\n12.500;a\n3.000;b\n"
    with pytest.raises(InputError, match=r'row 2, column "x": "1.234" can be read in two ways'):
        labeled_rows(read(content), Options())
    for mark, second in ((",", 1234), (".", 1.234)):
        assert labeled_rows(read(content, decimal=mark), Options())[0].records.numbers[1, 0] == second
    with pytest.raises(InputError, match=r'row 5, column "x": "1.5" does not suit --decimal'):
        labeled_rows(read(content + "1.5;a\n", decimal=","), Options())


@pytest.mark.parametrize("cell", ["two\nlines; or\r\nthree; even", "a;b;c;d", "a|b|c|d", '5" disk', "#1", "\\"])
def test_text_in_a_cell_stays_whole(read, cell):
    assert read(text(FRAME.assign(city=cell))).columns["city"].tolist() == [cell] * len(FRAME)


def test_a_title_is_found_above_a_narrow_table(read):
    assert list(read("Loans\nx,label\n1,a\n2,b\n").columns) == ["x", "label"]
    assert list(read("Exported,today\nx,y,label\n1,1,a\n2,2,b\n").columns) == ["x", "y", "label"]


LONG = "x,y,label\n" + "1,2,a\n" * 30_000


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\ufeff\n ,, \n", "is empty"),
        (LONG + "1,2,3,a\n1,2,a\n", "row 30001: 4 cells, where the header names 3"),
        (LONG + "1,2", "row 30001: 2 cells"),
        (LONG + '1,2,"a\n1,2,a\n', "line 30002.*quote that is not closed"),
        (LONG + "Total,60000,\n", "row 30001.*row of totals"),
        (LONG + "Source: the warehouse\n", "row 30001.*note below the table"),
        (LONG + LONG, "row 30001 repeats the header"),
        ("x,y,label\n" + "1,2,3,a\n" * 20, "row 1: 4 cells"),
        ("x,x,label\n1,2,a\n", 'more than one column named "x"'),
    ],
    ids=lambda value: value[-24:],
)
def test_a_broken_csv_is_refused_with_its_place(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.jsonl", '{"x": 1}\n{"x": 2,}\n', "line 2: not JSON Lines"),
        ("t.jsonl", '{"x": 1}\n7\n', "row 2: not a JSON object"),
        ("t.jsonl", '{"x": ' + "[" * 100_000, "line 1: not usable JSON"),
        ("t.jsonl", '{"x": "\\ud800"}', "line 1: not usable JSON"),
        ("t.jsonl", '{"x": ' + "[" * 64 + "]" * 64 + "}", "line 1: nested more than 64 levels"),
        ("t.json", "[]", "is empty"),
        ("t.csv.gz", gzip.compress(LONG.encode(), mtime=0)[:-20], "cannot be read"),
        ("t.csv.gz", "x,label\n", "Not a gzipped file"),
        ("t.parquet", "x,label\n1,a\n2,b\n", "cannot be read as Parquet"),
        ("t.xlsx", "PK", "cannot be read as an Excel workbook"),
        ("t.xls", "PK", "Save the table as CSV"),
    ],
    ids=range(11),
)
def test_other_broken_files_are_refused_with_the_cause(read, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content, name)


def test_json_values_keep_their_own_types(read):
    records = [{"id": 2**63 + 1, "x": "1.5", "label": 1}, {"id": 2**63 + 2, "label": "b", "x": 2, "y": float("nan")}]
    rows, _ = labeled_rows(read("\n".join(map(json.dumps, records)), "t.jsonl"), Options())
    assert rows.ids.tolist() == [str(2**63 + 1), str(2**63 + 2)]
    assert rows.labels.tolist() == ["1", "b"]
    assert rows.records.numbers.tolist() == [[1.5], [2]]
