"""Bytes to JSON values, within the limits that docs/limits.md states; and times as people write them."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

import msgspec

from reference.core import InputError, as_time, quoted

MAX_MESSAGE_BYTES = 8 * 2**20  # a Kafka value, or an HTTP body
MAX_NESTING = 32
MAX_ROWS_PER_MESSAGE = 1_000  # also of one HTTP request


_M = TypeVar("_M", bound=msgspec.Struct)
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
    if data.count(b"{") + data.count(b"[") > MAX_NESTING:
        check_nesting(document)
    return document


def parse_as(kind: type[_M], data: bytes) -> _M:
    if len(data) <= MAX_MESSAGE_BYTES and data.count(b"{") + data.count(b"[") <= MAX_NESTING:
        with suppress(ValueError, msgspec.DecodeError):  # in one step, which is quicker. The long way names the fault.
            return msgspec.json.decode(data, type=kind)
    try:
        return msgspec.convert(parse_json(data), kind)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from None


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


def read_time(text: str | None, name: str) -> datetime | None:
    """Of a flag or an address: ISO 8601, or so long ago, as in 36h, 7d or 4w."""
    if not text:
        return None
    if ago := re.fullmatch(r"(\d{1,4})([hdw])", text):
        return datetime.now(UTC) - timedelta(hours=int(ago[1]) * {"h": 1, "d": 24, "w": 168}[ago[2]])
    if (moment := as_time(text)) and moment.year >= 1970:
        return moment
    raise InputError(f"{name} is a time such as 2026-03-02, 2026-03-02T14:05Z or 7d; got {quoted(text)}.")
