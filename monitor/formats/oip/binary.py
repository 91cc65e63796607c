"""The protocol's binary forms: tensors of plain bytes, and protobuf messages read as its JSON would be."""

import json
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from monitor.messages.parsing import parse_json
from reference.core import MAX_FEATURES, InputError, quoted

_TYPES = {
    "BOOL": "?",
    **{f"INT{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
    **{f"UINT{8 * size}": f"<u{size}" for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": f"<f{size}" for size in (2, 4, 8)},
}


def raw_values(datatype: Any, data: bytes) -> list[Any]:
    """
    >>> raw_values("INT16", bytes([1, 0, 255, 255])), raw_values("BYTES", bytes([2, 0, 0, 0]) + b"no")
    ([1, -1], ['no'])
    """
    if datatype == "BYTES":
        return _texts(data)
    if datatype == "BF16" and len(data) % 2 == 0:  # the upper half of an FP32
        return numbers((np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32))
    if type(datatype) is not str or datatype not in _TYPES:
        raise InputError("a tensor's raw contents have no known datatype", got=quoted(datatype))
    if len(data) % np.dtype(_TYPES[datatype]).itemsize:
        raise InputError(f"{len(data):,} raw bytes are no whole number of {datatype} values")
    return numbers(np.frombuffer(data, _TYPES[datatype]))


def numbers(array: Any) -> list[Any]:
    """As JSON would carry them: NaN is missing, and an FP32 is the shortest decimal that gives it.

    >>> numbers(np.array([0.1, np.nan], np.float32))
    [0.1, None]
    """
    values: list[Any] = list(map(float, map(str, array))) if array.dtype == np.float32 else array.tolist()
    return [None if value != value else value for value in values] if array.dtype.kind == "f" else values


def text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise InputError("a BYTES tensor holds a value that is not UTF-8 text") from None


def _texts(data: bytes) -> list[str]:
    values, at = [], 0
    while at < len(data):
        start, at = at + 4, at + 4 + int.from_bytes(data[at : at + 4], "little")
        if at > len(data):
            raise InputError("a BYTES tensor's raw contents end inside a value")
        values.append(text(data[start:at]))
    return values


def parse_binary_body(data: bytes) -> Any:
    """JSON, then the bytes of each tensor that has a `binary_data_size`. Loggers drop the header that parts the two."""
    try:
        _, at = json.JSONDecoder().raw_decode(data.decode("latin-1"))
    except (ValueError, RecursionError):
        return parse_json(data)  # for its wording of the error
    body = parse_json(data[:at])
    tensors = body.get("inputs") or body.get("outputs")
    for tensor in tensors if type(tensors) is list else ():
        parameters = tensor.get("parameters") if type(tensor) is dict else None
        if type(parameters) is dict and (size := parameters.get("binary_data_size")) is not None:
            if type(size) is not int or not 0 <= size <= len(data) - at:
                raise InputError("a tensor's binary_data_size does not fit the bytes after the JSON", got=quoted(size))
            tensor["data"] = raw_values(tensor.get("datatype"), data[at : at + size])
            at += size
    if at < len(data):
        raise InputError(f"the message ends with {len(data) - at:,} bytes that belong to no tensor")
    return body


# The two messages share their first five fields, and Seldon passes one model's response on as the next one's request,
# so one description reads both. Each field's number is its place; "*" marks a repeated one.
_FIELDS = {
    "Parameter": "bool:bool_param int64:int64_param string:string_param",
    "Entry": "string:key Parameter:value",
    "Contents": "*bool:b *int32:i32 *int64:i64 *uint32:u32 *uint64:u64 *float:fp32 *double:fp64 *bytes:texts",
    "Tensor": "string:name string:datatype *int64:shape *Entry:parameters Contents:contents",
    "Body": "string:model_name string:model_version string:id *Entry:parameters *Tensor:tensors "
    "*bytes:raw_outputs *bytes:raw_inputs",
}


def _body_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="inference.proto", syntax="proto3")
    for name, fields in _FIELDS.items():
        message = file.message_type.add(name=name)
        for number, spelled in enumerate(fields.split(), 1):
            kind, field = spelled.lstrip("*").split(":")
            typed = {"type": "TYPE_MESSAGE", "type_name": kind} if kind in _FIELDS else {"type": f"TYPE_{kind.upper()}"}
            label = "LABEL_REPEATED" if spelled.startswith("*") else "LABEL_OPTIONAL"
            message.field.add(name=field, number=number, label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Body"))


_Body = _body_class()


def parse_protobuf(data: bytes) -> dict[str, Any] | None:
    """None unless it is such a message, with a tensor. Its tensors are both `inputs` and `outputs`."""
    try:
        body = _Body.FromString(data)
    except DecodeError:
        return None
    if not body.tensors:
        return None
    if len(body.tensors) > MAX_FEATURES:
        raise InputError(f"the message has {len(body.tensors):,} tensors; the limit is {MAX_FEATURES:,}")
    # In a request, the field of `raw_outputs` names the outputs that are asked for.
    raws = iter(body.raw_inputs or body.raw_outputs)
    tensors = [
        {"name": each.name, "shape": list(each.shape), "datatype": each.datatype, "data": _values(each, raws)}
        for each in body.tensors
    ]
    return {
        "id": body.id or None,
        "model_name": body.model_name,
        "model_version": body.model_version or None,
        "parameters": {entry.key: entry.value.string_param for entry in body.parameters},
        "inputs": tensors,
        "outputs": tensors,
    }


def _values(tensor: Any, raws: Any) -> list[Any]:
    for field, values in tensor.contents.ListFields():
        if field.name == "texts":
            return list(map(text, values))
        if field.name in ("fp32", "fp64"):
            return numbers(np.array(values, np.float32 if field.name == "fp32" else np.float64))
        return list(values)
    return raw_values(tensor.datatype, next(raws, b""))
