"""Sorting messages into the join, and turning each joined pair into records."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from monitor.formats.base import Decoded
from monitor.formats.cloudevents import HALVES, from_kafka
from monitor.formats.oip import tensors, v1
from monitor.formats.oip.answers import answers_of
from monitor.formats.oip.halves import Half, key_of
from monitor.formats.oip.join import REQUEST, RESPONSE, Join, Names, Waiting
from monitor.messages.dead_letter import Unreadable
from monitor.messages.record import Record, checked_id
from monitor.settings import InputSettings
from monitor.transport.base import Message, Partition
from reference.core import MAX_FEATURES, InputError, Problem


def records_of(
    identity: str,
    request: dict[str, Any],
    response: dict[str, Any],
    settings: InputSettings,
    origin: tuple[Message, ...],
) -> list[Record]:
    """A record a row. With several rows, the row's number is added to the id."""
    if v1.is_v1(request, response):
        answers = answers_of(v1.outputs_of(response), None, settings)
        rows = v1.features_of(request, len(answers))
    else:
        inputs = tensors.request_of(request)
        answers = answers_of(tensors.outputs_of(response), inputs.row_count(), settings)
        rows = inputs.features(len(answers))
    if (width := max(map(len, rows))) > MAX_FEATURES:
        raise InputError(f"a row has {width:,} features; the limit is {MAX_FEATURES:,}")
    version = checked_id(response.get("model_version"), "model_version")
    ids = [identity] if len(answers) == 1 else [f"{identity}:{row}" for row in range(len(answers))]
    checked_id(ids[-1], "id")
    return [
        Record(row_id, features, prediction, probabilities, confidence, version, origin=origin)
        for row_id, features, (prediction, probabilities, confidence) in zip(ids, rows, answers, strict=True)
    ]


class OipFormat:
    def __init__(self, settings: InputSettings, requests: str, responses: str, partitions: int) -> None:
        self._settings = settings
        self._topics = (requests, responses)
        self._join = Join(self._topics, partitions, settings.join_buffer_bytes)
        self._nothing_unread = {Partition(topic, number): 0 for topic in self._topics for number in range(partitions)}

    def decode(self, messages: Sequence[Message], lags: Mapping[Partition, int] | None = None) -> Decoded:
        decoded, lags = Decoded(), self._nothing_unread if lags is None else lags
        for message in messages:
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
        self._join.saw(message)
        if message.value is None and from_kafka(message.headers, b"").side != REQUEST:
            decoded.tombstones += 1
            return
        try:
            half = Half.of(message)
            side = half.side() if self._topics[REQUEST] == self._topics[RESPONSE] else self._topics.index(message.topic)
            identity, place = half.identity(message, self._settings.join_by)
            own = Waiting(side, identity, message, self._names(message, identity, place), half.body is not None)
        except InputError as error:
            decoded.unreadable.append(Unreadable(message, error.problem))
            return
        if (partner := self._join.match(own)) is None:
            return
        # The half that waited was held as bytes, a fifth of its parsed size.
        bodies = {side: half.body, partner.side: Half.of(partner.message).body}
        request, response = bodies[REQUEST], bodies[RESPONSE]
        if request is None or response is None:
            decoded.tombstones += 2
            return
        identity = partner.id if partner.id == key_of(message) else identity
        origin = (message, partner.message) if side == REQUEST else (partner.message, message)
        try:
            decoded.records += records_of(identity, request, response, self._settings, origin)
        except InputError as error:
            decoded.unreadable += [Unreadable(each, error.problem, id=identity) for each in origin]  # both, to replay

    def _names(self, message: Message, identity: str, place: str) -> Names:
        """Equal ids pair. So do equal keys if the key is one half's id, as a server may make up the other's."""
        by_id, key = ("id", identity), key_of(message)
        if self._settings.join_by != "auto" or key is None:
            return Names((by_id,), (by_id,))
        as_id, beside_id = ("key as id", key), ("key beside id", key)
        if place == "key":
            return Names((by_id, as_id), (by_id, beside_id))
        return Names((by_id, beside_id), (by_id, as_id))

    def _give_up(self, half: Waiting, when: str, decoded: Decoded) -> None:
        if not half.expects_partner:
            decoded.tombstones += 1
            return
        other = 1 - half.side
        error = (
            f"no {HALVES[other]} with this id came to {self._topics[other]} partition {half.message.partition} {when}"
        )
        error += ", nor to another" * self._join.scattered
        decoded.unreadable.append(Unreadable(half.message, Problem(error), "expired", half.id))
