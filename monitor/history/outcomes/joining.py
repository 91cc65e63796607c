"""Finding each outcome's record, and storing what is new."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial

from monitor.history.archive import Archive, Query, today
from monitor.history.outcomes import checks
from monitor.history.outcomes.file import Outcomes, copy_usable
from monitor.history.outcomes.undoing import import_id
from monitor.history.upkeep import is_erased
from monitor.history.views import Views, code, source
from monitor.labels.rule import IMPORT, PRESUMED

_WITH_ZEROS = "'^(-?[0-9]+)[.]0+$'"


@dataclass
class Imported:
    """The fields of `--json`. The first five add up to the file's rows, but for rows that repeat an id."""

    matched: int = 0
    unmatched: int = 0
    ambiguous: int = 0  # rows that could mean several records
    unknown_classes: int = 0
    unlabeled: int = 0
    new: int = 0  # these three are among the matched
    changed: int = 0
    unchanged: int = 0
    presumed: int = 0
    unknown_names: dict[str, int] = field(default_factory=dict)
    unmatched_ids: list[str] = field(default_factory=list)  # a few
    presumed_for: list[str] | None = None  # the predictions, if not all
    id: str | None = None  # for `outcomes undo`, if anything was written


def import_outcomes(
    archive: Archive, outcomes: Outcomes, known: Collection[str], erased: Collection[bytes], *, dry_run: bool = False
) -> Imported:
    """Nothing is written until all is checked, and nothing is kept of an `erased` id."""
    return archive.query(partial(_import, outcomes=outcomes, known=known, erased=erased, dry_run=dry_run))


def _import(
    query: Query, outcomes: Outcomes, known: Collection[str], erased: Collection[bytes], dry_run: bool
) -> Imported:
    views, done, now = Views(query, known), Imported(), round(time.time(), 3)
    checks.classes_are_known(outcomes, views.classes)
    left_out = copy_usable(outcomes, views.classes, query.scratch / "given.parquet")
    done.unlabeled, done.unknown_classes, done.unknown_names = left_out
    _compare(views, outcomes)
    ((done.matched, done.unmatched, done.ambiguous, done.new, done.changed),) = query.rows(
        """SELECT count() FILTER (records = 1), count() FILTER (records = 0), count() FILTER (records > 1),
                  count() FILTER (records = 1 AND before IS NULL),
                  count() FILTER (records = 1 AND is_news AND before <> code) FROM compared"""
    )
    done.unchanged = done.matched - done.new - done.changed
    done.unmatched_ids = [
        name for (name,) in query.rows("SELECT id FROM compared WHERE records = 0 ORDER BY id LIMIT 3")
    ]
    checks.ids_are_the_records(views, outcomes, done.matched, done.unmatched)
    kept = f"NOT {is_erased(query, 'id', erased)}" if erased else "true"
    moment = f"make_timestamptz({round(now * 1e6)})"
    rest = f"""NULL::VARCHAR AS reviewer, NULL::VARCHAR AS note, {moment} AS labeled_at, {moment} AS received_at,
               {query.value(outcomes.name)} AS file"""
    # An unmatched one is kept, as its record may be on its way. Not so one that only its time could have placed.
    placed = "(records = 1 OR digest <> 0)" if outcomes.time_column else "NOT is_torn"
    parts = [
        f"""SELECT id, nullif(digest, 0) AS digest, label, '{IMPORT}' AS source, {rest}
            FROM compared JOIN classes USING (code) WHERE is_news AND {placed} AND {kept}"""
    ]
    if outcomes.others is not None:
        checks.nothing_was_missed(outcomes, left_out, done.ambiguous)
        done.presumed_for, others = checks.predictions_with_outcomes(views, outcomes), query.value(outcomes.others)
        possible = f"list_contains({query.value(done.presumed_for)}, prediction)" if done.presumed_for else "true"
        query.rows(
            f"""CREATE TEMP TABLE presumed AS SELECT DISTINCT ON (record) id, digest
                FROM {views.labeled} ANTI JOIN compared USING (record)
                WHERE record IS NOT NULL AND NOT is_shadow AND {kept} AND {possible}
                      AND epoch(time) <= {now - 86_400 * outcomes.after_days}
                      AND (stamp IS NULL OR (label_source = '{PRESUMED}' AND label <> {others}))"""
        )
        ((done.presumed,),) = query.rows("SELECT count(*) FROM presumed")
        parts.append(f"SELECT id, digest, {others}, '{PRESUMED}', {rest} FROM presumed")
    if not dry_run and query.store("labels", today(), f"FROM ({' UNION ALL '.join(parts)}) ORDER BY id"):
        done.id = import_id(now)
    return done


