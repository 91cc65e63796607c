import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.kafka_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def test_data():
    """The folder that holds the public data sets (data/) and PyHard's output on them (expected/)."""
    folder = os.environ.get("HARDNESS_TEST_DATA")
    if not folder:
        pytest.skip("set HARDNESS_TEST_DATA to a folder with the public data sets")
    return Path(folder).resolve()
