"""`explain`: all that the history holds of one id."""

from functools import partial
from typing import Any

import msgspec

from monitor.history.archive import Archive, Query
from monitor.history.views import Views
from monitor.messages.record import digest_text
from reference.core import InputError, quoted

MOST_VERDICTS = 100


def explain(archive: Archive, record_id: str) -> dict[str, Any]:
    """The fields of `--json`. An id has several verdicts if several records have it, or several versions judged one."""
    return archive.query(partial(_explain, record_id=record_id))


def _explain(query: Query, record_id: str) -> dict[str, Any]:
    views = Views(query, (), of_id=f"id = {query.value(record_id)}")
    stands = "SELECT DISTINCT ON (record) record, label FROM standing JOIN said USING (stamp)"
    found = query.stream(
        f"""SELECT * EXCLUDE (filename, file_row_number, watched, first, rival, is_shadow)
            FROM {views.verdicts} LEFT JOIN ({stands}) USING (record) ORDER BY time DESC LIMIT {MOST_VERDICTS}"""
    )
    verdicts = [_readable(row) for row in found][::-1]
    # An upgrade hands the labels over again, with their digests.
    given = query.stream(
        """SELECT label, source, reviewer, max(labeled_at) AS labeled_at, file, max(digest) AS digest FROM said
           GROUP BY label, source, reviewer, file, round(epoch(said.labeled_at), 3) ORDER BY max(said.labeled_at)"""
    )
    labels = [one | {"digest": digest_text(one["digest"]) if one["digest"] else None} for one in given]
    if not (verdicts or labels):
        raise InputError(
            f"The history {query.archive} has no record {quoted(record_id)}. It may have expired, been erased, or come "
            "before the history was turned on. A new one takes a few seconds to appear."
        )
    of_records = {one.pop("record"): one["label"] for one in verdicts}
    of_records.pop(None, None)
    label = next(iter(of_records.values())) if len(of_records) == 1 else None
    return {"id": record_id, "label": label, "verdicts": verdicts, "labels": labels}


def _readable(row: dict[str, Any]) -> dict[str, Any]:
    source = {name: row.pop(f"source_{name}") for name in ("topic", "partition", "offset")}
    parsed = {name: row[name] and msgspec.json.decode(row[name]) for name in ("features", "probabilities", "context")}
    maps = {name: dict(row[name] or ()) for name in ("measures", "costs")}
    return row | parsed | maps | {"digest": digest_text(row["digest"]), "source": source if source["topic"] else None}
