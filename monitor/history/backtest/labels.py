"""The true classes in a file of traffic."""

from reference.core import Cells, objects, quoted
from reference.offline import Part, is_missing_number, labels_in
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
