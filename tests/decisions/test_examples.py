"""The two model services of docs/decisions.md, as they are written there."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from harness.monitors import InMemory, Process, tables
from harness.polling import until
from harness.reviews import Seat
from monitor.settings import Settings
from monitor.snapshots.store import Store
from tests.decisions.test_service import CASES, answer_next, doubtful, sure

INLINE, OVER_KAFKA = re.findall(
    r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/decisions.md").read_text(), re.S
)
SURE, DOUBTFUL = sure("sure"), doubtful("doubtful")


def predict(features):
    return (SURE if features == SURE["features"] else DOUBTFUL)["probabilities"]


def apply(service, record):
    return service.post(f"/loans/{record['id']}", json=record["features"]).json()


def test_inline(tmp_path, loans_snapshot):
    with InMemory(tmp_path, loans_snapshot, cases=CASES, policy={"audit_rate": 0}).running() as run:
        exec(INLINE, names := {"predict": predict, "MONITOR_URL": f"http://{run.service.api_address}"})
        with TestClient(names["app"]) as service, ThreadPoolExecutor() as pool:
            assert apply(service, SURE) == {"status": "decided", "answer": "yes"}
            held = pool.submit(apply, service, DOUBTFUL)
            answer_next(run, "no")
            assert held.result() == apply(service, DOUBTFUL) == {"status": "decided", "answer": "no"}
            service.portal.call(names["monitor"].aclose)


@pytest.mark.slow
def test_over_kafka(tmp_path, loans_snapshot, private_kafka):
    kafka = private_kafka()
    own, acted = tables(tmp_path, kafka.bootstrap_servers, cases=CASES, policy={"audit_rate": 0}), {}
    Store(Settings(**own).snapshots).publish(loans_snapshot)
    kafka.create_topic("loans")

    def act(decision):
        acted[decision["id"]] = decision["answer"], decision["decided_by"]
        if len(acted) == 2:
            raise StopIteration

    def consume():
        with suppress(StopIteration):
            names["act_on_decisions"]()

    exec(OVER_KAFKA, names := {"predict": predict, "act": act, "BROKERS": kafka.bootstrap_servers})
    with Process(tmp_path, own).wait_ready() as monitor, TestClient(names["app"]) as service, closing(names["monitor"]):
        threading.Thread(target=consume, daemon=True).start()
        assert [apply(service, one) for one in (SURE, DOUBTFUL)] == [{"held": True}] * 2
        seat = Seat(monitor.url("API").removeprefix("http://"))
        record = monitor.wait(seat.record)
        seat.post("label", id=record["id"], digest=record["digest"], label="no").raise_for_status()
        until(lambda: len(acted) == 2)
    assert acted == {"sure": ("yes", "model"), "doubtful": ("no", "reviewer")}
