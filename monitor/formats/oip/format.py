"""Sorting messages into the join, and turning each joined pair into records."""

from typing import Any

from monitor.formats.base import Decoded
from monitor.formats.cloudevents import from_kafka
from monitor.formats.join import REQUEST, RESPONSE, Names, Waiting
from monitor.formats.oip import tensors, v1
from monitor.formats.oip.answers import answers_of, whole_answers
from monitor.formats.oip.callers import callers_id, real_version
from monitor.formats.oip.halves import Half, key_of
from monitor.formats.pairs import Pairs
from monitor.messages.dead_letter import Unreadable
from monitor.messages.record import Record, checked_id
from monitor.settings import InputSettings
from monitor.transport.base import Message
from reference.core import MAX_FEATURES, InputError


def records_of(
    identity: str,
    request: dict[str, Any],
    response: dict[str, Any],
    version: str | None,
    settings: InputSettings,
    origin: tuple[Message, ...],
) -> list[Record]:
    """A record a row. With several rows, the row's number is added to the id."""
    if v1.is_v1(request, response):
        answers = whole_answers(v1.answers_in(response), settings) or answers_of(
            v1.outputs_of(response), None, settings
        )
        rows = v1.features_of(request, len(answers))
    else:
        inputs = tensors.request_of(request)
        answers = answers_of(tensors.outputs_of(response), inputs.row_count(), settings)
        rows = inputs.features(len(answers))
    if (width := max(map(len, rows))) > MAX_FEATURES:
        raise InputError(f"a row has {width:,} features; the limit is {MAX_FEATURES:,}")
    ids = [identity] if len(answers) == 1 else [f"{identity}:{row}" for row in range(len(answers))]
    checked_id(ids[-1], "id")
    return [
        Record(row_id, features, prediction, probabilities, confidence, version, origin=origin)
        for row_id, features, (prediction, probabilities, confidence) in zip(ids, rows, answers, strict=True)
    ]


class OipFormat(Pairs):
    def _take(self, message: Message, decoded: Decoded) -> None:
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
        if (partner := self._partner(own)) is None:
            return
        # The half that waited was held as bytes, a fifth of its parsed size.
        halves = {side: half, partner.side: Half.of(partner.message)}
        request, response = halves[REQUEST].body, halves[RESPONSE].body
        if request is None or response is None:
            decoded.tombstones += 2
            return
        identity = partner.id if partner.id == key_of(message) else identity
        origin = (message, partner.message) if side == REQUEST else (partner.message, message)
        try:
            if self._settings.join_by == "auto":
                identity = callers_id(identity, halves[REQUEST], origin)
            version = real_version(halves[RESPONSE], origin)
            decoded.records += records_of(identity, request, response, version, self._settings, origin)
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
