"""`outcomes import`: a table of true classes joins the history."""

import time
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from monitor.history.archive import Archive, Query, today
from monitor.history.upkeep import is_erased
from monitor.history.views import Views, code, source
from monitor.labels.rule import IMPORT, PRESUMED
from monitor.messages.record import read_digest
from reference.core import InputError, Ints, as_id, quoted
from reference.offline import Part, TableFile, is_missing_number, labels_in

_PART_ROWS, _NAMES_LISTED = 200_000, 20
_WITH_ZEROS = "'^(-?[0-9]+)[.]0+$'"


@dataclass(frozen=True)
class Outcomes:
    """A file, and how to read it."""

    file: TableFile
    name: str
    id_column: str = "id"
    label_column: str = "label"
    listed: str | None = None  # the class of every row, in place of a column
    others: str | None = None  # the class of the records that it does not list, once they are `after_days` old
    after_days: float = 0


@dataclass
class Imported:
    """The fields of `--json`. The first five add up to the file's rows, but for rows that repeat an id."""

    matched: int = 0
    unmatched: int = 0
    ambiguous: int = 0  # rows without a digest whose id several records have
    unknown_classes: int = 0
    unlabeled: int = 0
    new: int = 0  # these three are among the matched
    changed: int = 0
    unchanged: int = 0
    presumed: int = 0
    unknown_names: dict[str, int] = field(default_factory=dict)
    unmatched_ids: list[str] = field(default_factory=list)  # a few


def import_outcomes(
    archive: Archive, outcomes: Outcomes, known: Collection[str], erased: Collection[bytes]
) -> Imported:
    """Nothing is kept of an `erased` id."""
    return archive.query(partial(_import, outcomes=outcomes, known=known, erased=erased))


def _import(query: Query, outcomes: Outcomes, known: Collection[str], erased: Collection[bytes]) -> Imported:
    views, done = Views(query, known), Imported()
    classes = views.classes
    for flag, name in (("--listed", outcomes.listed), ("--others", outcomes.others)):
        if name is not None and name not in classes:
            raise InputError(f"{flag} {quoted(name)} is not a known class. They are {quoted(', '.join(classes), 300)}.")
    _copy(outcomes, classes, query.scratch / "given.parquet", done)
    _compare(query, views, outcomes)
    kept = f"NOT {is_erased(query, 'id', erased)}" if erased else "true"
    ((done.matched, done.unmatched, done.ambiguous, done.new, done.changed),) = query.rows(
        """SELECT count() FILTER (records = 1), count() FILTER (records = 0), count() FILTER (records > 1),
                  count() FILTER (records = 1 AND before IS NULL),
                  count() FILTER (records = 1 AND is_news AND before <> code) FROM compared"""
    )
    done.unchanged = done.matched - done.new - done.changed
    done.unmatched_ids = [
        name for (name,) in query.rows("SELECT id FROM compared WHERE records = 0 ORDER BY id LIMIT 3")
    ]
    if outcomes.others is not None:
        _refuse_doubtful(outcomes, done)
    now = f"to_timestamp({time.time()})"
    rest = f"""NULL::VARCHAR AS reviewer, NULL::VARCHAR AS note, {now} AS labeled_at, {now} AS received_at,
               {query.value(outcomes.name)} AS file"""
    # Unmatched ones are kept too: their records may still be on their way.
    news = f"SELECT id, nullif(digest, 0) AS digest, label, '{IMPORT}' AS source, {rest}"
    query.store(
        "labels", today(), f"{news} FROM compared JOIN classes USING (code) WHERE is_news AND {kept} ORDER BY id"
    )
    if outcomes.others is not None:
        others = query.value(outcomes.others)
        presumed = f"""
            SELECT DISTINCT ON (record) id, digest, {others} AS label, '{PRESUMED}' AS source, {rest}
            FROM {views.labeled} ANTI JOIN compared USING (record)
            WHERE record IS NOT NULL AND {kept} AND epoch(time) <= {time.time() - 86_400 * outcomes.after_days}
                  AND (stamp IS NULL OR (label_source = '{PRESUMED}' AND label <> {others}))"""
        done.presumed = query.store("labels", today(), f"FROM ({presumed}) ORDER BY id")
    return done


