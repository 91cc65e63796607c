"""What a task holds, how Label Studio shows it, and how its annotations become answers."""

from collections.abc import Mapping
from typing import Any

from monitor.labels import log, records, tasks
from monitor.labels.database import Transaction
from monitor.labels.desk import AnswerInput, Desk
from monitor.labels.log import Entry, Kind
from monitor.labels.records import StoredRecord
from monitor.messages.label import MAX_NOTE_LENGTH
from monitor.web.classes import Choice
from monitor.web.label_studio.client import Annotation, StudioTask
from monitor.web.pages import rendered
from reference.core import MAX_NAME_LENGTH, as_name

CLASS_CONTROL = "label"
LAYOUT = """<View>
  <HyperText name="record" value="$record" inline="true"/>
  <Header value="True class"/>
  <Filter name="filter" toName="label" hotkey="shift+f" minlength="1" placeholder="Find a class"/>
  <View style="max-height: 18em; overflow-y: auto">
    <Choices name="label" toName="record" value="$classes" choice="single"/>
  </View>
  <Choices name="cannot_tell" toName="record"><Choice value="Cannot tell"/></Choices>
  <TextArea name="note" toName="record" placeholder="Note" rows="2" maxSubmissions="1" editable="true"/>
</View>"""


def task_data(monitor: str, card: dict[str, Any], classes: list[Choice]) -> dict[str, Any]:
    """Made from the card alone, so it is as blind as the page. The single values are for a layout of one's own."""
    return {
        "record_id": card["id"],
        "digest": card["digest"],
        "monitor": monitor,
        "record": rendered("task", card=card),
        "features": {one["name"]: one["text"] for one in card["features"]},
        "context": {one["name"] or "context": one["text"] for one in card["context"]},
        "classes": [{"value": one.name} | ({"hint": one.description} if one.description else {}) for one in classes],
    }


def said_in(annotation: Annotation) -> AnswerInput:
    """Anything but exactly one class, without "cannot tell", is no label."""
    if annotation.was_cancelled:
        return AnswerInput("skip")
    values = {one.from_name: one.value for one in annotation.result or ()}
    chosen, text = values.get(CLASS_CONTROL, {}).get("choices"), values.get("note", {}).get("text")
    note = " ".join(map(str, text if isinstance(text, list) else [text or ""])).strip()[:MAX_NOTE_LENGTH] or None
    label = as_name(chosen[0]) if isinstance(chosen, list) and len(chosen) == 1 else None
    if label is None or len(label) > MAX_NAME_LENGTH or values.get("cannot_tell", {}).get("choices"):
        return AnswerInput("cannot_tell", note=note)
    return AnswerInput("label", label, note)


def take_in(desk: Desk, db: Transaction, record: StoredRecord, task: StudioTask, names: Mapping[int, str]) -> None:
    """`names` has who made each annotation. Each is a reading, and each of its versions an answer, known by its key."""
    prefix = f"label-studio:{task.id}:"

    def last_word() -> Entry | None:
        return log.word_on(db, records.numbered(db, record.seq) or record)

    def readings() -> dict[str, Entry]:
        """What each annotation says now, if that is a class."""
        own = (one for one in log.of_record(db, record)[::-1] if str(one.key).startswith(prefix))
        latest = {f"{prefix}{str(one.key).split(':')[2]}:": one for one in own}
        return {start: one for start, one in latest.items() if one.label}

    for annotation in sorted(task.annotations, key=lambda one: (one.updated_at, one.id)):
        own = f"{prefix}{annotation.id}:"
        key, said = f"{own}{annotation.updated_at.timestamp()}", said_in(annotation)
        if log.by_key(db, key):
            continue
        word, at = last_word(), round(min(desk.clock(), annotation.updated_at.timestamp()), 3)
        entry = desk.entry(db, record, names[annotation.id], said._replace(key=key), "label_studio")
        before = readings().get(own)
        if said.kind != "label" and before:
            _take_back(desk, db, before, at)
            word = last_word()
        if said.kind == "cannot_tell" and word and word.label:
            entry = entry._replace(kind="skip")  # another's label stays
        elif said.kind == "label" and (before.kind == "second" if before else _is_anothers(word, entry)):
            entry = entry._replace(kind="second")
        is_first = word is None or word.kind == "withdrawal"
        desk.write(db, entry._replace(at=at, seconds=annotation.lead_time), handed_out=is_first)
    left = {f"{prefix}{one.id}:" for one in task.annotations}
    for reading in (reading for own, reading in readings().items() if own not in left):
        _take_back(desk, db, reading, round(desk.clock(), 3))
    if task.annotations:
        tasks.close(db, record.seq)


def _is_anothers(word: Entry | None, entry: Entry) -> bool:
    return bool(word and word.label and word.reviewer != entry.reviewer)


def _take_back(desk: Desk, db: Transaction, reading: Entry, at: float) -> None:
    kind: Kind = "withdrawal" if reading.kind == "label" else "second"
    at, key = max(at, reading.at), f"{reading.key}:withdrawn"
    entry = Entry(reading.id, reading.digest, kind, None, reading.reviewer, None, at, at, "label_studio", key)
    desk.write(db, entry, handed_out=False)
