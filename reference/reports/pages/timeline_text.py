"""A timeline's conclusion and tables, as text that both the terminal and the page show."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from reference.core.errors import quoted
from reference.reports.breakdowns import Breakdown, ComparedPeriod, Moment
from reference.reports.figures import FEWEST_LABELS, Compared, Figures
from reference.reports.pages.canary import about_canary
from reference.reports.pages.slices import about_slices
from reference.reports.pages.tables import Grid
from reference.reports.timeline import Incident, Report, Timeline

NOT_KNOWN = "not known"
_TOLERATED_GAP = 0.01  # between the estimate and the true error's interval
_FEWEST_WATCHED = 300  # records; in fewer, a fault in a fifth of the traffic may go unseen
_FEWEST_MORE = 3  # errors, for a lead over the model's confidence to count
_UNITS = (("week", 604_800), ("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1))


class Conclusion(NamedTuple):
    paragraphs: list[str]
    tone: str  # "clear" only if all is known and nothing is amiss


def share(value: float | None) -> str:
    """
    >>> share(None), share(0.0), share(0.0001), share(0.125)
    ('not known', '0.0%', '<0.1%', '12.5%')
    """
    return NOT_KNOWN if value is None else "<0.1%" if 0 < value < 0.0005 else f"{value:.1%}"


def timeline_conclusion(found: Timeline) -> Conclusion:
    overall = found.overall
    if not overall.valid:
        cause = f"none of the {overall.records:,} records is valid" if overall.records else "there is no record"
        return Conclusion([f"Nothing is known, since {cause}."], "bad")
    columns = [_about_incidents(found)]
    if overall.drifting:
        columns.append(
            f"Of the traffic, {share(overall.drifting / overall.valid)} had drifted away from the reference. "
            "There, the estimate may be far off."
        )
    went = "went" if found.happened else "would have gone"
    left = f", with no room for another {share(overall.unreviewed / overall.valid)} that were doubtful"
    figures = (
        f"Of {overall.valid:,} {'valid ' * bool(overall.invalid)}records, {share(overall.review_rate)} {went} "
        f"to review{left * bool(overall.unreviewed)}. "
        f"The {found.judges}'s estimated error is {share(overall.estimated_error)}. {_about_truth(found)}"
    )
    is_too_low = _is_estimate_too_low(_labeled_part(found) or overall)
    slices = found.slices if isinstance(found, Report) else None
    doubts = (not is_watched(found), overall.error is None, overall.drifting, found.warnings, slices and slices.found)
    comparisons = (found.comparisons if isinstance(found, Report) else None) or []
    results = {one.verdict for one in comparisons}
    is_bad = found.incidents or is_too_low or "worse" in results
    tone = "bad" if is_bad else "unclear" if any(doubts) or "too early" in results else "clear"
    paragraphs = [" ".join(columns), figures + " The estimate is too low." * is_too_low + _about_presumed(found)]
    paragraphs += _about_confidence(_labeled_part(found) or overall)
    paragraphs[:0] = map(about_canary, comparisons[::-1])
    if isinstance(found, Report) and found.headline:
        paragraphs.insert(0, found.headline.sentence(datetime.now(UTC)))
    if found.happened and (going_on := _costliest([one for one in found.incidents or () if one.end is None])):
        more = f" Another {len(going_on) - 1:,} have not ended either." * (len(going_on) > 1)
        paragraphs.insert(0, f"Still going on: {_story(going_on[0])}{more}")
    return Conclusion(paragraphs + ([about_slices(slices)] if slices else []), tone)


def _about_incidents(found: Timeline) -> str:
    overall = found.overall
    if found.incidents is None and found.happened:
        return "Whether a column broke is not known: no record of incidents is at hand."
    if found.incidents is None:
        return "Whether a column broke is not known: this snapshot has no column watch. Fit it again to get one."
    if found.incidents:
        count = len(found.incidents)
        if found.happened and _costliest(found.incidents)[0].end is None:  # whose story comes first
            return "No other incident was found." if count == 1 else f"{count:,} incidents were found in all."
        opening = "One incident was found:" if count == 1 else f"{count:,} incidents were found. The costliest:"
        return f"{opening} {_story(_costliest(found.incidents)[0])}"
    if not is_watched(found):
        return f"Whether a column broke is not known: {overall.valid:,} records are too few to tell."
    if overall.invalid:
        return f"No broken column was found in the valid records, but {overall.invalid:,} others are invalid."
    if found.changes:
        return f"No incident was found. {len(found.changes):,} other changes were noticed, with no harm shown."
    return "No broken column was found."


def is_watched(found: Timeline) -> bool:
    """Whether the number of incidents says anything."""
    return bool(found.incidents) or (found.incidents is not None and found.overall.valid >= _FEWEST_WATCHED)


def _story(incident: Incident) -> str:
    until = "until the end" if incident.end is None else f"to {when(incident.end, 'row ')}"
    story = (
        f"{incident.description} in {share(incident.share)} of records from {when(incident.start, 'row ')} {until}"
        f"{'' if isinstance(incident.start, int) else ' (UTC)'}."
    )
    if incident.kind == "invalid":
        return f"{story} Those records got no verdict."
    if incident.extra_error is None or incident.extra_errors is None:
        return f"{story} What it added is not known."
    cost = "" if incident.extra_cost is None else f", at a cost of {_cost(incident)}"
    points = 100 * incident.extra_error
    return f"{story} It added about {points:z.1f} points of error, or {_errors(incident, ' errors')}{cost}."


def _errors(incident: Incident, unit: str = "") -> str:
    if incident.extra_errors is None:
        return NOT_KNOWN
    ends = " ({:z,.0f} to {:z,.0f})".format(*incident.extra_errors_range) if incident.extra_errors_range else ""
    return f"{incident.extra_errors:z,.0f}{unit}{ends}"


def _cost(incident: Incident) -> str:
    ends = " ({} to {})".format(*map(amount, incident.extra_cost_range)) if incident.extra_cost_range else ""
    return amount(incident.extra_cost) + ends


def _labeled_part(found: Timeline) -> ComparedPeriod | None:
    """The periods that are completely labeled, if the whole is not."""
    return found.complete if isinstance(found, Report) and found.overall.error is None else None


def _about_presumed(found: Timeline) -> str:
    if not isinstance(found, Report) or not found.presumed_labels:
        return ""
    return f" Of the labels, {found.presumed_labels:,} are presumed negative, since no outcome listed them in time."


def _about_truth(found: Timeline) -> str:
    overall, part = found.overall, _labeled_part(found)
    known, did = part or overall, "caught" if found.happened else "would have caught"
    caught = f", and review {did} {share(known.errors_caught)} of the errors" * bool(known.errors)
    if isinstance(found, Report) and found.known_for and (some := found.complete):
        return (
            f"Outcomes exist only for the records predicted {', '.join(map(quoted, found.known_for[:5]))}. In "
            f"{some.valid:,} of those, from {when(some.start)} until {when(some.end)} (UTC), the true error is "
            f"{share(some.error)}. For the other predictions it is not known, and neither is any recall."
        )
    if part:
        return (
            f"Labels are complete from {when(part.start)} until {when(part.end)} (UTC). In those {part.valid:,} "
            f"records the true error is {share(part.error)}, against an estimate of {share(part.estimated_error)}"
            f"{caught}. For the other {overall.valid - part.valid:,} together, it is not known."
        )
    if overall.error is not None:
        by_readings = isinstance(found, Report) and found.headline and found.headline.rests_on != "outcomes"
        opening = "By the labels as they stand, the" if by_readings else "The true"
        return f"{opening} error is {share(overall.error)}{caught}."
    if not overall.labeled:
        return "The true error is not known, since no record has a usable label."
    if overall.labeled_error is None:
        return f"The true error is not known: it takes {FEWEST_LABELS} labels, and there are {overall.labeled}."
    return (
        f"The true error is not known, since only {overall.labeled:,} records have a usable label. "
        f"Of those, {share(overall.labeled_error)} are wrong, which need not hold for the rest."
    )


def _about_confidence(known: Compared) -> list[str]:
    ours, theirs = known.errors_caught, known.errors_caught_by_confidence
    if ours is None or theirs is None:
        return []
    beside = f"With as many reviews, a threshold on the model's confidence would have caught {share(theirs)}."
    # Most errors are caught by both or by neither, so the counts differ by chance far less than two draws would.
    if (more := (ours - theirs) * known.errors) > max(_FEWEST_MORE, (theirs * known.errors) ** 0.5):
        return [f"{beside} The monitor caught {more:,.0f} errors more."]
    return [f"{beside} In finding errors, the monitor adds nothing to that here."]


def _is_estimate_too_low(figures: Figures) -> bool:
    if figures.error_interval is None or figures.estimated_error is None:
        return False
    return figures.estimated_error < figures.error_interval[0] - _TOLERATED_GAP


def change_tables(
    incidents: Sequence[Incident], others: Sequence[Incident], most: int, *, with_ids: bool = False
) -> list[Grid]:
    """One for each of the two that is not empty."""
    both = ("Incidents", incidents), ("Changes that showed no harm, or are meant", others)
    return [_change_table(title, own, most, with_ids, tell=own is incidents) for title, own in both if own]


def _change_table(title: str, changes: Sequence[Incident], most: int, with_ids: bool, *, tell: bool) -> Grid:
    shown = sorted(sorted(_costliest(changes), key=lambda own: own.end is not None)[:most], key=lambda own: own.start)
    columns = {"id": [own.id for own in shown]} if with_ids else {}
    columns |= {
        "column": [", ".join(own.columns) or "(all)" for own in shown],
        "kind": [own.kind.replace("_", " ") for own in shown],
        "start": [when(own.start) for own in shown],
        "end": ["not ended" if own.end is None else when(own.end) for own in shown],
        "share": [share(own.share) for own in shown],
        "extra errors": [_errors(own) for own in shown],
    }
    if any(own.extra_cost is not None for own in shown):
        columns["cost"] = [_cost(own) for own in shown]
    if len({own.model_version for own in shown}) > 1:
        columns["version"] = [own.model_version or "" for own in shown]
    if any(own.expected_by for own in shown):
        columns["expected by"] = [own.expected_by or "" for own in shown]
    how = (
        "estimated, and checked by labels"
        if any(own.priced_by == "labels" for own in shown)
        else "estimated without labels"
    )
    cut = f" These are the {most} open or costliest of {len(changes):,}; --json lists all." * (len(changes) > most)
    note = f"The share is of the records from start to end. What it added is {how}.{cut}"
    stories = [_story(own) for own in shown if tell and len(changes) > 1]
    return Grid(title, list(columns), list(zip(*columns.values(), strict=True)), note, stories)


def group_table(by: Breakdown, most: int | None = None) -> Grid:
    rows: list[tuple[str, Figures]] = [(own.value or "(missing)", own) for own in by.groups[:most]]
    is_cut = len(rows) < len(by.groups)
    if by.others and not is_cut:
        rows.append(("(all other values)", by.others))
    note = f"These are the {most} most frequent values; --html and --json have more." * is_cut
    return _figures_table(f"By {quoted(by.column)}", "value", rows, note)


def period_table(found: Timeline) -> Grid:
    def start(at: Moment) -> str:
        if isinstance(at, int) or 60 <= found.period_width < 86_400:
            return when(at)
        return f"{at:%Y-%m-%d %H:%M:%S}" if found.period_width < 60 else f"{at:%Y-%m-%d}"

    rows = [(start(own.start), own) for own in found.periods]
    return _figures_table(
        f"Each period of {period_name(found)}", "from row" if found.axis == "row" else "from (UTC)", rows
    )


def period_name(found: Timeline) -> str:
    width = found.period_width
    unit, size = ("row", 1) if found.axis == "row" else next(unit for unit in _UNITS if width % unit[1] == 0)
    return f"{width // size:,} {unit}{'s' * (width > size)}"


def _figures_table(title: str, key: str, rows: Sequence[tuple[str, Figures]], note: str = "") -> Grid:
    """Columns that would say the same in every row are left out, so that it fits a phone."""
    figures = [own for _, own in rows]
    columns = {key: [name for name, _ in rows], "records": [f"{own.records:,}" for own in figures]}
    if any(own.invalid for own in figures):
        columns["invalid"] = [f"{own.invalid:,}" for own in figures]
    columns["reviewed"] = [share(own.review_rate) for own in figures]
    columns["estimated error"] = [share(own.estimated_error) for own in figures]
    if 0 < sum(own.labeled for own in figures) < sum(own.valid for own in figures):
        columns["labeled"] = [f"{own.labeled:,}" for own in figures]
    columns["true error"] = [share(own.error) for own in figures]
    if any(own.accepted_error is not None for own in figures):
        columns["error among accepted"] = [share(own.accepted_error) for own in figures]
    return Grid(title, list(columns), list(zip(*columns.values(), strict=True)), note)


def _costliest(incidents: Sequence[Incident]) -> list[Incident]:
    return sorted(incidents, key=lambda own: (-(own.extra_cost or 0), -(own.extra_errors or 0)))


def when(at: Moment, before_row: str = "") -> str:
    return f"{before_row}{at:,}" if isinstance(at, int) else f"{at:%Y-%m-%d %H:%M}"


def amount(cost: float | None) -> str:
    if cost is None:
        return NOT_KNOWN
    return f"{cost:,.0f}" if 100 <= abs(cost) < 1e15 else f"{cost:.3g}"
