"""What a topic holds, found by reading a sample of it as a worker would."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from monitor.cli.init.layout import guess_layout
from monitor.formats import make_format
from monitor.formats.base import Decoded
from monitor.messages.parsing import parse_json
from monitor.messages.record import Record, default_id
from monitor.settings import InputSettings, Settings
from monitor.snapshots.follower import NO_VERSION
from monitor.snapshots.refresh.bootstrap import LEAST_RECORDS, MOST_RECORDS, Described, describe_traffic
from monitor.terminal import print_table, printable, warn
from monitor.transport.base import Message, Transport
from reference.core import InputError, Options, as_name

_LAID_OUT = 300  # messages that the layout is guessed from
_LISTED = 12
_KINDS = {"number": "numbers", "text": "categories", "embedding": "embeddings", "free_text": "free text"}
_OUTPUTS = {
    "probabilities": "a prediction, and the probability of each class",
    "confidence": "a prediction and its confidence",
    "prediction": "a prediction only",
    "none": "none",
}


@dataclass
class Survey:
    settings: Settings
    messages: int
    decoded: Decoded
    described: Described | None = None  # None if the topic is empty
    options: dict[str, list[str]] = field(default_factory=dict)  # for [reference]


def survey(settings: Settings, transport: Transport) -> Survey:
    topic = settings.topics.input
    messages = sorted(transport.latest(settings.topics.consumed, MOST_RECORDS), key=lambda message: message.timestamp)
    if not any(message.value for message in messages):
        return Survey(settings, 0, Decoded())
    tried = []
    for candidate in _candidates(settings, messages, transport):
        tried.append(Survey(candidate, len(messages), decoded := make_format(candidate, transport).decode(messages)))
        if len(decoded.records) > len(decoded.unreadable):
            return _described(tried[-1])
    raise InputError(f"The messages of {topic} cannot be read as records. {_remedy(tried[-1], messages)}")


def _candidates(settings: Settings, messages: Sequence[Message], transport: Transport) -> Iterator[Settings]:
    def reading(**changes: Any) -> Settings:
        given = settings.input.model_dump(exclude_unset=True)
        return settings.model_copy(update={"input": InputSettings(**changes | given)})

    documents = []
    if settings.input.registry_url:
        whole = make_format(reading(features="."), transport).decode(messages[-_LAID_OUT:])
        documents = [record.features for record in whole.records]
    elif not settings.input.is_paired:
        yield reading(format="kserve")
        for message in messages[-_LAID_OUT:]:
            with suppress(InputError):
                documents.append(parse_json(message.value or b""))
    if documents and all(map(_is_request, documents)):
        raise InputError(f"{settings.topics.input} holds only requests. Name their responses' topic with --responses.")
    yield reading(**guess_layout(documents)) if documents else settings


def _is_request(document: Any) -> bool:
    """To a model server, with no answer beside it."""
    keys = set(document) if isinstance(document, dict) else set()
    return bool(keys & {"inputs", "instances"}) and keys <= {"inputs", "instances", "id", "parameters", "outputs"}


def _remedy(found: Survey, messages: Sequence[Message]) -> str:
    settings, unreadable = found.settings, found.decoded.unreadable
    if not settings.input.registry_url and (messages[-1].value or b"{")[0] in (0, 1):
        return "They begin as those of a schema registry do: pass --registry-url."
    if not unreadable:
        waits = "The registry does not answer." if settings.input.registry_url else "No request met its response."
        return f"{waits} See docs/inputs.md."
    cause = Counter(one.error.cause for one in unreadable).most_common(1)[0][0]
    return f"Mostly, {cause}. See docs/inputs.md. Any key of [input] may be given as HARDNESS_INPUT__KEY."


def _described(found: Survey) -> Survey:
    records, input = found.decoded.records, found.settings.input
    if input.features == ".":  # the whole message, and so also the parts that are no features
        parts = [
            getattr(input, part)
            for part in ("id", "prediction", "probabilities", "confidence", "model_version", "context")
        ]
        found.options["ignore"] = [key for key in _keys(records) if key in {path.partition(".")[0] for path in parts}]

    prose = [key for key in _keys(records) if key not in found.options.get("ignore", ()) and _is_prose(records, key)]
    found.options |= {"text": prose} if prose else {}
    found.described = describe_traffic(records, Options.of(**found.options), f"The topic {found.settings.topics.input}")
    return found


def _keys(records: Sequence[Record]) -> list[str]:
    return list(
        dict.fromkeys(key for one in records[-_LAID_OUT:] if isinstance(one.features, dict) for key in one.features)
    )


def _is_prose(records: Sequence[Record], key: str) -> bool:
    """Several words, and seldom the same ones."""
    texts = [
        text for one in records if isinstance(one.features, dict) and isinstance(text := one.features.get(key), str)
    ]
    return len(set(texts)) > max(5, len(texts) / 3) and sum(text.count(" ") for text in texts) >= 3 * len(texts)


def print_survey(found: Survey) -> None:
    topic, records, described = found.settings.topics.input, found.decoded.records, found.described
    if described is None:
        warn([f"{topic} is empty, so the usual layout is assumed. Scoring begins once it has {LEAST_RECORDS} records."])
        return
    schema, input = described.roles.schema, found.settings.input
    lines = [("Format", input.format), ("Model's outputs", _OUTPUTS[schema.outputs])]
    for kind, word in _KINDS.items():
        if names := [feature.name for feature in schema.features if feature.kind == kind]:
            lines.append((f"Features: {word}", _listed(names)))
    served = Counter(described.rows.records.predictions.tolist())
    lines.append(("Classes", _shares(Counter({name: served[name] for name in described.classes}))))
    versions = Counter(as_name(record.model_version) or NO_VERSION for record in records)
    lines.append(("Versions", "none is named" if set(versions) == {NO_VERSION} else _shares(versions)))
    print_table(f"{printable(topic)}: {len(records):,} records in the newest {found.messages:,} messages", None, lines)
    warn(
        [
            *_doubts(found, described),
            *(line.replace("pass --text", "list it in reference.text") for line in described.roles.warnings),
        ]
    )


def _doubts(found: Survey, described: Described) -> Iterator[str]:
    records, unreadable = found.decoded.records, found.decoded.unreadable
    if unreadable:
        yield f"{len(unreadable):,} messages cannot be read, and will be dead letters: {unreadable[-1].error.cause}."
    if invalid := len({record.id for record in records}) - len(described.rows):
        yield f"{invalid:,} records do not fit these features and outputs, and will be dead letters."
    if records[-1].id == default_id(records[-1].origin[0]):
        yield "Records have no id, so each is named by its place in the topic. To match outcomes, set input.id."
    if described.roles.schema.outputs in ("none", "prediction"):
        yield "No confidence or probabilities were found, so every record is reviewed until there are labels."
    if len(records) < LEAST_RECORDS:
        yield f"Without a reference, scoring begins once the topic has {LEAST_RECORDS} records."


def _shares(counts: Counter[str]) -> str:
    total = max(1, counts.total())
    return _listed([f"{name} ({count / total:.0%})" for name, count in counts.most_common()]) or "none"


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else "")
