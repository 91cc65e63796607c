"""A file that is read in parts gives the rows, or the refusal, that it gives when read whole."""

import gzip

import duckdb
import pytest

from reference import InputError
from reference.core import limits
from reference.data.tables import formats as json_lines
from reference.data.tables.files import TableFile, read_table
from tests.reference.samples import loans

FRAME = loans(60)
CSV, LINES = FRAME.to_csv(index=False), FRAME.to_json(orient="records", lines=True)


def written(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def assert_same_in_parts(path, **options):
    whole, file = read_table(path, **options), TableFile(path, **options)
    parts = list(file.parts(7))
    assert file.rows == len(whole)
    assert [part.start for part in parts] == list(range(0, max(1, len(whole)), 7))
    assert [list(part.columns) for part in parts] == [list(whole.columns)] * len(parts)
    for name, cells in whole.columns.items():
        joined = [cell for part in parts for cell in part.columns[name].tolist()]
        assert repr(joined) == repr(cells.tolist())


FILES = {
    "clean.csv": CSV,
    "untidy.csv": "\ufeffLoans\r\n\r\n" + FRAME.to_csv(index=False, sep=";", lineterminator=";\r\n\r\n"),
    "lines in cells.csv": FRAME.assign(city="two\nlines").to_csv(index=False),
    "a class named total.csv": "kind,x\ntotal,1\n" + "part,2\n" * 20 + "total,3\n",
    "only a header.csv": "x,label\n",
    "packed.csv.gz": gzip.compress(CSV.encode(), mtime=0),
    "a late key.jsonl": LINES + '{"note": "late"}\n',
    "packed.jsonl.gz": gzip.compress(LINES.encode(), mtime=0),
    "array.json": FRAME.to_json(orient="records", indent=2),
}


@pytest.mark.parametrize("name", FILES)
def test_the_parts_of_a_text_file_join_to_the_whole(tmp_path, name):
    assert_same_in_parts(written(tmp_path, name, FILES[name]))


def test_parts_are_read_in_the_encoding_that_is_named(tmp_path):
    assert_same_in_parts(written(tmp_path, "t.csv", CSV.encode("utf-16")), encoding="utf-16")


@pytest.mark.parametrize(("rows", "first"), [(130, "n"), (130, "file_row_number"), (0, "n")])
def test_the_parts_of_parquet_join_to_the_whole(tmp_path, rows, first):
    columns = f"""500 - range AS {first}, nullif(range % 50, 0) AS gaps, (range / 8)::DECIMAL(9, 3) AS exact,
        'a' || range AS "a name", to_timestamp(range) AS seen, [range, 0.5]::FLOAT[] AS vector, {{'yes': 0.5}} AS p"""
    duckdb.sql(f"SELECT {columns} FROM range({rows})").write_parquet(str(tmp_path / "t.parquet"))
    assert_same_in_parts(tmp_path / "t.parquet")


BROKEN = {
    "empty.csv": "\n ,, \n",
    "ragged.csv": CSV + "1,2\n",
    "quote.csv": CSV + '"1,2\n',
    "twice.csv": CSV + CSV,
    "totals.csv": "x,y\n" + "1,2\n" * 20 + "Total,40\n",
    "same names.csv": "x,x\n1,2\n",
    "latin.csv": CSV.encode("cp1252"),
    "cut.csv.gz": gzip.compress(CSV.encode(), mtime=0)[:-20],
    "broken.jsonl": LINES + "{",
    "number.jsonl": LINES + "7",
    "empty.json": "[]",
    "text.parquet": CSV,
    "book.xlsx": "PK",
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_refused_in_the_same_words_before_its_first_part(tmp_path, name):
    path = written(tmp_path, name, BROKEN[name])
    with pytest.raises(InputError) as whole:
        read_table(path)
    with pytest.raises(InputError) as in_parts:
        next(TableFile(path).parts(7))
    assert str(in_parts.value) == str(whole.value)


@pytest.mark.parametrize("name", ["clean.csv", "packed.jsonl.gz"])
def test_the_limit_on_rows_does_not_apply(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_ROWS", 10)
    path = written(tmp_path, name, FILES[name])
    with pytest.raises(InputError, match="more than 10 rows"):
        read_table(path)
    assert sum(map(len, TableFile(path).parts(7))) == 60


def test_keys_that_never_repeat_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(json_lines, "MOST_KEYS", 10)
    with pytest.raises(InputError, match="row 11: over 10 different keys"):
        TableFile(written(tmp_path, "t.jsonl", "".join(f'{{"k{at}": 1}}\n' for at in range(20))))


def test_a_part_names_a_row_by_its_number_in_the_file(tmp_path):
    *_, last = TableFile(written(tmp_path, "t.csv", CSV)).parts(7)
    assert last.place(3, "age").endswith('t.csv, row 60, column "age"')


def test_a_log_may_grow_while_it_is_read_but_not_shrink(tmp_path):
    file = TableFile(written(tmp_path, "t.jsonl", LINES))
    written(tmp_path, "t.jsonl", LINES + LINES + '{"half a li')
    assert sum(map(len, file.parts(7))) == 60
    written(tmp_path, "t.jsonl", LINES.partition("\n")[2])
    with pytest.raises(InputError, match="became shorter"):
        list(file.parts(7))
