"""Named files that appear whole or not at all, in a folder or behind an fsspec URL."""

import glob
import io
import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Protocol

from monitor.snapshots.remote import Remote, StoreUnavailable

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
        self._copy(io.BytesIO(content), name)

    def put(self, name: str, source: Path) -> None:
        with source.open("rb") as file:
            self._copy(file, name)

    def _copy(self, source: IO[bytes], name: str) -> None:
        path = self._root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            with partial.open("wb") as file:
                shutil.copyfileobj(source, file, 2**20)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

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
