"""POST /v1/events: takes a model server's log, as CloudEvents, and writes it to the input topics."""

import logging
import time
from contextlib import ExitStack, closing

from fastapi import APIRouter, HTTPException, Request

from monitor.formats.cloudevents import from_http
from monitor.metrics import Registry
from monitor.settings import Settings, TopicSettings
from monitor.transport.base import Outgoing, Transport
from monitor.transport.impatient import ImpatientSink
from monitor.web.bodies import raw_body
from reference.core import InputError

log = logging.getLogger(__name__)

_LOG_SECONDS = 10
_OPERATION = {
    "requestBody": {
        "description": "A request or a response of the model, with the headers Ce-Id and Ce-Type; or a whole event.",
        "content": {
            "application/json": {},
            "application/cloudevents+json": {},
            "application/cloudevents-batch+json": {},
        },
    }
}


def open_event_routes(settings: Settings, transport: Transport, registry: Registry, stack: ExitStack) -> APIRouter:
    """Only with the format "kserve": other input topics may be ones that a model server answers."""
    router, is_open = APIRouter(), settings.input.format == "kserve"
    calls = registry.counters(
        "event_posts_total", "Calls of /v1/events, by what became of them.", "result", ("written", "refused", "failed")
    )
    # KServe's logger holds up the model's own requests once 100 events are waiting for a reply.
    sink = stack.enter_context(closing(ImpatientSink(transport.sink()))) if is_open else None
    next_log = 0.0

    @router.post("/v1/events", summary="Take a model server's log", include_in_schema=is_open, openapi_extra=_OPERATION)
    async def events(request: Request) -> dict[str, int]:
        """Kafka has acknowledged the events before the reply is sent."""
        nonlocal next_log
        try:
            if sink is None:
                raise HTTPException(409, 'This route needs input.format = "kserve".')
            written = await _write(request, settings.topics, sink)
        except HTTPException as error:
            calls("failed" if error.status_code == 503 else "refused").inc()
            if time.monotonic() >= next_log:  # KServe's logger neither retries nor shows the reply
                next_log = time.monotonic() + _LOG_SECONDS
                log.error("An event was not taken (HTTP %d). %s", error.status_code, error.detail)
            raise
        calls("written").inc()
        return {"written": written}

    return router


async def _write(request: Request, topics: TopicSettings, sink: ImpatientSink) -> int:
    try:
        events = from_http(request.headers, await raw_body(request))
    except InputError as error:
        raise HTTPException(400, f"The event cannot be read: {error}.") from None
    messages = [
        Outgoing(topics.consumed[-1 if event.side else 0], str(event.id).encode(), event.data, event.kafka_headers())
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
