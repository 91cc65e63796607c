"""The application on api.listen: one site and one sign-in, for one monitor or several."""

import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from monitor.labels.database import DatabaseUnavailable, DatabaseUnusable
from monitor.labels.queue import Conflict
from monitor.settings import ApiSettings, Listen
from monitor.snapshots.follower import Follower
from monitor.web.documentation import documentation_router
from monitor.web.pages import page, wants_page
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


RESERVED_NAMES = frozenset({"static", "sign-in", "sign-out"})  # the site's own, so not those of several monitors


class MonitorApp:
    """One monitor's routes, which may be replaced while the site is up. Without any, it answers 503."""

    def __init__(self, name: str, follower: Follower, routers: Sequence[APIRouter] | None = None) -> None:
        self.name, self.follower = name, follower
        self._state: FastAPI | str = "It is starting."
        if routers is not None:
            self.open(routers)

    @property
    def down(self) -> str | None:
        """The reason, while it is closed."""
        return state if isinstance(state := self._state, str) else None

    def open(self, routers: Sequence[APIRouter]) -> None:
        app = _bare_app()
        app.add_exception_handler(DatabaseUnavailable, _database_failed)
        app.add_exception_handler(DatabaseUnusable, _database_failed)
        app.add_exception_handler(Conflict, lambda _, error: JSONResponse({"detail": str(error)}, 409))
        for router in [*routers, documentation_router(app, lambda: self.follower.current)]:
            app.include_router(router)

        @app.get("/", include_in_schema=False)  # added last, so the review page takes its place where there is one
        def index(request: Request) -> Response:
            return page("index", request)

        self._state = app

    def close(self, reason: str) -> None:
        self._state = reason

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["monitor"], state = self.name, self._state
        if isinstance(state, str):
            await _unavailable(Request(scope), f"The monitor {self.name} is down. {state}")(scope, receive, send)
        else:
            await state(scope, receive, send)


def api_app(settings: ApiSettings, monitors: Sequence[MonitorApp]) -> FastAPI:
    app, access = _bare_app(), Access(settings.token, settings.events_token) if settings.token else None
    site = {"monitors": monitors if len(monitors) > 1 else (), "has_token": access is not None}
    app.add_middleware(Guard, access=access, site=site)
    if access:
        app.include_router(access.router())
    app.mount("/static", StaticFiles(packages=[("monitor.web", "static")]))
    if len(monitors) == 1:
        app.mount("", monitors[0])
        return app

    @app.get("/")
    def index(request: Request) -> Response:
        return page("monitors", request)

    for monitor in monitors:
        app.mount(f"/{monitor.name}", monitor)
        app.add_route(f"/{monitor.name}", _with_slash)
    return app


def _bare_app() -> FastAPI:
    # FastAPI's own /docs would run a script from a CDN, on the origin where reviewers are signed in.
    return FastAPI(title="hardness-monitor", version=version("hardness-monitor"), openapi_url=None)


def _with_slash(request: Request) -> Response:
    """A relative address, which stays right behind a proxy."""
    return RedirectResponse(f".{request.scope['path']}/")


def _database_failed(request: Request, error: Exception) -> Response:
    is_sentence = isinstance(error, DatabaseUnusable)
    return _unavailable(request, str(error) if is_sentence else f"The curator's database cannot be used: {error}.")


def _unavailable(request: Request, detail: str) -> Response:
    reply = (
        page("problem", request, 503, detail=detail) if wants_page(request) else JSONResponse({"detail": detail}, 503)
    )
    reply.headers["retry-after"] = "5"
    return reply
