"""The columns of the history's files, and the files' names."""

import re
import time
import uuid
from datetime import date
from typing import Literal, NamedTuple

import pyarrow as pa

FORMAT = 1
Kind = Literal["verdicts", "labels", "incidents"]
SOURCES = ("topic", "import", "presumed")  # of a label

TIME, _TEXT, _NUMBER = pa.timestamp("us", "UTC"), pa.string(), pa.float64()
VERDICTS = pa.schema(
    {
        "id": _TEXT,
        "time": TIME,
        "scored_at": TIME,
        "decision": _TEXT,
        "reasons": pa.list_(_TEXT),
        "audit": pa.bool_(),
        "risk": _NUMBER,
        "threshold": _NUMBER,
        "expected_cost": _NUMBER,
        "prediction": _TEXT,
        "judges": _TEXT,
        "certified": pa.bool_(),
        "snapshot": _TEXT,
        "model_version": _TEXT,
        "suspect_features": pa.list_(_TEXT),
        "drifting": pa.bool_(),
        "watched": pa.bool_(),
        "error": _TEXT,
        "features": _TEXT,
        "probabilities": _TEXT,
        "confidence": _NUMBER,
        "context": _TEXT,
        "withheld": pa.bool_(),
        "digest": pa.int64(),
        "measures": pa.map_(_TEXT, _NUMBER),
        "signals": pa.list_(pa.struct({"name": _TEXT, "effect": _NUMBER})),
        "neighbours": pa.list_(pa.struct({"id": _TEXT, "label": _TEXT, "distance": _NUMBER})),
        "costs": pa.map_(_TEXT, _NUMBER),
        "source_topic": _TEXT,
        "source_partition": pa.int32(),
        "source_offset": pa.int64(),
    }
)
LABELS = pa.schema({"id": _TEXT, "label": _TEXT, "source": _TEXT, "reviewer": _TEXT, "labeled_at": TIME, "file": _TEXT})

# Of the rows that agree in these, one counts: the first valid one.
SAME_VERDICT = "PARTITION BY time::DATE, id, model_version, digest ORDER BY decision = 'invalid', scored_at"

_NAME = re.compile(r"v\d+/\w+/day=(\d{4}-\d\d-\d\d)/(batch|merged)-(\d+)-\w+\.\w+")


class Part(NamedTuple):
    """One file. A merged one holds no verdict twice."""

    name: str
    day: date
    is_merged: bool
    written_at: float
    size: int

    @classmethod
    def of(cls, name: str, size: int) -> "Part | None":
        found = _NAME.fullmatch(name)
        return found and cls(name, date.fromisoformat(found[1]), found[2] == "merged", int(found[3]) / 1000, size)


def folder(kind: Kind) -> str:
    return f"v{FORMAT}/{kind}"


def new_name(kind: Kind, day: date, *, merged: bool = False) -> str:
    """A merged file sorts after those that it replaces, so a listing in order of name cannot miss them all."""
    stem = f"{'merged' if merged else 'batch'}-{int(1000 * time.time())}-{uuid.uuid4().hex[:12]}"
    return f"{folder(kind)}/day={day}/{stem}.{'json' if kind == 'incidents' else 'parquet'}"
