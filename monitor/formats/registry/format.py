"""Finding each message's schema, and waiting while the registry is away."""

import functools
import io
import logging
import time
import uuid
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import IO, Any

from monitor.formats.base import Decoded
from monitor.formats.json import JsonFormat
from monitor.formats.registry.avro import avro_reader
from monitor.formats.registry.client import Registry, RegistryDown
from monitor.formats.registry.protobuf import protobuf_reader
from monitor.messages.parsing import MAX_MESSAGE_BYTES, check_nesting, parse_json, too_large
from monitor.settings import InputSettings
from monitor.transport.base import Message, Partition, TransportError
from reference.core import InputError, quoted

log = logging.getLogger(__name__)

RETRY_SECONDS = 2.0
ID_HEADER = "__value_schema_id"
_READERS = {
    "AVRO": ("Avro", avro_reader),
    "PROTOBUF": ("Protobuf", protobuf_reader),
    "JSON": ("JSON", lambda schema, registry: lambda body: parse_json(body.read())),
}


class RegistryFormat:
    """While the registry is down, a message with a new schema waits, and so does everything after it."""

    def __init__(self, settings: InputSettings) -> None:
        self._registry = Registry(settings)
        self._reader = functools.lru_cache(maxsize=1_000)(self._make_reader)
        self._documents = JsonFormat(settings, self._parse)
        self._held: deque[Message] = deque()
        self._retry_at = 0.0

    def decode(self, messages: Sequence[Message], lags: Mapping[Partition, int] | None = None) -> Decoded:
        self._held.extend(messages)
        decoded = Decoded()
        if time.monotonic() < self._retry_at:
            return decoded
        try:
            while self._held:
                one = self._documents.decode([self._held[0]])
                self._held.popleft()
                decoded.records += one.records
                decoded.unreadable += one.unreadable
                decoded.tombstones += one.tombstones
        except RegistryDown as error:
            log.warning("Waiting for the schema registry, with %d messages held: %s", len(self._held), error)
            self._retry_at = time.monotonic() + RETRY_SECONDS
        return decoded

    def finished_offsets(self) -> dict[Partition, int]:
        return self._documents.finished_offsets()

    def partitions_to_pause(self) -> set[Partition]:
        return {Partition(message.topic, message.partition) for message in self._held}

    def forget(self, partitions: Collection[Partition]) -> None:
        self._documents.forget(partitions)
        if partitions:
            self._held = deque(held for held in self._held if (held.topic, held.partition) not in partitions)

    def _parse(self, message: Message) -> Any:
        if len(data := message.value or b"") > MAX_MESSAGE_BYTES:
            raise too_large(data)
        # The header holds the very bytes that otherwise come first.
        data = next((value for name, value in message.headers if name == ID_HEADER and value), b"") + data
        name, body = _unframed(data)
        kind = "its"
        try:
            kind, read = self._reader(name, message.topic)
            document = read(body)
        except (InputError, TransportError, RegistryDown):
            raise
        except Exception as error:  # damaged bytes and schemas raise many kinds
            cause = f"the message does not fit {kind} schema {name} ({type(error).__name__})"
            raise InputError(cause, got=quoted(error)) from None
        check_nesting(document)
        return document

    def _make_reader(self, name: int | str, topic: str) -> tuple[str, Callable[[IO[bytes]], Any]]:
        schema = self._registry.schema(name, topic)
        if (schema.schema_type or "AVRO") not in _READERS:
            raise InputError(f"the message's schema is {quoted(schema.schema_type)}, not Avro, JSON or Protobuf")
        kind, make = _READERS[schema.schema_type or "AVRO"]
        return kind, make(schema, self._registry)


def _unframed(data: bytes) -> tuple[int | str, IO[bytes]]:
    if data[:1] == b"\0" and len(data) > 5:
        return int.from_bytes(data[1:5]), io.BytesIO(data[5:])
    if data[:1] == b"\1" and len(data) > 17:
        return str(uuid.UUID(bytes=data[1:17])), io.BytesIO(data[17:])
    raise InputError("the message is not in Confluent's framing (a zero byte, a schema id, a record)")
