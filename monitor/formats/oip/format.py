"""Sorting messages into joins, and turning each joined pair into records."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from monitor.formats.base import Decoded
from monitor.formats.oip.join import REQUEST, RESPONSE, Join
from monitor.formats.oip.tensors import records_of
from monitor.messages.dead_letter import Unreadable
from monitor.messages.parsing import parse_json
from monitor.messages.record import checked_id, kind
from monitor.settings import InputSettings
from monitor.transport.base import Message, Partition
from reference.core import InputError, Problem

ID_HEADERS = ("ce-requestid", "ce-id")
NAMES = ("request", "response")


class OipFormat:
    """A request meets its response in the partition of the same number, which the same worker reads."""

    def __init__(self, settings: InputSettings, requests: str, responses: str) -> None:
        self._settings = settings
        self._topics = (requests, responses)
        self._joins: dict[int, Join] = defaultdict(Join)

    def decode(self, messages: Sequence[Message]) -> Decoded:
        decoded = Decoded()
        for message in messages:
            self._take(message, decoded)
        # Only after the whole poll, which may hold the partner of something that looks overdue halfway through.
        for join in self._joins.values():
            for side, identity, message in join.expire(self._settings.join_seconds * 1000):
                when = f"within {self._settings.join_seconds:g} s"
                decoded.unreadable.append(self._expired(side, identity, message, when))
            for side, identity, message in join.overflow(self._side_bytes()):
                decoded.unreadable.append(self._expired(side, identity, message, "before the join buffer filled"))
        return decoded

    def finished_offsets(self) -> dict[Partition, int]:
        return {
            Partition(self._topics[side], number): offset
            for number, join in self._joins.items()
            for side, offset in join.finished().items()
        }

    def partitions_to_pause(self) -> set[Partition]:
        return {
            Partition(self._topics[side], number)
            for number, join in self._joins.items()
            for side in join.full_sides(self._side_bytes())
        }

    def forget(self, partitions: Collection[Partition]) -> None:
        for partition in partitions:
            self._joins.pop(partition.partition, None)

    def _side_bytes(self) -> float:
        return self._settings.join_buffer_bytes / (2 * len(self._joins))

    def _take(self, message: Message, decoded: Decoded) -> None:
        side = self._topics.index(message.topic)
        join = self._joins[message.partition]
        join.saw(side, message)
        if message.value is None:
            decoded.tombstones += 1
            return
        try:
            body = parse_json(message.value)
            identity = self._identify(message, body)
        except InputError as error:
            decoded.unreadable.append(Unreadable(message, error.problem))
            return
        partner = join.match(side, identity, message)
        if partner is None:
            return
        # The half that waited was held as bytes, a fifth of its parsed size.
        halves = {side: (message, body), 1 - side: (partner, parse_json(partner.value or b""))}
        origin = (halves[REQUEST][0], halves[RESPONSE][0])
        try:
            decoded.records += records_of(identity, halves[REQUEST][1], halves[RESPONSE][1], self._settings, origin)
        except InputError as error:
            decoded.unreadable += [
                Unreadable(half, error.problem, id=identity) for half in origin
            ]  # a replay needs both

    def _identify(self, message: Message, body: Any) -> str:
        if type(body) is not dict:
            raise InputError(f"an inference request or response must be a JSON object, not {kind(body)}")
        headers = {name.lower().replace("_", "-"): value for name, value in message.headers}
        found = {
            "header": next((headers[name] for name in ID_HEADERS if headers.get(name)), None),
            "body": body.get("id"),
            "key": message.key,
        }
        if self._settings.join_by != "auto":
            places: Sequence[str] = [self._settings.join_by]
        elif "mlserver-model" in headers:
            places = ["key", "body"]  # MLServer answers under the request's key, whatever its body says
        else:
            places = list(found)
        for place in places:
            value = found[place]
            if identity := checked_id(value.decode(errors="backslashreplace") if type(value) is bytes else value, "id"):
                return identity
        raise InputError(f"the message has no id in its {' or '.join(places)}, so it cannot be joined")

    def _expired(self, side: int, identity: str, message: Message, when: str) -> Unreadable:
        other = 1 - side
        error = f"no {NAMES[other]} with this id came to {self._topics[other]} partition {message.partition} {when}"
        return Unreadable(message, Problem(error), "expired", identity)
