import json
import time

import httpx
import pytest

from harness.monitors import InMemory
from harness.traffic import traffic
from monitor.web.sign_in import MOST_WRONG, SIGN_IN_SECONDS, WINDOW_SECONDS, Attempts

RECORD, TOKEN = json.dumps(traffic(1, seed=1)[0][0]), "open sesame+&é"
BEARER = {"authorization": f"Bearer {TOKEN}".encode()}


def served(folder, snapshot, role=None, **api):
    with InMemory(folder, snapshot, api=api).running(role) as run:
        with httpx.Client(base_url=f"http://{run.service.api_address}", trust_env=False) as client:
            yield client


@pytest.fixture(scope="module")
def local(tmp_path_factory, loans_snapshot):
    yield from served(tmp_path_factory.mktemp("local"), loans_snapshot)


@pytest.fixture(scope="module")
def with_token(tmp_path_factory, loans_snapshot):
    yield from served(tmp_path_factory.mktemp("token"), loans_snapshot, token=TOKEN)


@pytest.fixture
def locked(with_token):
    with_token.cookies.clear()
    return with_token


@pytest.fixture
def worker(tmp_path, loans_snapshot):
    yield from served(tmp_path, loans_snapshot, "worker")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"content-type": "application/x-www-form-urlencoded"}, 200),  # as curl -d sends it
        ({"host": "localhost:1", "origin": "http://localhost:1"}, 200),
        ({"host": "[::1]:1", "sec-fetch-site": "same-origin"}, 200),
        ({"host": "rebound.test", "origin": "http://rebound.test", "sec-fetch-site": "same-origin"}, 403),
        ({"host": "localhost.rebound.test"}, 403),
        ({"origin": "http://other.test"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "localhost:1", "origin": "http://localhost:2"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
    ],
)
def test_on_loopback_programs_are_answered_and_other_sites_are_not(local, headers, status):
    assert local.post("/v1/score", content=RECORD, headers=headers).status_code == status
    assert local.post("/review/next", content='{"seat": "a"}', headers=headers).status_code == status


def test_a_rebound_name_cannot_read_either_but_a_link_from_elsewhere_opens_the_page(local):
    assert local.get("/review/queue", headers={"host": "rebound.test"}).status_code == 403
    assert local.get("/", headers={"sec-fetch-site": "cross-site"}).status_code == 200


@pytest.mark.parametrize(
    "route", ["POST /v1/score", "POST /review/next", "GET /review/queue", "GET /openapi.json", "GET /"]
)
def test_with_a_token_every_route_needs_it(locked, route):
    body = RECORD if "score" in route else '{"seat": "a"}'
    attempts = [{}, {"authorization": "Bearer wrong"}, BEARER | {"host": "monitor.test"}]
    statuses = [locked.request(*route.split(), content=body, headers=one).status_code for one in attempts]
    assert statuses == [401, 401, 200]


def test_signing_in_gives_a_cookie_that_lapses_and_cannot_be_extended_or_used_by_another_site(locked, monkeypatch):
    assert "not the token" in locked.post("/sign-in", data={"token": "wrong"}).text
    assert locked.post("/sign-in", data={"token": "x" * 20_000}).status_code == 413
    assert not locked.cookies
    cookie = locked.post("/sign-in", data={"token": TOKEN}).headers["set-cookie"]
    assert ("HttpOnly" in cookie, "Secure" in cookie, "sesame" in cookie) == (True, False, False)
    assert locked.get("/review/queue").status_code == 200
    assert locked.post("/v1/score", content=RECORD, headers={"origin": "http://other.test"}).status_code == 403
    assert locked.get("/review/queue", headers={"cookie": cookie.replace("=", "=9", 1)}).status_code == 401
    later = time.time() + SIGN_IN_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert locked.get("/review/queue", headers={"cookie": cookie}).status_code == 401


def test_a_pasted_token_is_trimmed_and_signing_in_leads_only_to_a_page_of_this_site(locked):
    for asked, target in [("history?label=no", "./history?label=no"), ("//other.test", "./other.test")]:
        assert locked.post("/sign-in", data={"token": f" {TOKEN}\n", "asked": asked}).headers["location"] == target
    assert locked.post("/sign-in", data={"token": TOKEN, "asked": "http://a.test"}).headers["location"][:2] == "./"


def test_signing_out_ends_that_cookie_and_no_other(locked):
    other, own = (locked.post("/sign-in", data={"token": TOKEN}).headers["set-cookie"] for _ in range(2))
    locked.post("/sign-out")
    assert not locked.cookies
    assert [locked.get("/review/queue", headers={"cookie": one}).status_code for one in (own, other)] == [401, 200]


def test_guessing_is_limited_for_the_form_and_for_programs_apart(tmp_path, loans_snapshot):
    def ask(token):
        return client.get("/review/queue", headers={"authorization": f"Bearer {token}"})

    for client in served(tmp_path, loans_snapshot, "curator", token="sesame"):
        guesses = [client.post("/sign-in", data={"token": token}) for token in [*range(MOST_WRONG), "sesame"]]
        assert [reply.status_code for reply in guesses] == [401] * MOST_WRONG + [429]
        assert 0 < int(guesses[-1].headers["retry-after"]) <= WINDOW_SECONDS
        assert {ask("old").status_code for _ in range(2 * MOST_WRONG)} == {401}
        assert ask("sesame").status_code == 200
        assert [ask(token).status_code for token in [*range(MOST_WRONG), "sesame"]][-2:] == [429, 429]


def test_the_events_token_opens_only_its_own_route(tmp_path, loans_snapshot):
    for client in served(tmp_path, loans_snapshot, "curator", token="sesame", events_token="log"):
        ways = [{"auth": ("kserve", "log")}, {"headers": {"authorization": "Bearer log"}}]
        assert [client.post("/v1/events", **way).status_code for way in ways] == [404, 404]  # a curator has none
        assert [client.post("/review/next", **way).status_code for way in ways] == [401, 401]
        for wrong in ("Basic a", "Basic é".encode(), "Bearer wrong"):
            assert "api.events_token" in client.post("/v1/events", headers={"authorization": wrong}).text


def test_a_limited_client_may_try_again_after_a_minute_and_others_at_once():
    now = [0]
    attempts = Attempts(lambda: now[0])
    for guess in range(MOST_WRONG):
        attempts.note_wrong("first", b"%d" % guess)
    assert (attempts.wait("first"), attempts.wait("second")) == (WINDOW_SECONDS, 0)
    now[0] = WINDOW_SECONDS
    assert attempts.wait("first") == 0


def test_behind_tls_the_cookie_is_secure(locked):
    headers = {"host": "monitor.test", "origin": "https://monitor.test"}
    assert "Secure" in locked.post("/sign-in", data={"token": TOKEN}, headers=headers).headers["set-cookie"]


def test_pages_load_nothing_from_elsewhere_and_only_scoring_is_described(local):
    for path in ("/", "/docs", "/missing"):
        reply = local.get(path)
        assert reply.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
        assert "https://" not in reply.text
    assert "model_version" in local.get("/docs").text
    assert list(local.get("/openapi.json").json()["paths"]) == ["/v1/score"]


def test_a_worker_says_where_the_review_page_is(worker):
    assert "--role curator" in worker.get("/").text
