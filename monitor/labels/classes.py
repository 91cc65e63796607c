"""Which labels name a class. A slip of the hand, or another tool's spelling, must not become one."""

import re
from collections.abc import Collection, Mapping

COMMON_LABELS = 20
_CODE = re.compile(r"-?\d+|true|false")


def is_misspelt(label: str, known: Collection[str]) -> bool:
    """A known class in other letters, or a code where the classes are words.

    >>> [is_misspelt(label, ["fraud", "not fraud"]) for label in ("fraud", "FRAUD", "Not_Fraud", "1", "refund")]
    [False, True, True, True, False]
    """
    if label in known or not known:
        return False
    if _CODE.fullmatch(label):
        return not any(_CODE.fullmatch(name) and name.isalpha() == label.isalpha() for name in known)
    return _letters(label) in map(_letters, known)


def unconfirmed(counts: Mapping[str, int], known: Collection[str]) -> set[str]:
    """The labels to keep out of a fit. A new class gets in by being common, unless it looks misspelt."""
    classes = set(known)
    for label in sorted(counts.keys() - classes, key=lambda label: (-counts[label], label)):
        if counts[label] >= COMMON_LABELS and not is_misspelt(label, classes):
            classes.add(label)
    return counts.keys() - classes


def _letters(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name.casefold())
