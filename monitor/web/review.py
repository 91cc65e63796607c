"""The requests that the pages make. They are the site's own: other tools use the two topics."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, HTTPException, Request, Response

from monitor.labels import log
from monitor.labels.desk import AnswerInput, Desk
from monitor.labels.log import Kind
from monitor.labels.outbox import Sender
from monitor.labels.queue import Conflict, Seat, likely_next
from monitor.labels.records import StoredRecord
from monitor.messages.label import MAX_NOTE_LENGTH, Name
from monitor.messages.record import RecordKey, read_digest
from monitor.settings import ApiSettings
from monitor.web.bodies import json_body
from monitor.web.cards import CardBuilder
from monitor.web.classes import Classes
from monitor.web.records import already_decided
from monitor.web.sign_in import proxied_reviewer
from reference.core import as_name

Reply = dict[str, Any] | None


class _Order(msgspec.Struct):
    seat: Name
    id: str = ""
    digest: str = ""
    label: Name = ""
    reviewer: Name = ""
    note: Annotated[str, msgspec.Meta(max_length=MAX_NOTE_LENGTH)] = ""
    key: Name | None = None  # of this answer, or of the one to undo
    seen: int = 0

    @property
    def record(self) -> RecordKey:
        return RecordKey(self.id, read_digest(self.digest))

    @property
    def place(self) -> Seat:
        return Seat(self.seat, self.reviewer)

    @property
    def signed(self) -> Seat:
        if not self.reviewer:
            raise HTTPException(422, "The reviewer is empty.")
        return self.place


@dataclass(frozen=True)
class Requests:
    settings: ApiSettings
    desk: Desk
    sender: Sender
    cards: CardBuilder
    classes: Classes
    notices: Callable[[], list[str]]
    has_looked: threading.Event  # for a snapshot, without which a record would lack classes and neighbours

    def router(self) -> APIRouter:
        router, desk = APIRouter(prefix="/review", include_in_schema=False), self.desk

        def post(path: str) -> Callable[[Callable[[_Order], Reply]], None]:
            def add(act: Callable[[_Order], Reply]) -> None:
                @router.post(path)
                def route(order: Annotated[Any, Depends(self._order)]) -> Response:
                    self._await_snapshot()
                    order.reviewer = desk.spelled(order.reviewer)
                    return _json(act(order))

            return add

        @router.get("/queue")
        def queue() -> Response:
            return _json(self._queue())

        @router.get("/card")
        def card(request: Request, id: str = "", digest: str = "") -> Response:
            proxied_reviewer(self.settings, request)
            self._await_snapshot()
            return _json(
                {"record": self.cards.card(RecordKey(id, read_digest(digest))), "classes": self.classes.offered()}
            )

        @router.get("/ahead")
        def ahead() -> Response:
            with desk.database.read() as db:
                likely = likely_next(db) if self.cards.media.is_fetched else []
            cards = filter(None, (self.cards.card(record.key) for record in likely))
            items = (item for card in cards for one in card["media"] for item in (one["own"], *one["neighbours"]))
            return _json({"media": [item for item in items if item and item.source and item.address]})

        @post("/next")
        def take(order: _Order) -> Reply:
            return self._view(order.place, desk.take(order.place, order.record))

        @post("/keep")
        def keep(order: _Order) -> Reply:
            desk.keep(order.place, order.record)
            return {"queue": self._queue(), "classes": self.classes.offered()}

        @post("/model")
        def model(order: _Order) -> Reply:
            if view := self.cards.model_view(order.record):
                return view
            raise Conflict("That record has left the queue.")

        @post("/undo")
        def undo(order: _Order) -> Reply:
            record = desk.undo(order.signed, order.key)
            with desk.database.read() as db:
                decided, step = already_decided(db, record.key), log.by_key(db, order.key)
            more = {"sent": self.sender.flush(), "note": step and step.note} | ({"decided": decided} if decided else {})
            return self._view(order.place, record) | more

        @post("/unskip")
        def unskip(order: _Order) -> Reply:
            desk.offer_skips_again(order.place)
            return self._view(order.place, desk.take(order.place, order.record))

        @post("/leave")
        def leave(order: _Order) -> Reply:
            desk.leave(order.place)
            return {}

        post("/last-step")(lambda order: self._last_step(order.place))
        post("/label")(lambda order: self._answer("label", order))
        post("/cannot-tell")(lambda order: self._answer("cannot_tell", order))
        post("/skip")(lambda order: self._answer("skip", order))
        post("/put-back")(lambda order: desk.put_back(order.signed.reviewer, order.record))
        post("/dismiss")(lambda order: desk.dismiss(order.signed.reviewer, order.record))
        post("/correct")(lambda order: self._correct("label", order))
        post("/withdraw")(lambda order: self._correct("withdrawal", order))
        return router

    async def _order(self, request: Request) -> _Order:
        try:
            order = msgspec.convert(await json_body(request), _Order)
        except msgspec.ValidationError as error:
            raise HTTPException(422, f"{error}.") from None
        order.reviewer = as_name(proxied_reviewer(self.settings, request) or order.reviewer) or ""
        return order

    def _await_snapshot(self) -> None:
        if not self.has_looked.wait(10):
            raise HTTPException(503, "The snapshot is still being loaded.", {"Retry-After": "1"})

    def _answer(self, kind: Kind, order: _Order) -> Reply:
        following = self.desk.answer(order.signed, order.record, self._said(kind, order), go_on=True)
        return self._view(order.place, following) | {"sent": self.sender.flush()}

    def _correct(self, kind: Kind, order: _Order) -> Reply:
        self.desk.correct(order.signed.reviewer, order.record, self._said(kind, order), order.seen)
        return {"sent": self.sender.flush()}

    def _said(self, kind: Kind, order: _Order) -> AnswerInput:
        label = as_name(order.label) if kind == "label" else None
        if kind == "label" and label is None:
            raise HTTPException(422, "The label is empty.")
        is_novel = bool(label and label not in self.classes.known())
        return AnswerInput(kind, label, order.note.strip() or None, order.key, is_novel)

    def _view(self, seat: Seat, record: StoredRecord | None) -> dict[str, Any]:
        return {
            "record": self.cards.card(record.key) if record else None,
            "classes": self.classes.offered(),
            "undo": self._last_step(seat),
            "skipped": 0 if record else self.desk.skips(seat),
            "queue": self._queue(),
        }

    def _last_step(self, seat: Seat) -> Reply:
        step = self.desk.last_step(seat) if seat.reviewer else None
        return {"key": step.key, "id": step.id} if step else None

    def _queue(self) -> dict[str, Any]:
        queue = self.desk.queue
        with self.desk.database.read() as db:
            (waiting, since), room = queue.size(db), queue.room(db)
        return {
            "waiting": waiting,
            "oldest_seconds": since and max(0, time.time() - since),
            "capacity": queue.capacity,
            "left_today": room,
            "unsent": self.sender.stuck,
            "notices": self.notices(),
        }


def _json(body: Reply) -> Response:
    return Response(msgspec.json.encode(body), media_type="application/json")
