"""Merging, expiring and erasing. A new file is always in place before those that it replaces go."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, date, datetime, timedelta
from functools import partial
from typing import get_args

from monitor.history.archive import SAME_VERDICT, Archive, Kind, Part, Query, folder
from monitor.messages.record import DIGEST
from reference.offline import TRAINING_ID_PREFIX

_TABLES: tuple[Kind, ...] = ("verdicts", "labels")
_MANY_FILES, _MOST_FILES, _WAIT_SECONDS = 20, 500, 600
GRACE_SECONDS = 300  # for which a replaced file stays
_LARGEST = 250_000_000  # bytes that one merge reads, which bounds its time and its temporary space


def expire(archive: Archive, now: float) -> None:
    """A day goes once all of it is older than `keep_days`."""
    oldest = datetime.fromtimestamp(max(0, now - 86_400 * archive.keep_days), UTC).date()
    for kind in get_args(Kind):
        for day in {part.day for part in archive.parts(kind) if part.day < oldest}:
            archive.files.remove(f"{folder(kind)}/day={day}")


def merge(archive: Archive, now: float, erased: Collection[bytes] = ()) -> int:
    """One merge for each day that is due for one. Returns how many there were."""
    count = 0
    for kind in _TABLES:
        archive.sweep(kind, now - GRACE_SECONDS)
        days: dict[date, list[Part]] = defaultdict(list)
        for part in archive.parts(kind):
            days[part.day].append(part)
        for chosen in filter(None, (_due(parts, now) for parts in days.values())):
            archive.query(partial(_rewrite, kind=kind, parts=chosen, erased=erased))
            count += 1
    return count


def _due(parts: Sequence[Part], now: float) -> list[Part]:
    """During its day, a file joins only others of about its size, so that a row is rewritten a few times at most."""
    batches = [part for part in parts if not part.is_merged]
    is_closed = datetime.fromtimestamp(now, UTC).date() >= parts[0].day + timedelta(1)
    is_closed &= now - max(part.written_at for part in parts) > _WAIT_SECONDS
    if not (is_closed or len(batches) >= _MANY_FILES or any(now - one.written_at > _WAIT_SECONDS for one in batches)):
        return []
    chosen, size = list[Part](), 0
    for part in sorted(parts, key=lambda part: (part.is_merged, part.size))[:_MOST_FILES]:
        if chosen and (size + part.size > _LARGEST or (part.is_merged and not is_closed and part.size > 2 * size)):
            break
        chosen, size = [*chosen, part], size + part.size
    return chosen if len(chosen) > 1 or not chosen[0].is_merged else []


def erase(archive: Archive, erased: Collection[bytes]) -> int:
    """Rewrite the files that name an id with one of these digests. Returns how many records and labels went."""

    def sweep(query: Query) -> int:
        gone = 0
        for kind in _TABLES:
            archive.sweep(kind, math.inf)
            parts = archive.parts(kind)
            rows = query.source(kind, parts)
            near = f"UNION ALL (SELECT DISTINCT unnest(neighbours).id, filename, 0 FROM {rows})" * (kind == "verdicts")
            found = dict(
                query.rows(
                    f"""SELECT parse_filename(filename), sum(own)
                        FROM (SELECT id, filename, 1 AS own FROM {rows} {near})
                        WHERE {is_erased(query, "id", erased)} GROUP BY ALL"""
                )
            )
            for part in (part for part in parts if part.name.rpartition("/")[2] in found):
                _rewrite(query, kind, [part], erased)
            archive.sweep(kind, math.inf)
            gone += sum(found.values())
        return gone

    return archive.query(sweep) if erased else 0


def drop_undone(query: Query) -> None:
    """For those who read the files themselves."""
    parts = query.archive.parts("labels")
    found = query.rows(
        f"SELECT DISTINCT parse_filename(filename) FROM {query.source('labels', parts)} WHERE {query.is_undone()}"
    )
    for part in (part for part in parts if (part.name.rpartition("/")[2],) in found):
        _rewrite(query, "labels", [part], ())


def _rewrite(query: Query, kind: Kind, parts: Sequence[Part], erased: Collection[bytes]) -> None:
    """In order of id, so that a reader who looks for one can skip nearly all of the file."""
    there = {part.name for part in query.archive.parts(kind)}  # an erasure elsewhere may have replaced some
    if not (parts := [part for part in parts if part.name in there]):
        return
    rows, columns = query.source(kind, parts), "* EXCLUDE (filename, file_row_number)"
    kept = f"NOT {is_erased(query, 'id', erased)}" if erased else "true"
    if kind == "labels":
        sql = f"SELECT {columns} FROM {rows} WHERE {kept} AND NOT {query.is_undone()}"
    else:
        if erased:
            columns += (
                f" REPLACE ([one FOR one IN neighbours IF NOT {is_erased(query, 'one.id', erased)}] AS neighbours)"
            )
        repeats = f"SELECT filename, file_row_number FROM {rows} QUALIFY row_number() OVER ({SAME_VERDICT}) > 1"
        sql = f"SELECT {columns} FROM {rows} ANTI JOIN ({repeats}) USING (filename, file_row_number) WHERE {kept}"
    query.store(kind, parts[0].day, f"{sql} ORDER BY id", parts)


def is_erased(query: Query, name: str, erased: Collection[bytes]) -> str:
    digests = query.value(sorted(digest.hex() for digest in erased))
    plain = f"regexp_replace({name}, '^{TRAINING_ID_PREFIX}|#{DIGEST}$', '', 'g')"  # as `id_of_row` reads it
    return (
        f"(list_contains({digests}, left(sha256({name}), 32)) OR list_contains({digests}, left(sha256({plain}), 32)))"
    )
