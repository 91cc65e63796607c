"""The review page, the history of answers, and the page of one record."""

import math
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from monitor.labels import browsing, cases, log, records
from monitor.labels.browsing import Wanted
from monitor.labels.database import Database, Transaction
from monitor.messages.decision import Decision
from monitor.messages.record import RecordKey, read_digest
from monitor.settings import Settings
from monitor.web.pages import page
from monitor.web.sign_in import proxied_reviewer

ROWS = 50


@dataclass(frozen=True)
class RecordPages:
    settings: Settings
    database: Database

    def router(self) -> APIRouter:
        router = APIRouter(include_in_schema=False)

        @router.get("/")
        def review(request: Request) -> Response:
            return site_page("review", self.settings, request)

        @router.get("/history")
        def history(request: Request) -> Response:
            given = dict(request.query_params)
            try:
                wanted = _wanted(given)
            except (ValueError, OverflowError):
                return page("problem", request, 422, detail="The address has a day or a page that cannot be read.")
            with self.database.read() as db:
                found = browsing.search(db, given["id"].strip(), ROWS + 1) if given.get("id", "").strip() else None
                rows = browsing.answers(db, wanted, ROWS + 1) if found is None else []
                choices = {"reviewers": browsing.names(db, "reviewer"), "labels": browsing.names(db, "label")}
            last = rows[ROWS - 1] if len(rows) > ROWS else None
            older = last and urlencode(given | {"before": f"{last.at!r}_{last.seq}"})
            values = {"given": given, "rows": rows[:ROWS], "found": found, "older": older, "most": ROWS}
            return site_page("history", self.settings, request, **values, **choices)

        @router.get("/record")
        def record(request: Request, id: str = "", digest: str = "") -> Response:
            with self.database.read() as db:
                if found := records.find(db, RecordKey(id, read_digest(digest))):
                    word, rows = log.word_on(db, found), [one for one in log.of_record(db, found) if one.kind != "undo"]
                    return site_page(
                        "record",
                        self.settings,
                        request,
                        found=found,
                        word=word,
                        rows=rows,
                        decided=already_decided(db, found.key),
                    )
                if any(one.id == id for one, _ in browsing.search(db, id, 1)):  # several have that id
                    return RedirectResponse(f"history?{urlencode({'id': id})}")
            detail = "No record with this id is stored. It never went to review, or was erased or forgotten."
            return page("problem", request, 404, detail=detail)

        return router


def already_decided(db: Transaction, key: RecordKey) -> str | None:
    if not isinstance(found := cases.of_record(db, key), Decision):
        return None
    sent = f"“{found.answer}”" + ", its fallback," * (found.decided_by == "fallback")
    return f"The decision {sent} has been sent for {key.id}. A new answer changes its label, and not that decision."


def site_page(name: str, settings: Settings, request: Request, **values: object) -> Response:
    reviewer, has_report = proxied_reviewer(settings.api, request), bool(settings.history.keep_days)
    return page(name, request, 200, reviewer=reviewer, has_report=has_report, **values)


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
