"""What `init` says of a topic."""

import json
from collections import Counter
from collections.abc import Iterator

from monitor.cli.init.survey import Survey
from monitor.messages.record import has_own_id, id_of_row, named, numbered
from monitor.snapshots.follower import NO_VERSION
from monitor.snapshots.refresh.bootstrap import LEAST_RECORDS, Described
from monitor.terminal import print_table, printable, warn
from reference.core import NO_CLASS, as_name

_LISTED = 12
_KINDS = {"number": "numbers", "text": "categories", "embedding": "embeddings", "free_text": "free text"}
_OUTPUTS = {
    "probabilities": "a prediction, and the probability of each class",
    "confidence": "a prediction and its confidence",
    "prediction": "a prediction only",
    "none": "none",
}


def print_survey(found: Survey) -> None:
    topic, records, described = found.settings.topics.input, found.decoded.records, found.described
    if described is None:
        warn([f"{topic} is empty, so the usual layout is assumed. Scoring begins once it has {LEAST_RECORDS} records."])
        return
    schema, input = described.roles.schema, found.settings.input
    lines = [
        ("Format", " and ".join(filter(None, (input.format, input.layout)))),
        ("Model's outputs", _OUTPUTS[schema.outputs]),
    ]
    for kind, word in _KINDS.items():
        if names := [feature.name for feature in schema.features if feature.kind == kind]:
            lines.append((f"Features: {word}", _listed(names)))
    served = Counter(described.rows.records.predictions.tolist())
    lines.append(("Classes", _shares(Counter({name: served[name] for name in described.classes}))))
    versions = Counter(as_name(record.model_version) or NO_VERSION for record in records)
    lines.append(("Versions", "none is named" if set(versions) == {NO_VERSION} else _shares(versions)))
    decoded = found.decoded
    counts = {"predictions": len(records), "valid": found.valid, "messages unreadable": len(decoded.unreadable)}
    counts |= {"skipped": decoded.tombstones, "without their other half": found.waiting}
    lines.append(("Read", ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)))
    print_table(f"{printable(topic)}: {len(records):,} records in the newest {found.messages:,} messages", None, lines)
    _print_record(found, described)
    warn(
        [
            *found.notes,
            *_doubts(found, described),
            *(line.replace("pass --text", "list it in reference.text") for line in described.roles.warnings),
        ]
    )


def _doubts(found: Survey, described: Described) -> Iterator[str]:
    records, unreadable = found.decoded.records, found.decoded.unreadable
    if unreadable:
        yield f"{len(unreadable):,} messages cannot be read, and will be dead letters: {unreadable[-1].error.cause}."
    if invalid := len(records) - found.valid:
        yield f"{invalid:,} records do not fit these features and outputs, and will be dead letters."
    if not has_own_id(records[-1]):
        yield "Records have no id, so each is named by its place in the topic. To match outcomes, set input.id."
    if described.roles.schema.outputs == "none":
        yield "No prediction was found, so every record is reviewed until there are labels."
    if described.roles.schema.outputs == "prediction":
        yield "No confidence or probabilities were found, so reviews are picked at random until there are labels."
    if declined := int((described.rows.records.predictions == NO_CLASS).sum()):
        yield f"{declined:,} answers are no class. Each such record goes to review."
    if len(records) < LEAST_RECORDS:
        yield f"Without a reference, scoring begins once the topic has {LEAST_RECORDS} records."


def _shares(counts: Counter[str]) -> str:
    total = max(1, counts.total())
    return _listed([f"{name} ({count / total:.0%})" for name, count in counts.most_common()]) or "none"


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else "")


def _print_record(found: Survey, described: Described) -> None:
    """The newest one that is valid."""
    batch, schema = described.rows.records, described.roles.schema
    ids = {id_of_row(name): row for row, name in enumerate(described.rows.ids.tolist())}
    record = next(one for one in reversed(found.decoded.records) if one.id in ids)
    features = numbered(named(record.features, schema))
    parts = {
        "id": record.id,
        **{f"feature {name}": features.get(name) for name in schema.names[:_LISTED]},
        "prediction": record.prediction if record.prediction is not None else batch.predictions[ids[record.id]],
        "probabilities": record.probabilities,
        "confidence": record.confidence,
        "model_version": record.model_version,
    }
    lines = [(name, json.dumps(value, ensure_ascii=False)) for name, value in parts.items() if value is not None]
    print_table(
        "One record, as it is read", None, [(name, text[:200] + "..." * (len(text) > 200)) for name, text in lines]
    )
