"""Request bodies, within the limits."""

from typing import Any

from fastapi import HTTPException, Request

from monitor.limits import MAX_MESSAGE_BYTES
from monitor.messages.parsing import parse_json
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
