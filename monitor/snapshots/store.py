"""The snapshot store: where the curator publishes and workers look.

<id>/arrays.npz, <id>/manifest.json   a snapshot, whose id is its checksum
<id>/published.json                   written last: a folder without it is not listed
<id>/corrections.json                 what the labels since its fit have taught, for each version of the model
changes/                              what workers have noticed in the columns; see changes.py
workers/                              what workers say of themselves and their traffic; see workers.py
current.json                          the latest promotion
pin.json                              a person's choice, which outranks it; a file of its own, so neither races
versions.json                         the latest promotion for each version of the model
secret.json                           the key of the records' digests, where `privacy` hides values
erased.txt, erased.json               the digests of erased ids, and their number, which is quicker to read
bulletin.json                         what the curator says: that it is at work, the error, and any broken target
monitor.json                          the monitor that the store belongs to
owner.json                            the one curator that may write here
"""

import re
import secrets
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from monitor.settings import MOST_VERSIONS, SnapshotSettings
from monitor.snapshots.fencing import Fence, fenced
from monitor.snapshots.files import open_files
from monitor.snapshots.owner import check_owner
from reference.core import InputError, quoted
from reference.serving import ARRAYS, MANIFEST, Correction, Manifest, Snapshot, from_files
from reference.stats import Comparison, Headline, Mistakes

_ID = re.compile(r"[0-9a-f]{20}")
_PUBLISHED, _CURRENT, _PIN, _OWNER = "published.json", "current.json", "pin.json", "owner.json"
_VERSIONS, _CORRECTIONS, _SECRET = "versions.json", "corrections.json", "secret.json"
_ERASED, _ERASED_COUNT, _BULLETIN = "erased.txt", "erased.json", "bulletin.json"
BULLETIN_SECONDS = 10
IN_USE = "it is in use until the next promotion"


class _Note(BaseModel):
    format: int = 1


class _Pointer(_Note):
    id: str


class _Versions(_Note):
    snapshots: dict[str, str] = {}  # by version, the latest promotion last. An empty version stands for none.


class _Corrections(_Note):
    by_version: dict[str, Correction] = {}


class Published(_Pointer):
    published_at: datetime
    held_back: str | None = None  # why it was not activated


class _Count(_Note):
    count: int


class Work(BaseModel):
    """Of the curator, for the status page."""

    waiting: int = 0
    oldest: float | None = None  # when the record that has waited longest was scored
    open_cases: int | None = None
    comparisons: list[Comparison] = []
    refresh_failing: bool = False
    notices: list[str] = []


class Bulletin(_Note):
    at: float = 0  # when it was posted; 0 from a curator that has stopped
    address: str | None = None  # of its API, if there are cases
    target_broken: bool = False
    broken_versions: tuple[str, ...] = ()
    headline: Headline | None = None
    mistakes: Mistakes | None = None  # of the reviewers
    work: Work = Work()

    @property
    def is_fresh(self) -> bool:
        return time.time() - self.at < 3 * BULLETIN_SECONDS

    def is_broken(self, version: str | None) -> bool:
        return self.target_broken or version in self.broken_versions


_N = TypeVar("_N", bound=_Note)


