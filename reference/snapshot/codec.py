"""Dataclasses of arrays, to and from one flat mapping of plain arrays. Loading builds only the types declared."""

import dataclasses
import json
import types
import typing
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

_T = TypeVar("_T")


def flatten(value: Any, path: str) -> dict[str, Any]:
    if value is None:
        return {}
    if isinstance(value, np.ndarray):
        return {path: value}
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: array for name, part in value.items() for key, array in flatten(part, f"{path}.{name}").items()}
    return {path: np.array(json.dumps(value).encode())}


def restore(kind: type[_T], path: str, arrays: Mapping[str, Any]) -> _T:
    return typing.cast(_T, _restore(kind, path, arrays))


def _restore(kind: Any, path: str, arrays: Mapping[str, Any]) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    below = [key.removeprefix(f"{path}.") for key in arrays if key.startswith(f"{path}.")]
    if origin in (typing.Union, types.UnionType):
        return _restore(arguments[0], path, arrays) if below or path in arrays else None
    if origin is dict:
        names = dict.fromkeys(key.partition(".")[0] for key in below)
        return {name: _restore(arguments[1], f"{path}.{name}", arrays) for name in names}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        return kind(**{f.name: _restore(hints[f.name], f"{path}.{f.name}", arrays) for f in dataclasses.fields(kind)})
    if kind in (int, float, str) or origin in (list, typing.Literal):
        return json.loads(arrays[path].item())
    return arrays[path]
