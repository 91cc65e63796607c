"""What labeled audits say of the model's error today, when reviewers answer only some of them.

Audits are counted off in blocks. Within a block, reviewers are asked for a random part, and may skip some of that.
The samples here hold the audits that they were asked for.
"""

from datetime import UTC, datetime
from typing import Literal, NamedTuple

import numpy as np

from reference.core.arrays import Bools, Cells, Floats, Ints, compiled
from reference.stats.estimate import Interval, Stratum, corrected_error, share_interval
from reference.stats.headline import Headline
from reference.stats.readings import Mistakes, plausible_truths, pooled
from reference.stats.sample import Sample

DETECTOR_AUDITS, WINDOW_AUDITS = 20_000, 2_000
LEAST_LABELS = 30
ALARM_LASTS = 1_000  # labeled audits without another alarm
_ODDS_RATIOS = np.array([1.3, 1.7, 2.5, 4.0, 8.0])  # the sizes of excess that the detector looks for
_JUDGED_TOGETHER = 100  # asked audits, over which the reviewers' way of answering is judged
_WEIGHED_TOGETHER = 30  # those that share one weight. With fewer, chance in the weights would widen the interval.
_LEAST_RANDOM, _LEAST_COMPLETE = 0.2, 0.5  # shares answered
_CENSUS = 0.95  # the share of a block's reviews that must be labeled for them to count
MOSTLY_OUTCOMES = 0.9
_STALE_SECONDS, _STALE_AUDITS = 3 * 86_400, 20

AuditState = Literal["too_few_labels", "above_target", "unproven", "within_target", "measured"]


class Blocks(NamedTuple):
    """By their numbers, from 0 up to the newest."""

    audits: Ints  # that came, whether or not they are still stored
    reviews: Ints  # records with the decision `review` that came meanwhile
    last: Floats  # the time of the newest audit


class Totals(NamedTuple):
    """All valid records, by block and decision."""

    block: Ints
    decision: Cells
    records: Floats
    risk: Floats  # their sum


class LiveCheck(NamedTuple):
    """The counts and `audited` are of accepted records."""

    state: AuditState
    labeled: int
    unlabeled: int
    audited: dict[str, float]
    corrected: dict[str, Interval]  # for "all" and for "accepted" records
    headline: Headline | None
    mistakes: Mistakes | None  # of the labels on accepted audits; None if nothing checks them


def live_check(
    audits: Sample, reviews: Sample, blocks: Blocks, totals: Totals, waiting: int, target: float | None, rarity: float
) -> LiveCheck:
    """`waiting` counts accepted audits that reviewers have not reached. `rarity` is the audits for a false alarm."""
    window = window_of(audits)
    current, labeled = _is_current(window, blocks), int((window.labeled & window.accepted).sum())
    truths = plausible_truths(Sample._make(map(np.append, window, reviews)))
    each = [(window._replace(wrong=own[: window.size]), reviews._replace(wrong=own[window.size :])) for own in truths]
    audited = _pooled_error([observed_error(own, window.accepted) for own, _ in each])
    state: AuditState = "measured" if target is None else "within_target" if audited["upper"] <= target else "unproven"
    if target is not None and target_broken(audits, target, rarity):
        state = "above_target"
    elif not current:
        state = "too_few_labels"
    audited["upper"] = audited["upper"] if current or not waiting else 1.0
    found = [_corrected_errors(*pair, blocks, totals) if current else {} for pair in each]
    corrected = {kind: pooled([own[kind] for own in found]) for kind in found[0]}
    read = window.accepted & ~window.is_outcome
    mistakes = Mistakes.among(window.take(read), [own.wrong[read] for own, _ in each]) if len(each) > 1 else None
    unlabeled = int(window.accepted.sum()) - labeled + waiting
    return LiveCheck(state, labeled, unlabeled, audited, corrected, _headline(window, corrected, mistakes), mistakes)


def _headline(window: Sample, corrected: dict[str, Interval], mistakes: Mistakes | None) -> Headline | None:
    if not corrected:
        return None
    by_outcomes = window.is_outcome[window.labeled].mean() >= MOSTLY_OUTCOMES
    return Headline(
        error=corrected["all"],
        accepted_error=corrected.get("accepted"),
        rests_on="outcomes" if by_outcomes else "readings" if mistakes is None else "checked_readings",
        until=datetime.fromtimestamp(np.nan_to_num(window.time[window.labeled]).max(), UTC),
    )


