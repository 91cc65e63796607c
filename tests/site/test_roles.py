"""Who may do what: by token, and through a real oauth2-proxy."""

import os
import socket
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
from pydantic import ValidationError

from harness.histories import Remembering
from harness.monitors import InMemory
from harness.programs import ROOT, program, unavailable
from harness.reviews import enqueue, review
from harness.servers import running, said
from monitor.settings import ApiSettings
from monitor.web.rights import ROUTES

ROLES = ["service", "viewer", "reviewer", "lead"]
TOKENS = {name: f"of the {name}" for name in (*ROLES, "proxy")}
GROUPS = {"lead": ["leads"], "reviewer": ["reviewers"]}
DESK = "ahead cannot-tell keep label last-step leave model next queue skip undo unskip"
LOOKING = "/ /status /report /history /record /explain /review/card"
ALLOWED = {
    "service": "/v1/score /v1/events /v1/decisions /v1/decisions/{id:path}",
    "viewer": LOOKING,
    "reviewer": "/ /review/" + DESK.replace(" ", " /review/"),
    "lead": f"{LOOKING} /team /export /expect /review/"
    + f"{DESK} correct withdraw put-back dismiss".replace(" ", " /review/"),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory, loans_snapshot):
    api = {"token": "sesame", "tokens": TOKENS, "groups": GROUPS, "reviewer_header": "X-Forwarded-Email"}
    run = Remembering(tmp_path_factory.mktemp("roles"), loans_snapshot, api=api, cases={"deadline_seconds": 60})
    with run.running():
        yield run


@pytest.fixture
def client(run):
    named = {"x-forwarded-email": "someone@example.com"}
    with httpx.Client(base_url=f"http://{run.service.api_address}", headers=named, trust_env=False, timeout=60) as own:
        yield own


def routes(run):
    return {(min(one.methods), one.path) for router in run.service.monitors[0].served.routers for one in router.routes}


def test_every_route_names_its_roles_and_no_rule_is_left_over(run):
    assert {path for _, path in routes(run)} == {path for path in ROUTES if "down" not in path}


@pytest.mark.parametrize("role", [*ROLES, "proxy", "all"])
def test_each_role_gets_through_to_its_own_routes_and_no_others(run, client, role):
    headers = {"authorization": f"Bearer {TOKENS.get(role, 'sesame')}"}
    asked = {
        path: client.request(method, f"{path}?since=never&digest=x", headers=headers) for method, path in routes(run)
    }
    assert not {reply.status_code for reply in asked.values()} & {401, 500}
    reached = {path for path, reply in asked.items() if reply.status_code != 403}
    if role in ALLOWED:
        assert reached == {*ALLOWED[role].split(), "/docs", "/openapi.json"}
    else:  # the single token keeps its rights, and the proxy's own has none
        assert reached == (set(asked) if role == "all" else set())


def test_a_cookie_keeps_the_role_of_its_token_and_the_bar_offers_only_what_it_allows(client):
    assert client.post("/sign-in", data={"token": TOKENS["service"]}).status_code == 401
    cookie = client.post("/sign-in", data={"token": TOKENS["viewer"]}).headers["set-cookie"]
    page = client.get("/", follow_redirects=True)
    assert (page.url.path, ">Labels<" in page.text, ">Team<" in page.text) == ("/status", True, False)
    assert "needs the role lead. Yours: viewer" in client.get("/team", headers={"accept": "text/html"}).text
    assert client.get("/team", headers={"cookie": cookie.replace("viewer", "lead")}).status_code == 401


def test_groups_count_only_beside_the_proxys_token(client):
    claim = {"x-forwarded-groups": "leads"}
    tokens = [{"authorization": f"Bearer {TOKENS[name]}"} for name in ("reviewer", "proxy")]
    assert [client.get("/team", headers=claim | one).status_code for one in ({}, *tokens)] == [401, 403, 200]


