"""Avro in Confluent's framing: a zero byte, the schema's id in a registry, and the record."""

import contextlib
import functools
import json
import logging
import time
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import msgspec
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.error import SchemaRegistryError

from monitor.formats.base import Decoded
from monitor.formats.json import JsonFormat
from monitor.limits import MAX_MESSAGE_BYTES
from monitor.messages.parsing import check_nesting, too_large
from monitor.settings import InputSettings
from monitor.transport.base import Message, Partition, TransportError
from reference.core import InputError, quoted

log = logging.getLogger(__name__)

RETRY_SECONDS = 2.0
NOT_FOUND = (40401, 40402, 40403)  # the registry's codes for a subject, a version and a schema


class AvroFormat:
    """While the registry is down, a message with a new schema waits, and so does everything after it."""

    def __init__(self, settings: InputSettings) -> None:
        self._deserialize = AvroDeserializer(_Registry(settings))
        self._documents = JsonFormat(settings, self._parse)
        self._held: deque[Message] = deque()
        self._retry_at = 0.0

    def decode(self, messages: Sequence[Message]) -> Decoded:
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
        except _RegistryDown as error:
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

    def _parse(self, data: bytes) -> Any:
        if len(data) > MAX_MESSAGE_BYTES:
            raise too_large(data)
        if len(data) < 6 or data[0] != 0:
            raise InputError("the message is not Avro in Confluent's framing (a zero byte, a schema id, a record)")
        try:
            # Dates, decimals, UUIDs and bytes become the text that JSON would carry.
            document = msgspec.to_builtins(self._deserialize(data))
        except (InputError, TransportError, _RegistryDown):
            raise
        except Exception as error:  # damaged bytes raise many kinds
            raise InputError(
                f"the message does not fit Avro schema {int.from_bytes(data[1:5])} ({type(error).__name__})",
                got=quoted(error),
            ) from None
        check_nesting(document)
        return document


class _RegistryDown(Exception):
    pass


class _Registry(SchemaRegistryClient):
    """Tells the registry's faults from the message's, which the deserializer would raise alike."""

    def __init__(self, settings: InputSettings) -> None:
        options = {"url": settings.registry_url, "timeout": 3, "max.retries": 0}  # the worker's loop must keep turning
        if settings.registry_password:
            password = settings.registry_password.get_secret_value()
            options["basic.auth.user.info"] = f"{settings.registry_username}:{password}"
        if settings.registry_cafile:
            options["ssl.ca.location"] = str(settings.registry_cafile)
        try:
            super().__init__(options)
        except (OSError, ValueError) as error:
            raise InputError(f"input.registry_url or input.registry_cafile cannot be used: {error}") from None

    def get_schema(self, schema_id: int, *args: Any, **kwargs: Any) -> Any:
        with _blaming(f"schema {schema_id}"):
            schema = super().get_schema(schema_id, *args, **kwargs)
        _check_schema(schema.schema_type, schema.schema_str)
        return schema

    def get_version(self, *args: Any, **kwargs: Any) -> Any:
        with _blaming("a schema that the message's schema refers to"):
            registered = super().get_version(*args, **kwargs)
        _check_schema(registered.schema.schema_type, registered.schema.schema_str)
        return registered


@functools.lru_cache(maxsize=1_000)
def _check_schema(kind: str | None, text: str | None) -> None:
    if kind not in (None, "AVRO"):
        raise InputError(f"the message's schema is {quoted(kind)}, not Avro")
    # fastavro follows such a schema on the C stack, where one deep message ends the process.
    if _is_recursive(json.loads(text or "null")):
        raise InputError("the message's schema refers to itself, so its nesting has no limit")


def _is_recursive(schema: Any, enclosing: tuple[str, ...] = (), namespace: str = "") -> bool:
    """Whether a record can hold itself.

    >>> _is_recursive({"type": "record", "name": "a.Node", "fields": [{"name": "next", "type": ["null", "Node"]}]})
    True
    >>> _is_recursive({"type": "record", "name": "a.Node", "fields": [{"name": "next", "type": "b.Node"}]})
    False
    """
    if isinstance(schema, str):
        return (schema if "." in schema else f"{namespace}.{schema}") in enclosing
    if isinstance(schema, list):
        return any(_is_recursive(branch, enclosing, namespace) for branch in schema)
    if not isinstance(schema, dict):
        return False
    if "fields" in schema:
        prefix, _, name = schema["name"].rpartition(".")
        namespace = prefix or schema.get("namespace", namespace) or ""
        enclosing = (*enclosing, f"{namespace}.{name}")
    return _is_recursive([schema.get(key) for key in ("type", "fields", "items", "values")], enclosing, namespace)


@contextlib.contextmanager
def _blaming(wanted: str) -> Iterator[None]:
    try:
        yield
    except SchemaRegistryError as error:
        status = error.http_status_code
        if error.error_code in NOT_FOUND:
            raise InputError(f"the registry does not have {wanted}") from None
        if status in (401, 403):
            raise TransportError(
                f"The schema registry denies access (HTTP {status}). Check input.registry_username and its password."
            ) from None
        raise _RegistryDown(f"input.registry_url answers HTTP {status}") from None
    except Exception as error:  # the network, TLS, or a proxy's page in place of JSON
        raise _RegistryDown(f"{type(error).__name__}: {error}") from None
