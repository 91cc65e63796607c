"""The application on api.listen: one site and one sign-in, for one monitor or several."""

import re
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException as AnyHTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from monitor.labels.errors import DatabaseUnavailable, DatabaseUnusable
from monitor.labels.queue import Conflict
from monitor.settings import ApiSettings, Listen
from monitor.snapshots.follower import Follower
from monitor.web.documentation import documentation_router
from monitor.web.pages import page, policy, problem
from monitor.web.rights import EVERY_ROLE, require_right
from monitor.web.sign_in import FOR_EVENTS, Access, is_event_post

_HEADERS = [
    (b"content-security-policy", policy().encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),  # with no-referrer, a browser sends our own form with "Origin: null"
    (b"cache-control", b"no-store"),
]


class Guard:
    def __init__(self, app: ASGIApp, access: Access | None, monitors: Sequence["MonitorApp"]) -> None:
        self._app, self._access, self._monitors = app, access, monitors
        self._site = {"monitors": monitors if len(monitors) > 1 else (), "has_token": access is not None}  # for pages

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
            return problem(request, 403, "A page of another site may not send requests here.")
        if self._access is None:
            # Any site can point its own name at 127.0.0.1, but the browser then sends that name as the host.
            if _names_loopback(request.headers.get("host", "localhost")):
                request.scope["roles"] = EVERY_ROLE
                return None
            detail = "Without api.token, only localhost and loopback addresses are answered. Use one, or set a token."
            return problem(request, 403, detail)
        if path in ("/sign-in", "/sign-out") or path.startswith("/static/"):
            return None
        if (refusal := self._access.refusal(request)) and is_event_post(request):
            for monitor in self._monitors:
                if path in ("/v1/events", f"/{monitor.name}/v1/events"):
                    monitor.refused_event(refusal.status_code, f"Its token is missing or wrong. {FOR_EVENTS}")
        return refusal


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
    """One monitor's routes, which may be replaced while the site is up. Without any, it answers 503.

    `lasting` routes stay whatever becomes of the others.
    """

    def __init__(
        self,
        name: str,
        follower: Follower,
        routers: Sequence[APIRouter] | None = None,
        lasting: Sequence[APIRouter] = (),
        troubles: Callable[[], list[str]] = list,
    ) -> None:
        self.name, self.follower, self._lasting, self.troubles = name, follower, lasting, troubles
        self.refused_event: Callable[[int, str], None] = lambda status, cause: None
        self.down: str | None = None  # the reason, while it is closed
        self.close("It is starting.") if routers is None else self.open(routers)

    def open(self, routers: Sequence[APIRouter], down: Mapping[str, str] = {}) -> None:
        """What the `routers` do not answer gets the reason for which its role is `down`, if it is."""
        app, index = _bare_app([Depends(require_right)]), APIRouter(include_in_schema=False)
        refusing = [_refusing(path, down[role]) for role, path in _PATHS.items() if role in down]

        @index.get("/")
        def first_page(request: Request) -> Response:
            return page("index", request)

        # In this order, the review page takes the place of the first page where there is one.
        docs = documentation_router(app, lambda: self.follower.current)
        self.routers = [*self._lasting, *routers, docs, *refusing, index]
        for router in self.routers:
            app.include_router(router)
        self.pages = {
            getattr(route, "path", "") for router in (*self._lasting, *routers, docs) for route in router.routes
        }
        self._app, self.down = app, None

    def close(self, reason: str) -> None:
        self.open([], dict.fromkeys(_PATHS, f"The monitor {self.name} is down. {reason}"))
        self.down = reason

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["monitor"] = self
        await self._app(scope, receive, send)


_PATHS = {"worker": "/v1/{down:path}", "curator": "/{down:path}"}


def _refusing(path: str, reason: str) -> APIRouter:
    def refuse() -> None:
        raise HTTPException(503, reason, {"Retry-After": "5"})

    router = APIRouter(include_in_schema=False)
    router.add_api_route(path, refuse, methods=["GET", "POST"])
    return router


def api_app(settings: ApiSettings, monitors: Sequence[MonitorApp]) -> FastAPI:
    app, access = _bare_app(), Access(settings) if settings.token else None
    app.add_middleware(Guard, access=access, monitors=monitors)
    if access:
        app.include_router(access.router())
    app.mount("/static", StaticFiles(packages=[("monitor.web", "static")]))
    if len(monitors) == 1:
        app.mount("", monitors[0])
        return app

    @app.get("/", dependencies=[Depends(require_right)])
    def index(request: Request) -> Response:
        return page("monitors", request)

    for monitor in monitors:
        app.mount(f"/{monitor.name}", monitor)
        app.add_route(f"/{monitor.name}", _with_slash)
    return app


def _bare_app(dependencies: Sequence[Any] = ()) -> FastAPI:
    # FastAPI's own /docs would run a script from a CDN, on the origin where reviewers are signed in.
    app = FastAPI(
        title="hardness-monitor", version=version("hardness-monitor"), openapi_url=None, dependencies=dependencies
    )
    for kind in (AnyHTTPException, RequestValidationError, Conflict, DatabaseUnavailable, DatabaseUnusable):
        app.add_exception_handler(kind, _failed)
    return app


def _with_slash(request: Request) -> Response:
    """A relative address, which stays right behind a proxy."""
    return RedirectResponse(f".{request.scope['path']}/")


def _failed(request: Request, error: Exception) -> Response:
    if isinstance(error, AnyHTTPException):
        return problem(request, error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        return problem(request, 422, " ".join(f"{one['loc'][-1]}: {one['msg']}." for one in error.errors()))
    if isinstance(error, Conflict):
        return problem(request, 409, str(error))
    detail = str(error) if isinstance(error, DatabaseUnusable) else f"The curator's database cannot be used: {error}."
    return problem(request, 503, detail, {"retry-after": "5"})
