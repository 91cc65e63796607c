import pytest

from harness.traffic import write_two_versions
from reference.core.options import Options
from reference.data.tables.files import read_table
from reference.fitting.fit import fit_table


@pytest.fixture(scope="session")
def two_snapshots(tmp_path_factory):
    table = read_table(write_two_versions(tmp_path_factory.mktemp("versions") / "both.csv"))
    return [fit_table(table, Options(model_version=version))[0] for version in ("v1", "v2")]
