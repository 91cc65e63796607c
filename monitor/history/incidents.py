"""Broken columns in the history. Each worker keeps a small file up to date for each fault that it has seen."""

from datetime import UTC, datetime

import msgspec

from monitor.history.archive import Archive
from monitor.history.views import Span
from reference.core import InputError
from reference.offline import Incident
from reference.serving import Fault

_SILENT_SECONDS = 60  # of later traffic, after which a fault that nobody keeps up to date counts as ended


class Note(msgspec.Struct):
    columns: list[str]
    kind: str
    description: str
    start: datetime
    last_seen: datetime  # its end, if it has ended
    ended: bool
    records: int
    share: float
    extra_error: float | None
    extra_cost: float | None

    @classmethod
    def of(cls, fault: Fault, latest: float, *, has_costs: bool, shows_value: bool) -> "Note":
        start, end = (datetime.fromtimestamp(at, UTC) for at in (fault.start, fault.end or latest))
        is_priced = fault.recent_extra_error is not None
        return cls(
            *(list(fault.features), fault.kind, fault.describe(shows_value), start, end, fault.end is not None),
            *(fault.records, fault.share, fault.extra_error if is_priced else None),
            fault.extra_cost if is_priced and has_costs else None,
        )


def read_incidents(archive: Archive, span: Span, latest: datetime) -> list[Incident]:
    """Those that touch the span, whole. What several workers saw, or one saw before and after a restart, is one."""
    groups: list[list[Note]] = []
    for note in sorted(_notes(archive), key=lambda note: note.start):
        for group in groups:
            is_same = (sorted(group[0].columns), group[0].kind) == (sorted(note.columns), note.kind)
            if is_same and any((note.start - one.last_seen).total_seconds() <= _SILENT_SECONDS for one in group):
                group.append(note)
                break
        else:
            groups.append([note])
    return [
        _incident(group, latest)
        for group in groups
        if (not span.until or group[0].start < span.until)
        and any(not span.since or one.last_seen >= span.since for one in group)
    ]


def _notes(archive: Archive) -> list[Note]:
    notes = []
    for part in archive.parts("incidents"):
        try:
            notes += [msgspec.json.decode(content, type=Note)] if (content := archive.files.read(part.name)) else []
        except msgspec.DecodeError as error:
            raise InputError(f"{part.name} in the history {archive} is damaged: {error}. Delete it.") from None
    return notes


def _incident(notes: list[Note], latest: datetime) -> Incident:
    last, records = max(notes, key=lambda note: note.last_seen), sum(note.records for note in notes)
    priced = [(note.records, note.extra_error) for note in notes if note.extra_error is not None]
    error = sum(count * error for count, error in priced) / max(1, sum(count for count, _ in priced))
    costs = [note.extra_cost for note in notes if note.extra_cost is not None]
    return Incident(
        columns=last.columns,
        kind=last.kind,
        description=last.description,
        start=notes[0].start,
        end=last.last_seen if last.ended or (latest - last.last_seen).total_seconds() > _SILENT_SECONDS else None,
        share=sum(note.share * note.records for note in notes) / max(1, records),
        extra_error=error if priced else None,
        extra_errors=error * records if priced else None,
        extra_cost=sum(costs) if costs else None,
    )
