"""`explain`: all that the history holds of one id."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec

from monitor.history.archive import Archive, Query
from monitor.history.views import Views
from monitor.messages.record import digest_text
from reference.core import InputError, quoted

MOST_VERDICTS = 100
"""Verdicts that `explain` shows for one id. Past it: the oldest are left out."""
_LONGEST = 200


def explain(archive: Archive, record_id: str) -> dict[str, Any]:
    """The fields of `--json`. An id has several verdicts if several records have it, or several versions judged one."""
    return archive.query(partial(_explain, record_id=record_id))


def _explain(query: Query, record_id: str) -> dict[str, Any]:
    views = Views(query, (), of_id=f"id = {query.value(record_id)}")
    stands = "SELECT DISTINCT ON (record) record, label FROM standing JOIN said USING (stamp)"
    found = query.stream(
        f"""SELECT * EXCLUDE (filename, file_row_number, watched, first, rival, is_shadow)
            FROM {views.verdicts} LEFT JOIN ({stands}) USING (record) ORDER BY time DESC LIMIT {MOST_VERDICTS}"""
    )
    verdicts = [_readable(row) for row in found][::-1]
    # An upgrade hands the labels over again, with their digests.
    given = query.stream(
        """SELECT label, source, reviewer, max(labeled_at) AS labeled_at, file, max(digest) AS digest FROM said
           GROUP BY label, source, reviewer, file, round(epoch(said.labeled_at), 3) ORDER BY max(said.labeled_at)"""
    )
    labels = [one | {"digest": digest_text(one["digest"]) if one["digest"] else None} for one in given]
    if not (verdicts or labels):
        raise InputError(
            f"The history {query.archive} has no record {quoted(record_id)}. It may have expired, been erased, or come "
            "before the history was turned on. A new one takes a few seconds to appear."
        )
    of_records = {one.pop("record"): one["label"] for one in verdicts}
    of_records.pop(None, None)
    label = next(iter(of_records.values())) if len(of_records) == 1 else None
    return {"id": record_id, "label": label, "verdicts": verdicts, "labels": labels}


def _readable(row: dict[str, Any]) -> dict[str, Any]:
    source = {name: row.pop(f"source_{name}") for name in ("topic", "partition", "offset")}
    parsed = {name: row[name] and msgspec.json.decode(row[name]) for name in ("features", "probabilities", "context")}
    maps = {name: dict(row[name] or ()) for name in ("measures", "costs")}
    return row | parsed | maps | {"digest": digest_text(row["digest"]), "source": source if source["topic"] else None}


class Facts(NamedTuple):
    title: str
    header: list[str] | None
    rows: Sequence[Sequence[object]]


def explanation_tables(found: dict[str, Any]) -> list[Facts]:
    """For the terminal and the site."""
    tables = [table for verdict in found["verdicts"] for table in _verdict_tables(verdict)]
    tables = tables or [Facts(f"There is no verdict on {found['id']}, only labels.", None, [])]
    rows = [
        (_time(one["labeled_at"]), one["label"] or "(withdrawn)", one["source"], one["reviewer"] or one["file"] or "")
        for one in found["labels"]
    ]
    stands = found["label"] or ("see each record" if any(one["label"] for one in found["verdicts"]) else "none")
    title = f"Labels. The one that stands: {stands}" if rows else "It has no label."
    return [*tables, Facts(title, ["when (UTC)", "label", "source", "by"], rows)]


def _verdict_tables(verdict: dict[str, Any]) -> Iterator[Facts]:
    source, risk = verdict["source"], verdict["risk"]
    facts = {
        "Time (UTC)": _time(verdict["time"]),
        "Source": "{topic}:{partition}:{offset}".format(**source) if source else "/v1/score",
        "Digest": verdict["digest"],
        "Prediction": verdict["prediction"],
        "Label": verdict["label"],
        "Probabilities": verdict["probabilities"] and _shares(verdict["probabilities"]),
        "Model version": verdict["model_version"],
        "Risk": risk is not None and f"{risk:.4f}, against a threshold of {verdict['threshold']:.4f}",
        "Expected cost": verdict["expected_cost"] is not None and f"{verdict['expected_cost']:.4g}",
        "Reasons": ", ".join(verdict["reasons"]),
        "Raised by": ", ".join(f"{one['name']} (+{one['effect']:.2f})" for one in verdict["signals"]),
        "Suspect features": ", ".join(verdict["suspect_features"]),
        "Audit": verdict["audit"] and "yes",
        "During drift": verdict["drifting"] and "yes",
        "Snapshot": verdict["snapshot"] + ", certified" * verdict["certified"],
        "Error": verdict["error"],
    }
    yield Facts(f"{verdict['id']}: {verdict['decision']}", None, [pair for pair in facts.items() if pair[1]])
    for title, given in (("Features", verdict["features"]), ("Context", verdict["context"])):
        if given:
            pairs = given.items() if isinstance(given, dict) else [("", given)]
            withheld = title == "Features" and verdict["withheld"]
            yield Facts(
                title + ", as far as privacy allows" * withheld, None, [(key, _cell(one)) for key, one in pairs]
            )
    if near := verdict["neighbours"]:
        yield Facts(
            "Nearest labeled rows",
            ["id", "label", "distance"],
            [[one["id"], one["label"], f"{one['distance']:.3g}"] for one in near],
        )


def _shares(given: Any) -> str:
    """The likeliest first."""
    if not (isinstance(given, dict) and all(isinstance(one, int | float) for one in given.values())):
        return _cell(given)
    return _cell(", ".join(f"{name}: {given[name]}" for name in sorted(given, key=lambda name: -given[name])))


def _cell(value: Any) -> str:
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."


def _time(moment: Any) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}"