@pytest.mark.parametrize(
    ("api", "cause"),
    [
        ({"tokens": {"lead": "a"}}, "needs token as well"),
        ({"token": "a", "tokens": {"lead": "b", "service": " b"}}, "all must differ"),
        ({"token": "a", "groups": GROUPS, "reviewer_header": "Name"}, "need all of groups"),
        ({"token": "a", "groups": {"admin": ["x"]}}, "'service', 'viewer', 'reviewer' or 'lead'"),
    ],
)
def test_settings_that_would_give_a_role_by_mistake_are_refused(api, cause):
    with pytest.raises(ValidationError, match=cause):
        ApiSettings(**api)


def test_the_events_of_a_logger_with_a_wrong_token_are_counted_and_logged(tmp_path, loans_snapshot, caplog):
    run = InMemory(tmp_path, loans_snapshot, api={"token": "sesame"}, input={"format": "kserve"})
    with run.running("worker"):
        reply = httpx.post(f"http://{run.service.api_address}/v1/events", auth=("kserve", "old"), trust_env=False)
        assert (reply.status_code, run.metric("event_posts_total", result="refused")) == (401, 1)
    assert "api.events_token" in caplog.text


@pytest.fixture
def proxy(run, tmp_path, monkeypatch):
    """The address of oauth2-proxy with the shipped settings, before the monitor and a real issuer."""
    folder = os.environ.get("HARDNESS_TEST_ISSUER") or unavailable(
        "HARDNESS_TEST_ISSUER names no folder with oidc-provider"
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    callback, script = f"http://{address}/oauth2/callback", Path(__file__).with_name("issuer.cjs")
    with ExitStack() as stack:
        issuer = stack.enter_context(running([program("node"), script, folder, callback], tmp_path, "issuer.log"))
        variables = {
            "OIDC_ISSUER_URL": said(issuer, tmp_path / "issuer.log", r"Issuer at (\S+)")[1],
            "CLIENT_ID": "monitor",
            "CLIENT_SECRET": "secret",
            "REDIRECT_URL": callback,
            "COOKIE_SECRET": "0" * 32,
            "BASIC_AUTH_PASSWORD": TOKENS["proxy"],
        }
        for name, value in variables.items():
            monkeypatch.setenv(f"OAUTH2_PROXY_{name}", value)
        command = [program("oauth2-proxy"), "--config", ROOT / "deploy/oauth2-proxy/oauth2-proxy.cfg"]
        command += [
            f"--http-address={address}",
            f"--upstream=http://{run.service.api_address}",
            "--cookie-secure=false",
        ]
        said(stack.enter_context(running(command, tmp_path, "proxy.log")), tmp_path / "proxy.log", "Cookie settings")
        run.wait(lambda: is_listening(address))
        yield f"http://{address}"


def is_listening(address):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(address.rpartition(":")[2]))) == 0


@pytest.mark.slow
def test_single_sign_on_names_the_reviewer_and_gives_the_roles_of_their_groups(run, proxy):
    def signed_in(groups):
        client = httpx.Client(base_url=proxy, follow_redirects=True, trust_env=False)
        assert client.get("/review/queue", headers={"accept": "application/json"}).status_code == 401
        assert client.get(client.get("/docs").url, params={"as": groups}).url.path == "/docs"
        return client

    enqueue(run, [review("a")])
    reviewer, lead, stranger = map(signed_in, ["reviewers", "staff+leads", "staff"])
    claims = {"x-forwarded-groups": "leads", "x-forwarded-email": "another", "authorization": "Bearer sesame"}
    assert [one.get("/team", headers=claims).status_code for one in (reviewer, lead, stranger)] == [403, 200, 403]
    assert stranger.get("/", headers=claims).status_code == 403
    reviewer.post("/review/label", json={"seat": "s", "id": "a", "label": "no"}, headers=claims).raise_for_status()
    assert [one["reviewer"] for one in run.read(run.topics.labels)] == ["reviewers@example.com"]