def _pooled_error(each: list[dict[str, float]]) -> dict[str, float]:
    if "observed" not in each[0]:
        return each[0]
    ends = pooled([Interval(own["lower"], own["observed"], own["upper"]) for own in each])
    return dict(zip(("lower", "observed", "upper"), ends, strict=True))


def window_of(audits: Sample) -> Sample:
    """The whole blocks that hold the newest."""
    return audits.take(audits.block >= audits.block[-WINDOW_AUDITS:][:1].sum())


def observed_error(sample: Sample, among: Bools) -> dict[str, float]:
    """With Clopper and Pearson's interval, whose ends take the unlabeled as all right and as all wrong."""
    count, labeled = round((1 + forgotten(sample))[among].sum()), int(sample.labeled[among].sum())
    fewest = int(sample.wrong[among].sum())
    lower, upper = share_interval(fewest, fewest + count - labeled, count)
    return {"lower": lower, "upper": upper} | ({"observed": fewest / labeled} if labeled else {})


def observed_errors(sample: Sample) -> dict[tuple[str, str], float]:
    """Of "all" and of "accepted" records, where enough have a label."""
    each = [sample._replace(wrong=own) for own in plausible_truths(sample)]
    return {
        (kind, bound): value
        for kind, among in (("all", np.ones(sample.size, bool)), ("accepted", sample.accepted))
        if (sample.labeled & among).sum() >= LEAST_LABELS
        for bound, value in _pooled_error([observed_error(own, among) for own in each]).items()
    }


def mostly_answered(audits: Sample) -> Bools:
    """There, counting the rest as errors still leaves something to certify."""
    run = _joined(audits.block, _JUDGED_TOGETHER)
    return (_answered_share(audits, run) >= _LEAST_COMPLETE)[run]


def look_random(audits: Sample) -> Bools:
    """Where the answered ones can pass for a random sample: not a few picked out, nor the riskiest."""
    run = _joined(audits.block, _JUDGED_TOGETHER)
    count, answered = np.bincount(run), np.bincount(run, audits.labeled)
    centred = audits.risk - (np.bincount(run, audits.risk) / count)[run]
    variance = np.bincount(run, centred**2) / count * answered * (count - answered) / np.maximum(count - 1, 1)
    riskier = np.bincount(run, centred * audits.labeled) > 2 * np.sqrt(variance) + 1e-9
    share = _answered_share(audits, run)
    random: Bools = (share >= _LEAST_RANDOM) & (~riskier | (share >= 0.9))
    return random[run]


def forgotten(audits: Sample) -> Floats:
    """Each audit's share of its block's skipped audits that are no longer stored."""
    return np.nan_to_num(_spread(audits, audits.asked) - 1)


def target_broken(audits: Sample, target: float, audits_per_false_alarm: float) -> bool:
    """Where the answers look random, they alone are judged. Elsewhere every other audit counts as right.

    So reviewers who answer only the suspicious records cannot raise the alarm. It takes most plausible truths.
    """
    accepted = audits.accepted
    stands_for = np.where(look_random(audits), audits.labeled, _spread(audits, audits.drawn))[accepted]
    places = np.cumsum(stands_for).round().astype(np.intp) - 1

    def is_raised(truth: Bools) -> bool:
        wrong = np.zeros(places[-1] + 1 if len(places) else 0, bool)
        wrong[places[truth[accepted]]] = True
        raised = alarms(wrong, target, audits_per_false_alarm)
        return bool(raised[places[audits.labeled[accepted]]][-ALARM_LASTS:].any())

    return bool(np.mean([is_raised(truth) for truth in plausible_truths(audits)]) > 0.5)


def _is_current(window: Sample, blocks: Blocks) -> bool:
    """Old labels, however many, say nothing of the traffic that came after them."""
    if window.labeled.sum() < LEAST_LABELS:
        return False
    since = blocks.audits[window.block[0] :].cumsum()
    middle = window.block[0] + np.searchsorted(since, since[-1] / 2, "right")
    late = blocks.last > window.time[window.labeled].max() + _STALE_SECONDS
    unanswered = blocks.audits[late].sum() - late[window.block].sum()
    return bool(window.labeled[window.block >= middle].sum() >= LEAST_LABELS and unanswered < _STALE_AUDITS)


