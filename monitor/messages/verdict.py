"""The verdict, as it is written everywhere: on stdout, in replies, and on the verdict and review topics."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from reference.core.arrays import Bools, Cells, Ints
from reference.scoring.verdicts import Verdicts
from reference.snapshot.manifest import Manifest

VERSION = 1


def rfc3339(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def verdict_messages(
    manifest: Manifest,
    verdicts: Verdicts,
    ids: Sequence[str] | Cells,
    versions: Sequence[str | None] | Cells,
    audit: Bools,
    rows: Ints,
) -> list[dict[str, Any]]:
    """The verdicts of the chosen rows only, since most records are never written out."""
    scored_at, reason_names, measure_names = rfc3339(datetime.now(UTC)), list(verdicts.reasons), list(verdicts.measures)
    reason_sets = [[name for bit, name in enumerate(reason_names) if code >> bit & 1] for code in range(8)]
    columns = (
        rows,
        verdicts.decision[rows],
        sum(holds[rows] << bit for bit, holds in enumerate(verdicts.reasons.values())),
        audit[rows],
        verdicts.risk[rows],
        verdicts.prediction[rows],
        verdicts.certified[rows],
        np.array([values[rows] for values in verdicts.measures.values()]).T,
    )
    messages = []
    for row, decision, reasons, audited, risk, prediction, certified, measures in zip(
        *(np.asarray(column).tolist() for column in columns), strict=True
    ):
        message = {
            "version": VERSION,
            "id": ids[row],
            "decision": decision,
            "reasons": reason_sets[reasons],
            "audit": audited,
            "risk": risk,
            "threshold": manifest.threshold,
            "prediction": prediction,
            "judges": manifest.judges,
            "certified": certified,
            "snapshot": manifest.id,
            "model_version": versions[row],
            "scored_at": scored_at,
            "measures": dict(zip(measure_names, measures, strict=True)),
        }
        if decision == "invalid":
            message |= {"risk": None, "measures": None, "error": verdicts.error[row]}
        messages.append(message)
    return messages
