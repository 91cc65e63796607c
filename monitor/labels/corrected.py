"""The mean risk of all traffic, corrected by every label whose chance is known."""

from collections.abc import Collection

import numpy as np

from monitor.labels.audits import labeled_reviews, stretches, traffic
from monitor.labels.classes import is_misspelt
from monitor.labels.database import Database
from monitor.labels.versions import has_shared_records
from reference.core import Cells, Floats, Ints
from reference.stats import Audits, Interval, Stratum, blocks, corrected_error

_BLOCK = 30  # asked audits that share one weight. With fewer, chance in the weights would widen the interval.
_COMPLETE = 0.95  # the share of a stretch's reviews that must be labeled for them to count


def corrected_errors(
    database: Database, audits: Audits, decisions: Cells, classes: Collection[str]
) -> dict[str, Interval]:
    """For "all" and "accepted" records, over the stretches from the first of these audits to the last."""
    tallied = traffic(database, int(audits.stretch[0]), int(audits.stretch[-1]))
    if not tallied:  # the audits come from a release that did not tally
        return {}
    number, decision, records, risk = map(np.array, zip(*tallied, strict=True))
    known = np.isin(audits.stretch, number)
    if audits.labeled[known].sum() < _BLOCK:
        return {}
    forgotten, audits, decisions = audits.forgotten()[known], audits[known], decisions[known]
    weights = _weights(audits.stretch, number, records)

    strata, counted = {}, _complete_reviews(database, audits, classes)
    for name in set(decision.tolist()):
        census = list(counted) if name == "review" else []
        own, asked = (
            (decision == name) & ~np.isin(number, census),
            (decisions == name) & ~np.isin(audits.stretch, census),
        )
        if own.any():
            sample = Stratum(
                records[own].sum(),
                risk[own].sum(),
                audits.labeled[asked],
                audits.wrong[asked],
                audits.risk[asked],
                weights[asked],
            )
            strata[name] = _with_forgotten(sample, forgotten[asked])
    whole = [
        counted[at]._replace(records=count, risk=total)
        for at, name, count, total in tallied
        if name == "review" and at in counted
    ]
    found = {"all": corrected_error([*strata.values(), *whole])}
    return found | {"accepted": corrected_error([strata["accept"]])} if "accept" in strata else found


def _weights(stretch: Ints, tallied: Ints, records: Ints) -> Floats:
    """How many records each asked audit stands for. A stretch that nobody reached joins the block before it."""
    block = blocks(stretch, _BLOCK)
    of_tallies = block[np.maximum(np.searchsorted(stretch, tallied, "right") - 1, 0)]
    weights: Floats = (np.bincount(of_tallies, records, block[-1] + 1) / np.bincount(block))[block]
    return weights


def _with_forgotten(sample: Stratum, forgotten: Floats) -> Stratum:
    """Skipped audits that are no longer stored widen the interval as the stored ones do."""
    unanswered = np.zeros(len(forgotten), bool)
    return sample._replace(
        labeled=np.append(sample.labeled, unanswered),
        wrong=np.append(sample.wrong, unanswered),
        risks=np.append(sample.risks, sample.risks),
        weights=np.append(sample.weights / (1 + forgotten), sample.weights * forgotten / (1 + forgotten)),
    )


def _complete_reviews(database: Database, audits: Audits, classes: Collection[str]) -> dict[int, Stratum]:
    """Reviews are picked for certain, so they count in the stretches where reviewers got through them."""
    answered, found = np.bincount(audits.stretch - audits.stretch[0], audits.labeled), dict[int, Stratum]()
    if has_shared_records(database, int(audits.stretch[0])):  # some reviews are then a shadow's, and were not tallied
        return {}
    for stretch in stretches(database, int(audits.stretch[0]))[: len(answered)]:
        # Looking only where the audits are mostly answered bounds the work.
        if not stretch.reviews or answered[stretch.number - audits.stretch[0]] < stretch.audits / 2:
            continue
        rows = labeled_reviews(database, stretch.number)
        misspelt = {label for label in {row[0] for row in rows} if is_misspelt(label, classes)}
        rows = [row for row in rows if row[0] == row[1] or row[0] not in misspelt]
        if len(rows) >= _COMPLETE * stretch.reviews:
            wrong, risks = np.array([row[0] != row[1] for row in rows]), np.array([row[2] for row in rows])
            gap = (0, stretch.reviews - len(rows))
            labeled, risks = np.pad(np.ones(len(rows), bool), gap), np.pad(risks, gap, "mean")
            found[stretch.number] = Stratum(0, 0, labeled, np.pad(wrong, gap), risks, np.ones(len(risks)), census=True)
    return found
