"""Is an excess a fault, and of which kind? Drift moves values smoothly. A fault repeats one, or makes them leap."""

from typing import Literal

import numpy as np

from reference.core.arrays import Floats
from reference.scoring.columns.baseline import BEYOND, FAR, MISSING, MODEST, SMALL, TINY, USUAL, ColumnBaseline
from reference.stream.columns.rules import Equals, NearZero, Outside, Rule, Swapped, Unknown

Kind = Literal["missing", "zero", "stuck", "unit", "offset", "swapped", "renamed", "unknown_value", "invalid"]
_LONG_RUN = 200


def diagnose(rule: Rule, cells: Floats, baseline: ColumnBaseline) -> tuple[Kind, Rule] | None:
    """The kind, and the rule that fits it best. None if it looks like drift."""
    column, hit = rule.column, cells[:, rule.hits(cells)]
    if isinstance(rule, Equals) and rule.value == MISSING:
        return "missing", rule
    if (swap := _swap(column, hit, baseline)) and _leaves_normal(swap, cells, baseline):
        return "swapped", swap
    if isinstance(rule, Unknown):
        return category_kind(rule, cells, baseline), rule
    values, counts = np.unique(hit[column], return_counts=True)
    if counts.max() >= 0.8 * counts.sum():
        spike = Equals(column, float(values[counts.argmax()]))
        return ("zero" if spike.value == 0 else "stuck", spike) if _is_spike(spike, cells, baseline) else None
    if not (_is_leap(rule, cells, baseline) and _jumps(rule, cells)):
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
    if share >= 1 - (1 - usual) / 50:
        return True
    rest, normal_rest = np.sort(own[own != rule.value]), normal[normal != rule.value]
    others = np.concatenate([rest[rest < MISSING], normal_rest[normal_rest < MISSING]])
    low, high = (float(others.min()), float(others.max())) if len(others) else (0, 0)
    is_ordinary = not is_category and rule.value != 0 and abs(rule.value - (low + high) / 2) < 0.58 * (high - low)
    if is_ordinary and not (_stands_out(rule.value, own, normal) and _jumps(rule, cells)):
        return False
    if share >= 10 * usual and not (is_category or is_ordinary):  # a count that drifts takes the next values along
        beside = [*rest[rest < rule.value][-1:], *rest[rest > rule.value][:1]]
        return all(share - usual > 3 * (np.mean(own == value) - np.mean(normal == value)) for value in beside)
    if normal_rest[0] == normal_rest[-1] or (is_category and share < max(2 * usual, usual + 0.1)):
        return False  # one of two values, or a mix of categories, may well change by itself
    return _is_alike(rest, normal_rest, 0.03)


def _is_alike(values: Floats, normal: Floats, slack: float) -> bool:
    """By Kolmogorov's distance between two sorted samples."""
    gaps = (np.searchsorted(side, normal, "right") / len(side) for side in (values, normal))
    return bool(abs(np.subtract(*gaps)).max() < slack + 1.6 * np.sqrt(1 / len(values) + 1 / len(normal)))


def _stands_out(value: float, own: Floats, normal: Floats) -> bool:
    """Not a level that a price holds for a while, nor one of many repeated values, as when numbers get fewer digits."""
    hits = own == value
    if hits[-_LONG_RUN:].all():
        return True
    since = hits[np.flatnonzero(hits)[hits.sum() // 20] :]
    values, counts = np.unique(own[~hits], return_counts=True)
    rest = own[~hits]
    repeats, by_chance = np.mean(rest[1:] == rest[:-1]), ((counts / len(rest)) ** 2).sum()
    if repeats > by_chance + 0.05 or np.mean(since[1:][since[:-1]]) > since.mean() + 0.25 or len(since) < _LONG_RUN / 2:
        return False
    before = (np.searchsorted(normal, values, "right") - np.searchsorted(normal, values)) / len(normal)
    repeats = (counts > 3 * before * len(own)) & (counts > hits.sum() / 3) & (values < MISSING)
    return bool(repeats.sum() < 2)


def _jumps(rule: Rule, cells: Floats) -> bool:
    """A column that moves in small steps from record to record has to take large ones into the hits and out."""
    own, hits = cells[rule.column].astype(float), rule.hits(cells)
    own, hits = own[own < MISSING], hits[own < MISSING]
    steps, crossing = abs(np.diff(own)), hits[1:] != hits[:-1]
    if not crossing.any() or not (outside := ~hits[1:] & ~hits[:-1]).any():
        return True
    usual, spread = np.quantile(steps[outside], 0.75), np.subtract(*np.quantile(own[~hits], [0.9, 0.1]))
    return bool(usual > spread / 4 or np.median(steps[crossing]) > 2 * usual)


def _is_leap(rule: Rule, cells: Floats, baseline: ColumnBaseline) -> bool:
    """Drift that reached so far would have filled the stretch on the way there too."""
    ranges, values = baseline.ranges[rule.column].tolist(), cells[rule.column]
    fresh = np.append(True, values[1:] != values[:-1])  # a level that holds for a while is one piece of evidence
    if fresh.mean() < 0.5 and rule.hits(cells)[fresh].sum() < 10 + 3 * fresh.sum() * rule.normal_rate(baseline.values):
        return False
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


def _leaves_normal(swap: Swapped, cells: Floats, baseline: ColumnBaseline) -> bool:
    """Swapping back gives one of the columns its usual values again. Two that drift past each other get none."""
    hits = swap.hits(cells)
    return any(
        _is_alike(np.sort(np.where(hits, cells[other], cells[own])), baseline.values[own], 0.1)
        for own, other in (swap.columns, swap.columns[::-1])
    )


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
