"""The service's public module for scoring: a snapshot, the records that it takes, and what it says of them."""

from reference.data.answers import KEYS as ANSWER_KEYS
from reference.data.answers import AnswerReader, is_chat, is_structured
from reference.data.batch import Batch, Served, make_batch
from reference.data.logs.expressions import getter, is_dotted
from reference.data.logs.layout import PLATFORMS, RECOGNISERS, Layout
from reference.data.logs.reader import LayoutReader
from reference.measures.encoding.encoder import Value
from reference.measures.evidence import MEASURES
from reference.scoring.baseline import watched
from reference.scoring.decision import REASONS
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
    "ANSWER_KEYS",
    "ARRAYS",
    "CHUNK",
    "LEAST_LABELS",
    "MANIFEST",
    "MEASURES",
    "MOST_LABELS",
    "PLATFORMS",
    "REASONS",
    "RECOGNISERS",
    "AnswerReader",
    "Arrivals",
    "Batch",
    "Change",
    "Correction",
    "DriftWatch",
    "Labeled",
    "Layout",
    "LayoutReader",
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
    "getter",
    "is_chat",
    "is_dotted",
    "is_structured",
    "latest_change",
    "learn",
    "load",
    "make_batch",
    "watched",
]
