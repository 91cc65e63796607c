"""Each version of the model against the older one, from audits and from blocks with complete outcomes."""

import math
from collections.abc import Collection
from datetime import UTC, datetime

import numpy as np

from monitor.history.sample import pick
from monitor.history.views import Span, Views, seconds
from reference.core import as_name, as_names
from reference.stats import MOST_COMPARED, Comparison, Mistakes, Sample, compare_versions

_MOST_LABELS, _MOST_RECORDS = 500_000, 5_000_000
_RISKIER = 4.0  # standard errors
_PERIOD_SECONDS = 86_400


def comparisons(
    views: Views, span: Span, without: Collection[str | None] = (), mistakes: Mistakes | None = None
) -> tuple[list[Comparison], list[str]]:
    """With warnings."""
    query, seen = views.query, views.versions(span)[:MOST_COMPARED]
    versions = [one._replace(name=as_name(one.name)) for one in seen if as_name(one.name) not in without]
    if len(versions := list({one.name: one for one in versions[::-1]}.values())) < 2:
        return [], []
    # Before a second version came, there was nothing to compare.
    second = sorted(one.first_seen for one in versions)[1]
    since = datetime.fromtimestamp(second - second % _PERIOD_SECONDS, UTC)
    span = Span(max(since, span.since or since), span.until)
    ((records, labeled, has_costs, riskier),) = query.rows(
        f"""SELECT count(*), count(label), count(expected_cost) > 0,
                   corr(risk, (label IS NOT NULL)::INT) FILTER (audit) * sqrt(count() FILTER (audit))
                       BETWEEN {_RISKIER} AND 1e9
            FROM {views.labeled} WHERE decision <> 'invalid' AND {span.condition()}"""
    )
    # A power of two, so that the sample stays the same from one day to the next, and then only loses records.
    pick(views, span, 2 ** math.ceil(math.log2(max(1, labeled / _MOST_LABELS, records / _MOST_RECORDS))))
    found = query.table(
        f"""SELECT DISTINCT ON (record, model_version) (record >> 1)::BIGINT AS record, model_version AS version,
                   epoch(time) AS time, {seconds("stamp")} AS labeled_at, label <> prediction AS wrong, is_outcome,
                   if(map_contains(costs, label), costs[label], 1.0) AS cost,
                   if(list_count(map_values(costs)) = cardinality(costs),
                      greatest(1.0, list_max(map_values(costs))), NULL) AS stake
            FROM {views.rows} JOIN picked USING (filename, file_row_number)
            WHERE label IS NOT NULL AND prediction IS NOT NULL AND (is_complete OR audit AND {not riskier})
            ORDER BY time"""
    )
    columns = {name: found[name].to_numpy() for name in found.column_names}
    wrong, named = np.asarray(columns.pop("wrong"), bool), {"version": as_names(columns["version"])}
    labeled_sample = Sample.of(np.ones(len(wrong), bool), wrong, **columns | named)
    warning = "The audits that have a label are riskier than the others, so they are left out of the comparison."
    mistakes = mistakes and mistakes.in_share(1 - labeled_sample.is_outcome.sum() / max(1, len(wrong)))
    return compare_versions(versions, labeled_sample, priced=has_costs, mistakes=mistakes), [warning] * bool(riskier)
