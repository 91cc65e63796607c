"""The message that stands in for an input that got no verdict."""

import base64
import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import msgspec
from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from monitor.messages.record import Position, default_id
from monitor.settings import Settings
from monitor.transport.base import Message, Outgoing
from monitor.transport.memory import MemoryMessage
from reference.core import InputError, Problem

MAX_LETTER_BYTES = 1_000_000  # a default topic takes 1,048,588, with the key and the framing
MAX_ERROR_LENGTH = 1_000

_CREDENTIAL = re.compile(
    "auth(?!or(?!i[sz]))|cookie|credential|jwt|passw|secret|session|signature|token|api.?key", re.I
)

DeadReason = Literal["unreadable", "invalid", "expired"]


class Unreadable(NamedTuple):
    message: Message
    error: Problem
    reason: DeadReason = "unreadable"
    id: str | None = None


class DeadLetter(msgspec.Struct, kw_only=True):
    version: Literal[1]
    id: str = ""
    decision: str = "invalid"
    error: str = ""
    reason: str
    source: Position
    # The original message. A letter without it is a pointer.
    encoding: Literal["utf-8", "base64"] | UnsetType | None = UNSET
    key: str | UnsetType | None = UNSET
    headers: Sequence[tuple[str, str | None]] | UnsetType = UNSET
    value: str | UnsetType | None = UNSET

    def pointer(self) -> "DeadLetter":
        return replace(self, encoding=UNSET, key=UNSET, headers=UNSET, value=UNSET)

    def enclosing(self, message: Message) -> "DeadLetter":
        """As text where all of it is text, so that a person can read it."""

        def spelled(encoding: str, spell: Callable[[bytes], str]) -> "DeadLetter":
            def text(data: bytes | None) -> str | None:
                return None if data is None else spell(data)

            headers = [(name, text(value)) for name, value in message.headers if not _CREDENTIAL.search(name)]
            return replace(self, encoding=encoding, key=text(message.key), headers=headers, value=text(message.value))

        try:
            return spelled("utf-8", bytes.decode)
        except UnicodeDecodeError:
            return spelled("base64", lambda data: base64.b64encode(data).decode())

    def enclosed(self) -> Message | None:
        """The original message, unless this is a pointer."""

        def data(text: str | UnsetType | None) -> bytes | None:
            if not isinstance(text, str):
                return None
            try:
                return base64.b64decode(text, validate=True) if self.encoding == "base64" else text.encode()
            except ValueError:
                raise InputError("its original is not base64") from None

        if not self.encoding:
            return None
        at, headers = self.source, [(name, data(value)) for name, value in self.headers or ()]
        return MemoryMessage(at.topic, at.partition, at.offset, at.timestamp, data(self.key), data(self.value), headers)


def dead_letter(unreadable: Unreadable, settings: Settings, *, pointer_only: bool = False) -> Outgoing:
    """`pointer_only` leaves the original out, where another letter already holds it."""
    message, private = unreadable.message, settings.privacy.dead_letters == "pointer"
    error = unreadable.error.cause if private else str(unreadable.error)
    letter = DeadLetter(
        version=1,
        id=unreadable.id or default_id(message),
        error=error[:MAX_ERROR_LENGTH].encode(errors="backslashreplace").decode(),
        reason=unreadable.reason,
        source=Position.of(message),
    )
    value = None
    if not (private or pointer_only) and len(message.value or b"") < MAX_LETTER_BYTES:
        value = msgspec.json.encode(letter.enclosing(message))
    if value is None or len(value) > MAX_LETTER_BYTES:
        value = msgspec.json.encode(letter)
    return Outgoing(settings.topics.dead_letter, letter.id.encode(), value)
