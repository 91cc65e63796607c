"""CloudEvents 1.0, as they come over HTTP and as they lie in Kafka."""

import base64
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec

from monitor.messages.parsing import MAX_ROWS_PER_MESSAGE, parse_json
from monitor.messages.record import checked_id
from reference.core import InputError, kind, quoted

HALVES = ("request", "response")
MAX_ATTRIBUTES = 100
VERSION_ATTRIBUTE = "modelversion"
_NAME = re.compile(r"[a-z0-9]+")  # of an attribute


class Event(NamedTuple):
    attributes: dict[str, str]
    data: bytes

    @property
    def id(self) -> str | None:
        """What a request and its response share. Seldon Core 1 and MLServer put that in `requestid`."""
        found = self.attributes.get("requestid") or self.attributes.get("id")
        return checked_id(found, "id") if found else None

    @property
    def side(self) -> int | None:
        """The place in `HALVES`, by a type such as org.kubeflow.serving.inference.request."""
        half = self.attributes.get("type", "").rpartition(".")[2]
        return HALVES.index(half) if half in HALVES else None

    def kafka_headers(self) -> tuple[tuple[str, bytes], ...]:
        return tuple(
            ("content-type" if name == "datacontenttype" else f"ce_{name}", value.encode())
            for name, value in self.attributes.items()
        )


def from_kafka(headers: Iterable[tuple[str, bytes | None]], value: bytes) -> Event:
    """In binary mode. A plain message is an event with no attributes."""
    attributes = {
        name[3:].lower(): text.decode(errors="backslashreplace")
        for name, text in headers
        if text and name[:3].lower() in ("ce_", "ce-")
    }
    return Event(attributes, value)


def is_structured(document: Any) -> bool:
    return type(document) is dict and "specversion" in document


def from_structured(document: Any) -> Event:
    """
    >>> from_structured({"specversion": "1.0", "id": "a", "data": {"predictions": [1]}})
    Event(attributes={'specversion': '1.0', 'id': 'a'}, data=b'{"predictions":[1]}')
    """
    if type(document) is not dict:
        raise InputError(f"a CloudEvent must be a JSON object, not {kind(document)}")
    attributes = {
        name: value if type(value) is str else msgspec.json.encode(value).decode()
        for name, value in document.items()
        if name != "data" and _NAME.fullmatch(name) and type(value) in (str, int, bool)
    }
    if (encoded := document.get("data_base64")) is not None:
        try:
            return Event(attributes, base64.b64decode(encoded, validate=True))
        except (TypeError, ValueError):
            raise InputError("the event's data_base64 is not base64") from None
    # A body whose media type is not JSON, such as curl's default, is carried as text.
    data = document.get("data", "")
    return Event(attributes, data.encode() if type(data) is str else b"" if data is None else msgspec.json.encode(data))


def from_http(headers: Mapping[str, str], body: bytes) -> list[Event]:
    """In binary, structured or batched mode. Each is a request or a response, and has an id. Headers are lower case."""
    media_type = headers.get("content-type", "").lower()
    if not media_type.startswith("application/cloudevents"):
        attributes = {name[3:]: unquote(value) for name, value in headers.items() if name.startswith("ce-")}
        if media_type:
            attributes["datacontenttype"] = headers["content-type"]
        return [_checked(Event(attributes, body))]
    documents = parse_json(body)
    if not media_type.startswith("application/cloudevents-batch"):
        documents = [documents]
    elif type(documents) is not list or len(documents) > MAX_ROWS_PER_MESSAGE:
        raise InputError(f"a batch must be an array of at most {MAX_ROWS_PER_MESSAGE:,} events")
    return [_checked(from_structured(document)) for document in documents]


def _checked(event: Event) -> Event:
    if len(event.attributes) > MAX_ATTRIBUTES:
        raise InputError(f"the event has {len(event.attributes):,} attributes; the limit is {MAX_ATTRIBUTES}")
    if event.id is None or "type" not in event.attributes:
        raise InputError(
            "a CloudEvent needs an id and a type: send the headers Ce-Id and Ce-Type, or the whole event as "
            "application/cloudevents+json"
        )
    if event.side is None:
        raise InputError('the type must end in ".request" or ".response"', got=quoted(event.attributes["type"]))
    return event
