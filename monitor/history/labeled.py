"""Every record of the history that has a label and its features."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any

from monitor.history.archive import Query
from monitor.history.views import Span, Views


def labeled_records(query: Query, known: Collection[str], since: datetime | None) -> Iterator[dict[str, Any]]:
    views = Views(query)
    views.name_classes(known)
    query.rows(
        f"""CREATE TEMP TABLE picked AS
            SELECT filename, file_row_number, label, label_source, reviewer, labeled_at
            FROM (SELECT filename, file_row_number, id, stamp, label, label_source FROM {views.labeled()}
                  WHERE label IS NOT NULL AND decision <> 'invalid' AND NOT withheld)
            JOIN (SELECT DISTINCT ON (id, stamp) id, stamp, reviewer, labeled_at FROM {views.stamped()}
                  WHERE {Span(since).condition("labeled_at")}) USING (id, stamp)"""
    )
    return query.stream(
        f"""SELECT id, features, prediction, probabilities, confidence, model_version, suspect_features, label,
                   label_source, reviewer, labeled_at
            FROM {views.rows} JOIN picked USING (filename, file_row_number)"""
    )
