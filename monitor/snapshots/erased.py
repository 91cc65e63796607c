"""The ids that were erased. The store keeps their digests, so they outlive any database, and reach every worker."""

from collections.abc import Iterable, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from monitor.messages.record import id_digest, is_erased
from reference.core import Bools
from reference.serving import Snapshot


class Erased:
    def __init__(self, digests: Iterable[bytes] = ()) -> None:
        self.digests = frozenset(digests)
        self._rows = WeakKeyDictionary[Snapshot, frozenset[str]]()

    def among(self, ids: Sequence[str]) -> Bools:
        if not self.digests:
            return np.zeros(len(ids), bool)
        return np.array([id_digest(name) in self.digests for name in ids], bool)

    def rows_of(self, snapshot: Snapshot) -> frozenset[str]:
        """Those that it holds until a refresh replaces it. They are nobody's neighbours meanwhile."""
        if snapshot not in self._rows:
            names = snapshot.row_names(training=True) if self.digests else ()
            self._rows[snapshot] = frozenset(name for name in names if is_erased(name, self.digests))
        return self._rows[snapshot]