def _corrected_errors(audits: Sample, reviews: Sample, blocks: Blocks, totals: Totals) -> dict[str, Interval]:
    """The mean risk of the traffic from the first of these audits to the last, corrected by their labels."""
    totals = Totals._make(own[(totals.block >= audits.block[0]) & (totals.block <= audits.block[-1])] for own in totals)
    audits = audits.take(np.isin(audits.block, totals.block))  # the first release's audits carried no totals
    if audits.labeled.sum() < _WEIGHED_TOGETHER:
        return {}
    # Reviews are picked for certain, so they count in the blocks where reviewers got through them.
    answered = np.bincount(reviews.block, reviews.labeled, len(blocks.reviews))
    census = (blocks.reviews > 0) & (answered >= _CENSUS * blocks.reviews)
    whole = (totals.decision == "review") & census[totals.block]
    weights, lost, strata = _weights(audits.block, totals), forgotten(audits), {}
    for name in set(totals.decision[~whole].tolist()):
        own = (totals.decision == name) & ~whole
        rows = (audits.decision == name) & ~(census[audits.block] & (name == "review"))
        asked, kept = audits.take(rows), weights[rows] / (1 + lost[rows])
        strata[name] = Stratum(  # skipped audits that are no longer stored widen the interval as the stored ones do
            totals.records[own].sum(),
            totals.risk[own].sum(),
            np.pad(asked.labeled, (0, asked.size)),
            np.pad(asked.wrong, (0, asked.size)),
            np.tile(asked.risk, 2),
            np.append(kept, kept * lost[rows]),
        )
    counted = []
    for block, records, risk in zip(totals.block[whole], totals.records[whole], totals.risk[whole], strict=True):
        done = reviews.take((reviews.block == block) & reviews.labeled)
        gap = 0, max(0, blocks.reviews[block] - done.size)
        flags, risks = (np.pad(done.labeled, gap), np.pad(done.wrong, gap)), np.pad(done.risk, gap, "mean")
        counted.append(Stratum(records, risk, *flags, risks, np.ones(len(risks)), census=True))
    found = {"all": corrected_error([*strata.values(), *counted])}
    return found | {"accepted": corrected_error([strata["accept"]])} if "accept" in strata else found


def _weights(block: Ints, totals: Totals) -> Floats:
    """How many records each asked audit stands for. A block that nobody reached joins the run before it."""
    run = _joined(block, _WEIGHED_TOGETHER)
    of_totals = run[np.maximum(np.searchsorted(block, totals.block, "right") - 1, 0)]
    weights: Floats = (np.bincount(of_totals, totals.records, run[-1] + 1) / np.bincount(run))[run]
    return weights


def _answered_share(audits: Sample, run: Ints) -> Floats:
    share: Floats = np.bincount(run, audits.labeled) / np.bincount(run, _spread(audits, audits.asked))
    return share


def _spread(audits: Sample, totals: Floats) -> Floats:
    """A figure of each block, divided evenly among its audits here."""
    shares: Floats = totals / np.bincount(audits.block)[audits.block]
    return shares


def _joined(block: Ints, least: int) -> Ints:
    """Joins neighbouring blocks until each run has `least` entries. A short last one joins the one before.

    >>> _joined(np.array([0, 1, 1, 4, 4, 4, 7]), 3)
    array([0, 0, 0, 1, 1, 1, 1])
    """
    _, place, counts = np.unique(block, return_inverse=True, return_counts=True)
    numbers, run, held = np.empty(len(counts), np.intp), 0, 0
    for at, count in enumerate(counts.tolist()):
        numbers[at], held = run, held + count
        if held >= least:
            run, held = run + 1, 0
    joined: Ints = np.minimum(numbers, max(0, run - 1))[place]
    return joined


def alarms(wrong: Bools, target: float, audits_per_false_alarm: float) -> Bools:
    """Where a Shiryaev-Roberts e-detector finds the error above the target (Shin, Ramdas and Rinaldo, 2022).

    While the target holds, alarms are on average at least `audits_per_false_alarm` apart.
    """
    if_right = 1 / (1 - target + target * _ODDS_RATIOS)
    raised = np.zeros(len(wrong), bool)
    _detect(np.ascontiguousarray(wrong), if_right, if_right * _ODDS_RATIOS, audits_per_false_alarm, raised)
    return raised


@compiled
def _detect(wrong: Bools, if_right: Floats, if_wrong: Floats, limit: float, alarms: Bools) -> None:
    evidence = np.zeros(len(if_right))
    for at in range(len(wrong)):
        total = 0.0
        for size in range(len(evidence)):
            evidence[size] = (evidence[size] + 1) * (if_wrong[size] if wrong[at] else if_right[size])
            total += evidence[size]
        if wrong[at] and total >= limit * len(evidence):
            alarms[at] = True
            for size in range(len(evidence)):
                evidence[size] = 0
