"""What a reader of the figures should know about the records and the labels behind them."""

from collections import Counter

import numpy as np

from monitor.worker.judged import Judged
from reference.core import Bools, Cells, objects, quoted
from reference.offline import Part, decimal_advice, is_missing_number, labels_in
from reference.serving import Manifest
from reference.stats import graded

_EXAMPLES = 5


_NAMED = 10


class Labels:
    """Counts the labels that name no class of the snapshot."""

    def __init__(self, manifest: Manifest) -> None:
        self._classes = {*manifest.classes, *manifest.inputs.classes}
        self._strange = {False: Counter[str](), True: Counter[str]()}  # by whether they count as labels

    @property
    def unknown(self) -> int:
        return self._strange[False].total()

    def read(self, part: Part, column: str | None, predictions: Cells) -> tuple[Bools, Bools]:
        """Which rows are labeled, and which wrong. A mark such as NULL is no label, unless a class has that name."""
        cells = labels_in(part, column, self._classes).tolist() if column else [None] * len(part)
        names = [None if name not in self._classes and is_missing_number(name) else name for name in cells]
        labeled, wrong = graded(predictions, objects(names), self._classes)
        for name, counts in zip(names, labeled.tolist(), strict=True):
            if name and name not in self._classes:
                own = self._strange[counts]
                own[name if name in own or len(own) < _EXAMPLES else next(iter(own))] += 1
        return labeled, wrong

    def warnings(self) -> list[str]:
        classes = ", ".join(map(quoted, sorted(self._classes)[:_EXAMPLES])) + ", ..." * (len(self._classes) > _EXAMPLES)
        kinds = {False: "misspell a class count as missing", True: "name a new class count as errors"}
        return [
            f"Labels that {kinds[counts]}: {own.total():,} of them, such as {', '.join(map(quoted, own))}. "
            f"The snapshot's classes are {classes}."
            for counts, own in self._strange.items()
            if own
        ]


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
