"""Named files that appear whole or not at all, in a folder or behind an fsspec URL."""

import errno
import fcntl
import glob
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

from reference.core import InputError, own_folder, replacing

_LOCK, STALE_LOCK_SECONDS = "lock", 30
_USUALLY_THERE = ("monitor.json", "current.json")


class StoreUnavailable(OSError):
    """The store did not answer or refused. Trying again later may work."""


class Remote:
    """An object store's PUT is atomic. Where a write is not, the reader's checksum refuses the half."""

    def __init__(self, url: str, options: dict[str, Any], setting: str) -> None:
        parts, self._what = urlsplit(url), "snapshot store" if setting == "snapshots.url" else "history"
        self._shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"  # without credentials
        defaults: dict[str, Any] = {"use_listings_cache": False}
        if parts.scheme in ("s3", "s3a"):  # s3fs would fetch 50 MiB ahead of each piece of a column that a query reads
            defaults["default_cache_type"] = "none"
        try:
            from fsspec.core import url_to_fs

            self.system, root = url_to_fs(url, **defaults | options)
        except (ImportError, ValueError, TypeError) as error:
            raise InputError(
                f"{setting} {self} cannot be opened: {error}. A URL needs the extra `s3`, or `remote` and the "
                "fsspec package for its scheme."
            ) from None
        self._root = root.rstrip("/")

    def __str__(self) -> str:
        return self._shown

    def read(self, name: str) -> bytes | None:
        with self._reaching(), _unless_missing():
            try:
                return bytes(self.system.cat_file(f"{self._root}/{name}"))
            except PermissionError:
                if not self._is_only_missing(name):
                    raise
        return None

    def write(self, name: str, content: bytes) -> None:
        self._create(name, lambda path: self.system.pipe_file(path, content))

    def put(self, name: str, source: Path) -> None:
        self._create(name, lambda path: self.system.put_file(str(source), path))

    def sizes(self, folder: str) -> dict[str, int]:
        with self._reaching():
            found = self.system.find(f"{self._root}/{folder}", detail=True)
        return {path.removeprefix(f"{self._root}/"): about["size"] for path, about in found.items()}

    def address(self, name: str) -> str:
        return str(self.system.unstrip_protocol(f"{self._root}/{name}"))

    def names(self) -> list[str]:
        with self._reaching():
            return self._listed(self._root)

    def remove(self, name: str) -> None:
        path = f"{self._root}/{name}"
        with self._reaching():
            for file in self.system.find(path):  # one by one, as s3fs drops the errors of a bulk delete
                with _unless_missing():
                    self.system.rm_file(file)
            with _unless_missing():
                self.system.rm(path, recursive=True)  # the folders, where they are real
            if self.system.find(path):
                raise OSError(f"{name} was not deleted")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The lock is a file that only one can create. One that stays unchanged for long is a dead writer's."""
        seen, since = None, time.monotonic()
        while not self._take_lock():
            if (holder := self.read(_LOCK)) != seen:
                seen, since = holder, time.monotonic()
            elif time.monotonic() - since > STALE_LOCK_SECONDS:
                self._unlock()
            time.sleep(0.05)
        try:
            yield
        finally:
            self._unlock()

    def _unlock(self) -> None:
        """Without looking whether it is gone, since the next writer may have it already."""
        with self._reaching(), _unless_missing():
            self.system.rm_file(f"{self._root}/{_LOCK}")

    def _take_lock(self) -> bool:
        own = uuid.uuid4().hex.encode()

        def create(path: str) -> None:
            try:
                self.system.pipe_file(path, own, mode="create")
            except OSError as error:  # S3 says that a precondition failed, which arrives as an invalid argument
                if not (isinstance(error, FileExistsError) or error.errno == errno.EINVAL):
                    raise

        self._create(_LOCK, create)
        return self.read(_LOCK) == own

    def _create(self, name: str, write: Callable[[str], None]) -> None:
        path = f"{self._root}/{name}"
        with self._reaching():
            with _unless_missing():
                return write(path)
            self.system.makedirs(path.rpartition("/")[0], exist_ok=True)  # this back end has real folders
            return write(path)

    def _listed(self, folder: str) -> list[str]:
        with _unless_missing():
            return [path.rstrip("/").rpartition("/")[2] for path in self.system.ls(folder, detail=False)]
        return []

    def _is_only_missing(self, name: str) -> bool:
        """S3 answers "denied" for a missing file, to whoever may not list the whole bucket."""
        folder, _, file = f"{self._root}/{name}".rpartition("/")
        with suppress(PermissionError):
            return file not in self._listed(folder)
        for other in _USUALLY_THERE:  # if one of these can be read, reading is allowed
            with suppress(PermissionError, FileNotFoundError):
                self.system.cat_file(f"{self._root}/{other}")
                return other != name
        return False

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each back end has exceptions of its own
            cause = str(error).rstrip(".")
            hint = " docs/guides/access.md lists the rights of each role." if isinstance(error, PermissionError) else ""
            raise StoreUnavailable(f"The {self._what} {self} cannot be used: {cause}.{hint}") from error


