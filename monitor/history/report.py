"""`report`: the history, summed up by SQL."""

from collections import Counter
from collections.abc import Collection
from datetime import UTC, datetime
from functools import partial
from typing import Any, cast

import numpy as np

from monitor.history.archive import Archive, Query
from monitor.history.canary import comparisons
from monitor.history.incidents import read_changes
from monitor.history.sample import sample
from monitor.history.views import Span, Views
from monitor.snapshots.changes import Expectation
from monitor.snapshots.store import Bulletin
from reference.core import Cells, Floats, InputError, as_category, as_names, objects, quoted
from reference.offline import (
    GRADES_IN_A_NAT,
    LEAST_DOUBT,
    OTHER_VALUES,
    Counts,
    Grades,
    Report,
    Slices,
    find_slices,
    make_report,
)
from reference.stats import MOSTLY_OUTCOMES, Headline, Interval, best_headline

_DAY = 86_400
_NAMED_WIDTHS = {"day": _DAY, "week": 7 * _DAY}
_WIDTHS, _MOST_PERIODS = (5, 60, 300, 900, 3_600, 21_600, _DAY, 7 * _DAY, 28 * _DAY, 364 * _DAY), 100
_MONDAY = 4 * _DAY
_VALUES, _SEARCHED_ROWS, _SEARCHED_BYTES, _SEARCHED_COLUMNS = 50, 100_000, 60_000_000, 300
_SUMS = ("records", "drifting", "risk", "cost", "unpriced")


def report(
    archive: Archive,
    known: Collection[str],
    span: Span,
    by: str | None,
    meant: Collection[Expectation] = (),
    live: Bulletin | None = None,
) -> Report:
    return archive.query(partial(_report, known=known, span=span, by=by, meant=meant, live=live or Bulletin()))


def _report(
    query: Query, known: Collection[str], span: Span, by: str | None, meant: Collection[Expectation], live: Bulletin
) -> Report:
    views = Views(query, known, span)
    ((first, last, snapshot, judges, watched, has_costs),) = query.rows(
        f"""SELECT epoch(min(time)), epoch(max(time)), arg_max(snapshot, scored_at), arg_max(judges, scored_at),
                   avg(watched::INT), count(expected_cost) > 0 FROM {views.rows} WHERE {span.condition()}"""
    )
    fitting = (width for width in _WIDTHS if (last or 0) - (first or 0) < width * _MOST_PERIODS)
    width, column = _NAMED_WIDTHS.get(by or "") or next(fitting, _WIDTHS[-1]), None if by in _NAMED_WIDTHS else by
    value = "NULL::VARCHAR" if column is None else column if column == "model_version" else views.member(column)
    period = f"floor((epoch(time) - {_MONDAY}) / {width}) * {width} + {_MONDAY}"
    query.rows(
        f"""CREATE TEMP TABLE sums AS
            SELECT {period} AS period, {value} AS value, is_shadow,
                   decision, prediction, label, count(*) AS records, count() FILTER (drifting) AS drifting,
                   coalesce(fsum(risk), 0) AS risk, coalesce(fsum(cost) FILTER (label <> prediction), 0) AS cost,
                   count() FILTER (label <> prediction AND cost IS NULL) AS unpriced,
                   count() FILTER (is_unknown) AS unknown, count() FILTER (label_source = 'presumed') AS presumed,
                   count() FILTER (label_source = 'topic') AS read
            FROM (SELECT *, {"if(map_contains(costs, label), costs[label], 1.0)" if has_costs else "1.0"} AS cost
                  FROM {views.labeled} WHERE {span.condition()})
            GROUP BY ALL"""
    )
    ((records, labeled, unknown, presumed, valued),) = query.rows(
        """SELECT coalesce(sum(records), 0), coalesce(sum(records) FILTER (label IS NOT NULL), 0),
                  coalesce(sum(unknown), 0), coalesce(sum(presumed), 0), count(value) FROM sums WHERE NOT is_shadow"""
    )
    if column and column != "model_version" and records and not valued:
        raise InputError(f"No record of that period has {quoted(column)} in its features or context. Check --by.")
    ambiguous = views.ambiguous()
    warnings = [f"{unknown:,} labels misspell a class, and count as missing."] * bool(unknown)
    warnings += [f"{ambiguous:,} labels are not used, since several records have their id."] * bool(ambiguous)
    warnings += [f"Columns were watched in only {watched:.0%} of the records."] if watched and watched < 1 else []
    common = (
        f"SELECT value FROM sums WHERE value IS NOT NULL GROUP BY value ORDER BY -sum(records), value LIMIT {_VALUES}"
    )
    listed = f"if(value IS NULL OR value IN ({common}), value, {query.value(OTHER_VALUES)})"
    compared, doubts = comparisons(views, span, (), live.mistakes) if column == "model_version" else (None, [])
    incidents, changes = read_changes(views, span, datetime.fromtimestamp(last, UTC), meant) if watched else (None, [])
    found = make_report(
        _counts(query, "period"),
        width,
        by=(column, _counts(query, listed, shadows=column == "model_version")) if column else None,
        grades=_grades(views, span, period, labeled),
        snapshot=snapshot or "",
        judges=judges or "model",
        incidents=incidents,
        changes=changes,
        unknown_labels=unknown,
        presumed_labels=presumed,
        has_costs=has_costs,
        slices=_slices(views, span, records, labeled) if labeled else None,
        warnings=warnings + doubts,
    )
    audited = live.headline if live.headline and _reaches(span, live.headline.until) else None
    headline = best_headline(audited, _realised(query, found, last))
    return found.model_copy(update={"comparisons": compared, "headline": headline})


