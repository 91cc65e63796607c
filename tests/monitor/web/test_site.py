"""Several monitors on one listener, and a monitor that is down."""

import json
import re
import shlex
from html import unescape
from types import SimpleNamespace

import httpx
import numpy as np
import pandas as pd
import pytest
from fastapi import APIRouter

import reference
from harness.monitors import InMemory
from monitor.formats import to_record
from monitor.messages.batching import batch_of_records
from monitor.settings import ApiSettings, Listen
from monitor.web.api import MonitorApp, api_app
from monitor.web.documentation import example_record
from monitor.web.server import serving

PAGE = {"accept": "text/html"}


def saying(word):
    router = APIRouter()
    router.post("/v1/say")(lambda: word)
    return [router]


def monitor(name, routers=None):
    return MonitorApp(name, SimpleNamespace(current=None), routers)


@pytest.fixture
def site(request):
    def serve(*monitors, **api):
        server = serving(api_app(ApiSettings(**api), monitors), Listen("127.0.0.1", 0), "api.listen")
        client = httpx.Client(base_url=f"http://{server.__enter__()}", trust_env=False, follow_redirects=True)
        request.addfinalizer(lambda: client.close() or server.__exit__(None, None, None))
        return client

    return serve


def test_a_monitor_answers_503_until_it_is_opened_and_its_routes_can_be_replaced(site):
    client = site(loans := monitor("any name/at all"))
    assert client.post("/v1/say").status_code == 503
    loans.open(saying("first"))
    assert client.post("/v1/say").json() == "first"
    loans.close("The disk is full.")
    reply = client.post("/v1/say")
    assert (reply.status_code, reply.headers["retry-after"]) == (503, "5")
    assert "The disk is full." in reply.json()["detail"]
    assert "The disk is full." in client.get("/", headers=PAGE).text
    loans.open(saying("second"))
    assert client.post("/v1/say").json() == "second"


def test_several_monitors_share_one_sign_in_and_each_has_its_routes_under_its_name(site):
    client = site(monitor("loans", saying("loans")), monitor("cards", saying("cards")), monitor("mail"), token="sesame")
    assert [client.post(f"/{name}/v1/say").status_code for name in ("loans", "mail")] == [401, 401]
    form = client.get("/cards/docs?a=1", headers=PAGE).text
    assert 'action="../sign-in"' in form
    asked = unescape(re.search(r'name="asked" value="(.*)"', form)[1])
    assert client.post("/sign-in", data={"token": "sesame", "asked": asked}).url.raw_path == b"/cards/docs?a=1"
    assert [client.post(f"/{name}/v1/say").json() for name in ("loans", "cards")] == ["loans", "cards"]
    assert [client.post(path).status_code for path in ("/mail/v1/say", "/v1/say")] == [503, 404]
    assert client.get("/loans").url.path == "/loans/"
    assert client.get("/loans/openapi.json").json()["servers"] == [{"url": "/loans"}]
    assert "Down. It is starting." in client.get("/").text


def test_the_request_on_the_docs_page_is_scored_and_openapi_declares_the_token(tmp_path, loans_snapshot):
    with InMemory(tmp_path, loans_snapshot, api={"token": "sesame"}).running("worker") as run:
        base, bearer = f"http://{run.service.api_address}", {"authorization": "Bearer sesame"}
        with httpx.Client(base_url=base, headers=bearer, trust_env=False) as client:
            text, described = client.get("/docs").text, client.get("/openapi.json").json()
            _, url, *_, body = shlex.split(unescape(re.search(r"<pre.*?>(.*?)</pre>", text, re.S)[1]))
            verdict = client.post(url, content=body).json()
    assert verdict["decision"] in ("accept", "review")
    assert all(f"<code>{name}</code>" in text for name in [*verdict, "x5", "job", "yes", "no", "unreviewed"])
    assert "nurse" not in text
    assert not re.search(r"</code>: </p>|<dd>\s*</dd>", text), "a field or a value is not explained"
    assert described["components"]["securitySchemes"]["token"] == {"type": "http", "scheme": "bearer"}
    assert described["security"] == [{"token": []}]
    content = described["paths"]["/v1/score"]["post"]["requestBody"]["content"]
    assert content["application/json"]["example"] == json.loads(body)


@pytest.mark.slow
@pytest.mark.parametrize("outputs", ["none", "prediction", "confidence", "probabilities"])
def test_the_example_is_valid_for_every_kind_of_feature_and_output(outputs):
    rng = np.random.default_rng(0)
    y, shares = rng.choice(list("abc"), 150), rng.dirichlet([1, 1, 1], 150)
    table = {"size": rng.random(150), "vector": list(rng.random((150, 12))), "job": rng.choice(["x", "y"], 150)}
    table["body"] = [f"some words about {name} number {at}" for at, name in enumerate(y)]
    served = {"prediction": np.array(list("abc"))[shares.argmax(axis=1)]} if outputs != "none" else {}
    served |= {"confidence": shares.max(axis=1)} if outputs == "confidence" else {}
    served |= {"probabilities": shares, "classes": list("abc")} if outputs == "probabilities" else {}
    manifest = reference.fit(pd.DataFrame(table), y, text=["body"], **served).manifest
    record = example_record(manifest)
    assert batch_of_records([to_record(record, "")], manifest.inputs).errors.tolist() == [None]
    assert (outputs in record) == (outputs != "none")
