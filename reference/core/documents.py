"""A message's bytes to JSON values, within the limits that docs/reference/limits.md states."""

import json
from typing import Any

import msgspec

from reference.core.errors import InputError
from reference.core.limits import MAX_MESSAGE_BYTES, MAX_NESTING

TOO_DEEP = f"the message is nested more than {MAX_NESTING} levels deep"

_decode = msgspec.json.Decoder().decode
_CONSTANTS = {"NaN": None, "Infinity": float("inf"), "-Infinity": float("-inf")}


def parse_json(data: bytes) -> Any:
    """JSON within the limits, which msgspec can encode again; or `InputError`. Python's `NaN` becomes None.

    >>> parse_json(b'{"age": NaN}')
    {'age': None}
    """
    if len(data) > MAX_MESSAGE_BYTES:
        raise too_large(data)
    try:
        document = _decode(data)
    except (ValueError, msgspec.DecodeError):
        document = _parse_leniently(data)
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    # Counting brackets is far quicker than walking, and settles nearly every message.
    if len(data) - len(data.replace(b"{", b"").replace(b"[", b"")) > MAX_NESTING:
        check_nesting(document)
    return document


def too_large(data: bytes) -> InputError:
    return InputError(f"the message has {len(data):,} bytes; the limit is {MAX_MESSAGE_BYTES:,}")


def check_nesting(document: Any) -> None:
    level = [document] if isinstance(document, dict | list) else []
    for _ in range(MAX_NESTING):
        members = (container.values() if type(container) is dict else container for container in level)
        level = [value for values in members for value in values if type(value) is dict or type(value) is list]
        if not level:
            return
    raise InputError(TOO_DEEP)


def _parse_leniently(data: bytes) -> Any:
    """For what msgspec refuses but real producers write: NaN, Infinity, 1e999 and a byte-order mark."""
    try:
        document = json.loads(data.decode("utf-8-sig"), parse_constant=_CONSTANTS.get)
        msgspec.json.encode(document)
    except UnicodeDecodeError as error:
        raise InputError(f"the message is not UTF-8 text (byte {error.start})") from None
    except UnicodeEncodeError:
        raise InputError("the message holds half of a UTF-16 surrogate pair, which is not text") from None
    except json.JSONDecodeError as error:
        raise InputError(f"the message is not JSON ({error.msg}, character {error.pos})") from None
    except ValueError:
        raise InputError("the message holds an integer with thousands of digits") from None
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    return document


def kind(value: Any) -> str:
    kinds = {dict: "an object", list: "an array", str: "text", bool: "true or false", type(None): "null"}
    return kinds.get(type(value), "a number")
