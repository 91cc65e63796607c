"""The small charts of the status page, as numbers. Its template draws them."""

import math
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple, cast

from monitor.metrics import bucket_names, reference_shares
from monitor.snapshots.workers import HOURS_KEPT, MINUTES_KEPT, Slot
from monitor.web.condition import Overview
from reference.serving import Snapshot


class Period(NamedTuple):
    name: str
    minutes: int
    step: int  # minutes for a bar
    step_name: str


PERIODS = {
    "hours": Period("3 hours", MINUTES_KEPT, 3, "3 minutes"),
    "day": Period("24 hours", 1_440, 60, "hour"),
    "week": Period("7 days", 60 * HOURS_KEPT, 180, "3 hours"),
}
_MEANINGS = {
    "risk": "chance of an error",
    "kdn": "mixed neighbours",
    "n2": "another class near",
    "cld": "unsure naive Bayes",
    "dcp": "a mixed tree leaf",
    "td_pruned": "depth, pruned tree",
    "td_unpruned": "depth, whole tree",
    "svm_margin": "far from a border",
    "rmd": "far from the class",
}


class Chart(NamedTuple):
    title: str
    note: str
    heights: list[float | None]  # from 0 to 1; None where nothing is known
    outline: Sequence[float] = ()  # the reference's


class Charts(NamedTuple):
    start: float
    over_time: list[Chart]
    incidents: list[tuple[float, float]]  # where each starts and how wide it is, in bars
    distributions: list[Chart]


def charts(overview: Overview, period: Period, snapshot: Snapshot | None, now: float) -> Charts:
    count, width = period.minutes // period.step, 60 * period.step
    first, (slots, unit) = (
        now // width - count + 1,
        (overview.minutes, 60) if period.step < 60 else (overview.hours, 3_600),
    )
    bars = [Slot() for _ in range(count)]
    for at, slot in slots.items():
        if 0 <= (place := int(at * unit // width - first)) < count:
            bars[place] += Slot(slot.records, slot.invalid, slot.doubted, slot.risk)

    def share_chart(title: str, part: Callable[[Slot], float], whole: Callable[[Slot], int]) -> Chart:
        return _chart(title, [part(one) / whole(one) if whole(one) else None for one in bars], "{:.1%}")

    def place_of(moment: object) -> float:
        return min(max(0, (cast(datetime, moment).timestamp() if moment else now) / width - first), count)

    over_time = [
        _chart(f"Records, each {period.step_name}", [one.records or None for one in bars], "{:,.0f}"),
        share_chart("Not accepted", lambda one: one.doubted + one.invalid, lambda one: one.records),
        share_chart("Estimated error", lambda one: one.risk, lambda one: one.records - one.invalid),
    ]
    spans = [(place_of(one.start), place_of(one.end)) for one in overview.incidents]
    seen = sum((slot for at, slot in overview.hours.items() if at >= first * width // 3_600), Slot())
    shaded = [(min(start, count - 0.5), max(0.5, end - start)) for start, end in spans if end > 0]
    return Charts(first * width, over_time, shaded, _distributions(seen, snapshot))


def _chart(title: str, values: Sequence[float | None], form: str) -> Chart:
    known = [one for one in values if one is not None]
    note = f"latest {form.format(known[-1])}, highest {form.format(max(known))}" if known else "no records"
    return Chart(title, note, [one and one / max(known) for one in values])


def _distributions(seen: Slot, snapshot: Snapshot | None) -> list[Chart]:
    usual, found = reference_shares(snapshot.baseline.quantiles) if snapshot else {}, []
    for name, meaning in _MEANINGS.items():
        if len(counts := seen.histograms.get(name, [])) == len(bucket_names(name)) and (total := sum(counts)):
            # Roots, or the few hard records would not show beside the many easy ones.
            own, other = [math.sqrt(one / total) for one in counts], [math.sqrt(one) for one in usual.get(name, ())]
            top = max(*own, *other)
            found.append(Chart(name, meaning, [one / top for one in own], [one / top for one in other]))
    return found
