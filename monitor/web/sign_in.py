"""Who gets in: programs send the token with each request, people trade it for a cookie, and a proxy may name them."""

import base64
import hashlib
import hmac
import math
import re
import secrets
import time
from collections import deque
from collections.abc import Callable, Hashable
from functools import cached_property
from urllib.parse import parse_qs

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from pydantic import SecretStr

from monitor.settings import ApiSettings
from monitor.web.pages import page, wants_page
from reference.core import MAX_NAME_LENGTH

MOST_WRONG, WINDOW_SECONDS = 10, 60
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
_MAX_FORM_BYTES = 16_384
_REMEDY = "Send it as Authorization: Bearer TOKEN."
_FOR_EVENTS = "Put api.events_token in the logger's URL, as http://kserve:TOKEN@host/v1/events."
_TOO_MANY = "Too many wrong tokens came from your address. Try again in {} seconds."


class Access:
    """The cookie is its own expiry time, signed with the token: it outlives a restart, but not a new token."""

    def __init__(self, token: SecretStr, events_token: SecretStr | None) -> None:
        self._token, self._attempts = _trimmed(token), Attempts()
        self._event_tokens = [self._token, *([_trimmed(events_token)] if events_token else [])]
        self._signed_out: deque[str] = deque(maxlen=1_000)

    def refusal(self, request: Request) -> Response | None:
        request.scope["signed_in"] = self._has_cookie(request)
        if request.scope["signed_in"]:
            return None
        is_event = request.method == "POST" and re.fullmatch(r"(/[^/]+)?/v1/events", request.scope["path"])
        if (given := _credential(request, basic=bool(is_event))) is not None:
            client = _client(request, "events" if is_event else "bearer")
            if wait := self._attempts.wait(client):
                return JSONResponse({"detail": _TOO_MANY.format(wait)}, 429, {"retry-after": str(wait)})
            if self._is_among(given, self._event_tokens if is_event else [self._token], client):
                return None
        asked = b"?".join(filter(None, [request.scope["raw_path"], request.scope["query_string"]])).decode("latin-1")
        refusal = (
            page("sign_in", request, 401, asked=asked.removeprefix("/"))
            if wants_page(request) or request.scope["path"] in ("/", "/docs", "/report")
            else JSONResponse({"detail": f"The token is missing or wrong. {_FOR_EVENTS if is_event else _REMEDY}"}, 401)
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
            if not self._is_among(form.get("token", "").strip().encode(), [self._token], client):
                return page("sign_in", request, 401, asked=asked, problem="That is not the token.")
            reply = RedirectResponse("./" + asked.lstrip("/"), 303)  # with this start, it cannot name another site
            reply.set_cookie(
                _cookie_name(request),
                self._signed(f"{int(time.time()) + SIGN_IN_SECONDS}.{secrets.token_hex(8)}"),
                max_age=SIGN_IN_SECONDS,
                httponly=True,
                secure=request.headers.get("origin", "").startswith("https:"),  # TLS ends at a proxy
            )
            return reply

        @router.post("/sign-out")
        async def sign_out(request: Request) -> Response:
            if self._has_cookie(request):
                self._signed_out.append(request.cookies[_cookie_name(request)])
            reply = RedirectResponse("./", 303)
            reply.delete_cookie(_cookie_name(request))
            return reply

        return router

    def _is_among(self, given: bytes, tokens: list[bytes], client: tuple[str, str]) -> bool:
        if not (right := any(hmac.compare_digest(given, token) for token in tokens)):
            self._attempts.note_wrong(client, given)
        return right

    def _has_cookie(self, request: Request) -> bool:
        cookie = re.fullmatch(r"(([0-9]{1,12})\.[0-9a-f]+)\.[0-9a-f]+", request.cookies.get(_cookie_name(request), ""))
        if cookie is None or int(cookie[2]) <= time.time():
            return False
        return hmac.compare_digest(cookie[0], self._signed(cookie[1])) and cookie[0] not in self._signed_out

    def _signed(self, text: str) -> str:
        return f"{text}.{hmac.digest(self._key, text.encode(), 'sha256').hex()}"

    @cached_property
    def _key(self) -> bytes:
        """Slow to derive, or made-up cookies would be a way to try tokens past the limit."""
        return hashlib.pbkdf2_hmac("sha256", self._token, b"hardness-monitor sign-in", 200_000)


def _trimmed(token: SecretStr) -> bytes:
    return (token.get_secret_value().strip() or token.get_secret_value()).encode()


def _credential(request: Request, *, basic: bool) -> bytes | None:
    """With `basic`, also the password of Basic authentication, which is all that a logger's URL can carry."""
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if basic and scheme.lower() == "basic":
        try:
            return base64.b64decode(given).partition(b":")[2]
        except ValueError:
            return b""
    return given.encode("latin-1").strip() if scheme.lower() == "bearer" else None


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
    names = [name.encode("latin-1").decode(errors="replace").strip() for name in request.headers.getlist(header)]
    if len(names) != 1 or not 0 < len(names[0]) <= MAX_NAME_LENGTH:
        raise HTTPException(403, f"The request needs one name in {header}. Open this page through the proxy.")
    return names[0]
