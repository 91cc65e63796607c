"""Formats in which a request and its response are two messages, which are joined."""

import logging
from collections.abc import Collection, Mapping, Sequence

from monitor.formats.base import Decoded
from monitor.formats.cloudevents import HALVES
from monitor.formats.join import REQUEST, RESPONSE, Join, Names, Waiting
from monitor.formats.paths import Paths
from monitor.messages.dead_letter import Unreadable
from monitor.messages.parsing import parse_json
from monitor.messages.record import checked_id
from monitor.settings import InputSettings
from monitor.transport.base import Message, Partition
from reference.core import InputError, Problem

log = logging.getLogger(__name__)

NO_RESPONSES = "KServe logs no responses if its batcher is on, or if the logger's mode is not all"


class Pairs:
    def __init__(self, settings: InputSettings, requests: str, responses: str, partitions: int) -> None:
        self._settings = settings
        self._topics = (requests, responses)
        self._join = Join(self._topics, partitions, settings.join_buffer_bytes)
        self._saw_response = self._warned = False
        self._nothing_unread = {Partition(topic, number): 0 for topic in self._topics for number in range(partitions)}

    def decode(self, messages: Sequence[Message], lags: Mapping[Partition, int] | None = None) -> Decoded:
        decoded, lags = Decoded(), self._nothing_unread if lags is None else lags
        for message in messages:
            self._join.saw(message)
            self._take(message, decoded)
        # Only after the whole poll, which may hold the partner of something that looks overdue halfway through.
        for half in self._join.expire(self._settings.join_seconds * 1000, lags):
            self._give_up(half, f"within {self._settings.join_seconds:g} s", decoded)
        for half in self._join.overflow(lags):
            self._give_up(half, "before the join buffer filled", decoded)
        decoded.needs_all_partitions = self._join.scattered
        return decoded

    def finished_offsets(self) -> dict[Partition, int]:
        return self._join.finished()

    def partitions_to_pause(self) -> set[Partition]:
        return self._join.full()

    def forget(self, partitions: Collection[Partition]) -> None:
        self._join.forget(partitions)

    def _take(self, message: Message, decoded: Decoded) -> None:
        raise NotImplementedError

    def _partner(self, half: Waiting) -> Waiting | None:
        self._saw_response |= half.side == RESPONSE
        return self._join.match(half)

    def _give_up(self, half: Waiting, when: str, decoded: Decoded) -> None:
        if not half.expects_partner:
            decoded.tombstones += 1
            return
        other = 1 - half.side
        error = (
            f"no {HALVES[other]} with this id came to {self._topics[other]} partition {half.message.partition} {when}"
        )
        error += ", nor to another" * self._join.scattered
        if not self._saw_response and self._settings.format == "kserve":
            error += f", nor has any other. {NO_RESPONSES}"
            if not self._warned:
                log.error("Requests expire, and no response has come. %s.", NO_RESPONSES)
            self._warned = True
        decoded.unreadable.append(Unreadable(half.message, Problem(error), "expired", half.id))


class JsonPairs(Pairs):
    """By `input.join_id`. The layout reads {"request": ..., "response": ...}."""

    def __init__(self, settings: InputSettings, requests: str, responses: str, partitions: int) -> None:
        super().__init__(settings, requests, responses, partitions)
        self._paths = Paths(settings)

    def _take(self, message: Message, decoded: Decoded) -> None:
        if message.value is None:
            decoded.tombstones += 1
            return
        try:
            is_request, identity = self._paths.reader.half(document := parse_json(message.value))
            checked_id(identity, "input.join_id")
        except InputError as error:
            decoded.unreadable.append(Unreadable(message, error.problem))
            return
        names = Names([("id", identity)], [("id", identity)])
        if (partner := self._partner(Waiting(REQUEST if is_request else RESPONSE, identity, message, names))) is None:
            return
        step = 1 if is_request else -1
        origin, documents = (message, partner.message)[::step], (document, parse_json(partner.message.value or b""))
        try:
            records = self._paths.records(dict(zip(HALVES, documents[::step], strict=True)), identity)
        except InputError as error:
            decoded.unreadable += [Unreadable(each, error.problem, id=identity) for each in origin]
            return
        for record in records:
            record.origin = origin
        decoded.records += records
        decoded.tombstones += 0 if records else 2
