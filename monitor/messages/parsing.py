"""Bytes to JSON values, within the limits that docs/reference/limits.md states; and times as people write them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TypeVar

import msgspec

from reference.core import (
    MAX_MESSAGE_BYTES,
    MAX_NESTING,
    MAX_ROWS_PER_MESSAGE,
    InputError,
    as_time,
    check_nesting,
    parse_json,
    quoted,
    too_large,
)

__all__ = [
    "MAX_MESSAGE_BYTES",
    "MAX_NESTING",
    "MAX_ROWS_PER_MESSAGE",
    "check_nesting",
    "parse_as",
    "parse_json",
    "read_time",
    "too_large",
]

_M = TypeVar("_M", bound=msgspec.Struct)


def parse_as(kind: type[_M], data: bytes) -> _M:
    if len(data) <= MAX_MESSAGE_BYTES and data.count(b"{") + data.count(b"[") <= MAX_NESTING:
        with suppress(ValueError, msgspec.DecodeError):  # in one step, which is quicker. The long way names the cause.
            return msgspec.json.decode(data, type=kind)
    try:
        return msgspec.convert(parse_json(data), kind)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from None


def read_time(text: str | None, name: str) -> datetime | None:
    """Of a flag or an address: ISO 8601, or so long ago, as in 36h, 7d or 4w."""
    if not text:
        return None
    if ago := re.fullmatch(r"(\d{1,4})([hdw])", text):
        return datetime.now(UTC) - timedelta(hours=int(ago[1]) * {"h": 1, "d": 24, "w": 168}[ago[2]])
    if (moment := as_time(text)) and moment.year >= 1970:
        return moment
    raise InputError(f"{name} is a time such as 2026-03-02, 2026-03-02T14:05Z or 7d; got {quoted(text)}.")