@contextmanager
def _unless_missing() -> Iterator[None]:
    """A missing file is ordinary. A missing bucket, which s3fs raises alike, is a mistake."""
    try:
        yield
    except FileNotFoundError as error:
        if "NoSuchBucket" in str(error.__cause__):
            raise


__all__ = ["Files", "StoreUnavailable", "open_files"]


class Files(Protocol):
    system: Any  # fsspec's, or None for a folder

    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, content: bytes) -> None: ...

    def put(self, name: str, source: Path) -> None:
        """As `write`, for what is too large to hold."""

    def names(self) -> list[str]:
        """Of the files and folders at the top."""

    def sizes(self, folder: str) -> dict[str, int]:
        """Of all files under a folder, by name."""

    def address(self, name: str) -> str:
        """For a reader that opens the file itself, through `system`."""

    def remove(self, name: str) -> None:
        """A file or a folder, if it is there."""

    def locked(self) -> AbstractContextManager[None]:
        """For one writer at a time, among all processes, while it reads a file and writes it back."""


def open_files(url: str, options: dict[str, Any], setting: str = "snapshots.url") -> Files:
    path = url.removeprefix("file://").removeprefix("local://")
    return Remote(url, options, setting) if "://" in path else _Folder(Path(path))


class _Folder:
    system = None

    def __init__(self, root: Path) -> None:
        self._root = root

    def __str__(self) -> str:
        return str(self._root)

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self._root / name).read_bytes()
        return None

    def write(self, name: str, content: bytes) -> None:
        with self._replacing(name) as partial:
            partial.write_bytes(content)

    def put(self, name: str, source: Path) -> None:
        with self._replacing(name) as partial:
            shutil.copyfile(source, partial)

    def _replacing(self, name: str) -> AbstractContextManager[Path]:
        own_folder(self._root)
        own_folder((self._root / name).parent)
        return replacing(self._root / name)

    @contextmanager
    def locked(self) -> Iterator[None]:
        own_folder(self._root)
        folder = os.open(self._root, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)

    def names(self) -> list[str]:
        return [path.name for path in self._root.glob("*")]

    def sizes(self, folder: str) -> dict[str, int]:
        found = {}
        for parent, _, names in os.walk(self._root / folder, onerror=_unless_gone):
            for path in (Path(parent, name) for name in names):
                with suppress(FileNotFoundError):
                    found[path.relative_to(self._root).as_posix()] = path.stat().st_size
        return found

    def address(self, name: str) -> str:
        return glob.escape(str((self._root / name).absolute()))

    def remove(self, name: str) -> None:
        if (self._root / name).is_dir():
            shutil.rmtree(self._root / name)
        else:
            (self._root / name).unlink(missing_ok=True)


def _unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error
