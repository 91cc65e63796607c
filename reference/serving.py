"""The service's public module for scoring: a snapshot, the records that it takes, and what it says of them."""

from reference.data.batch import Batch, Served, make_batch
from reference.measures.encoding.encoder import Value
from reference.measures.evidence import MEASURES
from reference.scoring.baseline import watched
from reference.scoring.decision import HIGH_STAKES, REASONS
from reference.scoring.scorer import CHUNK, Scores
from reference.scoring.verdicts import Verdicts
from reference.snapshot.importance import features_by_importance
from reference.snapshot.manifest import Manifest
from reference.snapshot.snapshot import Snapshot, from_files, load
from reference.snapshot.stored import ARRAYS, MANIFEST
from reference.stream.columns.changes import Change
from reference.stream.drift import DriftWatch, latest_change
from reference.stream.learning import LEAST_LABELS, MOST_LABELS, Correction, Labeled, Seen, learn
from reference.stream.stream import Arrivals, Stream

__all__ = [
    "ARRAYS",
    "CHUNK",
    "HIGH_STAKES",
    "LEAST_LABELS",
    "MANIFEST",
    "MEASURES",
    "MOST_LABELS",
    "REASONS",
    "Arrivals",
    "Batch",
    "Change",
    "Correction",
    "DriftWatch",
    "Labeled",
    "Manifest",
    "Scores",
    "Seen",
    "Served",
    "Snapshot",
    "Stream",
    "Value",
    "Verdicts",
    "features_by_importance",
    "from_files",
    "latest_change",
    "learn",
    "load",
    "make_batch",
    "watched",
]
