"""POST /v1/events: takes a model server's log, as CloudEvents, and writes it to the input topics."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from fastapi import APIRouter, HTTPException, Request
from prometheus_client import Counter

from monitor.formats.cloudevents import VERSION_ATTRIBUTE, from_http
from monitor.loops import Periodic
from monitor.metrics import Registry
from monitor.settings import Settings, TopicSettings
from monitor.transport.base import Outgoing, Transport
from monitor.transport.spool import Spool
from monitor.web.bodies import raw_body
from reference.core import InputError

log = logging.getLogger(__name__)

_LOG_SECONDS = 10
_OPERATION = {
    "requestBody": {
        "description": "CloudEvents in binary, structured or batched mode. An event needs an `id`, and a `type` that "
        "ends in `.request` or `.response`. It is written with its id as the key and its attributes as `ce_` headers.",
        "content": {
            "application/json": {},
            "application/cloudevents+json": {},
            "application/cloudevents-batch+json": {},
        },
    },
    "responses": {
        "200": {"description": "The events are taken. The reply says how many were `written`."},
        "400": {
            "description": "It is no such event. The model's body is not looked at: a bad one becomes a dead letter."
        },
        "409": {"description": "`input.format` is not `kserve`."},
        "413": {"description": "It is too large for the monitor or for the topic."},
        "503": {"description": "Kafka did not acknowledge it, and there is no more room on disk."},
    },
}


class Events:
    """The route is there while the worker is down too, since the model goes on answering."""

    def __init__(self, settings: Settings, registry: Registry) -> None:
        self._spool = Spool(settings.state.path / "events.sqlite")
        self._calls = registry.counters(
            "event_posts",
            "Calls of `/v1/events`: `written` to Kafka or to disk, `refused` as unusable or for a wrong token, or "
            "`failed` because neither took them.",
            "result",
            ("written", "refused", "failed"),
        )
        self._waiting = registry.readings("events_waiting", "Events that wait on disk for the broker.")
        # Other input topics may be ones that a model server answers.
        self.is_open = settings.input.format == "kserve"
        self.router = _router(
            settings.topics, self._spool if self.is_open else None, self._calls("written"), self.refused
        )
        self._next_log = 0.0
        self.send_waiting = Periodic("Sending the events that wait", self._send_waiting, 0.2)
        self._waiting.set_function(self._count)

    @contextmanager
    def through(self, transport: Transport) -> Iterator[None]:
        with closing(transport.sink()) as self._spool.sink:
            try:
                yield
            finally:
                with suppress(OSError):  # a pod's disk goes with it
                    self._send_waiting()
                self._spool.sink = None

    def refused(self, status: int, cause: str) -> None:
        self._calls("failed" if status == 503 else "refused").inc()
        if time.monotonic() >= self._next_log:  # KServe's logger neither retries nor shows the reply
            self._next_log = time.monotonic() + _LOG_SECONDS
            log.error("An event was not taken (HTTP %d). %s", status, cause)

    def _send_waiting(self) -> None:
        self._calls("failed").inc(self._spool.drain())

    def _count(self) -> dict[tuple[str, ...], float]:
        with suppress(OSError):
            return {(): self._spool.waiting()} if self.is_open else {}
        return {}


def _router(
    topics: TopicSettings, sink: Spool | None, taken: Counter, refused: Callable[[int, str], None]
) -> APIRouter:
    router, is_open = APIRouter(), sink is not None

    @router.post("/v1/events", summary="Take a model server's log", include_in_schema=is_open, openapi_extra=_OPERATION)
    async def events(request: Request) -> dict[str, int]:
        """Before the reply is sent, Kafka has acknowledged the events, or they wait on disk for it."""
        try:
            if sink is None:
                raise HTTPException(409, 'This route needs input.format = "kserve".')
            written = await _write(request, topics, sink)
        except HTTPException as error:
            refused(error.status_code, error.detail)
            raise
        taken.inc()
        return {"written": written}

    return router


async def _write(request: Request, topics: TopicSettings, sink: Spool) -> int:
    try:
        events = from_http(request.headers, await raw_body(request))
    except InputError as error:
        raise HTTPException(400, f"The event cannot be read: {error}.") from None
    if version := request.query_params.get("model_version"):  # the logger's URL is a part of each revision
        events = [event._replace(attributes=event.attributes | {VERSION_ATTRIBUTE: version}) for event in events]
    now = time.time_ns() // 1_000_000  # a record keeps its time, however long it waits
    messages = [
        Outgoing(
            topics.consumed[-1 if event.side else 0],
            str(event.id).encode(),
            event.data,
            event.kafka_headers(),
            None,
            now,
        )
        for event in events
    ]
    failures = await sink.deliver(messages)
    for failure in failures:
        if not failure.too_large:
            detail = f"Kafka did not acknowledge the event, so send it again: {failure.cause}"
            raise HTTPException(503, detail, {"Retry-After": "1"})
    if failures:
        raise HTTPException(413, f"{failures[0].cause}. Raise the topic's max.message.bytes.")
    return len(messages)
