"""The message on the review topic: a verdict, with its record and what explains it."""

import math
import zlib
from datetime import datetime
from typing import Annotated, Any, cast

import msgspec
from msgspec import UNSET, Struct, UnsetType

from monitor.messages.fields import about
from monitor.messages.parsing import parse_as
from monitor.messages.record import CarriesRecord, Position, RecordKey, checked_id, is_absurd, read_digest
from monitor.messages.verdict import Verdict
from reference.core import InputError, as_time

# What a review message gives up, in turn, until its topic takes it. Its source still points at the whole record.
_DISPENSABLE = (("context",), ("features", "feature_names"), ("probabilities", "neighbours", "signals"))
_AS_SENT = about("As the record had it, if it did.")


class Effect(Struct, gc=False):
    name: str  # of a signal
    effect: float = 0.0  # what it added to the log-odds of an error


class Neighbour(Struct, gc=False):
    id: str
    label: str
    distance: float


class Tally(Struct, gc=False):
    records: int
    risk: float  # their sum


class Review(Verdict, CarriesRecord, kw_only=True):
    risk: float  # 1 for an invalid record, which goes to review only as a case
    measures: dict[str, float]
    features: Annotated[
        dict[str, Any] | list[Any] | UnsetType | None,
        about("As the record had them: an object or an array. With `privacy.features`, an object of the allowed ones."),
    ] = UNSET
    feature_names: Annotated[list[str] | UnsetType, about("Only for an array: the name of each place.")] = UNSET
    probabilities: Annotated[Any, _AS_SENT] = UNSET
    confidence: Annotated[Any, _AS_SENT] = UNSET
    context: Annotated[Any, about("As the record had it, unless `privacy.context` is false.")] = UNSET
    withheld: Annotated[
        list[str] | UnsetType,
        about(
            "Only if something is left out, its names: `features` when `privacy.features` holds any back, and each "
            "field that was dropped to fit the topic."
        ),
    ] = UNSET
    signals: Annotated[
        list[Effect] | UnsetType,
        about("Up to three of `{name, effect}`: what raised the risk most, and what each added to its log-odds."),
    ] = UNSET
    neighbours: Annotated[
        list[Neighbour] | UnsetType,
        about(
            "Up to five of `{id, label, distance}`, nearest first, with at least one of another class. A reference "
            "row without an id is `row:N`, and a training row's id starts with `training:`."
        ),
    ] = UNSET
    source: Annotated[
        Position | None,
        about("The input's `{topic, partition, offset, timestamp}`, the time in milliseconds. Null for `/v1/score`."),
    ] = None
    stands_for: Annotated[
        dict[str, Tally] | UnsetType,
        about(
            "Only in an audit: by decision, the valid `records` that this worker judged since its last audit, this "
            "one included, and the sum of their `risk`."
        ),
    ] = UNSET

    @classmethod
    def read(cls, value: bytes) -> "Review":
        review = parse_as(cls, value)
        if checked_id(review.id, "id") is None:
            raise InputError('"id" is empty')
        if as_time(review.scored_at) is None:
            raise InputError('"scored_at" is not an RFC 3339 time')
        return review

    @property
    def key(self) -> RecordKey:
        """A message of an earlier release has no digest. It gets the one that its row in the history has."""
        digest = read_digest(self.digest) or zlib.crc32(msgspec.json.encode(self.record().features))
        return RecordKey(self.id, digest)

    @property
    def times(self) -> tuple[float, float]:
        """Its record's own, and when it was scored. In seconds since the epoch."""
        sent, scored_at = (
            self.source.timestamp / 1000 if self.source else 0,
            cast(datetime, as_time(self.scored_at)).timestamp(),
        )
        return scored_at if is_absurd(sent, scored_at) else sent, scored_at

    @property
    def uncorrected_risk(self) -> float:
        return self.risk if self.snapshot_risk is UNSET else self.snapshot_risk

    @property
    def urgency(self) -> float:
        """Its place in the queue: its risk or, with costs, its expected cost, where an unknown one comes first."""
        if self.expected_cost is UNSET:
            return self.risk
        return math.inf if self.expected_cost is None else self.expected_cost

    def shorten(self) -> bool:
        """Give up the next part that it can do without. False if none is left."""
        for names in _DISPENSABLE:
            if present := [name for name in names if getattr(self, name) is not UNSET]:
                for name in present:
                    setattr(self, name, UNSET)
                self.withheld = sorted({*(self.withheld or ()), *present})
                return True
        return False
