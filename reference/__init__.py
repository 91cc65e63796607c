"""Labeled rows in, snapshot out, scores out. The names below are the whole public API."""

from typing import TYPE_CHECKING, Any

from reference.api import fit
from reference.core.errors import InputError
from reference.reports.label_quality import measure
from reference.scoring.verdicts import Verdicts
from reference.snapshot.snapshot import Snapshot, load

if TYPE_CHECKING:
    from reference.reject_option import RejectOption

__all__ = ["InputError", "RejectOption", "Snapshot", "Verdicts", "fit", "load", "measure"]


def __getattr__(name: str) -> Any:
    if name == "RejectOption":  # it derives from scikit-learn's classes, which a worker never loads
        from reference.reject_option import RejectOption

        return RejectOption
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
