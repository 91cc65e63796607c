"""Who gets in: programs send the token with each request, people trade it for a cookie, and a proxy may name them."""

import base64
import hashlib
import hmac
import math
import re
import secrets
import time
from collections import deque
from collections.abc import Callable, Collection, Hashable
from functools import cache
from urllib.parse import parse_qs

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from pydantic import SecretStr

from monitor.settings import ApiSettings
from monitor.web.pages import page, problem, wants_page
from monitor.web.rights import EVERY_ROLE, LOGGER
from reference.core import MAX_NAME_LENGTH

MOST_WRONG = 10
"""Different wrong tokens from one address in a minute. Past it: HTTP 429 until the minute is over."""
WINDOW_SECONDS = 60
_MOST_CLIENTS = 10_000


class Attempts:
    """Only different guesses count, so a program that repeats an old token locks nobody out."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._wrong: dict[Hashable, dict[int, float]] = {}  # by client: when each guess was first made

    def wait(self, client: Hashable) -> int:
        """Seconds until this client's next attempt is looked at."""
        times = self._recent(client).values()
        return math.ceil(min(times) + WINDOW_SECONDS - self._clock()) if len(times) >= MOST_WRONG else 0

    def note_wrong(self, client: Hashable, guess: bytes) -> None:
        recent = {hash(guess): self._clock()} | self._recent(client)
        self._wrong.pop(client, None)
        self._wrong[client] = recent
        if len(self._wrong) > _MOST_CLIENTS:
            del self._wrong[next(iter(self._wrong))]

    def _recent(self, client: Hashable) -> dict[int, float]:
        return {guess: at for guess, at in self._wrong.get(client, {}).items() if self._clock() - at < WINDOW_SECONDS}


SIGN_IN_SECONDS = 12 * 3600
GROUPS_HEADER = "X-Forwarded-Groups"
_PROXY, _FOR_PEOPLE = "proxy", frozenset({"all", "viewer", "reviewer", "lead"})
_MAX_FORM_BYTES = 16_384
"""Bytes in the sign-in form. Past it: HTTP 413."""
_REMEDY = "Send it as Authorization: Bearer TOKEN."
FOR_EVENTS = "Put api.events_token in the logger's URL, as http://kserve:TOKEN@host/v1/events."
_TOO_MANY = "Too many wrong tokens came from your address. Try again in {} seconds."


