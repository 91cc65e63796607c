"""A reference past a limit is refused before any fitting starts."""

import duckdb
import numpy as np
import pytest

from reference import InputError
from reference.core import limits
from reference.core.options import Options
from reference.data.tables.files import read_table
from reference.data.tables.table import as_table
from reference.fitting.fit import fit_table


def assert_refused(columns, cause):
    steps = []
    with pytest.raises(InputError, match=cause):
        fit_table(as_table(columns), Options(), lambda step, done: steps.append(step))
    assert steps in ([], ["Encoding"])


def labels(rows, classes=2):
    return np.arange(rows) % classes


def test_too_many_rows():
    assert_refused({"x": np.zeros(limits.MAX_ROWS + 1), "label": labels(limits.MAX_ROWS + 1)}, "than 1,000,000 rows")


def test_too_many_cells():
    column = np.zeros(limits.MAX_CELLS // 1000 + 1)
    assert_refused({f"x{at}": column for at in range(999)} | {"label": column}, "100,000 rows, the limit at 1,000")


def test_too_many_features():
    columns = {f"x{at}": np.arange(4) for at in range(limits.MAX_FEATURES + 1)}
    assert_refused(columns | {"label": labels(4)}, "4,097 features; the limit is 4,096")


def test_an_embedding_counts_each_of_its_numbers():
    assert_refused({"x": np.ones((4, limits.MAX_FEATURES + 1)), "label": labels(4)}, "4,097 features")
    assert_refused({"x": [np.ones(4000)] * 25_001, "label": labels(25_001)}, "more than 25,000 rows")


def test_too_many_encoded_columns():
    column = [f"value {row % 65}" for row in range(195)]
    assert_refused({f"x{at}": column for at in range(127)} | {"label": labels(195)}, "limits are 8,192 columns")


def test_too_many_classes():
    assert_refused({"x": np.arange(2000), "label": labels(2000, limits.MAX_CLASSES + 1)}, "1,001 classes")


@pytest.mark.parametrize("column", ["id", "label", "prediction", "model_version"])
def test_too_long_a_name(column):
    columns = {"x": [1, 2], "label": ["a", "b"], column: ["a", "b" * (limits.MAX_NAME_LENGTH + 1)]}
    assert_refused(columns, "row 2.*longer than 256 characters")


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_a_file_is_read_up_to_the_row_limit_and_refused_past_it(kind, tmp_path, monkeypatch):
    path = tmp_path / f"table.{kind}"
    duckdb.sql(f"COPY (SELECT range AS x, range % 2 AS label FROM range(500)) TO '{path}'")
    monkeypatch.setattr(limits, "MAX_ROWS", 500)
    assert len(read_table(path)) == 500
    monkeypatch.setattr(limits, "MAX_ROWS", 499)
    with pytest.raises(InputError, match="more than 499 rows"):
        read_table(path)
