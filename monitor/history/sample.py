"""Labeled records of the history, and which of them are a random sample of the traffic.

Records are counted off in order of time. Where nearly all of a block have a label, nobody chose which would.
"""

import math
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from monitor.history.views import Span, Views
from monitor.messages.record import Record

_BLOCK, _SHORTEST, _COMPLETE = 500, 100, 0.99
_MOST_LOOKED_AT = 20  # times the labeled records that are wanted


class Sampled(NamedTuple):
    id: str
    digest: int
    key: int  # the same in all verdicts on one record
    is_first: bool  # of the records with its id
    is_shadow: bool
    time: datetime
    label: str | None  # None only in a complete block
    is_outcome: bool
    is_complete: bool
    withheld: bool
    suspect_features: list[str]
    decision: str
    prediction: str
    model_version: str | None
    features: str | None  # as JSON, like the next two
    probabilities: str | None
    context: str | None
    confidence: float | None

    def record(self) -> Record:
        features, shares, context = (_parsed(text) for text in (self.features, self.probabilities, self.context))
        return Record(self.id, features or {}, self.prediction, shares, self.confidence, self.model_version, context)


def sample(views: Views, span: Span, records: int, labeled: int, most: int) -> Iterator[Sampled]:
    """Oldest first. If over `most` of the span's `records` are `labeled`, a hash picks about as many."""
    pick(views, span, math.ceil(max(1, labeled / most, records / (_MOST_LOOKED_AT * most))))
    found = views.query.stream(
        f"""SELECT record AS key, {", ".join(name for name in Sampled._fields if name != "key")}
            FROM {views.rows} JOIN picked USING (filename, file_row_number) ORDER BY place"""
    )
    return (Sampled(**row) for row in found)


def pick(views: Views, span: Span, step: int) -> None:
    """Makes the table `picked`, from one record in `step`: those with a label, and the others of complete blocks."""
    views.query.rows(
        f"""CREATE OR REPLACE TEMP TABLE picked AS
            SELECT *, count(label) OVER block >= greatest({_SHORTEST}, {_COMPLETE} * count(*) OVER block) AS is_complete
            FROM (SELECT filename, file_row_number, label, stamp, record, is_shadow,
                         coalesce(label_source <> 'topic', false) AS is_outcome,
                         coalesce(first < rival, true) AS is_first,
                         row_number() OVER (ORDER BY time, source_offset, id) - 1 AS place
                  FROM {views.labeled} WHERE record % {step} = 0 AND {span.condition()})
            WINDOW block AS (PARTITION BY place // {_BLOCK}) QUALIFY is_complete OR label IS NOT NULL"""
    )


def _parsed(text: str | None) -> Any:
    return text and msgspec.json.decode(text)
