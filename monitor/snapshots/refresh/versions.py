"""Which versions of the model a refresh fits a snapshot for. Every rule here favours what is already in use."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from monitor.snapshots.refresh.stored_rows import judged
from reference.core import Bools, Schema, quoted
from reference.offline import Rows, without_copies

LEAST_VERSION_ROWS = 200  # random labels before a version of the model gets a snapshot. It keeps one with half.
_OUTWEIGHS, _LEAST_VOTES = 3, 20  # a version becomes the main one with this multiple of that one's newest audits

Version = str | None


@dataclass(frozen=True)
class VersionState:
    """What is known of the versions besides their rows."""

    named: Version = None  # by reference.model_version
    in_use: Collection[Version] = ()  # those with a snapshot, the main one first
    traffic: Counter[Version] = field(default_factory=Counter)
    gone: Collection[Version] = ()
    first_seen: Version = None
    most: int = 1


class Choice(NamedTuple):
    fitted: list[Version]  # the main one first
    guessed: Version  # the version whose outputs count as those of a file that names none
    crowded_out: list[Version]
    labels_needed: dict[Version, int]  # of the versions that are collecting them
    warnings: list[str]


def choose_versions(file: Rows, stored: Rows, schema: Schema, state: VersionState) -> Choice:
    traffic, in_use = state.traffic.copy(), list(state.in_use)
    listed = list(dict.fromkeys(file.versions[::-1].tolist()))  # the last row's first
    named = state.named if state.named in listed else next(filter(None, listed), None)
    in_file, counts = _random_rows(file, schema, listed), _random_rows(file + stored, schema, [*listed, *traffic])
    gone, guessed, warnings = set(state.gone), None, []
    # A file that names no version most likely comes from the first one seen. That proves nothing, so the snapshot
    # does not take the name; but neither are the file's outputs given up for fewer.
    first = state.first_seen
    if (
        len(file)
        and named is None
        and first
        and first not in gone
        and counts[first] < max(LEAST_VERSION_ROWS, in_file[None])
    ):
        guessed, traffic[None] = first, traffic[None] + traffic.pop(first, 0)
        warnings.append(
            f"Records name the model version {quoted(first)} and the reference names none, so none is certified. "
            "If it is the same model, set reference.model_version."
        )

    def has_enough(version: Version) -> bool:
        if 0 < max(in_file.values(), default=0) <= 2 * in_file[version] or (len(file) and version == named):
            return True
        return counts[version] >= LEAST_VERSION_ROWS // (2 if version in in_use else 1)

    # Those in use keep their places while they have traffic.
    known = list(dict.fromkeys([*in_use, named, *listed, *counts]))
    known.sort(key=lambda version: (0, 0) if version in in_use and traffic[version] else (1, -traffic[version]))
    able = [one for one in known if has_enough(one) and one not in gone and (one != guessed or one is None)]
    fallback = named if len(file) else max(counts, key=counts.__getitem__, default=None)
    main = None if guessed else _main([*in_use[:1], named, *able], able, traffic, fallback)
    others = [version for version in able if version != main and (version or traffic[None])]
    if schema.outputs == "none":  # a surrogate is the same for all
        return Choice([main], guessed, others, {}, warnings)
    room = state.most - 1
    warnings += [
        f"The model version {quoted(version)} gets no snapshot, since reference.max_versions is {state.most}."
        for version in others[room:][:10]
    ]
    lacking = [version for version, _ in traffic.most_common() if version not in (main, *others, *in_use, *gone)]
    needed = {version: max(1, LEAST_VERSION_ROWS - counts[version]) for version in lacking[: state.most]}
    return Choice([main, *others[:room]], guessed, others[room:], needed, warnings)


def _main(preferred: list[Version], able: list[Version], traffic: Counter[Version], fallback: Version) -> Version:
    main = next((version for version in preferred if version in able), fallback)
    busiest = max(able, key=traffic.__getitem__, default=main)
    return busiest if traffic[busiest] >= max(_LEAST_VOTES, _OUTWEIGHS * traffic[main]) else main


def _random_rows(rows: Rows, schema: Schema, versions: list[Version]) -> Counter[Version]:
    """How many hold each version's outputs."""
    usable = rows.sampled & judged(rows.with_version(None), schema, None)
    if schema.outputs == "none":
        return Counter(dict.fromkeys(versions, int(usable.sum())))
    return Counter(rows.versions[usable].tolist())


def among_versions(rows: Rows, versions: Collection[Version]) -> Bools:
    return np.array([own in versions for own in rows.versions.tolist()], dtype=bool)


def each_once(rows: Rows, version: Version) -> Rows:
    """Where several versions predicted for an id, its one row is that of this version."""
    return without_copies(rows, version)[0] if len(set(rows.versions.tolist())) > 1 else rows


def of_version(rows: Rows, version: Version, alike: Collection[Version]) -> Rows:
    """Rows of other versions stay as neighbours, without their outputs."""
    predictions = np.where(among_versions(rows, alike), rows.records.predictions, np.array(None))
    return replace(rows, records=replace(rows.records, predictions=predictions)).with_version(version)
