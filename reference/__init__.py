"""Labeled rows in, snapshot out, scores out. The names below are the whole public API."""

from reference.api import fit
from reference.errors import InputError
from reference.snapshot import Snapshot, load
from reference.verdicts import Verdicts

__all__ = ["InputError", "Snapshot", "Verdicts", "fit", "load"]
