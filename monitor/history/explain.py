"""`explain`: all that the history holds of one id."""

from functools import partial
from typing import Any

import msgspec

from monitor.history.archive import Archive, Query
from monitor.history.views import Views
from reference.core import InputError, quoted

MOST_VERDICTS = 100


def explain(archive: Archive, record_id: str) -> dict[str, Any]:
    """The fields of `--json`. An id has several verdicts if it was used again, or by several versions of the model."""
    return archive.query(partial(_explain, record_id=record_id))


def _explain(query: Query, record_id: str) -> dict[str, Any]:
    views, of_id = Views(query), f"id = {query.value(record_id)}"
    columns = "* EXCLUDE (filename, file_row_number, digest, watched)"
    found = query.stream(f"SELECT {columns} FROM {views.verdicts(of_id)} ORDER BY time DESC LIMIT {MOST_VERDICTS}")
    verdicts = [_readable(row) for row in found][::-1]
    labels = list(
        query.stream(
            f"""SELECT DISTINCT label, source, reviewer, labeled_at, file FROM {views.labels} WHERE {of_id}
                ORDER BY labeled_at"""
        )
    )
    if not (verdicts or labels):
        raise InputError(
            f"The history {query.archive} has no record {quoted(record_id)}. It may have expired, been erased, or come "
            "before the history was turned on. A new one takes a few seconds to appear."
        )
    views.name_classes({one["label"] for one in labels if one["label"]}, served=False)
    standing = query.rows(f"SELECT label FROM {views.stamped(of_id)} SEMI JOIN {views.standing(of_id)} USING (stamp)")
    return {"id": record_id, "label": standing[0][0] if standing else None, "verdicts": verdicts, "labels": labels}


def _readable(row: dict[str, Any]) -> dict[str, Any]:
    source = {name: row.pop(f"source_{name}") for name in ("topic", "partition", "offset")}
    parsed = {name: row[name] and msgspec.json.decode(row[name]) for name in ("features", "probabilities", "context")}
    maps = {name: dict(row[name] or ()) for name in ("measures", "costs")}
    return row | parsed | maps | {"source": source if source["topic"] else None}
