"""JSON, one record a message."""

import json
from collections.abc import Callable, Collection, Sequence
from typing import Annotated, Any

import msgspec

from monitor.formats.base import Decoded, Record, Unreadable
from monitor.formats.paths import Layout, default_id
from monitor.limits import MAX_MESSAGE_BYTES, MAX_NESTING
from monitor.settings import InputSettings
from monitor.transport.base import Message, Partition
from reference.core.errors import InputError
from reference.core.limits import MAX_FEATURES, MAX_NAME_LENGTH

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


_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
_FEATURE_LIMIT = msgspec.Meta(max_length=MAX_FEATURES)


class _Usual(Record, gc=False):
    """The standard layout with nothing to convert, which msgspec checks and builds in one step."""

    id: _Name = ""
    features: Annotated[dict[str, Any], _FEATURE_LIMIT] | Annotated[list[Any], _FEATURE_LIMIT] = None  # type: ignore[assignment]
    probabilities: dict[str, Any] | None = None
    model_version: _Name | None = None
    origin: Any = ()


_decode_usual = msgspec.json.Decoder(_Usual).decode


def _usual_record(data: bytes) -> Record | None:
    """None leaves the message to the general path, which converts what it can and words the errors."""
    if len(data) > MAX_MESSAGE_BYTES or data.count(b"{") + data.count(b"[") > MAX_NESTING:
        return None
    try:
        record = _decode_usual(data)
    except (ValueError, msgspec.DecodeError):
        return None
    return None if record.features is None else record


class JsonFormat:
    """`parse` lets another encoding of the same documents share the layout and the bookkeeping."""

    def __init__(self, settings: InputSettings, parse: Callable[[bytes], Any] = parse_json) -> None:
        self._parse = parse
        self._layout = Layout(settings)
        self._try_usual = parse is parse_json and self._layout.is_standard
        self._finished: dict[tuple[str, int], int] = {}

    def decode(self, messages: Sequence[Message]) -> Decoded:
        decoded = Decoded()
        for message in messages:
            if (value := message.value) is None:
                decoded.tombstones += 1
            else:
                result = (self._try_usual and _usual_record(value)) or self._read(message, value)
                if isinstance(result, Unreadable):
                    decoded.unreadable.append(result)
                else:
                    result.id = result.id or default_id(message)
                    result.origin = (message,)
                    decoded.records.append(result)
            self._finished[message.topic, message.partition] = message.offset
        return decoded

    def _read(self, message: Message, value: bytes) -> Record | Unreadable:
        document = None
        try:
            document = self._parse(value)
            return self._layout.record(document, "")
        except InputError as error:
            return Unreadable(message, str(error), id=self._layout.own_id(document))

    def finished_offsets(self) -> dict[Partition, int]:
        return {Partition(*key): offset + 1 for key, offset in self._finished.items()}

    def partitions_to_pause(self) -> set[Partition]:
        return set()

    def forget(self, partitions: Collection[Partition]) -> None:
        for partition in partitions:
            self._finished.pop(partition, None)
