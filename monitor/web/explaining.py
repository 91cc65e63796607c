"""/explain: the model's side of any record, from the history or else from the curator's database."""

import threading
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec
from fastapi import APIRouter, HTTPException, Request, Response

from monitor.labels import browsing, log, records
from monitor.labels.database import Database, Transaction
from monitor.labels.erasure import erased_among
from monitor.messages.record import digest_text, numbered, redacted
from monitor.messages.review import Review
from monitor.settings import PrivacySettings, Settings
from monitor.web.pages import one_at_a_time, page
from reference.core import InputError

_MOST_RECORDS = 20


def explain_router(settings: Settings, database: Database) -> APIRouter:
    router, busy = APIRouter(include_in_schema=False), threading.Lock()

    @router.get("/explain")
    def explain_page(request: Request, id: str = "") -> Response:
        from monitor.history.explain import explain, explanation_tables
        from monitor.history.views import open_history

        with database.read() as db:
            found, is_erased = _stored(db, id), bool(erased_among(db, [id]))
        is_stored = found is not None
        if settings.history.keep_days and not is_erased:
            with one_at_a_time(busy, "search of the history"), suppress(InputError):
                found = explain(open_history(settings, in_curator=True), id)
        if found is None:
            reason = (
                "It may have expired or been erased, and a new one takes a few seconds to appear."
                if settings.history.keep_days
                else "Only those that went to review or were labeled are kept. Set history.keep_days to keep them all."
            )
            raise HTTPException(404, f"No record has this id. {reason}")
        found["verdicts"] = [_as_allowed(one, settings.privacy) for one in found["verdicts"]]
        return page("explain", request, id=id, is_stored=is_stored, tables=explanation_tables(found))

    return router


def _stored(db: Transaction, record_id: str) -> dict[str, Any] | None:
    """In the form that `explain` gives."""
    own = [one for one, _ in browsing.search(db, record_id, _MOST_RECORDS) if one.id == record_id]
    verdicts = [_verdict(Review.read(body), one.label) for one in own for body in records.review_bodies(db, one)]
    labels = [
        entry._asdict() | {"source": entry.source, "labeled_at": datetime.fromtimestamp(entry.at, UTC), "file": None}
        for one in own
        for entry in log.of_record(db, one)[::-1]
        if entry.kind in log.DECIDING
    ]
    label = own[0].label if len(own) == 1 else None
    return {"id": record_id, "label": label, "verdicts": verdicts, "labels": labels} if own else None


def _verdict(review: Review, label: str | None) -> dict[str, Any]:
    lacking = dict.fromkeys(["expected_cost", "probabilities", "context", "error", "drifting"])
    fields: dict[str, Any] = lacking | {"signals": [], "neighbours": []} | msgspec.to_builtins(review)
    return fields | {
        "time": datetime.fromtimestamp(review.times[0], UTC),
        "digest": digest_text(review.key.digest),
        "features": review.record().features,
        "withheld": bool(review.withheld),
        "label": label,
    }


def _as_allowed(verdict: dict[str, Any], privacy: PrivacySettings) -> dict[str, Any]:
    """The settings may have become stricter since it was stored."""
    features = numbered(verdict["features"] or {})
    shown = redacted(features, privacy)
    return verdict | {
        "features": shown,
        "withheld": verdict["withheld"] or len(shown) < len(features),
        "context": verdict["context"] if privacy.context else None,
    }
