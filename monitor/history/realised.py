"""What the outcomes in the history come to, for the curator's metrics and its refreshes."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date
from functools import partial
from typing import NamedTuple

import msgspec

from monitor.history.archive import Archive, Query
from monitor.history.sample import Sampled, sample
from monitor.history.views import Span, Views

_DAYS, _COMPLETE = 7, 0.99


class Window(msgspec.Struct):
    """The days whose outcomes speak best for the traffic."""

    days: list[date] = []
    records: int = 0
    labeled: int = 0
    signature: int = 0  # which changes with any of their labels


class Realised(NamedTuple):
    cells: list[tuple[date, str, str, str, int]]  # the day, the prediction, the label, the decision, and how many
    window: Window


def realised(archive: Archive, known: Collection[str], most: int) -> Realised:
    """`most` is how many labeled records a refresh can use."""

    def work(query: Query) -> list[tuple[date, str, str | None, str, int, int]]:
        views = Views(query)
        views.name_classes(known)
        return query.rows(
            f"""SELECT time::DATE, prediction, label, decision, count(*), bit_xor(hash(id, label))
                FROM {views.labeled()} WHERE decision <> 'invalid' GROUP BY ALL"""
        )

    days, cells = defaultdict[date, Window](Window), []
    for day, prediction, label, decision, count, signature in archive.query(work):
        days[day].records += count
        if label is not None:
            days[day].labeled += count
            days[day].signature ^= signature
            cells.append((day, prediction, label, decision, count))
    return Realised(cells, _window(days, most))


def _window(days: dict[date, Window], most: int) -> Window:
    """The newest complete days, and the day after them, which may be complete in part. Or else the best labeled."""
    complete = sorted((day for day, own in days.items() if own.labeled >= _COMPLETE * own.records), reverse=True)
    following = sorted(day for day in days if complete and day > complete[0])[:1]
    best = sorted(days, key=lambda day: (days[day].labeled / days[day].records, day), reverse=True)[:_DAYS]
    window = Window()
    for day in following + complete or best:
        if len(window.days) < _DAYS or window.labeled < most:
            own = days[day]
            totals = window.records + own.records, window.labeled + own.labeled, window.signature ^ own.signature
            window = Window([*window.days, day], *totals)
    return window


def labeled_in(archive: Archive, window: Window, known: Collection[str], most: int) -> Sequence[Sampled]:
    return archive.query(partial(_labeled_in, window=window, known=known, most=most)) if window.labeled else []


def _labeled_in(query: Query, window: Window, known: Collection[str], most: int) -> list[Sampled]:
    views = Views(query, [part for part in query.archive.parts("verdicts") if part.day in window.days])
    views.name_classes(known)
    return list(sample(views, Span(), window.records, window.labeled, most))
