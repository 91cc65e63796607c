import pytest

from harness.monitors import InMemory
from harness.traffic import write_reference


@pytest.fixture
def refreshing(tmp_path):
    """Makes a monitor that looks for changes all the time. `run.path` is its reference."""

    def make(rows=600, reference=None, **overrides):
        path = write_reference(tmp_path / "reference.csv", rows=rows)
        quick = {"path": path, "refresh_seconds": 0.1, "min_refresh_seconds": 0}
        run = InMemory(tmp_path, reference=quick | (reference or {}), **overrides)
        run.path = path
        return run

    return make
