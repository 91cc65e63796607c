"""Which messages a batch gives rise to, and what they hold."""

from collections.abc import Sequence
from typing import TypeVar

import msgspec
import numpy as np

from monitor.messages.dead_letter import DeadLetter, Unreadable, dead_letter
from monitor.messages.record import Position, Record, named, redacted
from monitor.messages.review import Effect, Neighbour, Review
from monitor.messages.verdict import Verdict
from monitor.settings import Settings
from monitor.transport.base import Outgoing
from monitor.worker.judged import Judged
from monitor.worker.judgements import Judgements, have_ids
from reference.core import Ints, Schema

_V = TypeVar("_V", bound=Verdict)
_encode = msgspec.json.Encoder().encode


class Routes:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._topics, self._privacy = settings, settings.topics, settings.privacy
        self._silent = settings.policy.shadow
        self._judgements = Judgements(settings) if settings.topics.cases else None
        self.verdict_topic = settings.topics.verdicts

    @property
    def topics(self) -> list[str]:
        topics = self._topics
        return (
            [] if self._silent else [topics.review, topics.dead_letter, *filter(None, [topics.verdicts, topics.cases])]
        )

    def for_judged(self, judged: Judged) -> list[Outgoing]:
        if self._silent:
            return []
        outgoing = self._reviews(judged) + self._invalid(judged)
        if self._judgements:
            outgoing += self._invalid_cases(judged) + self._judgements.messages(judged)
        if topic := self._topics.verdicts:
            verdicts = self._messages(judged, Verdict, np.arange(len(judged.ids)))
            outgoing += [Outgoing(topic, verdict.id.encode(), _encode(verdict)) for verdict in verdicts]
        return outgoing

    def for_unreadable(self, unreadable: Sequence[Unreadable]) -> list[Outgoing]:
        return [] if self._silent else [dead_letter(one, self._settings) for one in unreadable]

    def smaller(self, message: Outgoing) -> Outgoing | None:
        """A shorter form of a message that was too large for its topic, if there is one."""
        if message.topic == self._topics.dead_letter:
            letter = msgspec.json.decode(message.value or b"", type=DeadLetter)
            return message._replace(value=_encode(letter.pointer())) if letter.encoding else None
        if message.topic == self._topics.review:
            review = msgspec.json.decode(message.value or b"", type=Review)
            return message._replace(value=_encode(review)) if review.shorten() else None
        return None

    def _messages(self, judged: Judged, kind: type[_V], rows: Ints) -> list[_V]:
        messages = judged.messages(kind, rows)
        for message in () if self._privacy.shows_costs(judged.snapshot.manifest.inputs) else messages:
            message.expected_cost = msgspec.UNSET
        for at in np.flatnonzero(~judged.valid[rows]).tolist() if self._privacy.hides_values else ():
            messages[at].error = judged.batch.errors[rows[at]].cause
        return messages

    def _reviews(self, judged: Judged) -> list[Outgoing]:
        rows = np.flatnonzero((judged.verdicts.decision == "review") | judged.audit)
        if not len(rows):
            return []
        snapshot, reviews = judged.snapshot, self._messages(judged, Review, rows)
        erased = judged.erased.rows_of(snapshot)
        explained = snapshot.raised_by(judged.scores, rows), snapshot.nearest_rows(judged.scores, rows)
        for row, review, signals, neighbours in zip(rows.tolist(), reviews, *explained, strict=True):
            record = judged.records[row]
            self._add_record(review, record, snapshot.manifest.inputs)
            review.signals = [Effect(*signal) for signal in signals]
            review.neighbours = [Neighbour(*neighbour) for neighbour in neighbours if neighbour[0] not in erased]
            review.source = Position.of(record.origin[0]) if record.origin else None
            review.stands_for = judged.tallies.get(row, msgspec.UNSET)
        return [Outgoing(self._topics.review, review.id.encode(), _encode(review)) for review in reviews]

    def _invalid_cases(self, judged: Judged) -> list[Outgoing]:
        if judged.valid.all():
            return []
        rows = np.flatnonzero(~judged.valid & have_ids(judged))
        for row, review in zip(rows.tolist(), reviews := self._messages(judged, Review, rows), strict=True):
            self._add_record(review, record := judged.records[row], judged.snapshot.manifest.inputs)
            review.risk, review.measures = 1.0, {}
            review.source = Position.of(record.origin[0]) if record.origin else None
        return [Outgoing(self._topics.review, review.id.encode(), _encode(review)) for review in reviews]

    def _add_record(self, review: Review, record: Record, schema: Schema) -> None:
        privacy = self._privacy
        review.features = redacted(named(record.features, schema), privacy)
        if not privacy.shows(schema.names):
            review.withheld = ["features"]
        elif (
            privacy.features is None
            and isinstance(record.features, list)
            and len(record.features) == len(review.features)
        ):
            review.features, review.feature_names = record.features, list(schema.positions)
        if record.probabilities is not None:
            review.probabilities = record.probabilities
        if record.confidence is not None:
            review.confidence = record.confidence
        if record.context is not None and self._privacy.context:
            review.context = record.context

    def _invalid(self, judged: Judged) -> list[Outgoing]:
        outgoing, sent = [], set()
        for row in np.flatnonzero(~judged.valid).tolist():
            record = judged.records[row]
            for message in record.origin:
                letter = Unreadable(message, judged.batch.errors[row], "invalid", record.id)
                # A message of many invalid rows is copied once, not once for each row.
                outgoing.append(dead_letter(letter, self._settings, pointer_only=id(message) in sent))
                sent.add(id(message))
        return outgoing
