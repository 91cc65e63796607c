"""HTML pages, from the templates beside this file."""

from datetime import UTC, datetime
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader

from monitor.messages.record import digest_text

_TEMPLATES = Environment(loader=PackageLoader("monitor.web"), autoescape=True, trim_blocks=True, lstrip_blocks=True)
_TEMPLATES.filters["utc"] = lambda seconds: datetime.fromtimestamp(max(0, seconds), UTC)
_TEMPLATES.filters["digest"] = digest_text
_TEMPLATES.filters["grouped"] = "{:,}".format
_TEMPLATES.filters["share"] = "{:.1%}".format
_TEMPLATES.filters["percent"] = "{:.0%}".format


def page(name: str, request: Request, status: int = 200, **values: Any) -> HTMLResponse:
    """Addresses are relative, so that a proxy may serve the site under a path. `root` leads to its top."""
    scope = request.scope
    around = scope["site"] | {
        "root": "../" * (scope["raw_path"].count(b"/") - 1) or "./",
        "monitor": scope.get("monitor"),
        "signed_in": scope.get("signed_in", False),
    }
    return HTMLResponse(rendered(name, **around | values), status)


def rendered(name: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{name}.html").render(values)


def wants_page(request: Request) -> bool:
    return request.method == "GET" and "text/html" in request.headers.get("accept", "")
