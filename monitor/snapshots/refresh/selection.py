"""The rows of a refresh: the reference file and the stored labels, and what each may be used for."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from monitor.labels.database import Database
from monitor.labels.labeled import LabeledRecord, Stored, read_stored
from monitor.labels.versions import traffic_by_version, version_of_oldest_audit
from monitor.messages.record import Record, id_spellings, is_erased
from monitor.snapshots.refresh.stored_rows import Soundness, among, judged, rows_of, scorable
from monitor.snapshots.refresh.versions import (
    Choice,
    VersionState,
    among_versions,
    choose_versions,
    each_once,
    of_version,
)
from reference.core import MAX_CLASSES, Bools, Schema, quoted
from reference.offline import Rows, Skipped, Traffic, unit_hashes
from reference.stats import Mistakes, forgotten, look_random, mostly_answered, plausible_truths, usable_labels

COMMON_LABELS = 20
_HELD_OUT, _LEAST_HELD_OUT = 300, 50
_ONE_VERSION, _NO_INCIDENT = VersionState(), Soundness()


class VersionRows(NamedTuple):
    """What one version's snapshot is fitted on. The records and their labels are the same for all versions."""

    model_version: str | None
    rows: Rows
    held_out: list[tuple[Record, str]]  # the newest audit labels, on which the candidate meets the snapshot in use
    normal: Traffic | None
    skipped: Skipped


@dataclass(frozen=True)
class Selection:
    versions: list[VersionRows]  # the main one first
    choice: Choice
    unused: dict[str, int]  # labels that are not fitted, by reason
    warnings: list[str]
    erased: set[bytes]
    stored: list[LabeledRecord]  # that the rows were chosen from

    @property
    def main(self) -> VersionRows:
        return self.versions[0]

    def is_erased(self, name: str) -> bool:
        return is_erased(name, self.erased)


def select(
    file: Rows,
    schema: Schema,
    database: Database,
    most: int,
    group: str | None,
    classes: Collection[str] = (),
    with_outcomes: Callable[[Stored], Stored] = lambda stored: stored,
    state: VersionState = _ONE_VERSION,
    soundness: Soundness = _NO_INCIDENT,
) -> Selection:
    """`classes` are known, besides those that the file or the model names."""
    with database.read() as db:
        found, traffic, oldest = (
            read_stored(db, most, ROWS_PER_CLASS),
            traffic_by_version(db),
            version_of_oldest_audit(db),
        )
    found = with_outcomes(found)
    sound, unanswered = ([row for row in rows if soundness.allows(row)] for rows in (found.labeled, found.skipped))
    usable = rows_of(sound, schema, group)
    named = {*classes, *file.labels, *file.records.predictions, *found.asked.sample.prediction} - {None}
    strange = unconfirmed(found.classes, named)
    is_strange = np.array([label in strange for label in usable.labels], dtype=bool)
    stored, skipped = _by_chance(usable[~is_strange], usable[is_strange] + rows_of(unanswered, schema, group), found)
    state = replace(state, traffic=traffic, first_seen=_first_version(database, oldest))
    choice, marked = choose_versions(file, stored, schema, state), scorable(rows_of(found.normal, schema), schema)

    def own_rows(rows: Rows, version: str | None) -> Rows:
        spelled = version or choice.guessed
        return of_version(each_once(rows, spelled), version, {version, spelled})

    def judged_by(rows: Rows, version: str | None) -> Rows:
        """The main snapshot also judges the versions that have none."""
        mine = among_versions(rows, [version])
        return each_once(
            rows[mine | ~among_versions(rows, choice.fitted) if version == choice.fitted[0] else mine], version
        )

    parts = [_corrected(own_rows(file, one), own_rows(stored, one), found.erased) for one in choice.fitted]
    held = [_newest_audits(part[1], schema, one) for part, one in zip(parts, choice.fitted, strict=True)]
    withheld, versions = set[str]().union(*held), []
    for version, (own_file, own_stored, _), own_held in zip(choice.fitted, parts, held, strict=True):
        # The file may be sorted by class, so where it must shrink, a hash decides.
        if len(own_file) + len(own_stored) > most:
            own_file = own_file[np.argsort(unit_hashes(own_file.names, b"size limit"))]
        rows = within(own_file + own_stored[~among(own_stored, withheld)], most)
        normal = normal_traffic(
            judged_by(scorable(stored[stored.sampled], schema), version), judged_by(marked, version)
        )
        held_out = [_held_out(row, version or choice.guessed) for row in found.labeled if row.name in own_held]
        versions.append(VersionRows(version, rows, held_out, normal, _beside(rows, own_rows(skipped, version), found)))

    unknown = sum(found.classes[label] for label in strange)
    suspect, unusable = len(found.labeled) - len(sound), len(sound) - len(set(usable.ids))
    used = len(withheld) + parts[0][2] + int(among(versions[0].rows, set(parts[0][1].ids)).sum())
    unused = {"unknown_class": unknown, "unusable": unusable, "suspect": suspect}
    unused["max_rows"] = max(0, found.classes.total() - used - sum(unused.values()))
    warnings = choice.warnings + _unused_warnings(unused, strange)
    return Selection(versions, choice, unused, warnings, found.erased, sound + unanswered)


