"""/status: is it running, can the model be trusted now, and what is wrong."""

import time
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool

from monitor.settings import Settings
from monitor.snapshots.follower import NO_VERSION
from monitor.snapshots.store import Bulletin
from monitor.snapshots.workers import Slot
from monitor.web.charts import PERIODS, charts
from monitor.web.condition import Condition, Overview
from monitor.web.pages import page
from monitor.web.sign_in import proxied_reviewer
from reference.core import InputError
from reference.serving import Manifest
from reference.stats import Comparison

_RECENT_MINUTES, _ENDED_SHOWN, _OPEN_SHOWN = 15, 3, 20


class Version(NamedTuple):
    name: str
    share: float
    manifest: Manifest | None  # of its own snapshot
    comparison: Comparison | None


def status_router(settings: Settings, condition: Condition) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.get("/status")
    def status(request: Request, period: Literal["hours", "day", "week"] = "hours") -> Response:
        return page("status", request, period=period, periods=PERIODS, **_figures(settings, condition, period))

    @router.post("/expect")
    async def expect(request: Request, id: str) -> Response:
        name = proxied_reviewer(settings.api, request) or "a lead, on the site"
        try:
            await run_in_threadpool(condition.changes.expect, id, name)
        except (InputError, OSError) as error:
            raise HTTPException(409 if isinstance(error, InputError) else 503, str(error)) from None
        await run_in_threadpool(condition.overview, afresh=True)
        return RedirectResponse("status", 303)

    return router


def _figures(settings: Settings, condition: Condition, period: str) -> dict[str, Any]:
    overview, bulletin, snapshot, now = (
        condition.overview(),
        condition.bulletin(),
        condition.follower.current,
        time.time(),
    )
    recent = sum((slot for at, slot in overview.minutes.items() if at > now // 60 - _RECENT_MINUTES), Slot())
    ended = [
        one for one in overview.incidents if isinstance(one.end, datetime) and now - one.end.timestamp() < 7 * 86_400
    ]
    return {
        "now": now,
        "overview": overview,
        "heard_at": max((one.at for one in overview.workers), default=None),
        "latest": max((one.latest for one in overview.workers), default=None),
        "recent": recent,
        "recent_minutes": _RECENT_MINUTES,
        "bulletin": bulletin,
        "basis": bulletin.headline and bulletin.headline.basis(datetime.fromtimestamp(now, UTC)),
        "settings": settings,
        "manifest": snapshot and snapshot.manifest,
        "versions": _versions(condition, overview, bulletin),
        "incidents": sorted(overview.open_incidents, key=lambda one: -(one.extra_error or 0))[:_OPEN_SHOWN],
        "ended": ended[-_ENDED_SHOWN:][::-1],
        "charts": charts(overview, PERIODS[period], snapshot, now),
    }


def _versions(condition: Condition, overview: Overview, bulletin: Bulletin) -> list[Version]:
    """Those of the last two hours that had records, the busiest first."""
    counts = sum((overview.hours[at] for at in sorted(overview.hours)[-2:]), Slot()).versions
    snapshots = in_use.by_version if (in_use := condition.follower.in_use) else {}
    manifests = {name or NO_VERSION: one.manifest for name, one in snapshots.items()}
    compared = {one.canary or NO_VERSION: one for one in bulletin.work.comparisons}
    return [
        Version(name, count / sum(counts.values()), manifests.get(name), compared.get(name))
        for name, count in sorted(counts.items(), key=lambda pair: -pair[1])
        if set(counts) != {NO_VERSION}
    ]
