"""Writing a file whole or not at all, and for its owner alone, since it may hold records."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def own_folder(path: Path) -> None:
    """Make it, if it is not there."""
    path.mkdir(0o700, parents=True, exist_ok=True)


def own_file(path: Path) -> Path:
    """Make it, empty, if it is not there."""
    with suppress(FileExistsError):  # it is not opened then: closing a file would drop this process's locks on it
        path.touch(0o600, exist_ok=False)
    return path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields an empty file beside `path`, which takes its place if the block ends well."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield own_file(partial)
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
