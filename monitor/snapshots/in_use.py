"""The snapshots that judge records at one moment."""

from collections.abc import Mapping
from typing import NamedTuple

from reference.serving import Correction, Snapshot

NO_VERSION = "(none)"  # as a label of a series, since Prometheus drops an empty one


class InUse(NamedTuple):
    main: Snapshot  # it judges every version that has no snapshot
    by_version: Mapping[str | None, Snapshot]  # the main one among them
    corrections: Mapping[tuple[str, str | None], Correction] = {}  # by the snapshot's id and the model's version

    @classmethod
    def of(cls, main: Snapshot, *others: Snapshot) -> "InUse":
        return cls(main, {one.manifest.model_version: one for one in (*others, main)})

    def for_version(self, model_version: str | None) -> Snapshot:
        return self.by_version.get(model_version, self.main)

    def correction(self, model_version: str | None) -> Correction | None:
        return self.corrections.get((self.for_version(model_version).manifest.id, model_version))
