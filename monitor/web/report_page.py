"""The page of `report`, as the curator serves it: under the site's bar, with controls."""

import threading
from datetime import UTC, datetime, timedelta

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse

from monitor.messages.parsing import read_time
from monitor.settings import Settings
from monitor.snapshots.changes import ChangeLog
from monitor.snapshots.follower import Follower
from monitor.snapshots.store import Store
from monitor.web.pages import one_at_a_time, policy, rendered, surroundings
from reference.core import InputError

_DAYS, _MOST_OFFERED = 90, 200
_POLICY = policy(style=["'unsafe-inline'"], img=["data:"])  # it carries its styles and plots within it


def report_router(settings: Settings, follower: Follower) -> APIRouter:
    router, busy = APIRouter(include_in_schema=False), threading.Lock()

    @router.get("/report")
    def show(request: Request, since: str = "", until: str = "", by: str = "") -> Response:
        from monitor.history.report import report
        from monitor.history.views import Span, known_classes, open_history
        from reference.pages import Frame, report_page

        if not settings.history.keep_days:
            raise HTTPException(404, "No history is kept, so there is no report. Set history.keep_days.")
        with one_at_a_time(busy, "report"):
            end = read_time(until, "until")
            start = read_time(since, "since") or (end or datetime.now(UTC)) - timedelta(_DAYS)
            if end and start >= end:
                raise InputError("The period must begin before it ends.")
            archive, meant = (
                open_history(settings, in_curator=True),
                ChangeLog(settings.snapshots).expectations(),
            )
            live = Store(settings.snapshots).bulletin()
            found = report(archive, known_classes(settings), Span(start, end), by.strip() or None, meant, live)
            features = snapshot.manifest.inputs.texts if (snapshot := follower.current) else ()
            columns = [name for name in (*settings.reference.segments, *features) if settings.privacy.shows([name])]
            around = surroundings(request) | {"start": start, "end": end, "by": by, "columns": columns[:_MOST_OFFERED]}
            frame = Frame(*(rendered(f"report_{part}", **around) for part in Frame._fields))
            text = report_page(f"{settings.name} since {start:%Y-%m-%d}", found, frame)
        return HTMLResponse(text.encode(errors="replace"), headers={"content-security-policy": _POLICY})

    return router
