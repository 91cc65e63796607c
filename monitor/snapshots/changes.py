"""What workers have noticed in the columns, and which of it a person has said is meant. Kept in the snapshot store.

changes/worker-<name>.json   the notes of one worker process, so that no two write the same file
changes/expected-<id>.json   who has said that a change is meant
"""

import hashlib
import time
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

import msgspec

from monitor.settings import SnapshotSettings
from monitor.snapshots.files import open_files
from reference.core import InputError, quoted
from reference.offline import Incident
from reference.serving import Change

FORMAT = 1
SILENT_SECONDS = 60  # after which a note that nobody keeps up to date no longer speaks for its change
_FOLDER, _KEEP_SECONDS = "changes", 90 * 86_400
_ALIKE = {"offset": "unit", "renamed": "unknown_value"}  # kinds that two workers may tell apart differently

Range = tuple[float, float]
_T = TypeVar("_T")


class Note(msgspec.Struct):
    """One worker's view of a change. Its times are the records' own, but for the last two."""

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
    # The first notes, in histories, have none of these.
    id: str = ""
    model_version: str | None = None
    harmful: bool = True
    extra_errors_range: Range | None = None
    extra_cost_range: Range | None = None
    found_at: float = 0.0
    written_at: float = 0.0

    @classmethod
    def of(cls, change: Change, version: str | None, latest: float, *, shows_value: bool) -> "Note":
        """With the id that it gets if nobody has seen it before. `latest` is the time of the newest record."""
        times = (datetime.fromtimestamp(at, UTC) for at in (change.start, latest if change.end is None else change.end))
        (start, last_seen), (errors, cost) = times, change.prices()
        return cls(
            columns=list(change.features),
            kind=change.kind,
            description=change.describe(shows_value),
            start=start,
            last_seen=max(start, last_seen),
            ended=change.end is not None,
            records=change.records,
            share=change.share,
            extra_error=None if errors is None else errors.estimate / max(1, change.records),
            extra_cost=None if cost is None else cost.estimate,
            id=hashlib.sha256(repr((version, change.features, change.kind, change.start)).encode()).hexdigest()[:8],
            model_version=version,
            harmful=change.harmful,
            extra_errors_range=None if errors is None else (errors.low, errors.high),
            extra_cost_range=None if cost is None else (cost.low, cost.high),
        )

    def is_like(self, other: "Note") -> bool:
        kinds = {_ALIKE.get(kind, kind) for kind in (self.kind, other.kind)}
        return len(kinds) == 1 and (self.model_version, {*self.columns}) == (other.model_version, {*other.columns})

    def goes_on_with(self, later: "Note") -> bool:
        meets = self.is_like(later) and (later.start - self.last_seen).total_seconds() <= SILENT_SECONDS
        return meets or self.id == later.id != ""


class Expectation(msgspec.Struct):
    id: str
    by: str
    at: datetime
    format: int = FORMAT


class _Notes(msgspec.Struct):
    notes: list[Note]
    format: int = FORMAT


