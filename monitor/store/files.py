"""Named files that appear whole or not at all, in a folder or behind an fsspec URL."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

from reference.core import InputError


class StoreUnavailable(OSError):
    """The store did not answer or refused. Trying again later may work."""


class Files(Protocol):
    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, content: bytes) -> None: ...

    def names(self) -> list[str]:
        """Of the files and folders at the top."""

    def remove(self, name: str) -> None:
        """A file or a folder, if it is there."""


def open_files(url: str, options: dict[str, Any]) -> Files:
    path = url.removeprefix("file://")
    return _Remote(url, options) if "://" in path else _Folder(Path(path))


class _Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def __str__(self) -> str:
        return str(self._root)

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self._root / name).read_bytes()
        return None

    def write(self, name: str, content: bytes) -> None:
        path = self._root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def names(self) -> list[str]:
        return [path.name for path in self._root.glob("*")]

    def remove(self, name: str) -> None:
        if (self._root / name).is_dir():
            shutil.rmtree(self._root / name)
        else:
            (self._root / name).unlink(missing_ok=True)


class _Remote:
    """An object store's PUT is atomic. Where a write is not, the reader's checksum refuses the half."""

    def __init__(self, url: str, options: dict[str, Any]) -> None:
        parts = urlsplit(url)
        self._shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"  # without credentials
        try:
            from fsspec.core import url_to_fs

            self._system, root = url_to_fs(url, **{"use_listings_cache": False, **options})
        except (ImportError, ValueError, TypeError) as error:
            raise InputError(
                f"snapshots.url {self} cannot be opened: {error}. A URL needs the extra `s3`, or `remote` and the "
                "fsspec package for its scheme."
            ) from None
        self._root = root.rstrip("/")

    def __str__(self) -> str:
        return self._shown

    def read(self, name: str) -> bytes | None:
        with self._reaching(), suppress(FileNotFoundError):
            return bytes(self._system.cat_file(f"{self._root}/{name}"))
        return None

    def write(self, name: str, content: bytes) -> None:
        with self._reaching():
            self._system.pipe_file(f"{self._root}/{name}", content)

    def names(self) -> list[str]:
        with self._reaching(), suppress(FileNotFoundError):
            return [path.rstrip("/").rpartition("/")[2] for path in self._system.ls(self._root, detail=False)]
        return []

    def remove(self, name: str) -> None:
        with self._reaching(), suppress(FileNotFoundError):
            self._system.rm(f"{self._root}/{name}", recursive=True)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each back end has exceptions of its own
            raise StoreUnavailable(f"The snapshot store {self} cannot be used: {error}") from error
