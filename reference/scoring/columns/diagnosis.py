"""Is an excess a fault, and of which kind? Drift moves values smoothly. A fault piles them up, or makes them leap."""

from typing import Literal

import numpy as np

from reference.core.arrays import Floats
from reference.scoring.columns.baseline import BEYOND, FAR, MODEST, SMALL, TINY, USUAL, ColumnBaseline
from reference.scoring.columns.cells import MISSING
from reference.scoring.columns.rules import Equals, NearZero, Outside, Rule, Swapped, Unknown

Kind = Literal["missing", "zero", "stuck", "unit", "offset", "swapped", "renamed", "unknown_value"]


def diagnose(rule: Rule, cells: Floats, baseline: ColumnBaseline) -> tuple[Kind, Rule] | None:
    """The kind, and the rule that fits it best. None if it looks like drift."""
    column, hit = rule.column, cells[:, rule.hits(cells)]
    if isinstance(rule, Equals) and rule.value == MISSING:
        return "missing", rule
    if swap := _swap(column, hit, baseline):
        return "swapped", swap
    if isinstance(rule, Unknown):
        return category_kind(rule, cells, baseline), rule
    values, counts = np.unique(hit[column], return_counts=True)
    if counts.max() >= 0.8 * counts.sum():
        spike = Equals(column, float(values[counts.argmax()]))
        return ("zero" if spike.value == 0 else "stuck", spike) if _is_spike(spike, cells, baseline) else None
    if not _is_leap(rule, cells, baseline):
        return None
    normal = baseline.values[column]
    spreads = [np.subtract(*np.quantile(own, [0.9, 0.1])) for own in (hit[column], normal[normal < MISSING])]
    return "offset" if isinstance(rule, Outside) and spreads[0] <= 2 * spreads[1] else "unit", rule


def category_kind(rule: Rule, cells: Floats, baseline: ColumnBaseline) -> Kind:
    """A new value that takes from all categories alike is just unknown. If it takes from one, that was renamed."""
    hits, own = rule.hits(cells), cells[rule.column]
    if not hits.any() or np.unique(own[hits], return_counts=True)[1].max() < 0.8 * hits.sum():
        return "renamed"
    names, normal = np.unique(baseline.values[rule.column], return_counts=True)
    commonest = np.argsort(-normal)[:100]
    shares, seen, lost = normal[commonest] / normal.sum(), (own[:, None] == names[commonest]).sum(axis=0), hits.mean()
    # The log-likelihood of each category having lost those records alone, less that of all having lost in proportion.
    gains = seen * np.log(np.maximum(1 - lost / shares, 0.02)) - (~hits).sum() * np.log(max(1 - lost, 1e-9))
    return "renamed" if (gains[shares > lost / 2] > 2).any() else "unknown_value"


def _is_spike(rule: Equals, cells: Floats, baseline: ColumnBaseline) -> bool:
    """A value that was rare, or one that has grown while the others kept their proportions."""
    own, normal = cells[rule.column], baseline.values[rule.column]
    share, usual = np.mean(own == rule.value), np.mean(normal == rule.value)
    is_category = baseline.categories[rule.column]
    if share >= 0.98:
        return True
    rest, normal_rest = np.sort(own[own != rule.value]), normal[normal != rule.value]
    if share >= 10 * usual and not is_category:  # a count that drifts takes the values next to it along
        beside = [*rest[rest < rule.value][-1:], *rest[rest > rule.value][:1]]
        return all(share - usual > 3 * (np.mean(own == value) - np.mean(normal == value)) for value in beside)
    if normal_rest[0] == normal_rest[-1] or (is_category and share < max(2 * usual, usual + 0.1)):
        return False  # one of two values, or a mix of categories, may well change by itself
    gaps = (np.searchsorted(side, normal_rest, "right") / len(side) for side in (rest, normal_rest))
    return bool(abs(np.subtract(*gaps)).max() < 0.03 + 1.6 * np.sqrt(1 / len(rest) + 1 / len(normal_rest)))


def _is_leap(rule: Rule, cells: Floats, baseline: ColumnBaseline) -> bool:
    """Drift that reached so far would have filled the stretch on the way there too."""
    ranges = baseline.ranges[rule.column].tolist()
    if isinstance(rule, NearZero):
        wider: Rule = NearZero(rule.column, ranges[SMALL if rule.reach == ranges[TINY][1] else MODEST][1])
    else:
        is_beyond = isinstance(rule, Outside) and [rule.low, rule.high] == ranges[BEYOND]
        wider = Outside(rule.column, *ranges[FAR if is_beyond else USUAL])
    own, with_the_way = (one.hits(cells).mean() - one.hits(baseline.values).mean() for one in (rule, wider))
    return bool(own > 1.5 * (with_the_way - own)) and (isinstance(rule, NearZero) or own > _tail(rule, cells, baseline))


def _tail(rule: Rule, cells: Floats, baseline: ColumnBaseline) -> float:
    """How much the outer tenth of the normal values has surely grown, on the side of the hits and without them."""
    own, normal, hits = cells[rule.column], baseline.values[rule.column], rule.hits(cells)
    low, high = np.quantile(normal[normal < MISSING], [0.1, 0.9])
    tail = Outside(rule.column, *((-MISSING, high) if np.median(own[hits]) > high else (low, MISSING)))
    now, before = (np.mean(tail.hits(values) & ~rule.hits(values)) for values in (cells, baseline.values))
    return float(now - before - 0.3 * np.sqrt(1 / len(own) + 1 / len(normal)))


def _swap(column: int, hit: Floats, baseline: ColumnBaseline) -> Swapped | None:
    """The column whose values these records hold here, and which holds this column's in return."""
    best, found = 0.0, None
    for partner in np.flatnonzero(baseline.categories == baseline.categories[column]).tolist():
        normal = baseline.values[partner]
        if partner == column or np.mean((hit[column] >= normal[0]) & (hit[column] <= normal[-1])) < 0.9:
            continue
        swap = Swapped.of(column, partner, baseline.values)
        theirs = swap.belongs(hit[partner])
        if_swapped, if_not = (float(np.mean(swap.belongs(baseline.values[one]) > 0)) for one in swap.columns)
        taken = (np.mean(theirs > 0) - if_not) / max(if_swapped - if_not, 1e-9)
        if if_swapped - if_not > 0.4 and taken > 0.6 and swap.hits(hit).mean() > 0.6 and theirs.mean() > best:
            best, found = float(theirs.mean()), swap
    return found