class Access:
    """A cookie holds its token's name and its expiry time, signed with that token, so it ends with the token."""

    def __init__(self, settings: ApiSettings) -> None:
        given = {"all": settings.token, LOGGER: settings.events_token, **dict(settings.tokens)}
        self._tokens = {name: _trimmed(token) for name, token in given.items() if token}
        self._groups, self._attempts = settings.groups, Attempts()
        self._signed_out: deque[str] = deque(maxlen=1_000)
        self._key = cache(self._derive_key)

    def refusal(self, request: Request) -> Response | None:
        """If there is none, the request's scope has its `roles`."""
        is_event = is_event_post(request)
        given, is_basic = _credential(request)
        holder = self._cookie_holder(request)
        request.scope["signed_in"] = holder is not None
        if holder is None and given is not None:
            client = _client(request, "events" if is_event else "bearer")
            if wait := self._attempts.wait(client):
                return problem(request, 429, _TOO_MANY.format(wait), {"retry-after": str(wait)})
            # Basic authentication is all that a logger's URL can carry, and a browser would remember it.
            usable = self._tokens if is_event else {_PROXY} if is_basic else self._tokens.keys() - {LOGGER}
            holder = self._holder(given, usable, client)
        if holder:
            request.scope["roles"] = self._roles(holder, request)
            return None
        asked = b"?".join(filter(None, [request.scope["raw_path"], request.scope["query_string"]])).decode("latin-1")
        refusal = (
            page("sign_in", request, 401, asked=asked.removeprefix("/") if request.method == "GET" else "")
            if wants_page(request) or request.scope["path"] in ("/", "/docs", "/report")
            else JSONResponse({"detail": f"The token is missing or wrong. {FOR_EVENTS if is_event else _REMEDY}"}, 401)
        )
        refusal.headers["www-authenticate"] = "Bearer"
        return refusal

    def router(self) -> APIRouter:
        router = APIRouter()

        @router.get("/sign-in")
        def form(request: Request) -> Response:
            return page("sign_in", request)

        @router.post("/sign-in")
        async def sign_in(request: Request) -> Response:
            form, client = await _form(request), _client(request, "form")
            asked = form.get("asked", "")
            if wait := self._attempts.wait(client):
                refusal = page("sign_in", request, 429, asked=asked, problem=_TOO_MANY.format(wait))
                refusal.headers["retry-after"] = str(wait)
                return refusal
            if not (holder := self._holder(form.get("token", "").strip().encode(), _FOR_PEOPLE, client)):
                return page("sign_in", request, 401, asked=asked, problem="That is not the token of a person.")
            reply = RedirectResponse("./" + asked.lstrip("/"), 303)  # with this start, it cannot name another site
            reply.set_cookie(
                _cookie_name(request),
                self._signed(holder, f"{int(time.time()) + SIGN_IN_SECONDS}.{secrets.token_hex(8)}.{holder}"),
                max_age=SIGN_IN_SECONDS,
                httponly=True,
                secure=request.headers.get("origin", "").startswith("https:"),  # TLS ends at a proxy
            )
            return reply

        @router.post("/sign-out")
        async def sign_out(request: Request) -> Response:
            if self._cookie_holder(request):
                self._signed_out.append(request.cookies[_cookie_name(request)])
            reply = RedirectResponse("./", 303)
            reply.delete_cookie(_cookie_name(request))
            return reply

        return router

    def _holder(self, given: bytes, among: Collection[str], client: tuple[str, str]) -> str | None:
        """The name of the token that it is."""
        found = [name for name, token in self._tokens.items() if hmac.compare_digest(given, token) and name in among]
        if not found:
            self._attempts.note_wrong(client, given)
        return next(iter(found), None)

    def _roles(self, holder: str, request: Request) -> frozenset[str]:
        if holder != _PROXY:
            return EVERY_ROLE if holder == "all" else frozenset([holder])
        groups = {name.strip() for line in _header(request, GROUPS_HEADER) for name in line.split(",")}
        return frozenset(role for role, wanted in self._groups.items() if groups.intersection(wanted))

    def _cookie_holder(self, request: Request) -> str | None:
        given = request.cookies.get(_cookie_name(request), "")
        cookie = re.fullmatch(r"(([0-9]{1,12})\.[0-9a-f]+\.([a-z]+))\.[0-9a-f]+", given)
        if cookie is None or int(cookie[2]) <= time.time() or cookie[3] not in _FOR_PEOPLE & self._tokens.keys():
            return None
        is_valid = hmac.compare_digest(given, self._signed(cookie[3], cookie[1])) and given not in self._signed_out
        return cookie[3] if is_valid else None

    def _signed(self, holder: str, text: str) -> str:
        return f"{text}.{hmac.digest(self._key(holder), text.encode(), 'sha256').hex()}"

    def _derive_key(self, holder: str) -> bytes:
        """Slow, or made-up cookies would be a way to try tokens past the limit."""
        return hashlib.pbkdf2_hmac("sha256", self._tokens[holder], b"hardness-monitor sign-in", 200_000)


def is_event_post(request: Request) -> bool:
    return request.method == "POST" and bool(re.fullmatch(r"(/[^/]+)?/v1/events", request.scope["path"]))


def _trimmed(token: SecretStr) -> bytes:
    return (token.get_secret_value().strip() or token.get_secret_value()).encode()


def _credential(request: Request) -> tuple[bytes | None, bool]:
    """A bearer's token or the password of Basic authentication, and whether it is the latter."""
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(given).partition(b":")[2], True
        except ValueError:
            return b"", True
    return given.encode("latin-1").strip() if scheme.lower() == "bearer" else None, False


def _header(request: Request, name: str) -> list[str]:
    return [line.encode("latin-1").decode(errors="replace").strip() for line in request.headers.getlist(name)]


async def _form(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MAX_FORM_BYTES:
            raise HTTPException(413, "This is too long to be a token.")
    return {name: values[0] for name, values in parse_qs(body.decode(errors="replace")).items()}


def _client(request: Request, way: str) -> tuple[str, str]:
    """People, programs and loggers are counted apart, so that slips in the form never stop the scoring."""
    return request.client.host if request.client else "", way


def _cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, so two monitors on one host would sign each other out."""
    port = re.search(r":([0-9]{1,5})$", request.headers.get("host", ""))
    return f"hardness-{port[1]}" if port else "hardness"


def proxied_reviewer(settings: ApiSettings, request: Request) -> str | None:
    header = settings.reviewer_header
    if header is None:
        return None
    # A second value would be the client's own, which the proxy added to and should have replaced.
    names = _header(request, header)
    if len(names) != 1 or not 0 < len(names[0]) <= MAX_NAME_LENGTH:
        raise HTTPException(403, f"The request needs one name in {header}. Open this page through the proxy.")
    return names[0]