def _compare(views: Views, outcomes: Outcomes) -> None:
    """Makes the table `compared`. An outcome is news unless the last import said the same."""
    query = views.query
    rows = f"read_parquet({query.value(str(query.scratch / 'given.parquet'))})"
    in_file, in_history = (
        f"SELECT 1 FROM {own} WHERE contains(id, '.0') AND regexp_matches(id, {_WITH_ZEROS}) LIMIT 1"
        for own in (rows, views.rows)
    )
    if query.rows(in_file) and not query.rows(in_history):  # an export has written 12 as 12.0
        rows = f"(SELECT * REPLACE (regexp_replace(id, {_WITH_ZEROS}, '\\1') AS id) FROM {rows})"
    rows = _placed_by_time(views, rows) if outcomes.time_column else f"(SELECT *, NULL::INT AS fits FROM {rows})"
    latest = f"if(records = 1, if({source('stamp')} = '{IMPORT}', stamp, NULL), last)"
    query.rows(
        f"""CREATE TEMP TABLE given AS
            SELECT id, digest, max(code) AS code, min(code) <> max(code) AS is_torn, fits FROM {rows}
            GROUP BY id, digest, fits;
            CREATE TEMP TABLE compared AS
            WITH found AS (
                SELECT id, 0 AS digest, min(record) AS record, 1 + (count(rival) > 0)::INT AS records
                FROM judged SEMI JOIN given USING (id) GROUP BY id
                UNION ALL SELECT id, digest, min(record), 1 FROM judged SEMI JOIN given USING (id, digest) GROUP BY ALL
            ), imported AS (SELECT id, digest, max(stamp) AS last FROM said WHERE source = '{IMPORT}' GROUP BY ALL)
            SELECT given.*, if(fits = 0, NULL, record) AS record, coalesce(fits, records, 0) AS records,
                   {code("stamp")} AS before, code IS DISTINCT FROM {code(latest)} AS is_news
            FROM given LEFT JOIN found USING (id, digest) LEFT JOIN imported USING (id, digest)
            LEFT JOIN standing USING (record)"""
    )
    checks.each_has_one_class(query, outcomes)


def _placed_by_time(views: Views, rows: str) -> str:
    """The rows with the digest of the record that their time means, or with how many it `fits` if that is not one.

    The time may be the record's own, to the second or to the day, or it may be later, as that of the outcome is.
    It means the record within a second of it, else within a minute, else within a day, and else one before it.
    """
    ((are_dates,),) = views.query.rows(f"SELECT coalesce(bool_and(time % 86400 = 0), false) FROM {rows}")
    near = "gap >= 0 AND gap < 86400 THEN 0" if are_dates else "abs(gap) <= 1 THEN 0 WHEN abs(gap) <= 60 THEN 1"
    return f"""(
        WITH own AS (SELECT DISTINCT ON (record) id, record, digest, first FROM {views.verdicts}
                     WHERE record IS NOT NULL),
        ranked AS (
            SELECT id, given.time, record, own.digest, first - given.time AS gap,
                   CASE WHEN {near} WHEN abs(gap) < 86400 THEN 2 WHEN gap < 0 THEN 3 END AS distance
            FROM (SELECT DISTINCT id, time FROM {rows} WHERE digest = 0) AS given JOIN own USING (id)
            WHERE distance IS NOT NULL
            QUALIFY distance = min(distance) OVER (PARTITION BY id, given.time)
        ), nearest AS (
            SELECT id, time, count(*) AS fits, min(digest) AS meant FROM ranked GROUP BY id, time, distance
            QUALIFY fits > 1 OR distance = min(distance) FILTER (fits = 1) OVER (PARTITION BY id, meant)
        )
        SELECT id, if(digest = 0 AND fits = 1, meant, digest) AS digest, code,
               if(digest = 0 AND fits IS DISTINCT FROM 1, least(coalesce(fits, 0), 2), NULL) AS fits
        FROM {rows} LEFT JOIN nearest USING (id, time))"""
