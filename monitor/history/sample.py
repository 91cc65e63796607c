"""Labeled records of the history, and which of them are a random sample of the traffic.

Records are counted off in order of time. Where nearly all of a stretch have a label, nobody chose which would.
"""

import math
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from monitor.history.views import Span, Views
from monitor.messages.record import Record

_STRETCH, _SHORTEST, _COMPLETE = 500, 100, 0.99
_SAME_REQUEST_SECONDS = 600  # within which two versions may have been sent different features of one record
_MOST_LOOKED_AT = 20  # times the labeled records that are wanted


class Sampled(NamedTuple):
    id: str
    time: datetime
    label: str | None  # None only in a complete stretch
    label_source: str | None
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
    of_id = pick(views, span, math.ceil(max(1, labeled / most, records / (_MOST_LOOKED_AT * most))))
    found = views.query.stream(
        f"""SELECT id, time, label, label_source, is_complete, withheld, suspect_features,
                   decision, prediction, model_version, features, probabilities, context, confidence
            FROM {views.rows} JOIN picked USING (filename, file_row_number) WHERE {of_id} ORDER BY place"""
    )
    return (Sampled(**row) for row in found)


def pick(views: Views, span: Span, step: int) -> str:
    """Makes the table `picked`, from one id in `step`: those with a label, and the others of complete stretches.

    An id that one version used for different features is left out, since its label cannot say which it is for.
    Returns the condition on the id.
    """
    of_id = f"hash(id) % {step} = 0"
    views.query.rows(
        f"""CREATE OR REPLACE TEMP TABLE picked AS
            SELECT filename, file_row_number, place, label, label_source, stamp,
                   count(label) OVER stretch >= greatest({_SHORTEST}, {_COMPLETE} * count(*) OVER stretch)
                       AS is_complete
            FROM (SELECT filename, file_row_number, label, label_source, stamp,
                         row_number() OVER (ORDER BY time, source_offset, id) - 1 AS place
                  FROM {views.labeled(of_id)} WHERE decision <> 'invalid' AND {span.condition()}
                  WINDOW own AS (PARTITION BY id, model_version), same_id AS (PARTITION BY id)
                  QUALIFY min(digest) OVER own = max(digest) OVER own AND (
                      min(digest) OVER same_id = max(digest) OVER same_id
                      OR max(time) OVER same_id - min(time) OVER same_id < INTERVAL {_SAME_REQUEST_SECONDS} SECOND))
            WINDOW stretch AS (PARTITION BY place // {_STRETCH}) QUALIFY is_complete OR label IS NOT NULL"""
    )
    return of_id


def _parsed(text: str | None) -> Any:
    return text and msgspec.json.decode(text)
