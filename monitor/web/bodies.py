"""Request bodies, within the limits: each one's size and time, and the bytes of all that are being received."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any

from fastapi import HTTPException, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from monitor.messages.parsing import MAX_MESSAGE_BYTES, parse_json
from reference.core import InputError


async def raw_body(request: Request) -> bytes:
    too_large = HTTPException(413, f"The body is larger than the limit, {MAX_MESSAGE_BYTES:,} bytes.")
    if int(request.headers.get("content-length", 0)) > MAX_MESSAGE_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_MESSAGE_BYTES:
            raise too_large
    return bytes(body)


async def json_body(request: Request) -> Any:
    try:
        return parse_json(await raw_body(request))
    except InputError as error:
        raise HTTPException(400, f"The body cannot be read: {error}.") from None


log = logging.getLogger(__name__)

# Parsed, a body takes about twelve times its bytes. The first bytes of each are counted apart, so that large bodies
# cannot keep small ones out.
SMALL_BYTES = 64 * 2**10
"""Bytes of an HTTP body that count as its start. Past it: they count towards the room for the rest."""
SMALL_IN_FLIGHT = 8 * 2**20
"""Bytes of the starts of all bodies that are being received. Past it: HTTP 503, with `Retry-After`."""
LARGE_IN_FLIGHT = 16 * 2**20
"""Bytes of the rest of those bodies. Past it: HTTP 503, with `Retry-After`."""
SILENT_SECONDS = 10
"""Seconds of silence within an HTTP body. Past it: HTTP 408."""
BODY_SECONDS = 60
"""Seconds for a whole HTTP body to arrive. Past it: HTTP 408."""
_LOOK_SECONDS, _LOG_SECONDS = 0.25, 60


class Intake:
    """All requests run on one event loop, so the counts need no lock."""

    def __init__(self, app: ASGIApp, is_stopping: Callable[[], bool]) -> None:
        self._app, self._is_stopping = app, is_stopping
        self._small = self._large = 0
        self._logged: dict[str, float] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        held, is_whole, deadline = 0, False, time.monotonic() + BODY_SECONDS

        async def bounded() -> Message:
            nonlocal held, is_whole
            if is_whole:
                return await receive()
            message = await self._in_time(receive, min(deadline, time.monotonic() + SILENT_SECONDS))
            is_whole, before = not message.get("more_body"), held
            self._count(before, held := held + len(message.get("body", b"")))
            if self._small > SMALL_IN_FLIGHT or (held > SMALL_BYTES and self._large > LARGE_IN_FLIGHT):
                self._count(held, held := 0)  # at once, or those that would now fit would be refused too
                raise self._refusal(503, "Too many bytes are being received at once.", {"Retry-After": "1"})
            return message

        try:
            await self._app(scope, bounded if scope.get("method") not in ("GET", "HEAD") else receive, send)
        finally:
            self._count(held, 0)

    async def _in_time(self, receive: Receive, deadline: float) -> Message:
        while time.monotonic() < deadline:
            try:
                async with asyncio.timeout(_LOOK_SECONDS):
                    message = await receive()
            except TimeoutError:
                if self._is_stopping():
                    raise HTTPException(503, "The monitor is stopping.", {"Connection": "close"}) from None
                continue
            if message["type"] == "http.disconnect":
                raise HTTPException(400, "The body was cut off.")  # nobody hears it, but it leaves no traceback
            return message
        raise self._refusal(408, "The body did not arrive in time.", {"Connection": "close"})

    def _count(self, before: int, after: int) -> None:
        self._small += min(after, SMALL_BYTES) - min(before, SMALL_BYTES)
        self._large += max(after, SMALL_BYTES) - max(before, SMALL_BYTES)

    def _refusal(self, status: int, cause: str, headers: dict[str, str]) -> HTTPException:
        if time.monotonic() > self._logged.get(cause, -_LOG_SECONDS) + _LOG_SECONDS:
            self._logged[cause] = time.monotonic()
            log.warning("Requests are refused with %d: %s This is logged at most once a minute.", status, cause)
        return HTTPException(status, cause, headers)
