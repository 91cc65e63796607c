import os
from pathlib import Path

import pytest
from hypothesis import settings

from harness.traffic import write_reference
from reference.core.options import Options
from reference.data.tables.files import read_table
from reference.fitting.fit import fit_table

pytest_plugins = ["harness.kafka_fixtures", "harness.postgres_fixtures", "harness.s3_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def test_data():
    """The folder that holds the public data sets (data/) and PyHard's output on them (expected/)."""
    folder = os.environ.get("HARDNESS_TEST_DATA")
    if not folder:
        pytest.skip("set HARDNESS_TEST_DATA to a folder with the public data sets")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def loans_snapshot(tmp_path_factory):
    """Fitted on the world of harness/traffic.py."""
    path = write_reference(tmp_path_factory.mktemp("loans") / "reference.csv", rows=2000)
    return fit_table(read_table(path), Options())[0]