def _reaches(span: Span, moment: datetime) -> bool:
    return not (span.since and moment < span.since) and not (span.until and moment >= span.until)


def _realised(query: Query, found: Report, last: float | None) -> Headline | None:
    known = found.complete
    if not (known and last and known.error is not None and known.error_interval) or found.known_for:
        return None
    start, end = (cast(datetime, moment).timestamp() for moment in (known.start, known.end))
    ((read,),) = query.rows(f"SELECT sum(read) FROM sums WHERE period >= {start} AND period < {end} AND NOT is_shadow")
    return Headline(
        error=Interval(known.error_interval[0], known.error, known.error_interval[1]),
        rests_on="outcomes" if read <= (1 - MOSTLY_OUTCOMES) * known.labeled else "readings",
        until=datetime.fromtimestamp(min(end, last), UTC),
    )


def _counts(query: Query, key: str, *, shadows: bool = False) -> Counts:
    """What a shadow predicted was not served, so it counts only for its own version."""
    sums = ", ".join(f"sum({name})::DOUBLE AS {name}" for name in _SUMS)
    found = query.table(
        f"""SELECT {key} AS key, decision, prediction, label, {sums} FROM sums WHERE {shadows} OR NOT is_shadow
            GROUP BY 1, 2, 3, 4"""
    )
    return Counts(**{name: found[name].to_numpy() for name in found.column_names})


def _grades(views: Views, span: Span, period: str, labeled: int) -> Grades:
    odds = f"ln((confidence + {LEAST_DOUBT}) / (1 - confidence + {LEAST_DOUBT}))"
    found = views.query.table(
        f"""SELECT {period} AS period, round({GRADES_IN_A_NAT} * {odds}) AS grade, count(*) AS records,
                   count() FILTER (label <> prediction) AS errors
            FROM {views.labeled} WHERE {span.condition()} AND decision <> 'invalid' AND NOT is_shadow
                 AND {labeled > 0} GROUP BY ALL"""
    )
    return Grades(*(column.to_numpy() for column in found.columns))


def _slices(views: Views, span: Span, records: int, labeled: int) -> Slices | None:
    """Only complete blocks are searched: reviewers label the risky records, so theirs would mislead."""
    sizes = f"SELECT strlen(features) + coalesce(strlen(context), 0) AS size FROM {views.rows} LIMIT 100"
    ((size,),) = views.query.rows(f"SELECT avg(size) FROM ({sizes})")
    values, wrong = [], []
    for row in sample(views, span, records, labeled, max(1_000, min(_SEARCHED_ROWS, int(_SEARCHED_BYTES / size)))):
        if row.is_complete and row.label is not None and not row.is_shadow:
            record = row.record()
            context = record.context if isinstance(record.context, dict) else {}
            values.append({f"context.{key}": value for key, value in context.items()} | dict(record.features))
            values[-1] |= {"model_version": row.model_version} if row.model_version else {}
            wrong.append(row.label != row.prediction)
    if not wrong:
        return None
    names = Counter(name for own in values for name in own).most_common(_SEARCHED_COLUMNS)
    columns = {name: _column([own.get(name) for own in values]) for name, _ in names}
    return find_slices({name: cells for name, cells in columns.items() if cells is not None}, np.array(wrong))


def _column(cells: list[Any]) -> Floats | Cells | None:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {int, float}:
        return np.array([cell if cell is not None and abs(cell) < 1e300 else np.nan for cell in cells], float)
    return None if kinds & {list, dict} else as_names(objects(cells), as_category)
