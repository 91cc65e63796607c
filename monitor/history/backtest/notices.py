"""What a reader of the figures should know about the records and the labels behind them."""

from collections import Counter

import numpy as np

from monitor.worker.judged import Judged
from reference.core import Bools, Cells, objects, quoted
from reference.offline import Part, decimal_advice, is_missing_number, labels_in
from reference.serving import Manifest

_EXAMPLES = 5


class Labels:
    """A label that spells no known class may be a new class or a misspelling, so it is neither right nor wrong."""

    def __init__(self, manifest: Manifest) -> None:
        self._classes = {*manifest.classes, *manifest.inputs.classes}
        self.unknown = 0
        self._examples: list[str] = []

    def read(self, part: Part, column: str | None) -> Cells:
        """Each row's class, or None. A mark such as NULL is a missing label, unless a class has that name."""
        names = labels_in(part, column, self._classes).tolist() if column else [None] * len(part)
        unknown = [name for name in names if name and name not in self._classes and not is_missing_number(name)]
        self.unknown += len(unknown)
        self._examples = list(dict.fromkeys(self._examples + unknown))[:_EXAMPLES]
        return objects([name if name in self._classes else None for name in names])

    def warnings(self) -> list[str]:
        if not self.unknown:
            return []
        classes = ", ".join(map(quoted, sorted(self._classes)[:_EXAMPLES])) + ", ..." * (len(self._classes) > _EXAMPLES)
        return [
            f"Labels that spell no class of the snapshot count as missing: {self.unknown:,} of them, such as "
            f"{', '.join(map(quoted, self._examples))}. Its classes are {classes}."
        ]


_NAMED = 10


class Notices:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._invalid, self._first_invalid = 0, ""
        self._other_version = self._served = self._unpriced = 0
        self._unseen: Counter[str] = Counter()

    def add(self, part: Part, judged: Judged) -> None:
        valid = judged.valid
        if not self._invalid and not valid.all():
            row = int(valid.argmin())
            problem = judged.batch.errors[row]
            self._first_invalid = f"The first is {part.place(row)}: {problem}.{decimal_advice(problem)}"
        self._invalid += _count(~valid)
        self._other_version += _count(valid & ~judged.current)
        self._served += _count(valid & judged.batch.predictions.astype(bool))
        if (cost := judged.verdicts.expected_cost) is not None:
            self._unpriced += _count(valid & np.isnan(cost))
        unseen = judged.scores.unseen[valid].sum(axis=0).tolist()
        self._unseen += dict(zip(self._manifest.inputs.texts, unseen, strict=True))

    def warnings(self) -> list[str]:
        found = []
        if self._invalid:
            found.append(f"Invalid rows are left out of the rates: {self._invalid:,} of them. {self._first_invalid}")
        if self._other_version:
            own = quoted(version) if (version := self._manifest.model_version) else "none"
            found.append(
                f"The model_version of {self._other_version:,} records is not the snapshot's ({own}). "
                "The estimate may not hold for them."
            )
        if self._served and self._manifest.judges == "surrogate":
            found.append(
                "The estimate is about the snapshot's own classifier, and the true error about the file's predictions. "
                "To compare them, fit on rows that hold the model's outputs."
            )
        if self._unpriced:
            found.append(f"The cost of {self._unpriced:,} records is not known: an amount is missing or negative.")
        if self._unseen:
            listed = ", ".join(f"{count:,} in {quoted(name)}" for name, count in self._unseen.most_common(_NAMED))
            found.append(f"Values that the reference lacks: {listed}{', ...' * (len(self._unseen) > _NAMED)}.")
        return found


def _count(flags: Bools) -> int:
    return int(np.count_nonzero(flags))
