"""HTML pages, from the templates beside this file."""

from typing import Any

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader

_TEMPLATES = Environment(loader=PackageLoader("monitor.http"), autoescape=True, trim_blocks=True, lstrip_blocks=True)


def page(name: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(_TEMPLATES.get_template(f"{name}.html").render(values), status)
