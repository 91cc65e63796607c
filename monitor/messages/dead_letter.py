"""The message that stands in for an input that got no verdict."""

import base64
from collections.abc import Callable
from typing import Any

import msgspec

from monitor.formats.base import Unreadable
from monitor.formats.paths import default_id
from monitor.settings import Settings
from monitor.transport.base import Message, Outgoing

MAX_LETTER_BYTES = 1_000_000  # a default topic takes 1,048,588, with the key and the framing
MAX_ERROR_LENGTH = 1_000


def dead_letter(unreadable: Unreadable, settings: Settings, *, pointer_only: bool = False) -> Outgoing:
    """`pointer_only` leaves the original out, for a topic that has refused the whole letter."""
    message = unreadable.message
    private = settings.privacy.dead_letters == "pointer"
    error = unreadable.error.partition(": got ")[0] if private else unreadable.error
    identity = unreadable.id or default_id(message)
    letter = {
        "version": 1,
        "id": identity,
        "decision": "invalid",
        "error": error[:MAX_ERROR_LENGTH].encode(errors="backslashreplace").decode(),
        "reason": unreadable.reason,
        "source": {
            "topic": message.topic,
            "partition": message.partition,
            "offset": message.offset,
            "timestamp": message.timestamp,
        },
    }
    value = None
    if not (private or pointer_only) and len(message.value or b"") < MAX_LETTER_BYTES:
        value = msgspec.json.encode(letter | _original(message))
    if value is None or len(value) > MAX_LETTER_BYTES:
        value = msgspec.json.encode(letter)
    return Outgoing(settings.topics.dead_letter, identity.encode(), value)


def _original(message: Message) -> dict[str, Any]:
    """As text where all of it is text, so that a person can read it."""
    try:
        return _spelled(message, "utf-8", bytes.decode)
    except UnicodeDecodeError:
        return _spelled(message, "base64", lambda data: base64.b64encode(data).decode())


def _spelled(message: Message, encoding: str, spell: Callable[[bytes], str]) -> dict[str, Any]:
    def text(data: bytes | None) -> str | None:
        return None if data is None else spell(data)

    return {
        "encoding": encoding,
        "key": text(message.key),
        "headers": [(name, text(value)) for name, value in message.headers],
        "value": text(message.value),
    }
