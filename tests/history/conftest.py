import pytest

from harness.histories import Remembering
from harness.traffic import traffic


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("monitor.worker.recorder.WRITE_SECONDS", 0.1)
    monkeypatch.setattr("monitor.history.keeper.QUICK_SECONDS", 0.1)


@pytest.fixture
def past(tmp_path, loans_snapshot):
    """A stopped monitor that has judged 2,000 `records`, whose true `labels` it has not been told."""
    run = Remembering(tmp_path, loans_snapshot)
    run.records, run.labels = traffic(2000, seed=1, version="v1")
    for at, record in enumerate(run.records):
        record["context"] = {"country": ["fr", "de", "=1+1"][at % 3]}
    with run.running("worker"):
        run.remember(run.records)
    return run
