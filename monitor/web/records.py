"""The review page, the page of labels, and the page of one record."""

import math
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from monitor.labels import browsing, cases, log, records
from monitor.labels.browsing import Wanted
from monitor.labels.database import Database, Transaction
from monitor.messages.decision import Decision
from monitor.messages.record import RecordKey, read_digest
from monitor.settings import Settings
from monitor.web.media import Media
from monitor.web.pages import page
from monitor.web.rights import may
from monitor.web.sign_in import proxied_reviewer

ROWS = 50


@dataclass(frozen=True)
class RecordPages:
    settings: Settings
    database: Database
    media: Media

    def router(self) -> APIRouter:
        router = APIRouter(include_in_schema=False)

        @router.get("/")
        def review(request: Request) -> Response:
            if not may(request, "/review/next"):
                return RedirectResponse("status")
            return self._with_media(site_page("review", self.settings, request))

        @router.get("/history")
        def labels(request: Request) -> Response:
            given = dict(request.query_params)
            try:
                wanted = _wanted(given)
            except (ValueError, OverflowError):
                raise HTTPException(422, "The address has a day or a page that cannot be read.") from None
            with self.database.read() as db:
                found = browsing.search(db, given["id"].strip(), ROWS + 1) if given.get("id", "").strip() else None
                rows = browsing.answers(db, wanted, ROWS + 1) if found is None else []
                choices = {"reviewers": browsing.names(db, "reviewer"), "labels": browsing.names(db, "label")}
            if found == [] and self.settings.history.keep_days:
                return RedirectResponse(f"explain?{urlencode({'id': given['id'].strip()})}")
            last = rows[ROWS - 1] if len(rows) > ROWS else None
            older = last and urlencode(given | {"before": f"{last.at!r}_{last.seq}"})
            values = {"given": given, "rows": rows[:ROWS], "found": found, "older": older, "most": ROWS}
            values["has_history"] = bool(self.settings.history.keep_days)
            return site_page("labels", self.settings, request, **values, **choices)

        @router.get("/record")
        def record(request: Request, id: str = "", digest: str = "") -> Response:
            with self.database.read() as db:
                if (found := records.find(db, RecordKey(id := id.strip(), read_digest(digest)))) is None:
                    are_several = any(one.id == id for one, _ in browsing.search(db, id, 1))
                    return RedirectResponse(f"{'history' if are_several else 'explain'}?{urlencode({'id': id})}")
                rows = [one for one in log.of_record(db, found) if one.kind not in ("undo", "dismissal")]
                values = {"word": log.word_on(db, found), "rows": rows, "decided": already_decided(db, found.key)}
            return self._with_media(site_page("record", self.settings, request, found=found, **values))

        return router

    def _with_media(self, reply: Response) -> Response:
        reply.headers["content-security-policy"] = self.media.policy()
        return reply


def already_decided(db: Transaction, key: RecordKey) -> str | None:
    if not isinstance(found := cases.of_record(db, key), Decision):
        return None
    sent = f"“{found.answer}”" + ", its fallback," * (found.decided_by == "fallback")
    return f"The decision {sent} has been sent for {key.id}. A new answer changes its label, and not that decision."


def site_page(name: str, settings: Settings, request: Request, **values: object) -> Response:
    return page(name, request, 200, reviewer=proxied_reviewer(settings.api, request), **values)


def _wanted(given: dict[str, str]) -> Wanted:
    """Days are the browser's, whose clock is `zone` minutes ahead of UTC. The last day is included."""
    zone = timezone(timedelta(minutes=int(given.get("zone") or 0)))

    def start(name: str, days_later: int) -> float:
        day = date.fromisoformat(given[name]) + timedelta(days_later)
        return datetime(day.year, day.month, day.day, tzinfo=zone).timestamp()

    at, _, seq = (given.get("before") or "inf_0").partition("_")
    return Wanted(
        given.get("reviewer"),
        given.get("label"),
        start("since", 0) if given.get("since") else -math.inf,
        start("until", 1) if given.get("until") else math.inf,
        (float(at), min(abs(int(seq)), 2**62)),
    )
