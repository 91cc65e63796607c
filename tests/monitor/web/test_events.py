"""/v1/events alone, and a whole monitor behind it."""

import base64
import json
import random
import time
import uuid
from contextlib import ExitStack, closing, nullcontext
from types import SimpleNamespace

import httpx
import pytest
from fastapi import FastAPI
from prometheus_client import generate_latest

from harness.monitors import InMemory, Tap, tables, total
from harness.pairs import TYPE
from harness.polling import until
from harness.traffic import traffic
from monitor.metrics import Registry
from monitor.service.replay import Replay, Selection
from monitor.service.service import Service
from monitor.settings import Listen, Settings
from monitor.snapshots.store import Store
from monitor.transport import spool
from monitor.transport.base import Outgoing
from monitor.transport.kafka import KafkaTransport
from monitor.transport.memory import MemoryTransport
from monitor.web.events import Events
from monitor.web.server import serving

ASKED = {"ce-specversion": "1.0", "ce-id": "a", "ce-type": f"{TYPE}request", "ce-source": "http://localhost:9081/"}
WHOLE = {name.removeprefix("ce-"): value for name, value in ASKED.items()}
STRUCTURED, BATCH = ({"content-type": f"application/cloudevents{kind}+json; charset=utf-8"} for kind in ("", "-batch"))
KSERVE = {"format": "kserve", "classes": ["no", "yes"]}


@pytest.fixture
def route(tmp_path):
    with ExitStack() as stack:

        def start(existing=("loans",), **overrides):
            settings, app = Settings(**tables(tmp_path, **{"input": KSERVE} | overrides)), FastAPI()
            transport, registry = MemoryTransport(max_message_bytes=10_000), Registry("loans")
            for topic in existing:
                transport.create_topic(topic, 3)
            app.include_router((events := Events(settings, registry)).router)
            stack.enter_context(events.through(transport))
            address = stack.enter_context(serving(app, Listen("127.0.0.1", 0), "api.listen"))
            client = stack.enter_context(httpx.Client(trust_env=False))
            return SimpleNamespace(
                post=lambda headers, body: client.post(
                    f"http://{address}/v1/events",
                    headers=headers,
                    content=body if isinstance(body, bytes) else json.dumps(body),
                ),
                messages=transport.messages,
                transport=transport,
                events=events,
                count=lambda result: total(
                    generate_latest(registry.prometheus).decode(), "event_posts_total", result=result
                ),
            )

        yield start


def test_each_mode_is_written_alike_and_keyed_by_the_events_id(route):
    route, body = route(), b'{"instances":[[1]]}'
    for headers, content in [
        (ASKED | {"content-type": "application/x-www-form-urlencoded"}, body),  # a caller's curl, passed on
        (ASKED | {"ce-id": "%61"}, body),
        (ASKED | {"ce-id": "its-own", "ce-requestid": "a"}, body),
        (STRUCTURED, WHOLE | {"data": json.loads(body)}),
        (STRUCTURED, WHOLE | {"data": body.decode(), "datacontenttype": "text/plain"}),
        (BATCH, [WHOLE | {"data_base64": base64.b64encode(body).decode()}] * 2),
    ]:
        assert route.post(headers, content).status_code == 200
    written = route.messages("loans")
    assert [(m.key, m.value, dict(m.headers)["ce_type"]) for m in written] == [
        (b"a", body, f"{TYPE}request".encode())
    ] * 7
    assert (route.count("written"), route.count("refused"), route.count("failed")) == (6, 0, 0)


def test_responses_go_to_their_own_topic_if_there_is_one(route):
    route = route(("loans", "answers"), topics={"responses": "answers"})
    route.post(BATCH, [WHOLE | {"data": 1}, WHOLE | {"type": f"{TYPE}response", "data": 2}])
    assert [[message.value for message in route.messages(topic)] for topic in ("loans", "answers")] == [[b"1"], [b"2"]]


def test_what_is_no_usable_event_is_refused_counted_and_logged(route, caplog):
    route = route()
    cases = [
        ({}, {"instances": []}, 400, "needs an id and a type"),
        (ASKED | {"ce-type": "io.seldon.serving.feedback"}, {}, 400, "must end in"),
        (ASKED | {"ce-id": "a" * 2_000}, {}, 400, "longer than"),
        (STRUCTURED, b"{", 400, "not JSON"),
        (STRUCTURED, [WHOLE], 400, "must be a JSON object"),
        (STRUCTURED, WHOLE | {"data_base64": "é"}, 400, "not base64"),
        (STRUCTURED, WHOLE | {f"x{n}": n for n in range(100)}, 400, "104 attributes"),
        (BATCH, [WHOLE] * 1_001, 400, "at most 1,000"),
        (BATCH, [WHOLE, {}], 400, "needs an id"),
        (ASKED, bytes(20_000), 413, "max.message.bytes"),
    ]
    for headers, body, status, cause in cases:
        reply = route.post(headers, body)
        assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text
    assert (route.messages("loans"), route.count("refused")) == ([], len(cases))
    assert caplog.text.count("An event was not taken") == 1


