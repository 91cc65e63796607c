"""What a topic holds, proved by reading a sample of it as a worker would."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from monitor.cli.init.layout import json_in_text, outline, platform_of, usual_places
from monitor.cli.init.scores import score_keys
from monitor.formats import make_format
from monitor.formats.base import Decoded
from monitor.formats.pairs import NO_RESPONSES
from monitor.messages.batching import batch_of_records
from monitor.messages.parsing import parse_json
from monitor.messages.record import Record, numbered
from monitor.settings import InputSettings, Settings
from monitor.snapshots.refresh.bootstrap import MOST_RECORDS, Described, describe_traffic, valid_rows
from monitor.transport.base import Message, Transport
from reference.core import NO_CLASS, InputError, Options, Schema, quoted
from reference.offline import Roles, labeled_rows, plain_name, read_table
from reference.serving import PLATFORMS, Batch, LayoutReader

_LAID_OUT = 300  # messages that the layout is taken from
_LEAST_READ = 0.8  # of the messages, and of their records
_NOWHERE = "`null`"
_ABOUT_THE_CALL = re.compile(
    "(latency|elapsed|(execution|response|inference|processing)time)(ms|us|s)?|(http)?statuscode|ts|timestamp(ms)?"
)


@dataclass
class Survey:
    settings: Settings
    messages: int
    decoded: Decoded
    described: Described | None = None  # None if the topic is empty
    options: dict[str, list[str]] = field(default_factory=dict)  # for [reference]
    valid: int = 0  # records
    notes: list[str] = field(default_factory=list)

    @property
    def waiting(self) -> int:
        """Messages whose other half is not in the sample."""
        used = len({id(message) for record in self.decoded.records for message in record.origin})
        return self.messages - used - len(self.decoded.unreadable) - self.decoded.tombstones


def survey(settings: Settings, transport: Transport, reference: Path | None = None) -> Survey:
    """Raises unless the settings that it gives read the sample."""
    messages = sorted(transport.latest(settings.topics.consumed, MOST_RECORDS), key=lambda message: message.timestamp)
    if not any(message.value for message in messages):
        return Survey(settings, 0, Decoded())
    sample, notes = _Sample(settings, messages, transport), list[str]()
    schema, classes = _of_reference(settings, reference, notes)
    keys = sample.layout()
    if not (input := sample.reading(**keys).input).is_a_servers:
        keys |= score_keys(input, sample.values_at(keys), classes, notes)
    found = Survey(
        own := sample.reading(**keys), len(messages), make_format(own, transport).decode(messages), notes=notes
    )
    try:
        _prove(found, messages, schema, classes, is_guessed=not sample.given.keys() & {"features", "rows"})
    except InputError as error:
        sample.refuse(str(error).rstrip("."))
    return found


class _Sample:
    def __init__(self, settings: Settings, messages: Sequence[Message], transport: Transport) -> None:
        self._settings, self._newest, self._transport = settings, messages[-_LAID_OUT:], transport
        platform = PLATFORMS.get(settings.input.layout or "", {})
        given = settings.input.model_dump(exclude_unset=True).items()
        self.given = {key: value for key, value in given if value is not None and value != platform.get(key)}
        self._documents: list[Any] = []
        if settings.input.registry_url:
            whole = {"layout": None, "features": ".", "rows": None, "unpack": None, "skip": None, "answer": None}
            nothing = dict.fromkeys(("id", "probabilities", "model_version"), _NOWHERE)
            self._documents = [record.features for record in self._decoded(self.given | whole | nothing).records]
        for message in () if settings.input.registry_url else self._newest:
            with suppress(InputError):
                self._documents.append(parse_json(message.value or b""))

    def reading(self, **keys: Any) -> Settings:
        """What the user has said wins."""
        if self.given.keys() & {"features", "rows"}:
            keys = {key: value for key, value in keys.items() if key not in ("features", "rows")}
        return self._settings.model_copy(update={"input": InputSettings(**keys | self.given)})

    def layout(self) -> dict[str, Any]:
        documents, input = self._documents, self._settings.input
        if input.is_a_servers or not (documents or input.format == "json"):
            return {}
        if documents and all(map(_is_request, documents)) and not self.given.keys() - {"classes"}:
            raise InputError(
                f"{self._settings.topics.input} holds only requests. Name their responses' topic with --responses. "
                f"{NO_RESPONSES}."
            )
        if input.format == "json" and not self.given.keys() & {"layout", "skip", "unpack", "rows", "answer", "join_id"}:
            pairs = self._decoded(self.given | {"format": "kserve"})
            if (
                len(pairs.records) + sum(bool(one.id) for one in pairs.unreadable if one.reason != "expired")
                > len(self._newest) / 4
            ):
                return {"format": "kserve"}
        keys: dict[str, Any] = {"layout": input.layout or (None if input.unpack else platform_of(documents))}
        if (own := self.reading(**keys).input).answer or own.join_id:
            return keys
        if (
            not own.unpack
            and "features" not in self.given
            and not all("features" in one for one in documents if type(one) is dict)
        ):
            keys |= json_in_text(documents)
        reader, inner = LayoutReader(self.reading(**keys).input), []
        for document in documents:
            with suppress(InputError):
                inner.append(reader.unpacked(document))
        keys |= usual_places(list(filter(None, inner)))
        if "prediction" in keys and not keys.keys() & {"probabilities", "confidence", "answer"}:
            served = (record.prediction for record in self.values_at(keys | {"probabilities": keys["prediction"]}))
            if any(type(value) is float and 0 < value < 1 for value in served):  # a score, whatever it is called
                keys |= {"probabilities": keys["prediction"], "prediction": _NOWHERE}
        return keys

    def values_at(self, keys: dict[str, Any]) -> list[Record]:
        """Records whose `confidence` is whatever lies where the scores or the answer should, as it was sent."""
        own = self.reading(**keys).input.model_dump(exclude_unset=True) | {"layout": None}
        for place in filter(None, (own.get("probabilities", "probabilities"), own.get("answer"))):
            records = self._decoded(own | {"probabilities": _NOWHERE, "answer": None, "confidence": place}).records
            if any(record.confidence is not None for record in records):
                return records
        return []

    def refuse(self, cause: str) -> NoReturn:
        shape = f"\n\nThe newest message has this outline:\n\n{outline(self._documents[-1])}" if self._documents else ""
        raise InputError(
            f"The messages of {self._settings.topics.input} cannot be read as predictions: {cause}. Nothing is written."
            f"{shape}\n\nName the classes with --class, a platform with --layout, or any key of [input] as "
            "HARDNESS_INPUT__KEY. See docs/guides/connecting-a-model.md."
        )

    def _decoded(self, keys: dict[str, Any]) -> Decoded:
        settings = self._settings.model_copy(update={"input": InputSettings(**keys)})
        return make_format(settings, self._transport).decode(self._newest)


def _is_request(document: Any) -> bool:
    """To a model server, with no answer beside it."""
    keys = set(document) if isinstance(document, dict) else set()
    if not keys & {"inputs", "instances"} or keys - {"inputs", "instances", "id", "parameters", "outputs"}:
        return False
    asked_for = document.get("outputs") or []
    return type(asked_for) is list and all(type(one) is dict and "name" in one for one in asked_for)


def _of_reference(settings: Settings, path: Path | None, notes: list[str]) -> tuple[Schema | None, list[str]]:
    if path is None:
        return None, []
    try:
        rows, roles = labeled_rows(read_table(path, **settings.reference.reading), settings.fit_options)
    except InputError as error:
        notes.append(f"The records were not checked against the reference, which needs keys in [reference]: {error}")
        return None, []
    return roles.schema, rows.coded()[0]


def _prove(
    found: Survey, messages: Sequence[Message], reference: Schema | None, classes: list[str], *, is_guessed: bool
) -> None:
    input, decoded, records = found.settings.input, found.decoded, found.decoded.records
    if not input.registry_url and not records and (messages[-1].value or b"{")[0] in (0, 1) and not input.is_paired:
        raise InputError("they begin as those of a schema registry do, so pass --registry-url")
    # A sample of two topics may well begin in the middle of many pairs.
    failed = [one for one in decoded.unreadable if one.reason != "expired"]
    if len(failed) > (1 - _LEAST_READ) * (found.messages - decoded.tombstones - found.waiting):
        cause = Counter(one.error.cause for one in failed).most_common(1)[0][0]
        raise InputError(f"in {len(failed):,} of {found.messages:,}, {cause}")
    if not records:
        waits = "the registry does not answer" if input.registry_url else "no request met its response"
        raise InputError(waits if found.waiting or decoded.unreadable else "all are skipped")
    records = records[-MOST_RECORDS:]
    is_flat = input.features == "." and not input.rows
    has_outputs = any((one.prediction, one.probabilities) != (None, None) for one in records)
    if (
        is_guessed
        and not has_outputs
        and input.features != "features"
        and not (reference and reference.outputs == "none")
    ):
        raise InputError("no prediction is found in them")
    _find_options(found, records, is_flat=is_flat)
    topic = f"The topic {found.settings.topics.input}"
    if reference:
        found.described = Described(Roles(reference, {}, []), valid_rows(records, reference), classes)
    else:
        found.described = describe_traffic(records, Options.of(**found.options), topic, input.classes)
    schema = found.described.roles.schema
    if (
        is_guessed
        and is_flat
        and not (reference or schema.features)
        and set(_keys(records)) - set(found.options["ignore"])
    ):
        raise InputError("no feature is found in them")
    batch = batch_of_records(decoded.records, schema)
    found.valid = int(batch.valid.sum())
    if found.valid < _LEAST_READ * len(batch) or not len(found.described.rows):
        causes = Counter(error.cause for error in batch.errors[~batch.valid]).most_common(1) or [
            ("a value is absurd", 0)
        ]
        against = " for the reference" * bool(reference)
        raise InputError(
            f"{len(batch) - found.valid:,} of {len(batch):,} are invalid{against}, mostly as {causes[0][0]}"
        )
    _check_answers(batch[batch.valid], found.notes, is_guessed=is_guessed)


def _check_answers(batch: Batch, notes: list[str], *, is_guessed: bool) -> None:
    if np.mean(declined := batch.predictions == NO_CLASS) > _LEAST_READ:
        raise InputError("hardly any answer is one of the classes")
    against = (batch.confidence < batch.rival) & ~declined
    if against.mean() > 0.5 and is_guessed:
        raise InputError("most predictions are not the most probable class, so the classes may be in another order")
    for name in sorted(set(batch.predictions[against].tolist())):
        if against[batch.predictions == name].mean() > 0.9:
            notes.append(f"Where {quoted(name)} is served, another class is more probable. Check input.probabilities.")


def _find_options(found: Survey, records: Sequence[Record], *, is_flat: bool) -> None:
    keys, ignored = _keys(records), list[str]()
    if is_flat:  # the whole message, and so also the parts that are no features
        parts = "id", "prediction", "probabilities", "confidence", "answer", "model_version", "context", "deadline"
        taken = found.settings.input.among_features(*parts)
        if timings := [key for key in keys if key not in taken and _ABOUT_THE_CALL.fullmatch(plain_name(key))]:
            found.notes.append(f"These keys are about the call, and are ignored: {', '.join(map(quoted, timings))}.")
        ignored = found.options["ignore"] = [key for key in keys if key in taken or key in timings]
    if prose := [key for key in keys if key not in ignored and _is_prose(records, key)]:
        found.options["text"] = prose


def _keys(records: Sequence[Record]) -> list[str]:
    return list(dict.fromkeys(key for one in records[-_LAID_OUT:] for key in numbered(one.features)))


def _is_prose(records: Sequence[Record], key: str) -> bool:
    """Several words, and seldom the same ones."""
    texts = [text for one in records[-_LAID_OUT:] if isinstance(text := numbered(one.features).get(key), str)]
    return len(set(texts)) > max(5, len(texts) / 3) and sum(text.count(" ") for text in texts) >= 3 * len(texts)
