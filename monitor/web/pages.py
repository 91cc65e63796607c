"""HTML pages, from the templates beside this file, and what is said when a request fails."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from jinja2 import Environment, PackageLoader

from monitor.messages.record import digest_text
from monitor.web.rights import may
from reference.core import InputError

_TEMPLATES = Environment(loader=PackageLoader("monitor.web"), autoescape=True, trim_blocks=True, lstrip_blocks=True)
_TEMPLATES.filters["utc"] = lambda seconds: datetime.fromtimestamp(max(0, seconds), UTC)
_TEMPLATES.filters["digest"] = digest_text
_TEMPLATES.filters["grouped"] = "{:z,.0f}".format
_TEMPLATES.filters["share"] = "{:.1%}".format
_TEMPLATES.filters["percent"] = "{:.0%}".format


def policy(**further: Sequence[str]) -> str:
    """What a page may load: only from this site, but for the `further` sources of a kind."""
    own = {kind: ["'self'"] for kind in ("script", "style", "img", "connect")}
    sources = (f"{kind}-src {' '.join([*own.get(kind, ()), *further.get(kind, ())])}" for kind in own | further)
    fixed = "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    return "; ".join(["default-src 'none'", *sources, fixed])


def page(name: str, request: Request, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(rendered(name, **surroundings(request) | values), status)


def surroundings(request: Request) -> dict[str, Any]:
    """Addresses are relative, so that a proxy may serve the site under a path.

    `root` leads to the site's top, and `home` to the monitor's.
    """
    scope, monitor = request.scope, request.scope.get("monitor")
    root = "../" * (scope["raw_path"].count(b"/") - 1) or "./"
    return {
        **scope["site"],
        "root": root,
        "home": f"{root}{monitor.name}/" if monitor and scope["site"]["monitors"] else root,
        "monitor": monitor and monitor.name,
        "pages": monitor.pages if monitor else (),
        "troubles": monitor.troubles() if monitor and may(request, "/") else [],
        "signed_in": scope.get("signed_in", False),
        "may": partial(may, request),
    }


def rendered(name: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{name}.html").render(values)


def wants_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def problem(request: Request, status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    """A page for a browser, and JSON for a program."""
    if not wants_page(request):
        return JSONResponse({"detail": detail}, status, headers)
    reply = page("problem", request, status, detail="There is no such page." if detail == "Not Found" else detail)
    reply.headers.update(headers or {})
    return reply


@contextmanager
def one_at_a_time(busy: threading.Lock, what: str) -> Iterator[None]:
    """For work that takes much time or memory."""
    if not busy.acquire(timeout=2):
        raise HTTPException(503, f"Another {what} is being made. Try again in a moment.", {"Retry-After": "10"})
    try:
        yield
    except InputError as error:
        raise HTTPException(422, str(error)) from None
    except OSError as error:
        raise HTTPException(503, f"The {what} could not be made: {error}") from None
    finally:
        busy.release()
