"""Tables as Label Studio, R and warehouses write them."""

from datetime import UTC, datetime, timedelta

import pytest

from reference import InputError
from reference.core import Options
from reference.offline import labeled_rows, read_table

START = datetime(2027, 2, 27, 5, tzinfo=UTC)


def read(tmp_path, header, line, **options):
    lines = [f"{line(at)},{at * 37 % 11}.5,{'ab'[at % 2]}" for at in range(30)]
    (path := tmp_path / "table.csv").write_text("\n".join([header, *lines]))
    return labeled_rows(read_table(path), Options(**options))


def test_label_studios_own_columns_are_left_out_and_named(tmp_path):
    header = "annotator,annotation_id,lead_time,size,label"
    _, roles = read(tmp_path, header, lambda at: f"{at % 3},{at * 7 % 30},{at * 3 % 7}.2")
    assert roles.schema.names == ["size"]
    assert any('Label Studio\'s own, and are left out: "annotator"' in warning for warning in roles.warnings)


@pytest.mark.parametrize("name", [lambda at: at + 1, lambda at: f'"{at * 7 % 30 + 100}"'])
def test_rs_row_names_are_an_index(tmp_path, name):
    rows, roles = read(tmp_path, '"size","label"', name)
    assert (roles.schema.names, rows.records.numbers[1, 0], rows.labels[1]) == (["size"], 4.5, "b")


def test_a_header_that_is_only_short_is_still_refused(tmp_path):
    with pytest.raises(InputError, match="4 cells, where the header names 3"):
        read(tmp_path, "age,size,label", lambda at: f"{at % 4},1")


@pytest.mark.parametrize(
    "spell",
    [
        lambda time: f"{time:%Y%m%d%H}",
        lambda time: f"{time:%Y%m%d%H%M}",
        lambda time: f"{time:%Y%m%d%H%M%S}",
        lambda time: f"{time.timestamp():.0f}000000",
        lambda time: f"{time.timestamp():.0f}000000000",
        lambda time: f"{time - timedelta(hours=7):%Y-%m-%d %H:%M:%S}.000 -0700",
        lambda time: f"{time + timedelta(hours=1):%Y-%m-%d %H:%M} +01:00",
    ],
)
def test_times_are_read_as_warehouses_write_them(tmp_path, spell):
    times = [START + timedelta(hours=3 * at) for at in range(30)]
    rows, _ = read(tmp_path, "seen,size,label", lambda at: spell(times[at]), time="seen")
    assert rows.times.tolist() == pytest.approx([time.timestamp() for time in times], abs=0.01)


def test_seconds_that_begin_like_a_date_stay_seconds(tmp_path):
    rows, _ = read(tmp_path, "seen,size,label", lambda at: 1_901_010_100 + 60 * at, time="seen")
    assert rows.times[1] == 1_901_010_160
