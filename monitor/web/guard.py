"""What every request on api.listen must pass, and the headers that every reply carries."""

import re
from typing import Any

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from monitor.settings import Listen
from monitor.web.sign_in import Access

_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        b"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),  # with no-referrer, a browser sends our own form with "Origin: null"
    (b"cache-control", b"no-store"),
]


class Guard:
    def __init__(self, app: ASGIApp, access: Access | None, site: dict[str, Any]) -> None:
        """`site` is what every page knows of its surroundings."""
        self._app, self._access, self._site = app, access, site

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = {name for name, _ in message["headers"]}  # a page may bring a policy that suits it
                message["headers"] = [*message["headers"], *(pair for pair in _HEADERS if pair[0] not in own)]
            await send(message)

        scope["site"] = self._site
        refusal = self._refusal(Request(scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        path = request.scope["path"]
        if request.method not in ("GET", "HEAD") and _from_another_site(request):
            return JSONResponse({"detail": "A page of another site may not send requests here."}, 403)
        if self._access is None:
            # Any site can point its own name at 127.0.0.1, but the browser then sends that name as the host.
            if _names_loopback(request.headers.get("host", "localhost")):
                return None
            detail = "Without api.token, only localhost and loopback addresses are answered. Use one, or set a token."
            return JSONResponse({"detail": detail}, 403)
        if path in ("/sign-in", "/sign-out") or path.startswith("/static/"):
            return None
        return self._access.refusal(request)


def _from_another_site(request: Request) -> bool:
    """Browsers send at least one of these headers, and a page cannot change them. Other clients send neither."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _names_loopback(host: str) -> bool:
    """
    >>> [_names_loopback(host) for host in ("localhost", "127.0.0.1:8464", "[::1]:80", "127.0.0.1.example.com")]
    [True, True, True, False]
    """
    return Listen(re.sub(r":\d*$", "", host).strip("[]").lower(), 0).is_loopback
