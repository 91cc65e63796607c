import httpx
import pytest

from harness.monitors import InMemory
from harness.traffic import traffic
from monitor.messages.parsing import MAX_MESSAGE_BYTES, MAX_ROWS_PER_MESSAGE
from monitor.service.service import Service
from monitor.transport.base import Failure

JSON = {"content-type": "application/json"}


@pytest.fixture(scope="module")
def run(tmp_path_factory, loans_snapshot):
    with InMemory(tmp_path_factory.mktemp("api"), loans_snapshot, policy={"audit_rate": 0.1}).running("worker") as run:
        with httpx.Client(base_url=f"http://{run.service.api_address}") as run.client:
            yield run


def test_a_batch_gets_the_streams_verdicts_and_its_reviews_are_sent_before_the_reply(run):
    records, _ = traffic(200, seed=1)
    verdicts = run.client.post("/v1/score", json=records).json()
    reviews = {review["id"]: review for review in run.read(run.topics.review)}
    doubted = {verdict["id"] for verdict in verdicts if verdict["decision"] == "review" or verdict["audit"]}
    assert len(doubted) > 20
    assert all(reviews[name]["source"] is None for name in doubted)
    run.process(records)
    streamed = run.read(run.topics.verdicts)[-200:]
    assert [v | {"scored_at": 0} for v in verdicts] == [v | {"scored_at": 0} for v in streamed]


def test_one_record_gets_one_verdict_and_an_id_if_it_has_none(run):
    record = traffic(1, seed=2)[0][0] | {"id": None}
    first, second = (run.client.post("/v1/score", json=record).json() for _ in range(2))
    assert first["risk"] == second["risk"]
    assert first["id"] != second["id"]


def test_an_invalid_record_gets_its_cause_and_does_not_spoil_the_batch(run):
    good, bad = traffic(2, seed=2)[0]
    verdicts = run.client.post("/v1/score", json=[good, bad | {"features": [1]}]).json()
    assert [verdict.get("error") for verdict in verdicts] == [None, "features must be an array of 7 values: got 1"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"{", 400, "not JSON"),
        (b"[" * 100 + b"]" * 100, 400, "nested"),
        (b'[{"features": {}}, {"id": "a"}]', 422, 'Record 2: "features" is missing'),
        (b"[" + b"1," * MAX_ROWS_PER_MESSAGE + b"1]", 413, "limit"),
        (b" " * (MAX_MESSAGE_BYTES + 1), 413, "limit"),
    ],
    ids=["broken", "deep", "no record", "many", "large"],
)
def test_a_bad_request_is_refused_with_the_cause(run, body, status, cause):
    reply = run.client.post("/v1/score", content=body, headers=JSON)
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True)


def test_no_verdict_is_given_unless_its_review_is_acknowledged(run, monkeypatch):
    monkeypatch.setattr(type(run.transport.sink()), "deliver", lambda *_: [Failure(0, "the broker is away", False)])
    reply = run.client.post("/v1/score", json=traffic(1, seed=2, shift=100)[0][0])
    assert (reply.status_code, "the broker is away" in reply.text) == (503, True)


def test_without_a_snapshot_the_caller_is_told_to_wait(tmp_path):
    run = InMemory(tmp_path)
    with Service([run.settings], run.connect, "worker") as service:
        assert httpx.post(f"http://{service.api_address}/v1/score", json={"features": {}}).status_code == 503
        assert "no snapshot" in httpx.get(f"http://{service.metrics_address}/readyz").text


def test_the_openapi_description_matches_a_real_verdict(run):
    operation = run.client.get("/openapi.json").json()["paths"]["/v1/score"]["post"]
    described = operation["responses"]["200"]["content"]["application/json"]["schema"]["oneOf"][0]
    assert set(described["required"]) == set(run.client.post("/v1/score", json=traffic(1, seed=2)[0][0]).json())