def unconfirmed(counts: Mapping[str, int], known: Collection[str]) -> set[str]:
    """The labels to keep out of a fit, since a slip of the hand must not become a class. A new one must be common."""
    classes = set(known)
    for label in sorted(counts.keys() - classes, key=lambda label: (-counts[label], label)):
        classes |= usable_labels([label], classes) if counts[label] >= COMMON_LABELS else set()
    return counts.keys() - classes


def _newest_audits(stored: Rows, schema: Schema, version: str | None) -> set[str]:
    # They are kept out of the fit, so that the candidate can be compared with the active snapshot. Too few could not
    # tell the two apart, and are fitted instead.
    audited = np.flatnonzero(stored.sampled & judged(stored, schema, version))
    count = min(_HELD_OUT, len(audited) // 3)
    return set(stored.ids[audited[len(audited) - count :]]) if count >= _LEAST_HELD_OUT else set()


def _held_out(row: LabeledRecord, version: str | None) -> tuple[Record, str]:
    return max(row.records(), key=lambda record: record.model_version == version), str(row.label)


def _audit_names(found: Stored, chosen: Bools) -> set[str]:
    numbers = set(found.asked.of_served.record[chosen].tolist())
    return {row.name for row in (*found.labeled, *found.skipped) if row.seq in numbers}


def _by_chance(labeled: Rows, unanswered: Rows, found: Stored) -> tuple[Rows, Rows]:
    """Marks what each label may be used for, and returns the audits that count against a certificate.

    A label that is kept out for its class leaves its audit as good as skipped.
    """
    audits = found.asked.of_served
    random, complete = (
        _audit_names(found, look_random(audits)),
        _audit_names(found, mostly_answered(audits)) | found.complete,
    )
    labeled = replace(labeled, sampled=among(labeled, random | complete), certifies=among(labeled, complete))
    skipped = unanswered[among(unanswered, complete)]
    return labeled, replace(skipped, labels=np.full(len(skipped), None))


def _beside(rows: Rows, skipped: Rows, found: Stored) -> Skipped:
    """The skipped audits of the period whose labels may certify."""
    times = rows.times[rows.sampled & rows.certifies & ~np.isnan(rows.times)]
    if not len(times):
        return Skipped(skipped[:0])
    audits = found.asked.of_served
    blocks = audits.block[(audits.time >= times.min()) & (audits.time <= times.max())]
    lacking = among(skipped, set(found.complete)) & (skipped.times >= times.min()) & (skipped.times <= times.max())
    if not len(blocks):
        return Skipped(skipped[lacking])
    counted = (audits.block >= blocks.min()) & (audits.block <= blocks.max()) & mostly_answered(audits)
    read = audits.take(counted & audits.accepted)
    return Skipped(
        skipped[lacking | among(skipped, _audit_names(found, counted))],
        round(forgotten(audits)[counted].sum()),
        Mistakes.among(read, plausible_truths(read)).most_overlooked,
    )


def _corrected(file: Rows, stored: Rows, erased: set[bytes]) -> tuple[Rows, Rows, int]:
    """A stored label on an id of the file replaces that row. If it brings no outputs, only the row's label changes.

    Returns the file, the stored rows, and how many of those were taken into the file.
    """
    places = {name: row for row, name in enumerate(stored.ids.tolist())}
    keep, labels, merged = np.ones(len(file), bool), file.labels.copy(), np.zeros(len(stored), bool)
    for row, name in enumerate(file.ids.tolist()):
        if name and erased and is_erased(name, erased):
            keep[row] = False
            continue
        for spelling in id_spellings(name) if name else ():
            at = places.get(spelling)
            if at is not None and file.records.predictions[row] and not stored.records.predictions[at]:
                labels[row], merged[at] = stored.labels[at], True
            elif at is not None:
                keep[row] = False
    return replace(file, labels=labels)[keep], stored[~merged], int(merged.sum())


def _first_version(database: Database, oldest: str | None) -> str | None:
    """Of the first audit ever stored. It is written down, since that audit will be forgotten."""
    if database.fact("first_version") is None and oldest is not None:
        database.set_facts(first_version=oldest)
    return database.fact("first_version") or None


def _unused_warnings(unused: dict[str, int], strange: set[str]) -> list[str]:
    names = ", ".join(map(quoted, sorted(strange)[:20]))
    said = {
        "unknown_class": f"they name a class that is not known: {names}. Correct them, or list it in reference.classes",
        "unusable": "their features are withheld or do not fit",
        "suspect": "an incident broke a value of their records. If it is meant, say so with `incidents expect`",
        "max_rows": "they are the oldest, and reference.max_rows is reached",
    }
    return [f"{count:,} labels are left out: {said[reason]}." for reason, count in unused.items() if count]


NORMAL_AUDITS, LEAST_NORMAL_AUDITS = 600, 300


def normal_traffic(labeled: Rows, marked: Rows) -> Traffic | None:
    """Unlabeled traffic never becomes normal by itself."""
    labeled, marked = (rows[:0] if _lacks_amounts(rows) else rows for rows in (labeled, marked))
    newer = labeled[labeled.times > marked.times.max()] if len(marked) else labeled
    if len(newer) >= LEAST_NORMAL_AUDITS:
        return Traffic(newer[-NORMAL_AUDITS:], "labeled audits")
    return Traffic(marked, "rebaseline") if len(marked) else None


def _lacks_amounts(rows: Rows) -> bool:
    """As when the amount is in a context that `privacy` keeps back. A threshold on cost cannot be set on such rows."""
    return bool(np.isnan(rows.records.amounts).any(axis=1).sum() > len(rows) / 2)


ROWS_PER_CLASS = 20


def within(rows: Rows, most: int) -> Rows:
    """The newest rows, of which half may be random ones however old, and a few of every class. Oldest come first."""
    classes = [label for label, _ in Counter(rows.labels.tolist()).most_common(MAX_CLASSES)]
    rows = rows[np.isin(rows.labels, classes)] if len(classes) == MAX_CLASSES else rows
    if len(rows) <= most:
        return rows
    guarded = np.zeros(len(rows), bool)
    for label in classes:
        guarded[np.flatnonzero(rows.labels == label)[-max(1, min(ROWS_PER_CLASS, most // 4 // len(classes))) :]] = True
    precedence = np.arange(len(rows), dtype=float)
    precedence[np.flatnonzero(rows.sampled)[-(most // 2) :]] += len(rows)
    order = np.argsort(-precedence)
    # The cut by age looks at no label. Rows kept beyond it for their class's sake are not a random sample.
    beyond = guarded.sum() - np.cumsum(guarded[order])
    taken = int(np.searchsorted(np.arange(1, len(rows) + 1) + beyond, most, "right"))
    by_age = np.isin(np.arange(len(rows)), order[:taken])
    return replace(rows, sampled=rows.sampled & by_age)[by_age | guarded]
