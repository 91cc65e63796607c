"""Takes in one task as Label Studio has it now. Doing so again changes nothing."""

import sqlite3
from collections.abc import Mapping

from monitor.labels import answers, tasks
from monitor.labels.answers import Answer
from monitor.labels.desk import Desk
from monitor.web.label_studio.client import StudioTask
from monitor.web.label_studio.layout import said_in


def take_in(desk: Desk, db: sqlite3.Connection, record: str, task: StudioTask, names: Mapping[int, str]) -> None:
    """`names` has who made each annotation. Each version of an annotation is one answer, known by its key."""
    prefix = f"label-studio:{task.id}:"
    for annotation in sorted(task.annotations, key=lambda one: (one.updated_at, one.id)):
        key, said = f"{prefix}{annotation.id}:{annotation.updated_at.timestamp()}", said_in(annotation)
        if answers.by_key(db, key):
            continue
        word, at = answers.standing(db, record), min(desk.clock(), annotation.updated_at.timestamp())
        answer = Answer(
            record, said.kind, said.label, names[annotation.id], said.note, round(at, 3), "label_studio", key
        )
        if said.kind == "cannot_tell" and word and word.label:
            if not str(word.key).startswith(f"{prefix}{annotation.id}:"):
                answer = answer._replace(kind="skip")  # another's label stays
            else:
                _withdraw(desk, db, word, answer.at)
        desk.write(db, answer._replace(seconds=annotation.lead_time), word is None or word.kind == "withdrawal")
    word = answers.standing(db, record)
    left = {str(one.id) for one in task.annotations if not one.was_cancelled}
    if word and word.label and str(word.key).startswith(prefix) and str(word.key).split(":")[2] not in left:
        _withdraw(desk, db, word, desk.clock())
    if task.annotations:
        tasks.close(db, record)


def _withdraw(desk: Desk, db: sqlite3.Connection, word: Answer, at: float) -> None:
    at, key = max(round(at, 3), word.at), f"{word.key}:withdrawn"
    desk.write(db, Answer(word.id, "withdrawal", None, word.reviewer, None, at, "label_studio", key), False)
