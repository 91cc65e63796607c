"""What the outcomes in the history come to, for the curator's metrics and its refreshes."""

from collections import Counter, defaultdict
from datetime import date
from typing import NamedTuple

import msgspec

from monitor.history.sample import Sampled, sample
from monitor.history.views import Span, Views
from reference.stats import without_outcomes

_DAYS, _COMPLETE = 7, 0.99


class Window(msgspec.Struct):
    """The days whose outcomes speak best for the traffic."""

    days: list[date] = []
    records: int = 0
    labeled: int = 0
    signature: int = 0  # which changes with any of their labels

    @property
    def span(self) -> Span:
        return Span(days=frozenset(self.days))


class Realised(NamedTuple):
    cells: list[tuple[date, str, str, str, int]]  # the day, the prediction, the label, the decision, and how many
    window: Window


def realised(views: Views, most: int) -> Realised:
    """`most` is how many labeled records a refresh can use."""
    found = views.query.rows(
        f"""SELECT time::DATE, prediction, label, decision, count(*), bit_xor(hash(record, label))
            FROM {views.labeled} WHERE decision <> 'invalid' AND NOT is_shadow GROUP BY ALL"""
    )
    days, cells = defaultdict[date, Window](Window), []
    for day, prediction, label, decision, count, signature in found:
        days[day].records += count
        if label is not None:
            days[day].labeled += count
            days[day].signature ^= signature
            cells.append((day, prediction, label, decision, count))
    window, records, labeled = _window(days, most), Counter[str](), Counter[str]()
    for day, prediction, label, decision, count, _ in found:
        if day in window.days and decision != "review":
            records[prediction] += count
            labeled[prediction] += count * (label is not None)
    # A fit on one side's outcomes alone would judge the other side worse than before.
    return Realised(cells, Window() if without_outcomes(records, labeled) else window)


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


def labeled_in(views: Views, window: Window, most: int) -> list[Sampled]:
    return list(sample(views, window.span, window.records, window.labeled, most)) if window.labeled else []