def test_events_wait_up_to_the_bound_and_keep_their_order_and_their_time(route, monkeypatch):
    monkeypatch.setattr(spool, "MAX_SPOOL_BYTES", 100_000)
    route = route(existing=())
    replies = [route.post(ASKED, {"n": n, "pad": "x" * 5_000}) for n in range(30)]
    taken, before = sum(reply.status_code == 200 for reply in replies), time.time()
    assert 10 < taken < 20
    assert [reply.status_code for reply in replies] == [200] * taken + [503] * (30 - taken)
    assert "100,000 bytes at most" in replies[-1].text
    assert route.count("failed") == 30 - taken
    time.sleep(0.01)
    route.transport.create_topic("loans")
    route.events.send_waiting()
    assert [json.loads(one.value)["n"] for one in route.messages("loans")] == list(range(taken))
    assert max(one.timestamp for one in route.messages("loans")) <= 1000 * before


def test_a_broker_that_hangs_does_not_hold_up_the_logger_and_loses_nothing(route, monkeypatch):
    route = route()
    with route.transport._changed:  # as long as this is held, no delivery ends
        monkeypatch.setattr(spool, "PATIENCE_SECONDS", 0.01)
        assert route.post(ASKED, {"n": 0}).status_code == 200
        monkeypatch.setattr(spool, "PATIENCE_SECONDS", 600)
        assert {route.post(ASKED, {"n": n}).status_code for n in range(1, 50)} == {200}
    route.events.send_waiting()
    assert {json.loads(one.value)["n"] for one in route.messages("loans")} == set(range(50))


def test_events_that_wait_are_sent_before_the_worker_stops(route):
    route = route(existing=())
    assert route.post(ASKED, {"n": 0}).status_code == 200
    route.transport.create_topic("loans")
    with route.events.through(route.transport):
        assert route.messages("loans") == []
    assert len(route.messages("loans")) == 1


def test_an_input_that_the_worker_creates_has_room_for_more_workers(tmp_path):
    settings, transport = Settings(**tables(tmp_path, input=KSERVE)), MemoryTransport()
    with Service([settings], lambda _: nullcontext(transport), "worker"):
        assert transport.partition_count("loans") == 6


def test_a_topic_that_a_model_server_may_answer_is_never_written(route):
    route = route(input={"format": "json"})
    assert (route.post(ASKED, {}).status_code, route.messages("loans")) == (409, [])


def events_of(record):
    bodies = {
        "request": {"instances": [record["features"]]},
        "response": {"predictions": [record["probabilities"]["yes"]]},
    }
    return [WHOLE | {"id": record["id"], "type": TYPE + half, "data": body} for half, body in bodies.items()]


def test_a_logger_that_can_only_be_given_a_url_gets_in_by_it_and_its_dead_letters_replay(tmp_path, loans_snapshot):
    secrets = {"token": "for-people", "events_token": "for-kserve"}
    monitor = InMemory(tmp_path, loans_snapshot, input=KSERVE | {"classes": ["a", "b", "c"]}, api=secrets)
    [record], _ = traffic(1, seed=1)
    with monitor.running("worker"), httpx.Client(trust_env=False) as client:

        def post(secret, path="/v1/events"):
            url = f"http://kserve:{secret}@{monitor.service.api_address}{path}"
            return client.post(url, headers=BATCH, content=json.dumps(events_of(record))).status_code

        assert [post("wrong"), post("for-kserve", "/v1/score"), post("for-kserve")] == [401, 401, 200]
        monitor.wait(lambda: len(monitor.read(monitor.topics.dead_letter)) == 2)
        monitor.wait(lambda: monitor.metric("dead_letters_total") == 2)

    mended = InMemory(tmp_path, transport=monitor.transport, input=KSERVE)
    assert Replay(mended.settings, mended.transport, Selection(), print).run().replayed == 2
    [verdict] = [one for one in mended.read(mended.topics.verdicts) if one["decision"] != "invalid"]
    assert len(mended.transport.messages(mended.topics.input)) == 2
    assert (verdict["id"], verdict["prediction"]) == (record["id"], record["prediction"])


@pytest.mark.slow
def test_two_workers_join_every_unkeyed_pair_on_three_partitions(kafka_broker, tmp_path, loans_snapshot):
    topic, rng, (records, _) = kafka_broker.create_topic(partitions=3), random.Random(0), traffic(600, seed=2)
    options = {"input": KSERVE, "kafka": {"group_id": uuid.uuid4().hex}, "snapshots": {"url": str(tmp_path / "store")}}
    each = [Settings(**tables(tmp_path / name, kafka_broker.bootstrap_servers, topic, **options)) for name in "ab"]
    topics, group = each[0].topics, each[0].kafka.group_id
    Store(each[0].snapshots).publish(loans_snapshot)
    with ExitStack() as stack:
        for settings in each:
            stack.enter_context(Service([settings], lambda one: closing(KafkaTransport(one.kafka)), "worker"))
        transport = stack.enter_context(closing(KafkaTransport(settings.kafka)))
        admin = stack.enter_context(kafka_broker.admin())

        def is_shared():
            described = admin.describe_groups([group])[group]
            return described["group_state"] == "Stable" and len(described["members"]) == 2

        until(lambda: time.sleep(0.1) or is_shared())
        events = [json.dumps(event).encode() for record in records for event in events_of(record)]
        assert transport.sink().deliver([Outgoing(topic, None, event, (), rng.randrange(3)) for event in events]) == []
        tap = Tap(transport, topics.verdicts, topics.dead_letter)
        until(lambda: len({verdict["id"] for verdict in tap[topics.verdicts]}) == 600)
        until(lambda: time.sleep(0.1) or sum(kafka_broker.committed(group).values()) == 1_200)
        assert tap[topics.dead_letter] == []
    served = {verdict["id"]: verdict["prediction"] for verdict in tap.seen[topics.verdicts]}
    assert served == {record["id"]: record["prediction"] for record in records}
