"""JSON, with a record or a batch of them in each message."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Annotated, Any

import msgspec

from monitor.formats.base import Decoded
from monitor.formats.paths import Paths
from monitor.messages.dead_letter import Unreadable
from monitor.messages.parsing import MAX_MESSAGE_BYTES, MAX_NESTING, parse_json
from monitor.messages.record import Record, default_id
from monitor.settings import InputSettings
from monitor.transport.base import Message, Partition
from reference.core import MAX_FEATURES, MAX_NAME_LENGTH, InputError
from reference.serving import ANSWER_KEYS, getter, is_dotted

log = logging.getLogger(__name__)

_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
_FEATURE_LIMIT = msgspec.Meta(max_length=MAX_FEATURES)


class _Usual(Record, gc=False):
    """The standard layout with nothing to convert, which msgspec checks and builds in one step."""

    id: _Name = ""
    features: Annotated[dict[str, Any], _FEATURE_LIMIT] | Annotated[list[Any], _FEATURE_LIMIT] = None  # type: ignore[assignment]
    probabilities: dict[str, int | float | None] | None = None
    model_version: _Name | None = None
    origin: Any = ()


_decode_usual = msgspec.json.Decoder(_Usual).decode


def _usual_record(data: bytes) -> Record | None:
    """None leaves the message to the general path, which converts what it can and words the errors."""
    if len(data) > MAX_MESSAGE_BYTES:
        return None
    if len(data) - len(data.replace(b"{", b"").replace(b"[", b"")) > MAX_NESTING:  # several times as quick as count()
        return None
    try:
        record = _decode_usual(data if data.isascii() else data.decode())  # msgspec would not check what it skips
    except (ValueError, msgspec.DecodeError):
        return None
    return record if record.features is not None and ANSWER_KEYS.isdisjoint(record.probabilities or ()) else None


class JsonFormat:
    """`parse` lets another encoding of the same documents share the layout and the bookkeeping."""

    def __init__(self, settings: InputSettings, parse: Callable[[Message], Any] | None = None) -> None:
        self._parse = parse
        self._paths = Paths(settings)
        self._try_usual = parse is None and self._paths.reader.is_standard
        rows, _, place = settings.features.rpartition(".")
        self._first_of = getter(rows) if rows and place == "0" and is_dotted(rows) and not settings.unpack else None
        self._finished: dict[tuple[str, int], int] = {}

    def decode(self, messages: Sequence[Message], lags: Mapping[Partition, int] | None = None) -> Decoded:
        decoded = Decoded()
        for message in messages:
            if (value := message.value) is None:
                decoded.tombstones += 1
            elif self._try_usual and (record := _usual_record(value)):
                record.id, record.origin = record.id or default_id(message), (message,)
                decoded.records.append(record)
            else:
                self._read(message, value, decoded)
            self._finished[message.topic, message.partition] = message.offset
        return decoded

    def _read(self, message: Message, value: bytes, decoded: Decoded) -> None:
        document = None
        try:
            document = self._parse(message) if self._parse else parse_json(value)
            records = self._paths.records(document, default_id(message))
        except InputError as error:
            decoded.unreadable.append(Unreadable(message, error.problem, id=self._paths.own_id(document)))
            return
        for record in records:
            record.origin = (message,)
        decoded.records += records
        decoded.tombstones += not records
        if self._first_of and type(rows := self._first_of(document)) is list and len(rows) > 1:
            self._first_of = None
            log.warning(
                "input.features reads the first of %d rows. If each is a prediction, use input.rows.", len(rows)
            )

    def finished_offsets(self) -> dict[Partition, int]:
        return {Partition(*key): offset + 1 for key, offset in self._finished.items()}

    def partitions_to_pause(self) -> set[Partition]:
        return set()

    def forget(self, partitions: Collection[Partition]) -> None:
        for partition in partitions:
            self._finished.pop(partition, None)
