import pytest

from reference.core.options import Options
from reference.data.rows import labeled_rows, without_copies
from reference.data.tables.table import as_table


def rows_of(*lines):
    """Each line is an id, a version, a prediction and a label."""
    columns = dict(
        zip(
            ("id", "model_version", "prediction", "label"),
            map(list, zip(*map(str.split, lines), strict=True)),
            strict=True,
        )
    )
    rows, roles = labeled_rows(as_table(columns | {"x": [ord(name) for name in columns["id"]]}), Options())
    assert len(rows) == len(lines)
    assert not [warning for warning in roles.warnings if "repeat" in warning]
    return rows


@pytest.mark.parametrize(
    ("version", "versions", "predictions"),
    [
        ("v1", "v1 v1 v2", "no no no"),
        ("v2", "v2 v2 v2", "yes yes no"),
        (None, "v2 v1 v2", "yes no no"),
        ("v9", "v2 v1 v2", "yes no no"),
    ],
)
def test_an_id_may_come_once_for_each_version(version, versions, predictions):
    rows = rows_of("a v1 no no", "b v2 yes yes", "c v2 no no", "b v1 no yes", "a v2 yes no")
    kept, warnings = without_copies(rows, version)
    assert (kept.ids.tolist(), kept.labels.tolist(), warnings) == (["a", "b", "c"], ["no", "yes", "no"], [])
    assert (kept.versions.tolist(), kept.records.predictions.tolist()) == (versions.split(), predictions.split())


def test_an_id_twice_in_one_version_is_warned_of():
    kept, warnings = without_copies(rows_of("a v1 no no", "b v1 no yes", "a v1 yes no", "b v2 no yes"), "v1")
    assert (kept.ids.tolist(), kept.records.predictions.tolist()) == (["b", "a"], ["no", "yes"])
    assert warnings[0].startswith("1 rows repeat a record")


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_where_the_versions_of_an_id_differ_in_label_the_last_counts_for_all(version):
    kept, warnings = without_copies(rows_of("a v1 no no", "b v1 no no", "a v2 no yes"), version)
    assert (kept.labels.tolist(), kept.versions[0]) == (["yes", "no"], version)
    assert warnings[0].startswith("1 rows repeat a record")