class Known(NamedTuple):
    """One change, by all that several workers, or one before and after a restart, have noted of it."""

    notes: list[Note]  # the first to be found comes first, and gives the id
    expected: Expectation | None

    @property
    def id(self) -> str:
        return self.notes[0].id

    @property
    def start(self) -> datetime:
        return min(note.start for note in self.notes)

    @property
    def last(self) -> Note:
        return max(self.notes, key=lambda note: (note.last_seen, note.written_at))

    @property
    def is_open(self) -> bool:
        """A worker that was killed leaves its note open. That counts only until another takes the change up."""
        since = max(max(note.found_at, note.written_at - SILENT_SECONDS) for note in self.notes)
        return any(not note.ended and note.written_at >= since for note in self.notes) if since else not self.last.ended

    @property
    def is_incident(self) -> bool:
        return any(note.harmful for note in self.notes) and not self.expected

    def listed(self) -> Incident:
        """A worker that could not price its part is taken to have fared like the others."""
        notes, records = self.notes, sum(note.records for note in self.notes)
        priced = [note for note in notes if note.extra_error is not None]
        costed = [note for note in notes if note.extra_cost is not None]

        def total(own: list[Note], values: Iterable[float]) -> float:
            return sum(values) * records / max(1, sum(note.records for note in own))

        def ends(own: list[Note], ranges: list[Range | None]) -> Range | None:
            known = [one for one in ranges if one]
            if not known or len(known) < len(own):
                return None
            return total(own, (low for low, _ in known)), total(own, (high for _, high in known))

        errors = total(priced, (note.records * (note.extra_error or 0) for note in priced)) if priced else None
        return Incident(
            id=self.id,
            columns=self.last.columns,
            kind=self.last.kind,
            description=self.last.description,
            model_version=self.last.model_version,
            start=self.start,
            end=None if self.is_open else self.last.last_seen,
            records=records,
            share=sum(note.share * note.records for note in notes) / max(1, records),
            extra_error=errors and errors / max(1, records),
            extra_errors=errors,
            extra_errors_range=ends(priced, [note.extra_errors_range for note in priced]),
            extra_cost=total(costed, (note.extra_cost or 0 for note in costed)) if costed else None,
            extra_cost_range=ends(costed, [note.extra_cost_range for note in costed]),
            expected_by=self.expected.by if self.expected else None,
        )


def merged(notes: Iterable[Note], expectations: Collection[Expectation] = ()) -> list[Known]:
    """In order of their starts."""
    groups: list[list[Note]] = []
    alike: dict[frozenset[str], list[list[Note]]] = {}
    for note in sorted(notes, key=lambda note: note.start):
        candidates = alike.setdefault(frozenset(note.columns), [])
        if (group := next((own for own in candidates if any(one.goes_on_with(note) for one in own)), None)) is None:
            groups.append(group := [])
            candidates.append(group)
        group.append(note)
    by_id = {one.id: one for one in expectations}
    return [
        Known(
            sorted(own, key=lambda note: note.found_at), next((by_id[one.id] for one in own if one.id in by_id), None)
        )
        for own in groups
    ]


class ChangeLog:
    def __init__(self, settings: SnapshotSettings) -> None:
        self._files = open_files(settings.url, settings.storage_options)

    def known(self) -> list[Known]:
        return merged(
            [note for own in self._read("worker", _Notes).values() for note in own.notes], self.expectations()
        )

    def expectations(self) -> list[Expectation]:
        return list(self._read("expected", Expectation).values())

    def write(self, worker: str, notes: Sequence[Note]) -> None:
        self._files.write(f"{_FOLDER}/worker-{worker}.json", msgspec.json.encode(_Notes(list(notes))))

    def expect(self, change_id: str, by: str) -> Known:
        found = next((one for one in self.known() if change_id.strip().lower() in {n.id for n in one.notes}), None)
        if found is None:
            raise InputError(f"No change has the id {quoted(change_id)}. `incidents list` shows them.")
        if found.last.kind == "invalid":
            raise InputError("Records that cannot be scored stay an incident. Mend them, or fit a snapshot for them.")
        if found.expected is None:
            found = found._replace(expected=Expectation(found.id, by, datetime.now(UTC)))
            self._files.write(f"{_FOLDER}/expected-{found.id}.json", msgspec.json.encode(found.expected))
        return found

    def prune(self) -> None:
        """What was said to be meant stays, since every later fit asks whether its labels may be used."""
        meant = {note.id for one in self.known() if one.expected for note in one.notes}
        for name, own in self._read("worker", _Notes).items():
            if all(note.written_at < time.time() - _KEEP_SECONDS and note.id not in meant for note in own.notes):
                self._files.remove(name)

    def _read(self, prefix: str, kind: type[_T]) -> dict[str, _T]:
        found = {}
        for name in sorted(self._files.sizes(_FOLDER)):
            if name.startswith(f"{_FOLDER}/{prefix}-") and (content := self._files.read(name)):
                try:
                    found[name] = msgspec.json.decode(content, type=kind)
                except msgspec.DecodeError as error:
                    raise InputError(f"{name} in {self._files} is damaged: {error}. Delete it.") from None
        return found
