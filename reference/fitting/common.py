"""What the fits for several versions of a model have in common, so that it is fitted once.

That is all but the risk model, the thresholds and the few signals that read the model's outputs.
"""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from reference.data.rows import Rows

_T = TypeVar("_T")


class Memo:
    """Parts that were fitted on the same rows with the same options. With one version, nothing is kept."""

    def __init__(self, *, keeps: bool) -> None:
        self._keeps, self._parts = keeps, dict[Hashable, Any]()

    def once(self, key: Hashable, fit: Callable[[], _T]) -> _T:
        if not self._keeps:
            return fit()
        if key not in self._parts:
            self._parts[key] = fit()
        part: _T = self._parts[key]
        return part


@dataclass
class SharedFit:
    judged: frozenset[str]  # the rows that hold the outputs of any version. Each calibrates for all, or for none.
    _latest: dict[bytes, Memo] = field(default_factory=dict)

    def memo(self, rows: Rows) -> Memo:
        """A version whose rows differ, as when it was sent other features, is fitted by itself."""
        digest = hashlib.sha256(repr((rows.contents(), rows.labels.tolist())).encode()).digest()
        self._latest = {digest: self._latest.get(digest) or Memo(keeps=True)}
        return self._latest[digest]
