"""The page of `report`, as the curator serves it."""

import threading
from datetime import UTC, datetime, timedelta

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import HTMLResponse

from monitor.messages.parsing import read_time
from monitor.settings import Settings
from monitor.snapshots.changes import ChangeLog
from monitor.snapshots.store import Store
from reference.core import InputError

_DAYS = 90
# The page has no script, and carries its styles and plots within it.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; frame-ancestors 'none'"


def report_router(settings: Settings) -> APIRouter:
    router, busy = APIRouter(include_in_schema=False), threading.Lock()

    @router.get("/report")
    def report_page(since: str | None = None, until: str | None = None, by: str | None = None) -> Response:
        if not settings.history.keep_days:
            raise HTTPException(404, "No history is kept, so there is no report. Set history.keep_days.")
        if not busy.acquire(timeout=2):
            raise HTTPException(503, "Another report is being made.", {"Retry-After": "10"})
        try:
            return HTMLResponse(_page(settings, since, until, by), headers={"content-security-policy": _POLICY})
        except InputError as error:
            raise HTTPException(422, str(error)) from None
        except OSError as error:
            raise HTTPException(503, str(error)) from None
        finally:
            busy.release()

    return router


def _page(settings: Settings, since: str | None, until: str | None, by: str | None) -> bytes:
    from monitor.history.report import report
    from monitor.history.views import Span, known_classes, open_history
    from reference.pages import report_page

    end = read_time(until, "until")
    span = Span(read_time(since, "since") or (end or datetime.now(UTC)) - timedelta(_DAYS), end)
    archive, meant = open_history(settings, threads=1, megabytes=600), ChangeLog(settings.snapshots).expectations()
    found = report(archive, known_classes(settings), span, by or None, meant, Store(settings.snapshots).bulletin())
    return report_page(f"{settings.name} since {span.since:%Y-%m-%d}", found).encode(errors="replace")
