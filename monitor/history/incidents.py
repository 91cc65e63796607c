"""Changes in the history. Each worker keeps a small file up to date for each one that it has seen."""

from collections.abc import Collection
from datetime import datetime

import msgspec
import numpy as np

from monitor.history.archive import Archive
from monitor.history.views import Span, Views
from monitor.snapshots.changes import SILENT_SECONDS, Expectation, Known, Note, merged
from reference.core import InputError
from reference.offline import BEFORE, Incident, Outcomes, sorted_by_harm

_MOST_MEASURED, _MOST_RECORDS = 20, 100_000  # changes that are priced by labels, and records of each


def read_changes(
    views: Views, span: Span, latest: datetime, expectations: Collection[Expectation]
) -> tuple[list[Incident], list[Incident]]:
    """The incidents and the other changes that touch the span, each with the part of its price that falls in it."""
    known = [
        one
        for one in merged(_notes(views.query.archive), expectations)
        if (not span.until or one.start < span.until) and (not span.since or one.last.last_seen >= span.since)
    ]
    measured = sorted(known, key=lambda one: (one.is_incident, one.start))[-_MOST_MEASURED:]
    return sorted_by_harm(
        [(_within(views, span, one, latest), one.is_incident) for one in known],
        lambda at: _outcomes(views, span, known[at]) if known[at] in measured else None,
    )


def _notes(archive: Archive) -> list[Note]:
    notes = []
    for part in archive.parts("incidents"):
        try:
            notes += [msgspec.json.decode(content, type=Note)] if (content := archive.files.read(part.name)) else []
        except msgspec.DecodeError as error:
            raise InputError(f"{part.name} in the history {archive} is damaged: {error}. Delete it.") from None
    return notes


def _within(views: Views, span: Span, known: Known, latest: datetime) -> Incident:
    listed, last_seen = known.listed(), known.last.last_seen
    if (latest - last_seen).total_seconds() > SILENT_SECONDS:
        listed = listed.model_copy(update={"end": last_seen})
    if (span.since and span.since > known.start) or (span.until and span.until <= last_seen):
        ((records,),) = views.query.rows(f"SELECT count(*) FROM {views.verdicts} WHERE {_during(views, span, known)}")
        return listed.part(records)
    return listed


def _during(views: Views, span: Span, known: Known) -> str:
    own = f"time BETWEEN '{known.start.isoformat()}' AND '{known.last.last_seen.isoformat()}'"
    return f"{own} AND {span.condition()} AND {_comparable(views, known)}"


def _comparable(views: Views, known: Known) -> str:
    version = known.last.model_version
    of_version = f"model_version = {views.query.value(version)}" if version else "NOT is_shadow"
    return of_version if known.last.kind == "invalid" else f"{of_version} AND decision <> 'invalid'"


def _outcomes(views: Views, span: Span, known: Known) -> Outcomes | None:
    if not views.query.archive.parts("labels"):
        return None
    earlier = f"time < '{known.start.isoformat()}' AND {_comparable(views, known)} ORDER BY time DESC LIMIT {BEFORE}"
    columns = (
        "label IS NOT NULL AS labeled, coalesce(label <> prediction, false) AS wrong, suspect_features <> [] AS hit"
    )
    before, during = (
        np.array(views.query.rows(f"SELECT {columns} FROM {views.labeled} WHERE {rows}"), bool).reshape(-1, 3)
        for rows in (earlier, f"{_during(views, span, known)} ORDER BY hash(id, digest) LIMIT {_MOST_RECORDS}")
    )
    return Outcomes.of(before[::-1], during)
