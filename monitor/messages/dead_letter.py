"""The message that stands in for an input that got no verdict."""

import base64
import re
from collections.abc import Callable, Sequence
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from monitor.messages.fields import about, one_of
from monitor.messages.record import Position, default_id
from monitor.settings import Settings
from monitor.transport.base import Message, Outgoing
from monitor.transport.memory import MemoryMessage
from reference.core import InputError, Problem

# A default topic takes 1,048,588, with the key and the framing.
MAX_LETTER_BYTES = 1_000_000
"""Bytes in a dead letter. Past it: it becomes a pointer to the original."""
MAX_ERROR_LENGTH = 1_000
"""Characters in a dead letter's `error`. Past it: cut short."""

_CREDENTIAL = re.compile(
    "auth(?!or(?!i[sz]))|cookie|credential|jwt|passw|secret|session|signature|token|api.?key", re.I
)

DeadReason = Literal["unreadable", "invalid", "expired"]
_REASONS = one_of(
    unreadable="It is not a record in the configured format.",
    invalid="It is a record that the snapshot cannot score, such as one with text where a number belongs.",
    expired="It is a request or a response whose partner did not come.",
)


class Unreadable(NamedTuple):
    message: Message
    error: Problem
    reason: DeadReason = "unreadable"
    id: str | None = None


class DeadLetter(msgspec.Struct, kw_only=True):
    version: Annotated[Literal[1], about("The version of this format: 1.")]
    id: Annotated[str, about("The record's id, or else `topic:partition:offset`.")] = ""
    decision: Annotated[str, about("Always `invalid`.")] = "invalid"
    error: Annotated[str, about("The cause.")] = ""
    reason: Annotated[str, _REASONS, about("What is wrong with the message.")]
    source: Annotated[Position, about("Where the message is, as in a review message.")]
    # The original message. A letter without it is a pointer.
    encoding: Annotated[
        Literal["utf-8", "base64"] | UnsetType | None,
        about("How the next three are written: `utf-8`, or `base64` if any of them is not text."),
    ] = UNSET
    key: Annotated[str | UnsetType | None, about("The message's key.")] = UNSET
    headers: Annotated[
        Sequence[tuple[str, str | None]] | UnsetType,
        about("Its headers, but none whose name suggests a credential, such as `authorization` or `x-api-key`."),
    ] = UNSET
    value: Annotated[str | UnsetType | None, about("Its value.")] = UNSET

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