class Store:
    def __init__(self, settings: SnapshotSettings, fence: Fence | None = None) -> None:
        self._files = fenced(open_files(settings.url, settings.storage_options), fence)
        self._keep = settings.keep

    def __str__(self) -> str:
        return str(self._files)

    def check_owner(self, monitor: str) -> None:
        check_owner(self._files, monitor, "snapshots.url")

    def active(self) -> str | None:
        return self.pinned() or self._pointer(_CURRENT)

    def pinned(self) -> str | None:
        return self._pointer(_PIN)

    def versions(self) -> dict[str | None, str]:
        """The snapshot of each version of the model. The active one outranks that of its own version."""
        found = self._read(_VERSIONS, _Versions) or _Versions()
        return {name or None: snapshot_id for name, snapshot_id in found.snapshots.items()}

    def retire(self, versions: Collection[str | None]) -> None:
        with self._files.locked():
            self._set_versions({name: own for name, own in self.versions().items() if name not in versions})

    def corrections(self, snapshot_id: str) -> dict[str | None, Correction]:
        found = self._read(f"{snapshot_id}/{_CORRECTIONS}", _Corrections) or _Corrections()
        return {name or None: correction for name, correction in found.by_version.items()}

    def correct(self, snapshot_id: str, corrections: Mapping[str | None, Correction]) -> None:
        self.manifest(snapshot_id)  # or a store that was deleted would get a folder with nothing else in it
        by_version = {name or "": correction for name, correction in corrections.items()}
        self._write(f"{snapshot_id}/{_CORRECTIONS}", _Corrections(by_version=by_version))

    def has_promoted(self) -> bool:
        """Whether any snapshot has been in use, whatever state it is in now."""
        return not {_CURRENT, _PIN}.isdisjoint(self._files.names()) or any(
            not note.held_back for note in self.published()
        )

    def published(self) -> list[Published]:
        """Newest first."""
        notes = (self._read(f"{name}/{_PUBLISHED}", Published) for name in self._folders())
        return sorted(filter(None, notes), key=lambda note: note.published_at, reverse=True)

    def manifest(self, snapshot_id: str) -> Manifest:
        try:
            return Manifest.read(self._part(snapshot_id, MANIFEST), f"Snapshot {snapshot_id} in {self}")
        except ValidationError:
            raise InputError(f"The manifest of snapshot {snapshot_id} in {self} is damaged.") from None

    def load(self, snapshot_id: str) -> Snapshot:
        name = f"Snapshot {snapshot_id} in {self}"
        snapshot = from_files(self._part(snapshot_id, MANIFEST), self._part(snapshot_id, ARRAYS), name)
        if snapshot.manifest.id != snapshot_id:
            raise InputError(f"{name} was replaced by another, {snapshot.manifest.id}.")
        return snapshot

    def publish(self, snapshot: Snapshot, held_back: str | None = None, *, main: bool = True) -> None:
        """Store it and, unless there is a reason to hold it back, put it in use. A crash leaves the old one.

        It judges its own version of the model. The `main` one also judges every version that has no snapshot.
        """
        snapshot_id = snapshot.manifest.id
        note = Published(id=snapshot_id, published_at=datetime.now(UTC), held_back=held_back)
        with self._files.locked():  # or another publisher's pruning would take the unlisted folder for a leftover
            for name, content in snapshot.files().items():
                self._files.write(f"{snapshot_id}/{name}", content)
            self.load(snapshot_id)
            self._make_secret()
            self._write(f"{snapshot_id}/{_PUBLISHED}", note)
            if held_back is None:
                self._assign(snapshot.manifest)
            if held_back is None and main:
                self._write(_CURRENT, _Pointer(id=snapshot_id))
            self._prune()

    def activate(self, snapshot_id: str, *, pin: bool) -> None:
        manifest = self.load(snapshot_id).manifest  # never point workers at what they cannot load
        with self._files.locked():
            self._assign(manifest)
            if pin:
                self._write(_PIN, _Pointer(id=snapshot_id))
            self._write(_CURRENT, _Pointer(id=snapshot_id))
            if not pin:
                self._files.remove(_PIN)

    def secret(self) -> str | None:
        return self._pointer(_SECRET)

    def _make_secret(self) -> None:
        if self.secret() is None:
            self._write(_SECRET, _Pointer(id=secrets.token_hex(16)))

    def curator(self) -> str | None:
        return self._pointer(_OWNER)

    def claim(self, curator_id: str) -> None:
        """Become the curator of this store, unless it has another."""
        owner = self.curator()
        if owner is None:
            self._write(_OWNER, _Pointer(id=curator_id))
        elif owner != curator_id:
            raise InputError(
                f"The snapshot store {self} belongs to another curator. Run this process with --role worker, or give "
                f"it its own snapshots.url. If the other curator is gone for good, delete {_OWNER} there."
            )
        if self.secret() is None:
            with self._files.locked():
                self._make_secret()

    def bulletin(self) -> Bulletin:
        return self._read(_BULLETIN, Bulletin) or Bulletin()

    def post(self, bulletin: Bulletin) -> None:
        if self.active():  # or a store that was deleted would get this and nothing else
            self._write(_BULLETIN, bulletin)

    def erased_count(self) -> int:
        return note.count if (note := self._read(_ERASED_COUNT, _Count)) else 0

    def erased(self) -> set[bytes]:
        return {bytes.fromhex(one.decode()) for one in re.findall(rb"[0-9a-f]{32}", self._files.read(_ERASED) or b"")}

    def note_erased(self, digests: Collection[bytes]) -> None:
        with self._files.locked():
            known = self.erased().union(digests)
            self._files.write(_ERASED, "".join(f"{one.hex()}\n" for one in sorted(known)).encode())
            self._write(_ERASED_COUNT, _Count(count=len(known)))

    def erase(self, is_erased: Callable[[str], bool]) -> tuple[list[str], dict[str, str]]:
        """Delete the snapshots that hold such a row. Returns their ids, and for each that has to stay, why."""
        deleted, kept = [], {}
        for note in self.published():
            try:
                names = self.load(note.id).row_names(training=True)
            except InputError:
                kept[note.id] = "it cannot be read"
                continue
            if not any(is_erased(name) for name in names):
                continue
            if note.id in self._in_use():
                kept[note.id] = "it is pinned" if note.id == self.pinned() else IN_USE
            else:
                self._remove(note.id)
                deleted.append(note.id)
        return deleted, kept

    def _in_use(self) -> set[str | None]:
        return {self._pointer(_CURRENT), self.pinned(), *self.versions().values()}

    def _assign(self, manifest: Manifest) -> None:
        """The current snapshot stays in use for its own version, also in a store from before there were several."""
        known: dict[str | None, str] = {}
        with suppress(InputError):  # a damaged note is written afresh
            known = self.versions()
        with suppress(InputError):
            if (current := self._pointer(_CURRENT)) and current not in known.values():
                known.setdefault(self.manifest(current).model_version, current)
        with suppress(InputError):
            if None in known and self.manifest(known[None]).rests_on != "labels":  # it stood in for every version
                del known[None]
        known.pop(manifest.model_version, None)
        self._set_versions(dict([*known.items(), (manifest.model_version, manifest.id)][-MOST_VERSIONS:]))

    def _set_versions(self, snapshots: dict[str | None, str]) -> None:
        self._write(_VERSIONS, _Versions(snapshots={name or "": own for name, own in snapshots.items()}))

    def _prune(self) -> None:
        """Keep the newest of those that were promoted and of those held back, so neither pushes the other out."""
        notes, keep = self.published(), self._in_use()
        most = self._keep * max(1, len(self.versions()))
        for held in (True, False):
            keep.update([note.id for note in notes if (note.held_back is not None) == held][:most])
        for name in set(self._folders()) - keep:  # with them, what an interrupted publish left
            self._remove(name)

    def _remove(self, snapshot_id: str) -> None:
        self._files.remove(f"{snapshot_id}/{_PUBLISHED}")  # first, so that half of a folder is never listed
        self._files.remove(snapshot_id)

    def _folders(self) -> list[str]:
        return [name for name in self._files.names() if _ID.fullmatch(name)]

    def _part(self, snapshot_id: str, name: str) -> bytes:
        content = self._files.read(f"{snapshot_id}/{name}") if _ID.fullmatch(snapshot_id) else None
        if content is None:
            raise InputError(f"There is no snapshot {quoted(snapshot_id)} in {self}, or its {name} is gone.")
        return content

    def _pointer(self, name: str) -> str | None:
        pointer = self._read(name, _Pointer)
        return pointer.id if pointer else None

    def _read(self, name: str, kind: type[_N]) -> _N | None:
        content = self._files.read(name)
        try:
            return None if content is None else kind.model_validate_json(content)
        except ValidationError:
            raise InputError(f"{name} in {self} is damaged. Delete it, or activate a snapshot again.") from None

    def _write(self, name: str, note: _Note) -> None:
        self._files.write(name, note.model_dump_json().encode() + b"\n")
