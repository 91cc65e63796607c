"""Reading Protobuf by the writer's schema, with no generated classes."""

import base64
import contextlib
import functools
from collections.abc import Callable, MutableSequence
from typing import IO, Any, cast

import confluent_kafka.schema_registry.protobuf  # noqa: F401  (it loads the files that a registry takes as known)
import fastavro
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.message import DecodeError

from monitor.formats.registry.client import Registry, Schema
from monitor.messages.parsing import MAX_NESTING
from reference.core import InputError

_NO_SUCH_TYPE = "the message names a type that its Protobuf schema does not have"
_AS_TEXT = ("google.protobuf.Timestamp", "google.protobuf.Duration")
_AS_JSON = ("google.protobuf.Struct", "google.protobuf.Value", "google.protobuf.ListValue")


def protobuf_reader(schema: Schema, registry: Registry) -> Callable[[IO[bytes]], Any]:
    pool, references = descriptor_pool.DescriptorPool(), registry.references(schema)

    @functools.cache
    def load(name: str) -> Any:
        if name in references or not name:
            file = _compiled(references.get(name, schema), name or "writer")
        else:
            known = descriptor_pool.Default().FindFileByName(name)
            file = descriptor_pb2.FileDescriptorProto.FromString(known.serialized_pb)
        for dependency in file.dependency:
            load(dependency)
        pool.Add(file)
        return file

    file = load("")

    @functools.lru_cache(maxsize=100)
    def message_class(indexes: tuple[int, ...]) -> Any:
        names, choices = [file.package] if file.package else [], file.message_type
        for index in indexes:
            if not 0 <= index < len(choices):
                raise InputError(_NO_SUCH_TYPE)
            names.append(choices[index].name)
            choices = choices[index].nested_type
        return message_factory.GetMessageClass(pool.FindMessageTypeByName(".".join(names)))

    return lambda body: _document(message_class(_indexes(body)).FromString(body.read()))


def _compiled(schema: Schema, name: str) -> Any:
    try:
        file = descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(schema.schema_str or "", validate=True))
    except (ValueError, DecodeError):
        raise InputError(
            "the registry gives this Protobuf schema as text only, and ignores format=serialized"
        ) from None
    file.name = name
    return file


def _indexes(body: IO[bytes]) -> tuple[int, ...]:
    """Which of the file's messages this is, as a path through the nested ones."""
    count = _varint(body)
    if not 0 <= count <= MAX_NESTING:
        raise InputError(_NO_SUCH_TYPE)
    return tuple(_varint(body) for _ in range(count)) or (0,)


def _varint(body: IO[bytes]) -> int:
    return cast(int, fastavro.schemaless_reader(body, "long", None))  # Avro writes its numbers the same way


def _document(message: Any) -> Any:
    """Protobuf's own JSON would drop each 0 and spell each int64 as text. Here a field is missing only if it can be."""
    described = message.DESCRIPTOR
    if described.full_name in _AS_JSON:
        return json_format.MessageToDict(message)
    if described.full_name in _AS_TEXT:
        with contextlib.suppress(ValueError):  # past the year 9999
            return message.ToJsonString()
        return message.seconds
    if described.file.name == "google/protobuf/wrappers.proto":
        return _value(described.fields[0], message.value)
    return {field.name: _field(message, field) for field in described.fields}


def _field(message: Any, field: Any) -> Any:
    content = getattr(message, field.name)
    if field.message_type and field.message_type.GetOptions().map_entry:
        values = field.message_type.fields_by_name["value"]
        return {str(key): _value(values, value) for key, value in content.items()}
    if field.has_presence:
        return _value(field, content) if message.HasField(field.name) else None
    if isinstance(content, MutableSequence):
        return [_value(field, value) for value in content]
    return _value(field, content)


def _value(field: Any, value: Any) -> Any:
    if field.message_type:
        return _document(value)
    if field.enum_type:
        return named.name if (named := field.enum_type.values_by_number.get(value)) else value
    if type(value) is bytes:
        return base64.b64encode(value).decode()
    if value != value:
        return None
    return float(str(np.float32(value))) if field.type == field.TYPE_FLOAT else value