def _copy(outcomes: Outcomes, classes: list[str], path: Path, done: Imported) -> None:
    """The usable rows, as ids, digests and the codes of their classes."""
    codes, unknown = {name: 2 + at for at, name in enumerate(classes)}, Counter[str]()
    with parquet.ParquetWriter(
        path, pa.schema({"id": pa.string(), "digest": pa.int64(), "code": pa.int32()})
    ) as writer:
        for part in outcomes.file.parts(_PART_ROWS):
            if outcomes.listed is None:
                column = part.require(outcomes.label_column, "Name it with --label-column, or use --listed.")
                labels = labels_in(part, column, classes).tolist()
            else:
                labels = [outcomes.listed] * len(part)
            coded = np.array([codes.get(name, 0) for name in labels], np.int32)
            strange = Counter(labels[row] for row in np.flatnonzero(coded == 0).tolist())
            named = Counter({name: count for name, count in strange.items() if not is_missing_number(name)})
            done.unknown_classes += named.total()
            done.unlabeled += strange.total() - named.total()
            unknown = Counter(dict((unknown + named).most_common(1_000)))
            columns = {"id": _ids(part, outcomes, coded), "digest": _digests(part), "code": coded}
            writer.write_table(pa.table(columns).filter(coded > 0))
    done.unknown_names = dict(unknown.most_common(_NAMES_LISTED))


def _ids(part: Part, outcomes: Outcomes, coded: np.ndarray) -> pa.Array:
    column = part.require(outcomes.id_column, "Name it with --id-column.")
    cells = part.columns[column]
    if cells.dtype.kind in "iu":
        return pa.array(cells).cast(pa.string())
    ids = [cell if type(cell) is str and cell.strip() else as_id(cell) for cell in cells.tolist()]
    if None in ids and len(lacking := np.flatnonzero(coded.astype(bool) & [name is None for name in ids])):
        raise InputError(f"{part.place(int(lacking[0]), column)}: a label has no id. Nothing was imported.")
    return pa.array(ids, pa.string())


def _digests(part: Part) -> Ints:
    cells = part.columns["digest"].tolist() if "digest" in part.columns else ()
    return np.fromiter(map(read_digest, cells), np.int64, len(part)) if cells else np.zeros(len(part), np.int64)


def _compare(query: Query, views: Views, outcomes: Outcomes) -> None:
    """Makes the table `compared`. An outcome is news unless the last import said the same."""
    given, name = f"read_parquet({query.value(str(query.scratch / 'given.parquet'))})", "id"
    in_file, in_history = (
        f"SELECT 1 FROM {rows} WHERE contains(id, '.0') AND regexp_matches(id, {_WITH_ZEROS}) LIMIT 1"
        for rows in (given, views.rows)
    )
    if query.rows(in_file) and not query.rows(in_history):  # an export has written 12 as 12.0
        name = f"regexp_replace(id, {_WITH_ZEROS}, '\\1')"
    latest = f"if(records = 1, if({source('stamp')} = '{IMPORT}', stamp, NULL), last)"
    query.rows(
        f"""CREATE TEMP TABLE given AS
            SELECT {name} AS id, digest, max(code) AS code, min(code) <> max(code) AS is_torn
            FROM {given} GROUP BY 1, 2;
            CREATE TEMP TABLE compared AS
            WITH found AS (
                SELECT id, 0 AS digest, min(record) AS record, 1 + (count(rival) > 0)::INT AS records
                FROM judged SEMI JOIN given USING (id) GROUP BY id
                UNION ALL SELECT id, digest, min(record), 1 FROM judged SEMI JOIN given USING (id, digest) GROUP BY ALL
            ), imported AS (SELECT id, digest, max(stamp) AS last FROM said WHERE source = '{IMPORT}' GROUP BY ALL)
            SELECT given.*, record, coalesce(records, 0) AS records, {code("stamp")} AS before,
                   code IS DISTINCT FROM {code(latest)} AS is_news
            FROM given LEFT JOIN found USING (id, digest) LEFT JOIN imported USING (id, digest)
            LEFT JOIN standing USING (record)"""
    )
    for (torn,) in query.rows("SELECT id FROM compared WHERE is_torn ORDER BY id LIMIT 1"):
        raise InputError(f"{outcomes.name} gives the id {quoted(torn)} two different classes. Nothing was imported.")


def _refuse_doubtful(outcomes: Outcomes, done: Imported) -> None:
    """A positive that was not understood would pass for a negative."""
    if done.unknown_classes or done.unlabeled:
        names = ", ".join(map(quoted, done.unknown_names))
        cause = f"a class that is not known ({names})" if names else "no label"
        raise InputError(f"Rows of {outcomes.name} have {cause}, so --others cannot be trusted. Nothing was imported.")
    if done.ambiguous:
        raise InputError(
            f"{done.ambiguous:,} ids of {outcomes.name} each belong to several records, so --others cannot be trusted. "
            "Add a column `digest`. Nothing was imported."
        )
    if not done.matched:
        raise InputError(
            f"No id of {outcomes.name} is in the history, so --others cannot be trusted. Nothing was imported."
        )
