"""Dates, lists and booleans, however a tool writes them."""

import numpy as np
import pandas as pd
import pytest

from reference import InputError
from reference.core import Options
from reference.data.tables.table import as_table
from reference.data.traffic import batch_of
from reference.data.training_rows import training_rows
from tests.reference.exports import CLEAN, assert_same_rows, read

RANDOM = np.random.default_rng(0)
SEEN = pd.Series(pd.Timestamp("2030-01-20") + pd.to_timedelta(RANDOM.integers(0, 20 * 86_400, 60), "s"))
SECONDS = (SEEN - pd.Timestamp("1970")).dt.total_seconds().astype(int)
FORMS = "%Y%m%d|%Y%m%d%H%M%S|%Y%m%dT%H%M%S|%d.%m.%y|%m/%d/%y|%-m/%-d/%y %H:%M|%d-%m-%y|%y/%m/%d|%Y.%m.%d|%Y-%m|%G-W%V"
FORMS += "|%d-%b-%y|%d%b%Y:%H:%M:%S|%b %-d, %Y|%-d %B %Y|%a, %d %b %Y %H:%M:%S GMT|%a %b %d %H:%M:%S %Y|%b-%y"


@pytest.mark.parametrize("form", FORMS.split("|"))
def test_dates_in_any_form_are_ignored_whatever_their_name(form):
    assert '"x" is ignored: it holds dates' in assert_same_rows(CLEAN.assign(x=SEEN.dt.strftime(form)))


@pytest.mark.parametrize("unit", [1, 1.0, 10**3, 10**6, 10**9])
def test_times_since_1970_are_ignored_whatever_their_name(unit):
    for name in ("timestamp", "created_at", "eventTs", "x"):
        assert "it holds dates" in assert_same_rows(CLEAN.assign(**{name: SECONDS * unit}))


@pytest.mark.parametrize("cells", [SECONDS // 86_400 + 25_569, SEEN.dt.strftime("%Y%m"), SEEN.dt.strftime("%y%m%d")])
def test_a_spreadsheets_days_and_short_compact_dates_are_ignored_if_their_name_agrees(cells):
    assert "it holds dates" in assert_same_rows(CLEAN.assign(date=cells))
    assert read(CLEAN.assign(amount=cells.sample(frac=1, random_state=0).to_numpy()))[1].columns["amount"] == "number"


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("month", ["may", "jun", "dec"], "text"),
        ("month", [1, 6, 12], "number"),
        ("wait_time", [101, 215, 1_130], "number"),
        ("income", [41_000, 45_500, 50_000], "number"),
        ("release", ["v1.2.10", "v2.4.11", "v3.1.12"], "text"),
        ("band", ["{0,10}", "{10,20}", "{20,30}"], "text"),
        ("tags", ['["a"]', "[]", '["a", "b"]'], "text"),
    ],
)
def test_what_only_resembles_dates_or_vectors_stays_a_feature(name, cells, kind):
    _, roles = read(CLEAN.assign(**{name: cells * 20}))
    assert (roles.columns[name], roles.warnings) == (kind, [])


VECTORS = RANDOM.normal(size=(60, 30)).round(4)
PRINTED = {
    "NumPy": str,
    "NumPy's repr": repr,
    "a list of NumPy's scalars": lambda vector: str(list(vector)),
    "PyTorch": lambda vector: f"tensor({vector.tolist()}, device='cuda:0')",
    "a tuple": lambda vector: str(tuple(vector.tolist())),
    "R": lambda vector: f"c{tuple(vector.tolist())}",
    "PostgreSQL": lambda vector: "{" + ",".join(map(str, vector)) + "}",
}


@pytest.mark.parametrize("form", PRINTED)
def test_a_printed_vector_is_an_embedding(form):
    assert_same_rows(CLEAN.assign(v=list(map(PRINTED[form], VECTORS))), CLEAN.assign(v=list(VECTORS)))


@pytest.mark.parametrize(
    ("write", "remedy"),
    [
        (lambda vector: np.array2string(vector, threshold=9), "cut short.*Write them whole"),
        (lambda vector: " ".join(map(str, vector)), "write each as JSON"),
    ],
)
def test_a_vector_that_cannot_be_read_is_ignored_with_the_remedy(write, remedy):
    assert pd.Series([assert_same_rows(CLEAN.assign(v=list(map(write, VECTORS))))]).str.contains(remedy).all()


@pytest.mark.parametrize("write", [list, str, np.array])
@pytest.mark.parametrize(
    "lists",
    [
        [list(range(1 + row % 3)) for row in range(60)],
        [[0.5] * (row % 4) for row in range(60)],
        [[7, 8]] * 59 + [[9]],
    ],
    ids=["baskets", "first is empty", "one differs"],
)
def test_lists_of_any_length_are_ignored(lists, write):
    assert '"v" is ignored: its lists differ in length' in assert_same_rows(CLEAN.assign(v=list(map(write, lists))))


def test_one_short_vector_in_an_embedding_is_refused_with_its_row():
    with pytest.raises(InputError, match=r"row 1: .*a list of 30 finite numbers"):
        read(CLEAN.assign(v=[VECTORS[0, :9], *VECTORS[1:]]))


BOOLEANS = [(False, True), ("False", "True"), ("FALSE", "TRUE"), (0, 1), ("0", "1"), (0.0, 1.0), ("f", "t")]


def flagged(pair):
    return CLEAN.assign(member=[None, *(pair[row % 3 == 0] for row in range(59))])


@pytest.mark.parametrize("options", [{}, {"categorical": ["member"]}])
@pytest.mark.parametrize("pair", BOOLEANS, ids=str)
def test_a_boolean_is_the_same_in_traffic_that_writes_it_another_way(pair, options):
    rows, roles = read(flagged(pair), **options)
    for other in BOOLEANS:
        np.testing.assert_equal(vars(batch_of(as_table(flagged(other)), roles.schema)), vars(rows.records))


def test_two_exports_joined_hold_one_boolean():
    joined = pd.concat([flagged(("0", "1"))[:40], flagged(("False", "True"))[40:]])
    assert_same_rows(joined, flagged((False, True)))


def test_true_is_no_number_in_a_feature_that_is_no_boolean():
    batch = batch_of(as_table(CLEAN.assign(age="true")), read(CLEAN)[1].schema)
    assert '"age" must be a number' in str(batch.errors[0])


def test_training_rows_are_not_misread_in_silence_either():
    def training(**columns):
        return training_rows(
            as_table(CLEAN.assign(**columns)), read(CLEAN)[1].schema, Options(), {"no", "yes"}, 99, None
        )

    assert training(city="").warnings == ['These features are empty in the training rows: "city".']
    with pytest.raises(InputError, match=r'"31\.000" can be read in two ways'):
        training(income=["950", "31.000"] * 30)
