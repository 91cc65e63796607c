"""What one message is: a request or a response, with which body, and under which id."""

from typing import Any, NamedTuple

from monitor.formats import cloudevents
from monitor.formats.join import REQUEST, RESPONSE
from monitor.formats.oip.binary import parse_binary_body, parse_protobuf
from monitor.messages.parsing import MAX_MESSAGE_BYTES, parse_json, too_large
from monitor.messages.record import checked_id
from monitor.transport.base import Message
from reference.core import InputError, kind

# MLServer and Seldon Core 2 answer under the request's key, whatever the bodies say.
KEYED_HEADERS = frozenset({"mlserver-model", "seldon-model", "seldon-infer-type", "x-seldon-route"})


class Half(NamedTuple):
    event: cloudevents.Event
    body: dict[str, Any] | None  # None for a call without one, such as a health check that a logger passed on
    is_protobuf: bool = False

    @classmethod
    def of(cls, message: Message) -> "Half":
        event = cloudevents.from_kafka(message.headers, message.value or b"")
        body, is_protobuf = _parse(event.data)
        if cloudevents.is_structured(body):
            event = cloudevents.from_structured(body)
            body, is_protobuf = _parse(event.data)
        if not event.data and event.side == REQUEST:
            return cls(event, None)
        if type(body) is not dict:
            found = kind(body) if event.data else "empty"
            raise InputError(f"an inference request or response must be a JSON object, not {found}")
        return cls(event, body, is_protobuf)

    def side(self) -> int:
        """For a topic that holds both."""
        if (side := self.event.side) is not None:
            return side
        if self.body is None or self.is_protobuf:
            raise InputError("protobuf requests and responses look alike: use two topics, or a CloudEvents type")
        return REQUEST if "inputs" in self.body or "instances" in self.body else RESPONSE

    def identity(self, message: Message, join_by: str) -> tuple[str, str]:
        """The id, and the place in which it was found."""
        if join_by != "auto":
            places = [join_by]
        elif any(name.lower().replace("_", "-") in KEYED_HEADERS for name, _ in message.headers):
            places = ["key", "body", "header"]
        else:
            places = ["header", "key", "body"] if self.is_protobuf else ["header", "body", "key"]
        for place in places:
            if identity := self.event.id if place == "header" else checked_id(self._found(message, place), "id"):
                return identity, place
        raise InputError(f"the message has no id in its {' or '.join(places)}, so it cannot be joined")

    def _found(self, message: Message, place: str) -> Any:
        return key_of(message) if place == "key" else (self.body or {}).get("id")


def key_of(message: Message) -> str | None:
    return message.key.decode(errors="backslashreplace") if message.key else None


def _unframed(data: bytes) -> bytes:
    """Confluent's framing: a zero, a schema's id, and the message's place in that schema, as a count and numbers.

    The protocol's schema is known, so no registry is asked. It is small, so each number is one byte, doubled.
    """
    return data[6 + data[5] // 2 :] if len(data) > 6 else b""


def _parse(data: bytes) -> tuple[Any, bool]:
    """The body, and whether it was protobuf."""
    if not data:
        return None, False
    if len(data) > MAX_MESSAGE_BYTES:
        raise too_large(data)
    try:
        return parse_json(data), False
    except InputError:
        if data[:1] == b"\0" and (body := parse_protobuf(_unframed(data))) is not None:
            return body, True
        if data.startswith(b"{") and b'"binary_data_size"' in data:
            return parse_binary_body(data), False
        if (body := parse_protobuf(data)) is None:
            raise
        return body, True
