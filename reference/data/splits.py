"""Which rows fit and which calibrate, and the folds. A fixed hash decides, so a row keeps its side for good."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from reference.core.arrays import Bools, Floats, Ints
from reference.data.rows import Rows

FOLDS, FEWER_FOLDS = 5, 3
_MANY_ROWS = 50_000  # from here on, two thirds of the rows fill every sample that a fold is fitted on
CALIBRATION_SHARE = 0.5


def unit_hashes(keys: Iterable[str], purpose: bytes) -> Floats:
    """A number from 0 to 1 for each key, unrelated to its number for any other purpose."""
    digests = (hashlib.blake2b(key.encode(errors="replace"), digest_size=8, person=purpose).digest() for key in keys)
    return np.frombuffer(b"".join(digests), "<u8").astype(np.float64) / 2.0**64


def copies_come_by_chance(rows: Rows) -> bool:
    """Whether the features have so few combinations that separate records are often alike, also in new traffic."""
    records, distinct = rows.records, len(set(rows.contents()))
    if distinct == len(rows) or any(len(np.unique(column)) > len(rows) / 4 for column in records.numbers.T):
        return False
    if any(len(set(column)) > len(rows) / 4 for column in records.texts.T):
        return False
    mixed = np.random.default_rng(0).permuted
    shuffled = replace(records, numbers=mixed(records.numbers, axis=0), texts=mixed(records.texts, axis=0))
    return len(rows) - len(set(shuffled.contents())) >= (len(rows) - distinct) / 2


def own_keys(rows: Rows) -> list[str]:
    """What each row is known by at every refresh. Copies without an id share a key, unless they come by chance."""
    contents, seen = rows.contents(), Counter[str]()
    if not rows.ids.astype(bool).all() and copies_come_by_chance(rows):
        for row, content in enumerate(contents):
            seen[content] += 1
            contents[row] = f"{content} {seen[content]}"
    return [name or content for name, content in zip(rows.ids, contents, strict=True)]


def split(rows: Rows) -> tuple[Rows, Rows]:
    """FIT and CAL. Splitting afresh at each refresh would give a false certificate one more chance each time."""
    own = own_keys(rows)
    keys = np.array([group or key for group, key in zip(rows.groups, own, strict=True)], dtype=object)
    calibrates = rows.sampled & rows.certifies & (unit_hashes(keys, b"calibration") < CALIBRATION_SHARE)
    # The binomial test needs independent rows, so a group is one trial: one of its rows, picked by hash.
    chosen: dict[str, int] = {}
    for row in np.argsort(unit_hashes(own, b"representative"), kind="stable").tolist():
        if calibrates[row]:
            chosen.setdefault(keys[row], row)
    return rows[np.array([key not in chosen for key in keys])], rows[np.array(sorted(chosen.values()), dtype=np.intp)]


@dataclass(frozen=True)
class Folds:
    of: Ints  # each row
    in_time: Bools  # the rows that must not be fitted to judge an earlier fold

    def __len__(self) -> int:
        return len(np.unique(self.of))

    def __getitem__(self, rows: Bools) -> "Folds":
        return Folds(self.of[rows], self.in_time[rows])

    def __iter__(self) -> Iterator[tuple[Bools, Bools]]:
        """The rows to fit, and those to judge. The others stand in for the first fold's past."""
        for fold in np.unique(self.of):
            held = self.of == fold
            past = ~held & ~(self.in_time & (self.of > fold))
            yield next(rows for rows in (past, ~held, held) if rows.any()), held


def folds(rows: Rows, *, in_time: bool = False) -> Folds:
    return Folds(_fold_of(rows), ~np.isnan(rows.times) & in_time)


def _fold_of(rows: Rows) -> Ints:
    """Copies share a fold, since a row that meets its own copy looks easy."""
    keys = own_keys(rows) if copies_come_by_chance(rows) else rows.contents()
    count = FEWER_FOLDS if len(rows) >= _MANY_ROWS else FOLDS
    _, first, unit = np.unique(
        unit_hashes((group or key for group, key in zip(rows.groups, keys, strict=True)), b"fold"),
        return_index=True,
        return_inverse=True,
    )
    if len(first) < 2:
        return np.arange(len(rows)) % count
    fold = np.empty(len(first), np.intp)
    fold[np.argsort(rows.labels[first].astype(str), kind="stable")] = np.arange(len(first)) % count  # stratified
    # Rows close in time are alike, and new records have no such companions: keep each stretch of time together.
    times = rows.times[first]
    timed = np.flatnonzero(~np.isnan(times))
    fold[timed[np.argsort(times[timed], kind="stable")]] = np.arange(len(timed)) * count // max(1, len(timed))
    return fold[unit]
