"""The requests that the pages make. They are the site's own: other tools use the two topics."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool

from monitor.labels.answers import Kind
from monitor.labels.desk import AnswerInput, Desk, Seat
from monitor.labels.dispatch import Conflict
from monitor.labels.sender import Sender
from monitor.messages.label import MAX_NOTE_LENGTH, Name
from monitor.settings import ApiSettings
from monitor.web.bodies import json_body
from monitor.web.cards import CardBuilder
from monitor.web.classes import Classes
from monitor.web.sign_in import proxied_reviewer
from reference.core import as_name

_Action = Literal[
    "next",
    "label",
    "cannot-tell",
    "skip",
    "undo",
    "last-step",
    "unskip",
    "model",
    "keep",
    "leave",
    "correct",
    "withdraw",
]


class _Order(msgspec.Struct):
    seat: Name
    id: str = ""
    label: Name = ""
    reviewer: Name = ""
    note: Annotated[str, msgspec.Meta(max_length=MAX_NOTE_LENGTH)] = ""
    key: Name | None = None  # of this answer, or of the one to undo
    seen: int = 0


@dataclass(frozen=True)
class Requests:
    settings: ApiSettings
    desk: Desk
    sender: Sender
    cards: CardBuilder
    classes: Classes
    notices: Callable[[], list[str]]

    def router(self) -> APIRouter:
        router = APIRouter(include_in_schema=False)

        @router.get("/review/queue")
        def queue() -> Response:
            return _json(self._queue())

        @router.get("/review/card")
        def card(request: Request, id: str = "") -> Response:
            proxied_reviewer(self.settings, request)
            return _json({"record": self.cards.card(id), "classes": self.classes.offered()})

        @router.post("/review/{action}")
        async def act(action: _Action, request: Request) -> Response:
            try:
                order = msgspec.convert(await json_body(request), _Order)
                seat = Seat(order.seat, as_name(proxied_reviewer(self.settings, request) or order.reviewer) or "")
                return _json(await run_in_threadpool(self._act, action, seat, order))
            except msgspec.ValidationError as error:
                raise HTTPException(422, f"{error}.") from None
            except Conflict as error:
                raise HTTPException(409, str(error)) from None

        return router

    def _act(self, action: _Action, seat: Seat, order: _Order) -> dict[str, Any] | None:
        desk = self.desk
        match action:
            case "model":
                if view := self.cards.model_view(order.id):
                    return view
                raise Conflict("That record has left the queue.")
            case "keep":
                desk.keep(seat, order.id)
                return self._queue()
            case "last-step":
                return self._last_step(seat)
            case "leave":
                desk.leave(seat)
                return {}
            case "correct" | "withdraw":
                said = self._said("label" if action == "correct" else "withdrawal", order)
                desk.correct(_named(seat).reviewer, order.id, said, order.seen)
                return {"sent": self.sender.flush()}
            case "undo":
                return self._view(seat, desk.undo(_named(seat), order.key)) | {"sent": self.sender.flush()}
            case "label" | "cannot-tell" | "skip":
                kind: Kind = "cannot_tell" if action == "cannot-tell" else action
                desk.answer(_named(seat), order.id, self._said(kind, order))
                return self._view(seat, desk.take(seat)) | {"sent": self.sender.flush()}
            case "unskip":
                desk.offer_skips_again(seat)
        return self._view(seat, desk.take(seat, order.id))

    def _said(self, kind: Kind, order: _Order) -> AnswerInput:
        label = as_name(order.label) if kind == "label" else None
        if kind == "label" and label is None:
            raise HTTPException(422, "The label is empty.")
        return AnswerInput(
            kind, label, order.note.strip() or None, order.key, bool(label and label not in self.classes.known())
        )

    def _view(self, seat: Seat, record_id: str | None) -> dict[str, Any]:
        return {
            "record": self.cards.card(record_id),
            "classes": self.classes.offered(),
            "undo": self._last_step(seat),
            "skipped": 0 if record_id else self.desk.skips(seat),
            "queue": self._queue(),
        }

    def _last_step(self, seat: Seat) -> dict[str, Any] | None:
        step = self.desk.last_step(seat) if seat.reviewer else None
        return {"key": step.key, "id": step.id} if step else None

    def _queue(self) -> dict[str, Any]:
        (waiting, since), dispatch = self.desk.queue.size(), self.desk.dispatch
        with self.desk.database.transaction() as db:
            room = dispatch.room(db)
        return {
            "waiting": waiting,
            "oldest_seconds": since and max(0, time.time() - since),
            "capacity": dispatch.capacity,
            "left_today": room,
            "unsent": self.sender.stuck,
            "notices": self.notices(),
        }


def _named(seat: Seat) -> Seat:
    if not seat.reviewer:
        raise HTTPException(422, "The reviewer is empty.")
    return seat


def _json(body: dict[str, Any] | None) -> Response:
    return Response(msgspec.json.encode(body), media_type="application/json")
