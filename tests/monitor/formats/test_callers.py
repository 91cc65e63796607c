"""What KServe and Seldon keep apart from their bodies."""

import uuid

import httpx
import pytest
from fastapi import FastAPI

from harness.monitors import tables
from harness.pairs import TYPE, field, half, joined, oip, proto_tensor, request, response, tensor
from monitor.formats import make_format
from monitor.metrics import Registry
from monitor.settings import Listen, Settings
from monitor.transport.memory import MemoryTransport
from monitor.web.events import Events
from monitor.web.server import serving

MADE_UP = str(uuid.UUID(int=7))
ASKED, ANSWERED = {"id": "loan-17", "inputs": [tensor("x", [1, 1], [1])]}, {"outputs": [tensor("y", [1], ["no"])]}


def event(side, body, offset=0, seconds=0, **attributes):
    attributes = {"id": MADE_UP, "type": TYPE + side, "source": "http://localhost:9081/"} | attributes
    return half("in", body, offset, seconds, headers=[(f"ce_{key}", own.encode()) for key, own in attributes.items()])


def logged(asked=ASKED, answered=ANSWERED, **attributes):
    pair = [event("request", asked, 0, **attributes), event("response", answered, 1, **attributes)]
    [record] = oip(format="kserve", responses=None).decode(pair).records
    return record


def test_the_callers_id_wins_over_one_that_the_logger_made_up():
    assert logged(answered=ANSWERED | {"id": "the-servers"}).id == "loan-17"
    assert logged(id="sent-as-ce-id").id == "sent-as-ce-id"
    assert logged(ASKED | {"id": None}, ANSWERED | {"id": "the-servers"}).id == MADE_UP


@pytest.mark.parametrize(
    ("source", "stated", "version"),
    [
        ("loans-predictor-00002-deployment-7f7874bd66-ssv89", None, "loans-predictor-00002"),
        ("loans-predictor-7f7874bd66-ssv89", None, "loans-predictor-7f7874bd66"),
        ("loans-predictor-7f7874bd66-ssv89", "v3", "v3"),
        ("http://localhost:9081/", None, None),
    ],
)
def test_a_pods_name_gives_its_revision(source, stated, version):
    assert logged(answered=ANSWERED | {"model_version": stated}, source=source).model_version == version


def test_the_loggers_url_may_name_the_version(tmp_path):
    settings, app, transport = Settings(**tables(tmp_path, input={"format": "kserve"})), FastAPI(), MemoryTransport()
    transport.create_topic("loans")
    app.include_router((events := Events(settings, Registry("loans"))).router)
    with events.through(transport), serving(app, Listen("127.0.0.1", 0), "api.listen") as address:
        for side, body in (("request", ASKED), ("response", ANSWERED)):
            url, headers = f"http://{address}/v1/events?model_version=v7", {"ce-id": MADE_UP, "ce-type": TYPE + side}
            httpx.post(url, json=body, headers=headers, trust_env=False).raise_for_status()
    [record] = make_format(settings, transport).decode(transport.messages("loans")).records
    assert (record.id, record.model_version) == ("loan-17", "v7")


def test_when_no_response_is_ever_logged_the_batcher_is_named(caplog):
    requests = [event("request", ASKED, at, 60 * at, id=f"r{at}") for at in range(3)]
    letters = oip(format="kserve", responses=None).decode(requests).unreadable
    assert ["batcher" in str(letter.error) for letter in letters] == [True, True]
    assert caplog.text.count("batcher") == 1


def test_seldons_plain_id_is_in_a_header():
    keyed = {"key": b"0.loans.loan.17", "headers": [("x-request-id", b"loan.17"), ("pipeline", b"loans")]}
    assert [one.id for one in oip().decode([request(None, **keyed), response("made-up", **keyed)]).records] == [
        "loan.17"
    ]


@pytest.mark.parametrize(("header", "version"), [("x-seldon-route", "12"), ("mlserver-model", "1")])
@pytest.mark.parametrize("frame", [b"", b"\0\0\0\0\x09\0", b"\0\0\0\1\x09\2\x14", b"\0\0\0\0\x09\4\2\6"])
def test_seldons_generation_is_the_version_with_or_without_a_registrys_framing(header, version, frame):
    asked = proto_tensor("x", "INT8", [1, 2]) + field(7, b"\1\2")
    answered = field(1, "loans_12") + field(2, "1") + proto_tensor("predict", "BYTES", [1], field(8, "yes"))
    keyed = {"key": b"k", "headers": [(header, b"any")]}
    [record] = oip().decode([half("in", frame + asked, **keyed), half("out", frame + answered, **keyed)]).records
    assert (record.features, record.prediction, record.model_version) == ([1, 2], "yes", version)


@pytest.mark.parametrize(
    ("answered", "options"),
    [
        ({"outputs": [tensor("logits", [1, 2], [-2.0, -2.0])]}, {}),
        ({"outputs": [tensor("dense", [1, 2], [4.0, 4.0])]}, {"probabilities": "{logits: dense}"}),
        ({"predictions": [[{"label": "yes", "score": 0.5}, {"label": "no", "score": 0.5}]]}, {}),
    ],
)
def test_a_server_may_answer_with_logits_or_a_pipelines_lists(answered, options):
    asked = {"instances": [[1]]} if "predictions" in answered else ASKED
    assert [one.probabilities for one in joined(asked, answered, **options).records] == [{"no": 0.5, "yes": 0.5}]
