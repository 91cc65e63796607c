"""Which messages a batch gives rise to, and what they hold."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from monitor.formats.base import Record, Unreadable
from monitor.messages.dead_letter import dead_letter
from monitor.settings import Settings
from monitor.transport.base import Outgoing
from monitor.worker.judged import Judged
from reference.core.schema import Schema
from reference.scoring.verdicts import nearest_rows, raised_by

_encode = msgspec.json.Encoder().encode
# What a review message gives up, in turn, until its topic takes it. Its source still points at the whole record.
_DISPENSABLE = (("context",), ("features", "feature_names"), ("probabilities", "neighbours", "signals"))


class Routes:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._topics, self._privacy = settings, settings.topics, settings.privacy
        self._silent = settings.policy.shadow
        self.verdict_topic = settings.topics.verdicts

    @property
    def topics(self) -> list[str]:
        topics = self._topics
        return [] if self._silent else [topics.review, topics.dead_letter, *filter(None, [topics.verdicts])]

    def for_judged(self, judged: Judged) -> list[Outgoing]:
        if self._silent:
            return []
        outgoing = self._reviews(judged) + self._invalid(judged)
        if topic := self._topics.verdicts:
            verdicts = judged.messages(np.arange(len(judged.ids)))
            for verdict in verdicts if self._privacy.dead_letters == "pointer" else ():
                if "error" in verdict:
                    verdict["error"] = verdict["error"].partition(": got ")[0]
            outgoing += [Outgoing(topic, verdict["id"].encode(), _encode(verdict)) for verdict in verdicts]
        return outgoing

    def for_unreadable(self, unreadable: Sequence[Unreadable]) -> list[Outgoing]:
        return [] if self._silent else [dead_letter(one, self._settings) for one in unreadable]

    def smaller(self, message: Outgoing) -> Outgoing | None:
        """A shorter form of a message that was too large for its topic, if there is one."""
        body = msgspec.json.decode(message.value or b"")
        if message.topic == self._topics.dead_letter and "value" in body:
            kept = {name: part for name, part in body.items() if name not in ("encoding", "key", "headers", "value")}
            return message._replace(value=_encode(kept))
        for names in _DISPENSABLE if message.topic == self._topics.review else ():
            if present := [name for name in names if body.pop(name, None) is not None]:
                body["withheld"] = sorted({*body.get("withheld", ()), *present})
                return message._replace(value=_encode(body))
        return None

    def _reviews(self, judged: Judged) -> list[Outgoing]:
        rows = np.flatnonzero((judged.verdicts.decision == "review") | judged.audit)
        if not len(rows):
            return []
        scorer, schema, outgoing = judged.snapshot.scorer, judged.snapshot.manifest.inputs, []
        explained = raised_by(scorer, judged.scores, rows), nearest_rows(scorer, judged.scores, rows)
        for row, message, signals, neighbours in zip(rows.tolist(), judged.messages(rows), *explained, strict=True):
            record = judged.records[row]
            self._add_inputs(message, record, schema)
            message["signals"] = [{"name": name, "effect": effect} for name, effect in signals]
            message["neighbours"] = [{"id": name, "label": label, "distance": far} for name, label, far in neighbours]
            message["source"] = None
            for at in record.origin[:1]:
                message["source"] = {
                    "topic": at.topic,
                    "partition": at.partition,
                    "offset": at.offset,
                    "timestamp": at.timestamp,
                }
            outgoing.append(Outgoing(self._topics.review, record.id.encode(), _encode(message)))
        return outgoing

    def _add_inputs(self, message: dict[str, Any], record: Record, schema: Schema) -> None:
        features, allowed = record.features, self._privacy.features
        if isinstance(features, list) and len(features) != len(schema.positions):
            features = {schema.positions[0]: features}  # a bare embedding
        if allowed is not None:
            named = features if isinstance(features, dict) else dict(zip(schema.positions, features, strict=True))
            features = {name: named[name] for name in allowed if name in named}
            if not set(schema.names) <= set(allowed):
                message["withheld"] = ["features"]
        message["features"] = features
        if isinstance(features, list):
            message["feature_names"] = schema.positions
        if record.probabilities is not None:
            message["probabilities"] = record.probabilities
        if record.confidence is not None:
            message["confidence"] = record.confidence
        if record.context is not None and self._privacy.context:
            message["context"] = record.context

    def _invalid(self, judged: Judged) -> list[Outgoing]:
        outgoing, sent = [], set()
        for row in np.flatnonzero(~judged.valid).tolist():
            record = judged.records[row]
            for message in record.origin:
                letter = Unreadable(message, judged.verdicts.error[row], "invalid", record.id)
                # A message of many invalid rows is copied once, not once for each row.
                outgoing.append(dead_letter(letter, self._settings, pointer_only=id(message) in sent))
                sent.add(id(message))
        return outgoing
